package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestABadMaintenanceIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "alone", APIServerOnly: true}))
	node := pool.Node()
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	refused := func(body string, status int, code string) {
		t.Helper()
		ana.Post("/api/v1/maintenances", "{"+body+"}").IsProblem(status, code)
	}
	own := `"nodes":["` + node + `"]`

	refused(own, http.StatusConflict, "last-node")
	other := pool.Node()
	pool.Run(pool.App("bare").With(lab.BoundTo(node)).Pod())
	labtest.Eventually(t, "the pod and the node are known", func() bool { return len(ana.Node(node).Pods) == 1 && ana.Get("/nodes/"+other).Status == http.StatusOK })
	refused(own, http.StatusUnprocessableEntity, "needs-consent")
	refused(``, http.StatusBadRequest, "no-nodes")
	refused(`"labelSelector":"no=such"`, http.StatusBadRequest, "no-nodes")
	refused(`"labelSelector":"a in b"`, http.StatusBadRequest, "bad-selector")
	refused(`"nodes":["nowhere"]`, http.StatusNotFound, "node-not-found")
	for _, bad := range []string{
		`"maxUnavailable":0`, `"maxUnavailable":"101%"`, `"maxUnavailable":"some"`, `"afterDrain":"pray"`, `"afterDrain":"webhook"`,
		`"options":{"podSelector":"a=b"}`, `"soakSeconds":-1`, selecting(pool),
	} {
		refused(own+","+bad, http.StatusBadRequest, "bad-maintenance")
	}
	ana.Post("/api/v1/maintenances?dryRun=true", "{"+selecting(pool)+"}").Is(http.StatusOK, `"verdict":"blocked"`, other)
	ana.Get("/api/v1/maintenances").Is(http.StatusOK, `"total":0`)
	harness.LeftClean(pool)
}

func TestANodeHasOneOwnerAndOnlyItsOwnCordonIsLifted(t *testing.T) {
	pool, first := harness.NewPool(t, labtest.Bare)
	second, third := pool.Node(), pool.Node()
	labtest.NewPool(t, pool.Lab).Node()
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)

	r := ana.Maintain(selecting(pool))
	r.Await("running: waiting queued queued")
	ana.Post("/api/v1/drains", `{"node":"`+first+`"}`).IsProblem(http.StatusConflict, "node-reserved")
	for _, selection := range []string{naming(first), selecting(pool)} {
		ana.Post("/api/v1/maintenances", "{"+selection+"}").IsProblem(http.StatusConflict, "node-reserved")
	}
	ana.Post(r.Path+"/nodes/"+second+"/confirm", "").IsProblem(http.StatusConflict, "maintenance-state")
	ana.Post("/api/v1/nodes/"+first+"/cordon", `{"reason":"bad disk"}`).Is(http.StatusOK)
	r.Command("nodes", first, "confirm")
	r.Await("running: done queued queued", "Down for other reasons", first)
	if holds := ana.Node(first).Cordon.Holds; len(holds) != 1 || holds[0].Reason != "bad disk" {
		t.Errorf("the holds are %+v", holds)
	}

	r.Command("nodes", first, "skip")
	r.Await("running: done waiting queued")
	r.Command("cancel")
	r.Await("cancelled: done skipped skipped", "Still cordoned: "+first+", "+second+".")
	harness.LeftClean(pool, first, second)
	ana.AwaitEnd(ana.Drain(third, "").ID, drain.Succeeded)
}

func TestABlockedPlanAFailedDrainAndALateNodeEachPause(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	harness.Guarded(pool)
	pool.Node()
	heard := listen(t, func(*http.Request) int { return http.StatusOK })
	s := harness.Serve(t, pool.Kubeconfig, "--notify-url", heard.URL)
	r := s.As(harness.Operator).Maintain(`"nodes":["` + node + `"],"reason":"<!channel>","afterDrain":"reboot","returnTimeoutSeconds":1,"options":{"timeoutSeconds":3}`)

	r.Await("paused: failed", "plan is blocked", "Budget db")
	r.Command("nodes", node, "proceed")
	r.Await("paused: failed", "drain ended as failed")
	r.Get("/workloads?namespace="+pool.Name).Says(".next-maintenance", "A maintenance has taken "+node, "paused until a person decides")
	r.Post(r.Path+"/nodes/"+node+"/proceed", "").IsProblem(http.StatusForbidden, "forbidden")
	pool.DeleteBudget("db")
	r.Command("resume")
	r.Await("paused: failed", "not back after 1s")
	r.Command("nodes", node, "skip")
	r.Await("succeeded: skipped", "The work failed on "+node, "Still cordoned")

	heard.await(t, `maintenance \u0026lt;!channel\u0026gt; is paused`, "plan is blocked", "not back", "has ended with failures", s.URL+"/maintenances/")
	s.As(harness.Operator).Drain(node, "")
	heard.await(t, "The drain of "+node+" by omar ended as succeeded")
}

// listener stands for a webhook, and keeps what it is sent.
type listener struct {
	*httptest.Server
	mu    sync.Mutex
	heard string
}

func listen(t *testing.T, status func(*http.Request) int) *listener {
	l := &listener{}
	l.Server = listenWith(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		l.mu.Lock()
		l.heard += fmt.Sprintln(r.URL, r.Header.Get("Authorization"), string(body))
		l.mu.Unlock()
		w.WriteHeader(status(r))
	})
	return l
}

func listenWith(t *testing.T, handle http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server
}

func (l *listener) all() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.heard
}

func (l *listener) await(t *testing.T, words ...string) {
	t.Helper()
	for _, word := range words {
		labtest.Eventually(t, "the listener has heard "+word, func() bool { return strings.Contains(l.all(), word) })
	}
}

func TestTheWebhookDoesTheWorkAndTheGateHoldsTheNextNodeAcrossAChangeOfLeader(t *testing.T) {
	pool, first := harness.NewPool(t, labtest.Bare)
	second := pool.Node()
	var gateSays atomic.Int64
	gateSays.Store(http.StatusServiceUnavailable)
	gate := listen(t, func(r *http.Request) int {
		if r.FormValue("phase") == "before" {
			return http.StatusOK
		}
		return int(gateSays.Load())
	})
	hook := listen(t, func(r *http.Request) int {
		if strings.HasSuffix(r.Header.Get("Idempotency-Key"), first) {
			return http.StatusAccepted
		}
		return http.StatusOK
	})
	leader, follower := harness.Replicas(t, pool.Kubeconfig, "--maintenance-webhook-url", hook.URL, "--maintenance-gate-url", gate.URL, "--maintenance-token-file", harness.WriteFile(t, "token", "for-hooks"))

	r := follower.As(harness.Operator).Maintain(selecting(pool) + `,"afterDrain":"webhook","soakSeconds":1`)
	r.Await("running: waiting queued", "has accepted")
	hook.await(t, "Bearer for-hooks", `"node":"`+first+`"`)
	leader.Signal(syscall.SIGTERM)
	r.Command("nodes", first, "confirm")
	r.Await("running: recovering queued", "gate says not yet")
	gate.await(t, "node="+first)
	gateSays.Store(http.StatusUnauthorized)
	r.Await("paused: failed queued", "gate can't be asked")
	gateSays.Store(http.StatusOK)
	r.Command("nodes", first, "retry")
	r.Await("succeeded: done done")
	hook.await(t, `"node":"`+second+`"`)
	harness.LeftClean(pool)
}

func TestAfterALongInterruptionItWaitsForAPerson(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	manager := pool.App("manager")
	manager.Template.Labels["longhorn.io/component"] = "instance-manager"
	budget := manager.Budget(0)
	budget.Spec.Selector.MatchLabels = manager.Template.Labels
	pool.Run(manager.Deployment(1), budget)
	pool.Node()
	s, witness := harness.Serve(t, pool.Kubeconfig, "--maintenance-interruption=10s"), pool.Witness()
	r := s.As(harness.Operator).Maintain(`"nodes":["` + node + `"],"afterDrain":"none"`)
	r.Await("running: draining")
	id := *r.Now().Nodes[0].Drain

	s.Kill()
	away := time.Now()
	pool.DeleteBudget("manager")
	labtest.Eventually(t, "it has been away for longer than the flag allows", func() bool { return time.Since(away) > 10*time.Second })
	s.Start()
	r.Await("paused: draining", "waits for a person")
	if r.AwaitEnd(id, drain.Failed); len(witness.Removed()) > 0 {
		t.Error("its drain went on")
	}
	r.Command("resume")
	r.Await("succeeded: done")
}
