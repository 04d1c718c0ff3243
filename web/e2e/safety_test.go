package e2e_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestOnlyOneControlPlaneNodeIsEverOut(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "quorum", APIServerOnly: true}))
	addControlPlane := func() string {
		return pool.Machine(lab.Machine{Labels: labels.Set{"node-role.kubernetes.io/control-plane": ""}})
	}
	alone := pool.Node()
	first, second, third := addControlPlane(), addControlPlane(), addControlPlane()
	worker := pool.Node()
	etcd := pool.App("etcd-"+third).With(lab.BoundTo(third)).Annotated(corev1.MirrorPodAnnotationKey, "hash").Pod()
	pool.Run(etcd)
	r := harness.Serve(t, pool.Kubeconfig).As(harness.Operator).Maintain(selecting(pool) + `,"maxUnavailable":3`)
	r.Await("running: waiting queued queued queued queued")
	r.Command("nodes", alone, "confirm")
	r.Await("running: done waiting waiting queued queued")
	r.Command("nodes", worker, "confirm")

	labtest.Must(t, pool.PowerOff(t.Context(), third, time.Now()))
	r.Await("paused: done done failed queued queued", "Do no work on it yet", third+" is not Ready")
	pool.Script(etcd.Name, lab.Behaviour, lab.Unready)
	labtest.Must(t, pool.PowerOn(t.Context(), third))
	labtest.Eventually(t, "it is back without its etcd", func() bool { return strings.Contains(r.Get("/api/v1/control-plane").Body, "staticPodsDown") })
	r.Command("resume")
	r.Await("paused: done done failed queued queued", third+" has a static pod that is not Ready")
	pool.Script(etcd.Name, lab.Behaviour, "")
	labtest.Eventually(t, "its etcd is back", func() bool { return !strings.Contains(r.Get("/api/v1/control-plane").Body, "staticPodsDown") })
	r.Command("resume")
	r.Await("running: done done waiting queued queued")

	labtest.Must(t, pool.RemoveNode(t.Context(), first))
	r.Await("running: done done deleted queued queued", "was deleted", "waits for "+first)
	addControlPlane()
	r.Await("running: done done deleted waiting queued")

	r.Command("nodes", second, "skip")
	r.Await("running: done done deleted skipped queued", third+" waits for "+second, `"code":"nodes"`)
	r.Get(strings.TrimPrefix(r.Path, "/api/v1")).Says("#maintenance-state", "Held up")
}

func TestANodeThatIsNoLongerDrainedIsNotOfferedForWork(t *testing.T) {
	pool, first := harness.NewPool(t, labtest.Bare)
	second := pool.Node()
	once := labtest.OwnedBy(pool.App("step").With(lab.BoundTo(first)).Pod(), "example.com/v1", "Workflow", "once")
	once.Spec.RestartPolicy = corev1.RestartPolicyNever
	pool.Run(once)
	r := harness.Serve(t, pool.Kubeconfig).As(harness.Operator).Maintain(selecting(pool) + `,"options":{"protectedPods":"evict"}`)
	r.Await("running: waiting queued")
	r.Post(r.Path+"/nodes//confirm", "").IsProblem(http.StatusNotFound, "node-not-found")
	r.Command("nodes", first, "confirm")
	r.Await("running: done waiting") // The pod that ran once is not waited for.

	pool.Run(pool.App("late").With(lab.BoundTo(second)).Pod())
	r.Await("paused: done failed", "Do no work on it", "late")
	pool.DeletePod("late")
	labtest.Eventually(t, "the pod is gone", func() bool { return len(r.Node(second).Pods) == 0 })
	r.Command("resume")
	r.Await("running: done waiting")
	pool.Kubectl("uncordon", second)
	r.Await("paused: done failed", "Someone uncordoned it")
}

func TestARefusedUncordonAsksForAPersonAndCanBeCancelled(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	var refusing atomic.Bool
	s := harness.Serve(t, labtest.Kubeconfig(t, labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if refusing.Load() && r.Method == http.MethodPatch {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, r)
	})))
	r := s.As(harness.Operator).Maintain(`"nodes":["` + node + `"]`)
	r.Await("running: waiting")
	labtest.Eventually(t, "its taint is gone", func() bool { return !strings.Contains(harness.TaintsOf(pool.ReadNode(node)), "maintenance") })

	refusing.Store(true)
	r.Command("nodes", node, "confirm")
	r.Await("paused: failed", "can't be uncordoned")
	r.Command("cancel")
	r.Await("cancelled: skipped", "Still cordoned: "+node)
}

func TestAnotherNodeyardsMaintenanceKeepsItsNodes(t *testing.T) {
	pool, first := harness.NewPool(t, labtest.Bare)
	second := pool.Node()
	harness.Serve(t, pool.Kubeconfig).As(harness.Operator).Maintain(selecting(pool)).Await("running: waiting queued")

	other := harness.Serve(t, pool.Kubeconfig).As(harness.Operator)
	for _, node := range []string{first, second} {
		other.Post("/api/v1/maintenances", `{"nodes":["`+node+`"]}`).IsProblem(http.StatusConflict, "node-reserved", "another Nodeyard")
	}
	other.Get("/maintenances/new?labelSelector="+pool.Selector()).Says("#needs-person", "counted against the 1 that may be out: "+first)
}

func TestAPauseDoesNotCountAgainstAWebhookThatWasNotCalled(t *testing.T) {
	pool, alone := harness.NewPool(t, labtest.Bare)
	node, other := pool.Node(), pool.Node()
	pool.Run(labtest.Managed(pool.App("slow").Annotated(lab.StopAfter, "1h"), node))
	hook := listen(t, func(r *http.Request) int {
		if strings.HasSuffix(r.Header.Get("Idempotency-Key"), alone) {
			return http.StatusOK
		}
		return http.StatusAccepted
	})
	s := harness.Serve(t, pool.Kubeconfig, "--maintenance-webhook-url", hook.URL, "--maintenance-token-file", harness.WriteFile(t, "token", "for-hooks"))
	r := s.As(harness.Operator).Maintain(selecting(pool) + `,"maxUnavailable":2,"afterDrain":"webhook","returnTimeoutSeconds":5`)
	r.Await("paused: done draining failed", "not back")
	pool.Script("slow", lab.StopAfter, "0s")
	r.Await("paused: done waiting failed", "when the maintenance resumes")
	drained := time.Now()
	labtest.Eventually(t, "the pause has outlasted the deadline", func() bool { return time.Since(drained) > 5*time.Second })

	r.Command("nodes", other, "skip")
	hook.await(t, `"node":"`+node+`"`)
}
