//go:build unix

package web_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/client-go/rest"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func TestAKilledServerFinishesTheDrainWithItsHistoryWhole(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	inTurn(pool, 5)
	s, witness := serve(t, killable(pool)), pool.Witness()
	ana := s.as(admin)
	d := ana.drain(node, "")

	var seen []api.Event
	for range 2 {
		stream := ana.socket(fmt.Sprint("/api/v1/drains/", d.ID, "/stream?after=", len(seen)))
		for event := (api.Event{}); event.Pod == nil || event.Pod.State != drain.Terminating; seen = append(seen, event) {
			event = api.Event{}
			labtest.Must(t, stream.ReadJSON(&event))
		}
		s.Kill()
		s.start()
	}
	ana.awaitEnd(d.ID, drain.Succeeded)
	history := ana.history(d.ID)
	if !slices.EqualFunc(seen, history[:len(seen)], func(a, b api.Event) bool { return a.Seq == b.Seq && a.Message == b.Message && a.Time.Equal(b.Time) }) {
		t.Errorf("before the kills came %+v\nthe history is %+v", seen, history)
	}
	if len(pool.PodsOn(node)) > 0 || witness.LowestReady("web") < 4 {
		t.Error("pods are left, or the budget was broken")
	}
}

func TestAnotherReplicaCarriesOnWhenTheLeaderDies(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	guarded(pool)
	pool.Node()
	leader, follower := replicas(t, pool.Kubeconfig)
	ana := follower.as(admin)
	d := ana.drain(node, "")
	ana.awaitFirstPod(d.ID, drain.Blocked)
	leader.as(operator).post("/api/v1/drains", `{"node":"`+node+`"}`).isProblem(http.StatusConflict, "drain-running")

	leader.Kill()
	pool.DeleteBudget("db")
	if history := ana.history(d.ID); history[len(history)-1].State != drain.Succeeded {
		t.Errorf("the history is %+v", history)
	}
}

func TestALeaderThatHasLostTheClusterHandsOver(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	guarded(pool)
	pool.Node()
	connected, cut := context.WithCancel(t.Context())
	defer cut()
	breakable := labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(connected, cancel)()
		if connected.Err() != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		server.ServeHTTP(w, r.WithContext(ctx))
	})
	store := "--etcd-endpoints=" + labtest.StartEtcd(t).Endpoint
	leader := serve(t, labtest.Kubeconfig(t, breakable), store)
	awaitOutput(t, leader.Process, "(now leads)")
	ana := serve(t, pool.Kubeconfig, store).as(admin)
	d := ana.drain(node, "")
	ana.awaitFirstPod(d.ID, drain.Blocked)

	cut()
	awaitOutput(t, leader.Process, "(has lost the cluster)")
	pool.DeleteBudget("db")
	ana.awaitEnd(d.ID, drain.Succeeded)
}

func TestALeaderThatLostItsLeaseEvictsNothing(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	guarded(pool)
	pool.Node()
	leader, follower := replicas(t, pool.Kubeconfig)
	ana := follower.as(admin)
	d := ana.drain(node, "")
	ana.awaitFirstPod(d.ID, drain.Blocked)

	// It wakes believing that it leads a running drain whose budget has opened.
	leader.Signal(syscall.SIGSTOP)
	awaitOutput(t, follower.Process, "(now leads)")
	ana.post("/api/v1/drains/"+d.ID+"/cancel", "").is(http.StatusOK)
	ana.awaitEnd(d.ID, drain.Cancelled)
	pool.DeleteBudget("db")
	witness := pool.Witness()
	leader.Signal(syscall.SIGCONT)
	awaitOutput(t, leader.Process, "(no longer leads)")
	if removed := witness.Removed(); len(removed) > 0 {
		t.Errorf("it evicted %s", removed[0].Name)
	}
	ana.get("/drains/"+d.ID).says("#drain-heading", "Uncordon", "Retry")
}

func TestPagesOutliveAnEtcdOutageAndTheDrainRecovers(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	guarded(pool)
	other := pool.Node()
	etcd := labtest.StartEtcd(t, func(config *embed.Config) {
		config.ClientTLSInfo.CertFile, config.ClientTLSInfo.KeyFile = pool.Path("serving.crt"), pool.Path("serving.key")
	})
	s := serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint, "--etcd-ca-file="+pool.Path("serving.crt"))
	ana := s.signedIn(admin)
	d := ana.drain(node, "")
	ana.awaitFirstPod(d.ID, drain.Blocked)

	etcd.Stop()
	ana.post("/api/v1/nodes/"+other+"/cordon", "").isProblem(http.StatusServiceUnavailable, "store-unreachable")
	ana.get("/nodes/"+node).is(http.StatusOK).says("#store-down", "etcd").says("#pods", "db-0")
	if pool.ReadNode(other).Spec.Unschedulable {
		t.Error("a cordon was made that could not be recorded")
	}
	awaitOutput(t, s.Process, "(no longer leads)")
	pool.DeleteBudget("db")

	etcd.Start()
	ana.awaitEnd(d.ID, drain.Succeeded)
	ana.history(d.ID)
	ana.post("/api/v1/nodes/"+other+"/cordon", "").is(http.StatusOK)
}

func TestPagesGoStaleAndDrainsWaitWhileTheAPIServerIsDown(t *testing.T) {
	pool, node := newPool(t, func(t testing.TB) *lab.Lab { return labtest.Own(t, lab.Options{Name: "fragile", APIServerOnly: true}) })
	pool.Run(labtest.Managed(pool.App("slow").Annotated(lab.StopAfter, "1h"), node))
	other := pool.Node()
	ana := serve(t, pool.Kubeconfig).as(admin)
	d := ana.drain(node, `"gracePeriodSeconds":3600`)
	ana.awaitFirstPod(d.ID, drain.Terminating)

	pool.StopAPIServer()
	ana.awaitDrain(d.ID, "it waits", func(d api.Drain) bool { return strings.Contains(d.Message, "Waiting for the cluster") })
	stale := ana.get("/").is(http.StatusOK).says("#stale", "Stale", "old").says("#nodes", other)
	if stale.header.Get("Nodeyard-Stale-Since") == "" || !decoded[api.Cluster](ana.get("/api/v1/cluster")).Stale {
		t.Error("the API doesn't say that it is stale")
	}
	ana.post("/api/v1/nodes/"+other+"/cordon", "").isProblem(http.StatusServiceUnavailable, "cluster-unreachable")
	ana.post("/api/v1/drains", `{"node":"`+other+`"}`).isProblem(http.StatusServiceUnavailable, "cluster-unreachable")

	labtest.Must(t, pool.StartAPIServer(t.Context()))
	pool.DeletePod("slow")
	ana.awaitEnd(d.ID, drain.Succeeded)
	labtest.Eventually(t, "the page is current again", func() bool { return ana.get("/").text("#stale") == "" })
}

func TestRejectedCredentialsAreSaidSoAndARotatedTokenFileIsRead(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	account, first := pool.Account(labtest.Allow("get list watch", "*"))
	_, second := pool.Account(labtest.Allow("get list watch", "*"))
	tokenFile := writeFile(t, "token", first.BearerToken)
	kubeconfig := labtest.Kubeconfig(t, rest.AnonymousClientConfig(pool.Config))
	if output, err := labtest.KubectlCommand(t, kubeconfig, "config", "set", "users.test-cluster.tokenFile", tokenFile).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	vera := serve(t, kubeconfig).as(viewer)

	pool.Kubectl("delete", "serviceaccount", "-n", pool.Name, account)
	labtest.Eventually(t, "the page says so", func() bool { return strings.Contains(vera.get("/").text("#stale"), "credentials rejected") })
	vera.get("/").says("#stale", "this data is").says("#nodes", node)
	labtest.Must(t, os.WriteFile(tokenFile, []byte(second.BearerToken), 0o600))
	labtest.Eventually(t, "the new token is in use", func() bool { return vera.get("/").text("#stale") == "" })
}
