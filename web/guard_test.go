package web_test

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
	leader, follower := replicas(t, pool.Kubeconfig, "--auto-cordon-after=1s", "--auto-cordon-max=3", "--auto-cordon-conditions=KernelDeadlock")
	ana := follower.as(admin)
	ana.post("/api/v1/hosts/adopt", `{`+naming(first, second, third)+`}`).is(http.StatusOK)
	down := func(node, body string) answer { return ana.post("/api/v1/hosts/"+node+"/down", body) }

	r := ana.maintain(naming(first, second) + `,"maxUnavailable":2`)
	r.await("running: waiting queued")
	other := leader.as(operator).maintain(naming(third))
	other.await("running: queued", third+" waits for maintenance "+r.now().ID)
	other.command("cancel")
	down(third, "").isProblem(http.StatusUnprocessableEntity, "needs-confirmation", first+" is taken out by maintenance")
	down(third, `{"confirm":"`+third+`"}`).isProblem(http.StatusUnprocessableEntity, "needs-confirmation", `"despite":["`+first+`"]`)
	ana.get("/nodes/"+third).says(".guard-warning", first, "can stop the cluster")
	ana.get("/nodes/"+third+"/drain").says("#verdict", "the cluster is at risk", first)
	r.command("nodes", second, "skip")
	r.command("nodes", first, "confirm")
	r.await("succeeded: done skipped")

	down(first, "").is(http.StatusAccepted)
	ana.awaitMove(first, hosts.TransitionSucceeded)
	down(second, "").isProblem(http.StatusUnprocessableEntity, "needs-confirmation", first+" was deleted")
	ana.post("/api/v1/nodes/"+second+"/cordon", "").is(http.StatusOK, `"warnings":[{"code":"memberOut"`, first)
	ana.post("/api/v1/bulk", `{"action":"cordon",`+naming(third)+`}`).is(http.StatusOK, `"warnings":[{"code":"memberOut"`, first, second)
	ana.post("/api/v1/bulk", `{"action":"uncordon",`+naming(second, third)+`}`).is(http.StatusOK)
	leader.Kill()
	r = ana.maintain(naming(second))
	r.await("running: queued", second+" waits for "+first, "gone for good")
	setDeadlock(pool, third, "True")
	labtest.Eventually(t, "the automatic cordon stands back", func() bool { return strings.Contains(ana.get("/api/v1/advice").body, string(autocordon.MemberOut)) })
	ana.get("/maintenances").says("#missing-"+first, "is missing from the control plane")

	follower.as(operator).post("/api/v1/control-plane/"+first+"/forget", "").is(http.StatusForbidden)
	ana.post("/api/v1/control-plane/"+third+"/forget", "").isProblem(http.StatusConflict, "member-present")
	setDeadlock(pool, third, "False")
	labtest.Eventually(t, "it is healthy", func() bool { return !strings.Contains(ana.get("/api/v1/advice").body, third) })
	ana.submit("/control-plane/"+first+"/forget", nil).is(http.StatusSeeOther)
	r.await("running: waiting")
	if members := decoded[api.List[api.Member]](ana.get("/api/v1/control-plane")); members.Total != 2 {
		t.Errorf("the members are %+v", members)
	}

	page := "/hosts/" + third + "/down"
	form := ana.awaitText(page, "#objections", second+" is taken out").form("form[data-previews]")
	form.Set("typedName", third)
	ana.submit(page, url.Values{"typedName": {third}, "despite": {first}}).is(http.StatusUnprocessableEntity)
	ana.submit(page, form).is(http.StatusSeeOther)
	ana.awaitMove(third, hosts.TransitionSucceeded)
	r.await("paused: failed", "Do no work on it yet", third)
}

func TestADownChecksTheMembersAgainBeforeItDeletes(t *testing.T) {
	t.Parallel()
	pool := ownPool(t, "recheck")
	first, second := addMember(pool, "control-plane"), addMember(pool, "control-plane")
	addMember(pool, "control-plane")
	pool.Run(labtest.Managed(pool.App("slow").Annotated(lab.StopAfter, "1h"), first))
	managed := pool.Machine(lab.Machine{Labels: labels.Set{"lke.linode.com/pool-id": "7"}})
	ana := serve(t, pool.Kubeconfig).as(admin)
	ana.post("/api/v1/hosts/adopt", `{`+naming(first, managed)+`}`).is(http.StatusOK)
	ana.post("/api/v1/hosts/"+managed+"/down", "").isProblem(http.StatusConflict, "autoscaled", "Linode")

	ana.post("/api/v1/hosts/"+first+"/down", "").is(http.StatusAccepted)
	labtest.Must(t, pool.RemoveNode(t.Context(), second))
	pool.Script("slow", lab.StopAfter, "0s")
	ana.awaitMove(first, hosts.TransitionFailed, "The Node was not deleted", second+" was deleted")
	if !exists(pool, first) {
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
	leader, follower := replicas(t, labtest.Kubeconfig(t, slow))
	callers := []client{leader.as(admin), follower.as(admin)}
	witness := pool.WatchNodes()
	for range 6 {
		answers := make([]answer, len(nodes))
		var starting sync.WaitGroup
		for i, node := range nodes {
			starting.Go(func() { answers[i] = callers[i].post("/api/v1/maintenances", `{`+naming(node)+`,"afterDrain":"none"}`) })
		}
		starting.Wait()
		for i, started := range answers {
			// A start that comes after the other has taken its node is refused.
			if started.status == http.StatusConflict {
				started.isProblem(http.StatusConflict, "last-node")
				continue
			}
			rolling{callers[i], "/api/v1/maintenances/" + decoded[api.Maintenance](started.is(http.StatusAccepted)).ID}.await("succeeded: done")
		}
	}
	if most, _ := witness.Seen(); most != 1 {
		t.Errorf("%d nodes were out at once", most)
	}

	ana := callers[0]
	ana.addHost(nodes[0], "")
	ana.post("/api/v1/nodes/"+nodes[1]+"/cordon", "").is(http.StatusOK)
	ana.post("/api/v1/hosts/"+nodes[0]+"/down", "").isProblem(http.StatusConflict, "last-node")
	ana.get("/").says(".guard-warning", "no schedulable node is left")
}

func TestTheGateURLHoldsTheFirstNode(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Node()
	var gateSays atomic.Int64
	gateSays.Store(http.StatusServiceUnavailable)
	gate := listen(t, func(*http.Request) int { return int(gateSays.Load()) })
	s := serve(t, pool.Kubeconfig, "--maintenance-gate-url", gate.URL, "--maintenance-token-file", writeFile(t, "token", "for-hooks"))
	r := s.as(operator).maintain(naming(node))
	r.await("running: queued", "gate says not yet")
	gate.await(t, "node="+node+"&phase=before")
	if pool.ReadNode(node).Spec.Unschedulable {
		t.Error("the node was cordoned")
	}
	gateSays.Store(http.StatusOK)
	r.await("running: waiting")

	// The hold that a cancelled maintenance leaves doesn't keep the next one out.
	r.command("cancel")
	r.maintain(naming(node)).await("running: waiting")
}

func TestTheMarksOfAnUnknownMaintenanceAreClearedFromThePage(t *testing.T) {
	pool, waiting := newPool(t, labtest.Bare)
	queued := pool.Node()
	pool.Node()
	lost := serve(t, pool.Kubeconfig)
	r := lost.as(operator).maintain(naming(waiting, queued))
	r.await("running: waiting queued")
	id := r.now().ID
	r.post("/api/v1/marks/"+id+"/clear", "").isProblem(http.StatusConflict, "maintenance-known")
	lost.Kill()

	s := serve(t, pool.Kubeconfig)
	omar := s.as(operator)
	omar.post("/api/v1/maintenances", `{`+naming(queued)+`}`).isProblem(http.StatusConflict, "node-reserved", "clear its marks")
	omar.get("/maintenances").says("#marks-"+id, waiting, queued)
	omar.get("/nodes/"+queued).says("#marks-"+id, "Clear its marks")
	s.as(viewer).post("/api/v1/marks/"+id+"/clear", "").is(http.StatusForbidden)
	omar.submit("/marks/"+id+"/clear", nil).is(http.StatusSeeOther)

	leftClean(pool, waiting)
	if holds := omar.node(waiting).Cordon.Holds; len(holds) != 1 || holds[0].By != "omar" || !strings.Contains(holds[0].Reason, id) {
		t.Errorf("the holds are %+v", holds)
	}
	for _, marks := range decoded[api.List[maintenance.Marks]](omar.get("/api/v1/marks")).Items {
		if marks.Maintenance == id {
			t.Errorf("%v are still marked", marks.Nodes)
		}
	}
	omar.maintain(naming(waiting, queued)).await("running: waiting queued")
}
