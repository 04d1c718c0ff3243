//go:build linux && machines

package machines_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// testTimeline comes after the patch night and the power loss, whose entries it reads.
func testTimeline(t *testing.T, r rack) {
	// tail holds its input until a line ends, which never happens.
	hog := r.shellApp("hog", "exec /busybox tail /dev/zero", 1).With(lab.BoundTo(r.first.Name), func(spec *corev1.PodSpec) {
		spec.Containers[0].Resources.Limits = lab.Resources("", "32Mi")
	})
	r.Make(hog.Pod())
	labtest.Eventually(t, "its crash loop is counted", func() bool {
		entries := r.ana.Timeline("namespace=" + r.Name)
		return len(entries) > 0 && entries[0].Count >= 2
	})
	kills := r.ana.AwaitTimeline("namespace="+r.Name, "oomKilled by kernel")[0]
	if restarts := int(r.Pod("hog").Status.ContainerStatuses[0].RestartCount); kills.Count > restarts+1 {
		t.Errorf("it counts %d kills, and the kubelet %d restarts", kills.Count, restarts)
	}
	r.DeletePod("hog")

	// Nodeyard was killed during the first guest's patch. What it found only afterwards has no cause.
	r.ana.AwaitTimeline("kind=gap", "gap")
	upgrades := r.ana.Timeline("kind=upgraded&node=" + r.first.Name)
	if len(upgrades) != 1 || !strings.Contains(upgrades[0].Message, patchedOS) || upgrades[0].AfterGap != (upgrades[0].Cause == nil) {
		t.Errorf("the first guest's patch is %+v", upgrades)
	}
	// A kubelet may report the new OS before or after the reboot, so the two are asked for apart.
	r.ana.AwaitTimeline("kind=upgraded&node="+r.second.Name, "upgraded by nodeyard")
	r.ana.AwaitTimeline("kind=rebooted&node="+r.second.Name, "rebooted by nodeyard, rebooted")
	const powerLoss = "nodeNotReady, tainted by nodeyard, rebooted, nodeReady"
	second := harness.DescribeEntries(r.ana.Timeline("kind=rebooted,nodeNotReady,nodeReady,tainted&node=" + r.second.Name))
	if !strings.HasSuffix(second, powerLoss) {
		t.Errorf("the second guest has %s", second)
	}
	r.ana.AwaitTimeline("workload=StatefulSet/db", "evicted by nodeyard")
}
