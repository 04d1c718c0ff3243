package readiness_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
)

func TestWhichKubeletsAreOutsideTheSkew(t *testing.T) {
	for _, c := range []struct{ kubelet, target, want string }{
		{"v1.32.9-eks-1", "1.35", "[] []"},
		{"v1.35.0", "v1.35.2+k3s1", "[] []"},
		{"v1.31.0", "1.35", "4 minor versions behind 1.35, and 3 are allowed. Upgrade these nodes to 1.32 or later"},
		{"v1.24.1", "1.27", "3 minor versions behind 1.27, and 2 are allowed. Upgrade these nodes to 1.25 or later"},
		{"v1.35.0", "1.34", "newer than 1.34"},
		{"v1.34.0", "1.36", "The control plane runs 1.34, and can't skip a minor version"},
		{"", "1.35", "The kubelet's version is unknown on a1, a2, b1."},
		{"v1.34.0", "35", `such as 1.35, not "35"`},
		{"v1.34.0", "2.0", `such as 1.35, not "2.0"`},
	} {
		f := newFixture()
		for _, node := range f.Nodes() {
			edited := lab.Machine{Name: node.Name}.Node()
			edited.Status.NodeInfo.KubeletVersion = c.kubelet
			f.put(edited)
		}
		target, err := readiness.ParseTarget(c.target)
		got := fmt.Sprint(err)
		if err == nil {
			rows, warnings := readiness.Skew(f.Nodes(), version.MajorMinor(1, 34), target, start)
			var said []string
			for _, row := range rows {
				said = append(said, row.Message, row.Fix.Advice, fmt.Sprint(row.Nodes))
			}
			got = fmt.Sprint(said, " ", warnings)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("kubelet %q against %s gives %s", c.kubelet, c.target, got)
		}
	}
}
