package views_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/query"
	drainviews "github.com/nodeyard/nodeyard/views/drains"
	hostviews "github.com/nodeyard/nodeyard/views/hosts"
	maintenanceviews "github.com/nodeyard/nodeyard/views/maintenances"
	nodeviews "github.com/nodeyard/nodeyard/views/nodes"
	reportviews "github.com/nodeyard/nodeyard/views/reports"
	siteviews "github.com/nodeyard/nodeyard/views/site"
	timelineviews "github.com/nodeyard/nodeyard/views/timeline"
	"github.com/nodeyard/nodeyard/views/ui"
	workloadviews "github.com/nodeyard/nodeyard/views/workloads"
)

// components has every component that is a whole page. Any other gets its values from one of these.
var components = map[string]any{
	"ActionOutput": maintenanceviews.ActionOutput, "AgentToken": hostviews.AgentToken, "Audit": reportviews.Audit, "Capacity": reportviews.Capacity, "Clusters": siteviews.Clusters,
	"ConfirmDown": hostviews.ConfirmDown, "ConfirmUp": hostviews.ConfirmUp,
	"ConfirmDrain": drainviews.ConfirmDrain, "ConfirmEvict": drainviews.ConfirmEvict, "DeletedNode": nodeviews.DeletedNode, "Drain": drainviews.Drain, "Drains": drainviews.Drains,
	"Edit": nodeviews.Edit, "EditHost": hostviews.EditHost, "EditResults": nodeviews.EditResults, "Embed": siteviews.Embed, "Embeds": siteviews.Embeds,
	"Host": hostviews.Host, "Hosts": hostviews.Hosts, "ImportHosts": hostviews.ImportHosts, "Login": siteviews.Login,
	"Maintenance": maintenanceviews.Maintenance, "MaintenancePreview": maintenanceviews.MaintenancePreview, "Maintenances": maintenanceviews.Maintenances,
	"EditMaintenance": maintenanceviews.EditMaintenance, "Freezes": maintenanceviews.Freezes, "Patching": maintenanceviews.Patching,
	"Policies": maintenanceviews.Policies, "Policy": maintenanceviews.Policy, "PolicyForm": maintenanceviews.PolicyForm,
	"Node": nodeviews.Node, "Nodes": nodeviews.Nodes, "NodesBeforePods": nodeviews.NodesBeforePods, "Onboard": hostviews.Onboard, "Onboarding": hostviews.Onboarding, "Plan": drainviews.Plan,
	"Problem": ui.Problem, "Readiness": reportviews.Readiness, "Removable": reportviews.Removable, "Search": siteviews.Search, "Namespaces": workloadviews.Namespaces,
	"Syncing": ui.Syncing, "Timeline": timelineviews.Timeline, "Workload": workloadviews.Workload, "Workloads": workloadviews.Workloads,
}

func TestEveryPageIsListed(t *testing.T) {
	declaration := regexp.MustCompile(`(?m)^templ ([A-Z]\w*)\(.*\n(?:\t.*\n)*?\t+@(?:ui\.)?(?:Layout|Document)\(`)
	files, err := filepath.Glob("*/*.templ")
	if err != nil {
		t.Fatal(err)
	}
	declared := sets.New[string]()
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range declaration.FindAllSubmatch(text, -1) {
			declared.Insert(string(match[1]))
		}
	}
	declared.Delete("Layout") // It is the frame of the pages.
	if differing := declared.SymmetricDifference(sets.KeySet(components)); len(differing) > 0 {
		t.Errorf("the list of components and the .templ files differ in %v", sets.List(differing))
	}
}

func TestViewsGetOnlyFinishedValues(t *testing.T) {
	seen := sets.New[reflect.Type]()
	found := liveParts("Frame", reflect.TypeFor[ui.Frame](), seen)
	for name, component := range components {
		for input := range reflect.TypeOf(component).Ins() {
			found = append(found, liveParts(name, input, seen)...)
		}
	}
	for _, path := range found {
		t.Errorf("a view can block or call a service through %s", path)
	}
}

func TestLivePartsAreFound(t *testing.T) {
	for _, input := range []reflect.Type{
		reflect.TypeFor[struct{ events <-chan int }](), reflect.TypeFor[[]map[string]func()](),
		reflect.TypeFor[*cluster.Model](), reflect.TypeFor[query.DrainReader](), reflect.TypeFor[*query.Listing](),
	} {
		if len(liveParts("input", input, sets.New[reflect.Type]())) == 0 {
			t.Errorf("%s passes for a finished value", input)
		}
	}
}

// dataInterfaces have only plain values behind them.
var dataInterfaces = sets.New(
	reflect.TypeFor[error](), reflect.TypeFor[labels.Selector](), reflect.TypeFor[fields.Selector](), reflect.TypeFor[rules.Arguments](),
)

// liveParts lists the paths from a type to a function, a channel, an interface or a lock. Every service has one of those.
func liveParts(path string, t reflect.Type, seen sets.Set[reflect.Type]) []string {
	switch {
	case dataInterfaces.Has(t), seen.Has(t):
		return nil
	case t.PkgPath() == "sync", t.PkgPath() == "sync/atomic":
		return []string{path}
	}
	switch t.Kind() {
	case reflect.Func, reflect.Chan, reflect.Interface:
		return []string{path}
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return liveParts(path, t.Elem(), seen)
	case reflect.Map:
		return append(liveParts(path, t.Key(), seen), liveParts(path, t.Elem(), seen)...)
	case reflect.Struct:
		seen.Insert(t)
		var found []string
		for field := range t.Fields() {
			found = append(found, liveParts(path+"."+field.Name, field.Type, seen)...)
		}
		return found
	default:
		return nil
	}
}
