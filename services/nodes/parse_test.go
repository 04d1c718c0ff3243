package nodes_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/nodes"
)

func TestWhatIsPastedForKubectlIsRead(t *testing.T) {
	patch, badLabels := nodes.ParseLabels(" a=b, 'example.com/c=' \\\n d- --overwrite")
	edit, badTaints := nodes.ParseTaints(`e=f:NoSchedule "g:NoExecute" h- i=j:NoSchedule-`)
	edit.Labels = patch
	if want := "a=b d- example.com/c= e=f:NoSchedule g:NoExecute h- i=j:NoSchedule-"; edit.String() != want || badLabels != nil || badTaints != nil {
		t.Errorf("got %q, %v, %v", edit, badLabels, badTaints)
	}
}

// What is accepted reads the same when written out, and a refusal is always the user's to fix.
func FuzzLabelsAndTaints(f *testing.F) {
	for _, seed := range []string{"a=b c-", "a=b:NoSchedule c- d:NoExecute-", "a=1 a=2", "=", "-", "a:b:c", "a=b-"} {
		f.Add(seed)
	}
	labelsOf := func(text string) (nodes.Edit, error) {
		patch, err := nodes.ParseLabels(text)
		return nodes.Edit{Labels: patch}, err
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (nodes.Edit, error){labelsOf, nodes.ParseTaints} {
			edit, err := parse(text)
			if fault.Is(err, fault.Invalid) {
				continue
			}
			if again, bad := parse(edit.String()); err != nil || bad != nil || !cmp.Equal(again, edit) {
				t.Errorf("%q reads as %q (%v), and that as %q (%v)", text, edit, err, again, bad)
			}
		}
	})
}
