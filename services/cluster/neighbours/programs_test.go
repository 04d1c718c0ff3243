package neighbours_test

import (
	"path"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
)

func TestEachEntryHasASourceAndWhatItsReadersNeed(t *testing.T) {
	names := sets.New[string]()
	for _, program := range neighbours.Programs {
		if program.Source == "" || program.Title == "" || program.Name == "" || names.Has(program.Name) {
			t.Errorf("%+v lacks a source, a title or a name of its own", program)
		}
		names.Insert(program.Name)
		for _, budget := range program.Budgets {
			_, err := path.Match(budget.Name, "")
			matchesAll := budget.Name == "" && budget.Owner.Empty() && budget.Label.Key == ""
			if err != nil || matchesAll || budget.Does == "" || (budget.Lacks == "") != (budget.Needs == neighbours.Nothing) {
				t.Errorf("%s has the budget %+v: %v", program.Name, budget, err)
			}
		}
		if slices.ContainsFunc(program.Events, func(e neighbours.Event) bool { return e.Matches("", "", "") }) {
			t.Errorf("%s claims every Event", program.Name)
		}
	}
}
