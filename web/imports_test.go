package web_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// layer matches a row of the architecture page's table of services, which lists them lowest first.
var layer = regexp.MustCompile("(?m)^\\| `services/([a-z]+)` ")

const module = "github.com/nodeyard/nodeyard/"

func TestImportsRunAsTheArchitecturePageSays(t *testing.T) {
	page, err := os.ReadFile("../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	var order []string
	for _, row := range layer.FindAllSubmatch(page, -1) {
		order = append(order, "services/"+string(row[1]))
	}
	order = append(order, "static", "views", "handlers", "web", "")
	rank := func(name string) int {
		return slices.IndexFunc(order, func(room string) bool { return name == room || strings.HasPrefix(name, room+"/") })
	}
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}}/ {{join .Imports " "}}`, "../...").Output()
	if err != nil {
		t.Fatal(err)
	}

	for line := range strings.Lines(strings.ReplaceAll(string(listed), module, "./")) {
		imports := strings.Fields(line)
		name := strings.Trim(imports[0], "./")
		if rank(name) < 0 {
			t.Errorf("the architecture page lacks %s", name)
		}
		for _, imported := range imports[1:] {
			if own, ours := strings.CutPrefix(imported, "./"); ours && rank(own) > rank(name) || forbidden(name, imported) {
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
	case has("go.etcd.io"):
		return name != "services/store"
	}
	return has("./services/lab") && name != ""
}
