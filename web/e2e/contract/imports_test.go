package contract_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

const module = "github.com/nodeyard/nodeyard/"

var (
	// packageRow matches a row of the architecture page's table of packages, which lists them lowest first.
	packageRow  = regexp.MustCompile("(?m)^\\| (`[a-z].*`) \\| (.*) \\|$")
	packageName = regexp.MustCompile("`([a-z/]+)`")
)

// documentedPackages returns the table's packages in order, and those that it calls pure.
func documentedPackages(t *testing.T) (order, pure []string) {
	page, err := os.ReadFile(harness.InProject("docs/architecture.md"))
	labtest.Must(t, err)
	for _, row := range packageRow.FindAllStringSubmatch(string(page), -1) {
		for _, name := range packageName.FindAllStringSubmatch(row[1], -1) {
			order = append(order, name[1])
			if strings.HasSuffix(row[2], "; pure") {
				pure = append(pure, name[1])
			}
		}
	}
	return order, pure
}

func TestImportsRunAsTheArchitecturePageSays(t *testing.T) {
	order, pure := documentedPackages(t)
	for _, name := range order {
		if _, err := os.Stat(harness.InProject(name)); err != nil {
			t.Errorf("the architecture page lists %s, which doesn't exist", name)
		}
	}
	// The main package has the empty name. A subpackage without a row has its parent's.
	order = append(order, "")
	rank := func(name string) int {
		return slices.IndexFunc(order, func(listed string) bool { return name == listed || strings.HasPrefix(name, listed+"/") })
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
			own, ours := strings.CutPrefix(imported, "./")
			reachesStore := own == "services/store" || own == "services/store/controller" || own == "services/access/audit" || own == "services/access/operation"
			if ours && rank(own) > rank(name) || reachesStore && slices.Contains(pure, name) || forbidden(name, imported) {
				t.Errorf("%s must not import %s", name, imported)
			}
		}
	}
}

func forbidden(name, imported string) bool {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(imported, part) })
	}
	switch {
	case strings.HasPrefix(name, "services/") && has("labstack/echo", "a-h/templ", "gorilla/websocket"):
		return true
	case strings.HasPrefix(name, "services/lab"):
		return has("./") && !has("./services/lab")
	case name == "services/access/audit" && has("./services/access"):
		return true
	case has("go.etcd.io"):
		return name != "services/store"
	}
	return has("./services/lab") && name != ""
}
