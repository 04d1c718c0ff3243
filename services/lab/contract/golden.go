package contract

import (
	"flag"
	"fmt"
	"os"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// CheckGolden fails the test unless the committed file has just this content. Under -update it rewrites the file instead.
func CheckGolden(t testing.TB, path string, current []byte) {
	t.Helper()
	if err := checkGolden(path, current, *update); err != nil {
		t.Error(err)
	}
}

func checkGolden(path string, current []byte, update bool) error {
	if update {
		return os.WriteFile(path, current, 0o600)
	}
	pinned, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if difference := gocmp.Diff(string(pinned), string(current)); difference != "" {
		return fmt.Errorf("%s differs (-pinned +now). If that is on purpose, run this test with -update, and list what breaks in CHANGELOG.md:\n%s", path, difference)
	}
	return nil
}
