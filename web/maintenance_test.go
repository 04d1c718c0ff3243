package web_test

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
)

func TestABadMaintenanceIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "alone", APIServerOnly: true}))
	node := pool.Node()
	ana := serve(t, pool.Kubeconfig).as(admin)
	refused := func(body string, status int, code string) {
		t.Helper()
		ana.post("/api/v1/maintenances", "{"+body+"}").isProblem(status, code)
	}
	own := `"nodes":["` + node + `"]`

	refused(own, http.StatusConflict, "last-node")
	other := pool.Node()
	pool.Run(pool.App("bare").With(lab.BoundTo(node)).Pod())
	labtest.Eventually(t, "the pod and the node are known", func() bool { return len(ana.node(node).Pods) == 1 && ana.get("/nodes/"+other).status == http.StatusOK })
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
	ana.post("/api/v1/maintenances?dryRun=true", "{"+selecting(pool)+"}").is(http.StatusOK, `"verdict":"blocked"`, other)
	ana.get("/api/v1/maintenances").is(http.StatusOK, `"total":0`)
	leftClean(pool)
}

func TestANodeHasOneOwnerAndOnlyItsOwnCordonIsLifted(t *testing.T) {
	pool, first := newPool(t, labtest.Bare)
	second, third := pool.Node(), pool.Node()
	labtest.NewPool(t, pool.Lab).Node()
	ana := serve(t, pool.Kubeconfig).as(admin)

	r := ana.maintain(selecting(pool))
	r.await("running: waiting queued queued")
	ana.post("/api/v1/drains", `{"node":"`+third+`"}`).isProblem(http.StatusConflict, "node-reserved")
	ana.post("/api/v1/maintenances", `{"nodes":["`+third+`"]}`).isProblem(http.StatusConflict, "node-reserved")
	ana.post(r.path+"/nodes/"+second+"/confirm", "").isProblem(http.StatusConflict, "maintenance-state")
	ana.post("/api/v1/nodes/"+first+"/cordon", `{"reason":"bad disk"}`).is(http.StatusOK)
	r.command("nodes", first, "confirm")
	r.await("running: done queued queued", "Down for other reasons", first)
	if holds := ana.node(first).Cordon.Holds; len(holds) != 1 || holds[0].Reason != "bad disk" {
		t.Errorf("the holds are %+v", holds)
	}

	r.command("nodes", first, "skip")
	r.await("running: done waiting queued")
	r.command("cancel")
	r.await("cancelled: done skipped skipped", "Still cordoned: "+first+", "+second+".")
	leftClean(pool, first, second)
	ana.awaitEnd(ana.drain(third, "").ID, drain.Succeeded)
}

func TestABlockedPlanAFailedDrainAndALateNodeEachPause(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	guarded(pool)
	pool.Node()
	heard := listen(t, func(*http.Request) int { return http.StatusOK })
	s := serve(t, pool.Kubeconfig, "--notify-url", heard.URL)
	r := s.as(operator).maintain(`"nodes":["` + node + `"],"reason":"<!channel>","afterDrain":"reboot","returnTimeoutSeconds":1,"options":{"timeoutSeconds":3}`)

	r.await("paused: failed", "plan is blocked", "Budget db")
	r.command("nodes", node, "proceed")
	r.await("paused: failed", "drain ended as failed")
	r.post(r.path+"/nodes/"+node+"/proceed", "").isProblem(http.StatusForbidden, "forbidden")
	pool.DeleteBudget("db")
	r.command("resume")
	r.await("paused: failed", "not back after 1s")
	r.command("nodes", node, "skip")
	r.await("succeeded: skipped", "Still cordoned")

	heard.await(t, `maintenance \u0026lt;!channel\u0026gt; is paused`, "plan is blocked", "not back", "ended as succeeded", s.URL+"/maintenances/")
	s.as(operator).drain(node, "")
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
	pool, first := newPool(t, labtest.Bare)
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
	leader, follower := replicas(t, pool.Kubeconfig, "--maintenance-webhook-url", hook.URL, "--maintenance-gate-url", gate.URL, "--maintenance-token-file", writeFile(t, "token", "for-hooks"))

	r := follower.as(operator).maintain(selecting(pool) + `,"afterDrain":"webhook","soakSeconds":1`)
	r.await("running: waiting queued", "has accepted")
	hook.await(t, "Bearer for-hooks", `"node":"`+first+`"`)
	leader.Signal(syscall.SIGTERM)
	r.command("nodes", first, "confirm")
	r.await("running: recovering queued", "gate says not yet")
	gate.await(t, "node="+first)
	gateSays.Store(http.StatusUnauthorized)
	r.await("paused: failed queued", "gate can't be asked")
	gateSays.Store(http.StatusOK)
	r.command("nodes", first, "retry")
	r.await("succeeded: done done")
	hook.await(t, `"node":"`+second+`"`)
	leftClean(pool)
}

func TestAfterALongInterruptionItWaitsForAPerson(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	manager := pool.App("manager")
	manager.Template.Labels["longhorn.io/component"] = "instance-manager"
	budget := manager.Budget(0)
	budget.Spec.Selector.MatchLabels = manager.Template.Labels
	pool.Run(manager.Deployment(1), budget)
	pool.Node()
	s, witness := serve(t, pool.Kubeconfig, "--maintenance-interruption=10s"), pool.Witness()
	r := s.as(operator).maintain(`"nodes":["` + node + `"],"afterDrain":"none"`)
	r.await("running: draining")
	id := *r.now().Nodes[0].Drain

	s.Kill()
	away := time.Now()
	pool.DeleteBudget("manager")
	labtest.Eventually(t, "it has been away for longer than the flag allows", func() bool { return time.Since(away) > 10*time.Second })
	s.start()
	r.await("paused: draining", "waits for a person")
	if r.awaitEnd(id, drain.Failed); len(witness.Removed()) > 0 {
		t.Error("its drain went on")
	}
	r.command("resume")
	r.await("succeeded: done")
}
