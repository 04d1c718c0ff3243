package contract

import (
	"cmp"
	"path/filepath"
	"strings"
	"testing"
)

func TestAGoldenFileChangesOnlyOnPurpose(t *testing.T) {
	const pinned = "--listen\n--read-only\n"
	for name, current := range map[string]string{"a removal": "--listen\n", "an addition": pinned + "--verbose\n", "a change": "--listen\n--readonly\n"} {
		path := filepath.Join(t.TempDir(), "golden")
		if err := cmp.Or(checkGolden(path, []byte(pinned), true), checkGolden(path, []byte(pinned), false)); err != nil {
			t.Fatal(err)
		}
		if err := checkGolden(path, []byte(current), false); err == nil || !strings.Contains(err.Error(), "-update") {
			t.Errorf("%s gives %v", name, err)
		}
		if err := cmp.Or(checkGolden(path, []byte(current), true), checkGolden(path, []byte(current), false)); err != nil {
			t.Errorf("after an update, %s gives %v", name, err)
		}
	}
}
