//go:build unix

package contract_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// The nodes of the cluster in which the sample format-2-consent was written. See testdata/README.md.
const (
	nodeWithBlanketConsent = "consent-n0"
	nodeWithNamedConsent   = "consent-n1"
	nodeThatIsDue          = "consent-n2"
	nodeToGoAheadWith      = "consent-n3"
	nodeDueNextMonth       = "consent-n4"
)

func TestWorkOfFormat2FinishesWithTheConsentThatItWasGiven(t *testing.T) {
	t.Parallel()
	pool, etcd := consentCluster(t), labtest.StartEtcd(t)
	endpoints := "--etcd-endpoints=" + etcd.Endpoint
	sample := restoreUnderWay(pool, "testdata/format-2-consent", endpoints)
	removeRestoreMark(pool, etcd)
	// The requests for the first and the third node covered pods that would come later.
	for _, node := range []string{nodeWithBlanketConsent, nodeWithNamedConsent, nodeThatIsDue} {
		pool.Run(pool.App("later-"+node).With(lab.BoundTo(node), lab.EmptyDir).Pod())
	}
	pool.Run(pool.App("last-try").With(harness.Preferring(nodeThatIsDue)).Job(0))
	ana := harness.Serve(t, pool.Kubeconfig, endpoints, "--keep-drains=876000h", "--keep-timeline=876000h").As(harness.Admin)
	work := func(node string) harness.Rolling {
		return harness.Rolling{Client: ana, Path: "/api/v1/maintenances/" + sample.WorkOn[node]}
	}

	pool.DeleteBudget("scratch")
	pool.DeleteBudget("note")
	ana.AwaitEnd(sample.WorkOn[nodeWithBlanketConsent], drain.Succeeded)
	if left := pool.PodsOn(nodeWithBlanketConsent); len(left) > 0 {
		t.Errorf("the drain that had consent for every pod has left %s", left[0].Name)
	}
	ana.AwaitEnd(sample.WorkOn[nodeWithNamedConsent], drain.Failed)
	if left := pool.PodsOn(nodeWithNamedConsent); len(left) != 1 || left[0].Name != "later-"+nodeWithNamedConsent {
		t.Errorf("the drain that had consent for one pod has left %d pods", len(left))
	}

	work(nodeThatIsDue).Await("succeeded: done", "1 Job failed")
	work(nodeToGoAheadWith).Command("resume")
	work(nodeToGoAheadWith).Await("succeeded: done")
	scheduled := work(nodeDueNextMonth).Now()
	if scheduled.State != maintenance.Running || scheduled.WaitingFor == nil || time.Until(*scheduled.WaitingFor.Until) < 29*24*time.Hour {
		t.Errorf("the maintenance of next month is %+v", scheduled)
	}

	var entries []api.TimelineEntry
	labtest.Eventually(t, "the timeline is loaded", func() bool {
		a := ana.Get("/api/v1/timeline?limit=5000")
		if a.Status == http.StatusOK {
			entries = harness.Decoded[api.List[api.TimelineEntry]](a).Items
		}
		return entries != nil
	})
	for _, was := range sample.Timeline {
		if !slices.ContainsFunc(entries, func(e api.TimelineEntry) bool {
			return e.Number == was.Number && e.Kind == was.Kind && e.Message == was.Message
		}) {
			t.Errorf("the timeline has lost entry %d: %s", was.Number, was.Message)
		}
	}
}

// consentCluster starts the cluster against which the sample was made.
func consentCluster(t *testing.T) *labtest.Pool {
	pool := &labtest.Pool{Lab: labtest.Own(t, lab.Options{Name: "consent"}), T: t, Name: "consent"}
	pool.Make(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: pool.Name}})
	for _, cpu := range []string{"4", "4", "4", "64", "4", "4"} {
		node := pool.Machine(lab.Machine{CPU: cpu})
		labtest.Eventually(t, node+" is schedulable", func() bool { return len(pool.ReadNode(node).Spec.Taints) == 0 })
	}
	runsOnce := func(spec *corev1.PodSpec) { spec.RestartPolicy = corev1.RestartPolicyNever }
	scratch := pool.App("scratch").With(lab.BoundTo(nodeWithBlanketConsent), lab.EmptyDir, runsOnce)
	note := pool.App("note").With(lab.BoundTo(nodeWithNamedConsent))
	pool.Run(scratch.Pod(), keepingOne(scratch), note.Pod(), keepingOne(note), pool.Sized("large", "32", "16Mi").StatefulSet(1))
	return pool
}

// keepingOne is a budget that holds a pod without a controller.
func keepingOne(app *lab.App) *policyv1.PodDisruptionBudget {
	budget := app.Budget(0)
	budget.Spec.MaxUnavailable, budget.Spec.MinAvailable = nil, new(intstr.FromInt32(1))
	return budget
}
