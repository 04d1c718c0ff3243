package reports

import (
	"testing"

	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/views/viewtest"
)

func TestLosingNoNodeIsNoGreenAnswer(t *testing.T) {
	viewtest.ExpectText(t, lossCard(query.CapacityQuery{Lose: "zone=typo"}, &plan.Loss{}), "#loss .warn", "No node matches")
}
