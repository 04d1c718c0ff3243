package contract_test

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// commandCodes end a command, and never reach a client.
var commandCodes = []string{
	"bad-backup", "bad-embed-secret", "bad-flag", "bad-kubeconfig", "bad-recipe", "bad-tokens-file", "cannot-listen", "data-dir-in-use", "data-dir-unusable",
	"no-kubeconfig", "no-store", "restore-unfinished", "same-cluster", "store-not-empty", "store-too-new",
}

func TestTheManualListsEveryErrorCode(t *testing.T) {
	manual, err := os.ReadFile(harness.InProject("docs/errors.md"))
	labtest.Must(t, err)
	inCallOrConstant := regexp.MustCompile(`(?:fault\.New\(fault\.\w+,\s*|\b(?:[cC]ode[A-Z]\w*|unreachableCode|BusyCode) += )"([a-z-]+[a-z])"`)
	found := 0
	project := os.DirFS(harness.InProject("."))
	labtest.Must(t, fs.WalkDir(project, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".tools" {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(project, path)
		for _, match := range inCallOrConstant.FindAllStringSubmatch(string(source), -1) {
			found++
			if code := match[1]; !strings.Contains(string(manual), "`"+code+"`") && !slices.Contains(commandCodes, code) {
				t.Errorf("docs/errors.md lacks the code %s of %s", code, path)
			}
		}
		return err
	}))
	if found < 100 {
		t.Errorf("only %d codes were found in the source", found)
	}
}
