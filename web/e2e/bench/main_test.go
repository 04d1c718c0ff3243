package bench_test

import (
	"testing"

	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
