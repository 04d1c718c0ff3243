//go:build linux && machines

package machines_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// breakAction takes away a file that a running pod has long read, so that only the reboot shows the harm.
const breakAction = `name: break
run: rm /var/marks/network.conf
reboot: true
`

func testBadPatch(t *testing.T, r rack) {
	r.importNodeyard()
	for _, g := range r.guests() {
		r.on(g, "mkdir -p /var/marks && touch /var/marks/network.conf && sync")
	}
	network := r.shellApp("network", "cat /marks/network.conf || exit 1", 1).With(func(spec *corev1.PodSpec) { spec.PriorityClassName = "system-node-critical" })
	r.Make(network.DaemonSet())
	r.AwaitStarted(network.Name, 2)
	reboots := rebootsOf(r.second)

	run := r.ana.Maintain(`"match":{"kubeletVersion":"v` + lab.DefaultVersion + `"},"maxUnavailable":2,"afterDrain":"action","action":"break"`)
	run.Await("running: recovering queued", "Its pod of DaemonSet "+r.Name+"/network is not Ready.")
	labtest.Eventually(t, "the pod has crashed twice", func() bool {
		for _, pod := range r.PodsOn(r.first.Name) {
			if statuses := pod.Status.ContainerStatuses; len(statuses) > 0 && statuses[0].RestartCount > 2 {
				return true
			}
		}
		return false
	})
	run.Await("running: recovering queued", "It stays cordoned")
	if first, second := r.ReadNode(r.first.Name), r.ReadNode(r.second.Name); !first.Spec.Unschedulable || second.Spec.Unschedulable {
		t.Errorf("the first guest has %+v, and the second %+v", first.Spec, second.Spec)
	}

	run.Command("nodes", r.second.Name, "skip")
	r.on(r.first, "touch /var/marks/network.conf")
	// A new pod need not wait out the kubelet's backoff.
	r.DeletePod(r.PodsOn(r.first.Name)[0].Name)
	run.Await("succeeded: done skipped")
	if rebootsOf(r.second) != reboots {
		t.Error("the second guest was rebooted")
	}
	harness.AwaitNoActionPods(r.Pool, actionNamespace)
}
