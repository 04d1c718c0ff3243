package web_test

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
)

func TestOnlyOneControlPlaneNodeIsEverOut(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "quorum", APIServerOnly: true}))
	addControlPlane := func() string {
		return pool.Machine(lab.Machine{Labels: labels.Set{"node-role.kubernetes.io/control-plane": ""}})
	}
	first, second, third := addControlPlane(), addControlPlane(), addControlPlane()
	worker := pool.Node()
	r := serve(t, pool.Kubeconfig).as(operator).maintain(selecting(pool) + `,"maxUnavailable":3`)
	r.await("running: waiting queued queued waiting")
	r.command("nodes", worker, "confirm")

	labtest.Must(t, pool.PowerOff(t.Context(), third, time.Now()))
	r.await("paused: failed queued queued done", "Do no work on it yet", third+" is not Ready")
	labtest.Must(t, pool.PowerOn(t.Context(), third))
	labtest.Eventually(t, "it is back", func() bool { return r.node(third).Ready })
	r.command("resume")
	r.await("running: waiting queued queued done")

	labtest.Must(t, pool.RemoveNode(t.Context(), first))
	r.await("running: done queued queued done", "was deleted", "waits for "+first)
	addControlPlane()
	r.await("running: done waiting queued done")

	r.command("nodes", second, "skip")
	r.await("running: done skipped queued done", third+" waits for "+second)
	r.get(strings.TrimPrefix(r.path, "/api/v1")).says("#maintenance-state", "Held up")
}

func TestANodeThatIsNoLongerDrainedIsNotOfferedForWork(t *testing.T) {
	pool, first := newPool(t, labtest.Bare)
	second := pool.Node()
	once := labtest.OwnedBy(pool.App("step").With(lab.BoundTo(first)).Pod(), "example.com/v1", "Workflow", "once")
	once.Spec.RestartPolicy = corev1.RestartPolicyNever
	pool.Run(once)
	r := serve(t, pool.Kubeconfig).as(operator).maintain(selecting(pool) + `,"options":{"protectedPods":"evict"}`)
	r.await("running: waiting queued")
	r.post(r.path+"/nodes//confirm", "").isProblem(http.StatusNotFound, "node-not-found")
	r.command("nodes", first, "confirm")
	r.await("running: done waiting") // The pod that ran once is not waited for.

	pool.Run(pool.App("late").With(lab.BoundTo(second)).Pod())
	r.await("paused: done failed", "Do no work on it", "late")
	pool.DeletePod("late")
	labtest.Eventually(t, "the pod is gone", func() bool { return len(r.node(second).Pods) == 0 })
	r.command("resume")
	r.await("running: done waiting")
	pool.Kubectl("uncordon", second)
	r.await("paused: done failed", "Someone uncordoned it")
}

func TestARefusedUncordonAsksForAPersonAndCanBeCancelled(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Node()
	var refusing atomic.Bool
	s := serve(t, labtest.Kubeconfig(t, labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if refusing.Load() && r.Method == http.MethodPatch {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, r)
	})))
	r := s.as(operator).maintain(`"nodes":["` + node + `"]`)
	r.await("running: waiting")
	labtest.Eventually(t, "its taint is gone", func() bool { return !strings.Contains(taintsOf(pool.ReadNode(node)), "maintenance") })

	refusing.Store(true)
	r.command("nodes", node, "confirm")
	r.await("paused: failed", "can't be uncordoned")
	r.command("cancel")
	r.await("cancelled: skipped", "Still cordoned: "+node)
}

func TestAnotherNodeyardsMaintenanceKeepsItsNodes(t *testing.T) {
	pool, first := newPool(t, labtest.Bare)
	second := pool.Node()
	serve(t, pool.Kubeconfig).as(operator).maintain(selecting(pool)).await("running: waiting queued")

	other := serve(t, pool.Kubeconfig).as(operator)
	for _, node := range []string{first, second} {
		other.post("/api/v1/maintenances", `{"nodes":["`+node+`"]}`).isProblem(http.StatusConflict, "node-reserved", "another Nodeyard")
	}
	other.get("/maintenances/new?labelSelector="+pool.Selector()).says("#already-down", first, "The others will wait")
}

func TestAPauseDoesNotCountAgainstAWebhookThatWasNotCalled(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Node()
	pool.Run(labtest.Managed(pool.App("slow").Annotated(lab.StopAfter, "1h"), node))
	other := pool.Node()
	hook := listen(t, func(*http.Request) int { return http.StatusAccepted })
	s := serve(t, pool.Kubeconfig, "--maintenance-webhook-url", hook.URL, "--maintenance-token-file", writeFile(t, "token", "for-hooks"))
	r := s.as(operator).maintain(`"nodes":["` + node + `","` + other + `"],"maxUnavailable":2,"afterDrain":"webhook","returnTimeoutSeconds":5`)
	r.await("paused: draining failed", "not back")
	pool.Script("slow", lab.StopAfter, "0s")
	r.await("paused: waiting failed", "when the maintenance resumes")
	drained := time.Now()
	labtest.Eventually(t, "the pause has outlasted the deadline", func() bool { return time.Since(drained) > 5*time.Second })

	r.command("nodes", other, "skip")
	hook.await(t, `"node":"`+node+`"`)
}
