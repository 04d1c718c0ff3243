package cli

import (
	"io"
	"testing"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
)

func TestRowsThatAreLeftOutSpoilAPassOnlyIfTheyCouldFail(t *testing.T) {
	command := readinessCommand{FailOn: []readiness.Severity{readiness.Blocks}}
	for truncated, passes := range map[readiness.Severity]bool{readiness.Blocks: false, readiness.Outage: true} {
		err := command.judge(&console{out: io.Discard, errOut: io.Discard}, api.Readiness{Truncated: []readiness.Severity{truncated}})
		if (err == nil) != passes {
			t.Errorf("with rows of %s left out, it ends with %v", truncated, err)
		}
	}
}
