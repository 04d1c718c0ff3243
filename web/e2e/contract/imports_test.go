package contract_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

const (
	module   = "github.com/nodeyard/nodeyard/"
	maxRooms = 16
)

var roomRow = regexp.MustCompile("(?m)^\\| `([a-z]+)/` \\|")

// documentedRooms are the folders of services in the architecture page's table, which lists them lowest first.
func documentedRooms(t *testing.T) []string {
	page, err := os.ReadFile(harness.InProject("docs/development/architecture.md"))
	labtest.Must(t, err)
	return lo.Map(roomRow.FindAllStringSubmatch(string(page), -1), func(row []string, _ int) string { return "services/" + row[1] })
}

func TestTheArchitecturePageListsTheFoldersOfServices(t *testing.T) {
	entries, err := os.ReadDir(harness.InProject("services"))
	labtest.Must(t, err)
	folders := lo.Map(entries, func(entry os.DirEntry, _ int) string { return "services/" + entry.Name() })
	if diff := cmp.Diff(slices.Sorted(slices.Values(documentedRooms(t))), folders); diff != "" {
		t.Errorf("the page and the folders differ:\n%s", diff)
	}
	if len(folders) > maxRooms {
		t.Errorf("services has %d entries, which is too many to read as the architecture", len(folders))
	}
}

func TestImportsRunAsTheArchitecturePageSays(t *testing.T) {
	// The main package has the empty name.
	order := append(documentedRooms(t), "static", "views", "handlers", "web", "")
	rank := func(name string) int {
		return slices.IndexFunc(order, func(folder string) bool { return isIn(name, folder) })
	}
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}}/ {{join .Imports " "}}`, module+"...").Output()
	labtest.Must(t, err)

	for line := range strings.Lines(strings.ReplaceAll(string(listed), module, "./")) {
		imports := strings.Fields(line)
		name := strings.Trim(imports[0], "./")
		if rank(name) < 0 {
			t.Errorf("the architecture page lacks %s", name)
		}
		for _, imported := range imports[1:] {
			imported, ours := strings.CutPrefix(imported, "./")
			if ours && rank(imported) > rank(name) || isForbidden(name, imported) {
				t.Errorf("%s must not import %s", name, imported)
			}
		}
	}
}

func isIn(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") })
}

// isForbidden has the rules that the order of the folders doesn't give.
func isForbidden(name, imported string) bool {
	switch {
	case isIn(imported, "github.com/labstack/echo", "github.com/a-h/templ", "github.com/gorilla/websocket"):
		return isIn(name, "services")
	case isIn(imported, "services/lab"):
		return !isIn(name, "services/lab", "services/demo", "web/e2e")
	case isIn(imported, "services/demo"):
		return !isIn(name, "web/cli")
	case isIn(name, "services/lab"):
		return isIn(imported, "services")
	case isIn(imported, "go.etcd.io"):
		return name != "services/store" && name != "web/e2e/harness"
	}
	return false
}
