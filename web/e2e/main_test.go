package e2e_test

import (
	"testing"

	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
