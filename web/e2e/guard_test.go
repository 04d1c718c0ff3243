package e2e_test

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// ownPool has a cluster to itself, since the guard looks at every node.
func ownPool(t *testing.T, name string) *labtest.Pool {
	return labtest.NewPool(t, labtest.Own(t, lab.Options{Name: name, APIServerOnly: true}))
}

func addMember(pool *labtest.Pool, role string) string {
	return pool.Machine(lab.Machine{Labels: labels.Set{"node-role.kubernetes.io/" + role: "true"}})
}

func naming(nodes ...string) string { return `"nodes":["` + strings.Join(nodes, `","`) + `"]` }

func TestNoWorkTakesASecondMemberOfEtcd(t *testing.T) {
	t.Parallel()
	pool := ownPool(t, "members")
	first, second, third := addMember(pool, "etcd"), addMember(pool, "etcd"), addMember(pool, "controlplane")
	pool.Node()
	leader, follower := harness.Replicas(t, pool.Kubeconfig, "--auto-cordon-after=1s", "--auto-cordon-max=3", "--auto-cordon-conditions=KernelDeadlock")
	ana := follower.As(harness.Admin)
	ana.Post("/api/v1/hosts/adopt", `{`+naming(first, second, third)+`}`).Is(http.StatusOK)
	down := func(node, body string) harness.Answer { return ana.Post("/api/v1/hosts/"+node+"/down", body) }

	r := ana.Maintain(naming(first, second) + `,"maxUnavailable":2`)
	r.Await("running: waiting queued")
	other := leader.As(harness.Operator).Maintain(naming(third))
	other.Await("running: queued", third+" waits for maintenance "+r.Now().ID)
	other.Command("cancel")
	down(third, "").IsProblem(http.StatusUnprocessableEntity, "needs-confirmation", first+" is taken out by maintenance")
	down(third, `{"confirm":"`+third+`"}`).IsProblem(http.StatusUnprocessableEntity, "needs-confirmation", `"despite":["`+first+`"]`)
	ana.Get("/nodes/"+third).Says(".guard-warning", first, "can stop the cluster")
	ana.Get("/nodes/"+third+"/drain").Says("#verdict", "the cluster is at risk", first)
	r.Command("nodes", second, "skip")
	r.Command("nodes", first, "confirm")
	r.Await("succeeded: done skipped")

	down(first, "").Is(http.StatusAccepted)
	ana.AwaitMove(first, hosts.TransitionSucceeded)
	down(second, "").IsProblem(http.StatusUnprocessableEntity, "needs-confirmation", first+" was deleted")
	ana.Post("/api/v1/nodes/"+second+"/cordon", "").Is(http.StatusOK, `"warnings":[{"code":"memberOut"`, first)
	ana.Post("/api/v1/bulk", `{"action":"cordon",`+naming(third)+`}`).Is(http.StatusOK, `"warnings":[{"code":"memberOut"`, first, second)
	ana.Post("/api/v1/bulk", `{"action":"uncordon",`+naming(second, third)+`}`).Is(http.StatusOK)
	leader.Kill()
	r = ana.Maintain(naming(second))
	r.Await("running: queued", second+" waits for "+first, "gone for good")
	setDeadlock(pool, third, "True")
	labtest.Eventually(t, "the automatic cordon stands back", func() bool { return strings.Contains(ana.Get("/api/v1/advice").Body, string(autocordon.MemberOut)) })
	ana.Get("/maintenances").Says("#missing-"+first, "is missing from the control plane")

	follower.As(harness.Operator).Post("/api/v1/control-plane/"+first+"/forget", "").Is(http.StatusForbidden)
	ana.Post("/api/v1/control-plane/"+third+"/forget", "").IsProblem(http.StatusConflict, "member-present")
	setDeadlock(pool, third, "False")
	labtest.Eventually(t, "it is healthy", func() bool { return !strings.Contains(ana.Get("/api/v1/advice").Body, third) })
	ana.Submit("/control-plane/"+first+"/forget", nil).Is(http.StatusSeeOther)
	r.Await("running: waiting")
	if members := harness.Decoded[api.List[api.Member]](ana.Get("/api/v1/control-plane")); members.Total != 2 {
		t.Errorf("the members are %+v", members)
	}

	page := "/hosts/" + third + "/down"
	form := ana.AwaitText(page, "#objections", second+" is taken out").Form("form[data-previews]")
	form.Set("typedName", third)
	ana.Submit(page, url.Values{"typedName": {third}, "despite": {first}}).Is(http.StatusUnprocessableEntity)
	ana.Submit(page, form).Is(http.StatusSeeOther)
	ana.AwaitMove(third, hosts.TransitionSucceeded)
	r.Await("paused: failed", "Do no work on it yet", third)
}

func TestADownChecksTheMembersAgainBeforeItDeletes(t *testing.T) {
	t.Parallel()
	pool := ownPool(t, "recheck")
	first, second := addMember(pool, "control-plane"), addMember(pool, "control-plane")
	addMember(pool, "control-plane")
	pool.Run(labtest.Managed(pool.App("slow").Annotated(lab.StopAfter, "1h"), first))
	managed := pool.Machine(lab.Machine{Labels: labels.Set{"lke.linode.com/pool-id": "7"}})
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	ana.Post("/api/v1/hosts/adopt", `{`+naming(first, managed)+`}`).Is(http.StatusOK)
	ana.Post("/api/v1/hosts/"+managed+"/down", "").IsProblem(http.StatusConflict, "autoscaled", "Linode")

	ana.Post("/api/v1/hosts/"+first+"/down", "").Is(http.StatusAccepted)
	labtest.Must(t, pool.RemoveNode(t.Context(), second))
	pool.Script("slow", lab.StopAfter, "0s")
	ana.AwaitMove(first, hosts.TransitionFailed, "The Node was not deleted", second+" was deleted")
	if !harness.Exists(pool, first) {
		t.Error("the Node is gone")
	}
}

func TestTwoMaintenancesThatStartTogetherNeverTakeBothNodes(t *testing.T) {
	t.Parallel()
	pool := ownPool(t, "two-nodes")
	nodes := []string{pool.Node(), pool.Node()}
	slow := labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		<-time.After(40 * time.Millisecond)
		server.ServeHTTP(w, r)
	})
	leader, follower := harness.Replicas(t, labtest.Kubeconfig(t, slow))
	callers := []harness.Client{leader.As(harness.Admin), follower.As(harness.Admin)}
	witness := pool.WatchNodes()
	for range 6 {
		answers := make([]harness.Answer, len(nodes))
		var starting sync.WaitGroup
		for i, node := range nodes {
			starting.Go(func() { answers[i] = callers[i].Post("/api/v1/maintenances", `{`+naming(node)+`,"afterDrain":"none"}`) })
		}
		starting.Wait()
		for i, started := range answers {
			// A start that comes after the other has taken its node is refused.
			if started.Status == http.StatusConflict {
				started.IsProblem(http.StatusConflict, "last-node")
				continue
			}
			harness.Rolling{Client: callers[i], Path: "/api/v1/maintenances/" + harness.Decoded[api.Maintenance](started.Is(http.StatusAccepted)).ID}.Await("succeeded: done")
		}
	}
	if most, _ := witness.Seen(); most != 1 {
		t.Errorf("%d nodes were out at once", most)
	}

	ana := callers[0]
	ana.AddHost(nodes[0], "")
	ana.Post("/api/v1/nodes/"+nodes[1]+"/cordon", "").Is(http.StatusOK)
	ana.Post("/api/v1/hosts/"+nodes[0]+"/down", "").IsProblem(http.StatusConflict, "last-node")
	ana.Get("/").Says(".guard-warning", "no schedulable node is left")
}

func TestTheGateURLHoldsTheFirstNode(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	var gateSays atomic.Int64
	gateSays.Store(http.StatusServiceUnavailable)
	gate := listen(t, func(*http.Request) int { return int(gateSays.Load()) })
	s := harness.Serve(t, pool.Kubeconfig, "--maintenance-gate-url", gate.URL, "--maintenance-token-file", harness.WriteFile(t, "token", "for-hooks"))
	r := s.As(harness.Operator).Maintain(naming(node))
	r.Await("running: queued", "gate says not yet")
	gate.await(t, "node="+node+"&phase=before")
	if pool.ReadNode(node).Spec.Unschedulable {
		t.Error("the node was cordoned")
	}
	gateSays.Store(http.StatusOK)
	r.Await("running: waiting")

	// The hold that a cancelled maintenance leaves doesn't keep the next one out.
	r.Command("cancel")
	r.Maintain(naming(node)).Await("running: waiting")
}

func TestTheMarksOfAnUnknownMaintenanceAreClearedFromThePage(t *testing.T) {
	pool, waiting := harness.NewPool(t, labtest.Bare)
	queued := pool.Node()
	pool.Node()
	lost := harness.Serve(t, pool.Kubeconfig)
	r := lost.As(harness.Operator).Maintain(naming(waiting, queued))
	r.Await("running: waiting queued")
	id := r.Now().ID
	r.Post("/api/v1/marks/"+id+"/clear", "").IsProblem(http.StatusConflict, "maintenance-known")
	lost.Kill()

	s := harness.Serve(t, pool.Kubeconfig)
	omar := s.As(harness.Operator)
	omar.Post("/api/v1/maintenances", `{`+naming(queued)+`}`).IsProblem(http.StatusConflict, "node-reserved", "clear its marks")
	omar.Get("/maintenances").Says("#marks-"+id, waiting, queued)
	omar.Get("/nodes/"+queued).Says("#marks-"+id, "Clear its marks")
	s.As(harness.Viewer).Post("/api/v1/marks/"+id+"/clear", "").Is(http.StatusForbidden)
	omar.Submit("/marks/"+id+"/clear", nil).Is(http.StatusSeeOther)

	harness.LeftClean(pool, waiting)
	if holds := omar.Node(waiting).Cordon.Holds; len(holds) != 1 || holds[0].By != "omar" || !strings.Contains(holds[0].Reason, id) {
		t.Errorf("the holds are %+v", holds)
	}
	for _, marks := range harness.Decoded[api.List[maintenance.Marks]](omar.Get("/api/v1/marks")).Items {
		if marks.Maintenance == id {
			t.Errorf("%v are still marked", marks.Nodes)
		}
	}
	omar.Maintain(naming(waiting, queued)).Await("running: waiting queued")
}
