//go:build unix

package e2e_test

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
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestAKilledServerFinishesTheDrainWithItsHistoryWhole(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	harness.InTurn(pool, 5)
	s, witness := harness.Serve(t, harness.Killable(pool)), pool.Witness()
	ana := s.As(harness.Admin)
	d := ana.Drain(node, "")

	var seen []api.Event
	for range 2 {
		stream := ana.Socket(fmt.Sprint("/api/v1/drains/", d.ID, "/stream?after=", len(seen)))
		for event := (api.Event{}); event.Pod == nil || event.Pod.State != drain.Terminating; seen = append(seen, event) {
			event = api.Event{}
			labtest.Must(t, stream.ReadJSON(&event))
		}
		s.Kill()
		s.Start()
	}
	ana.AwaitEnd(d.ID, drain.Succeeded)
	history := ana.History(d.ID)
	if !slices.EqualFunc(seen, history[:len(seen)], func(a, b api.Event) bool { return a.Seq == b.Seq && a.Message == b.Message && a.Time.Equal(b.Time) }) {
		t.Errorf("before the kills came %+v\nthe history is %+v", seen, history)
	}
	if len(pool.PodsOn(node)) > 0 || witness.LowestReady("web") < 4 {
		t.Error("pods are left, or the budget was broken")
	}
}

func TestAnotherReplicaCarriesOnWhenTheLeaderDies(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	harness.Guarded(pool)
	pool.Node()
	leader, follower := harness.Replicas(t, pool.Kubeconfig)
	ana := follower.As(harness.Admin)
	d := ana.Drain(node, "")
	ana.AwaitFirstPod(d.ID, drain.Blocked)
	leader.As(harness.Operator).Post("/api/v1/drains", `{"node":"`+node+`"}`).IsProblem(http.StatusConflict, "drain-running")

	leader.Kill()
	pool.DeleteBudget("db")
	if history := ana.History(d.ID); history[len(history)-1].State != drain.Succeeded {
		t.Errorf("the history is %+v", history)
	}
}

func TestALeaderThatHasLostTheClusterHandsOver(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	harness.Guarded(pool)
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
	leader := harness.Serve(t, labtest.Kubeconfig(t, breakable), store)
	harness.AwaitOutput(t, leader.Process, "(now leads)")
	ana := harness.Serve(t, pool.Kubeconfig, store).As(harness.Admin)
	d := ana.Drain(node, "")
	ana.AwaitFirstPod(d.ID, drain.Blocked)

	cut()
	harness.AwaitOutput(t, leader.Process, "(has lost the cluster)")
	pool.DeleteBudget("db")
	ana.AwaitEnd(d.ID, drain.Succeeded)
}

func TestALeaderThatLostItsLeaseEvictsNothing(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	harness.Guarded(pool)
	pool.Node()
	leader, follower := harness.Replicas(t, pool.Kubeconfig)
	ana := follower.As(harness.Admin)
	d := ana.Drain(node, "")
	ana.AwaitFirstPod(d.ID, drain.Blocked)

	// It wakes believing that it leads a running drain whose budget has opened.
	leader.Signal(syscall.SIGSTOP)
	harness.AwaitOutput(t, follower.Process, "(now leads)")
	ana.Post("/api/v1/drains/"+d.ID+"/cancel", "").Is(http.StatusOK)
	ana.AwaitEnd(d.ID, drain.Cancelled)
	pool.DeleteBudget("db")
	witness := pool.Witness()
	leader.Signal(syscall.SIGCONT)
	harness.AwaitOutput(t, leader.Process, "(no longer leads)")
	if removed := witness.Removed(); len(removed) > 0 {
		t.Errorf("it evicted %s", removed[0].Name)
	}
	ana.Get("/drains/"+d.ID).Says("#drain-heading", "Uncordon", "Retry")
}

func TestPagesOutliveAnEtcdOutageAndTheDrainRecovers(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	harness.Guarded(pool)
	other := pool.Node()
	etcd := labtest.StartEtcd(t, func(config *embed.Config) {
		config.ClientTLSInfo.CertFile, config.ClientTLSInfo.KeyFile = pool.Path("serving.crt"), pool.Path("serving.key")
	})
	s := harness.Serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint, "--etcd-ca-file="+pool.Path("serving.crt"))
	ana := s.SignedIn(harness.Admin)
	d := ana.Drain(node, "")
	ana.AwaitFirstPod(d.ID, drain.Blocked)

	etcd.Stop()
	ana.Post("/api/v1/nodes/"+other+"/cordon", "").IsProblem(http.StatusServiceUnavailable, "store-unreachable")
	ana.Get("/nodes/"+node).Is(http.StatusOK).Says("#store-down", "etcd").Says("#pods", "db-0")
	if pool.ReadNode(other).Spec.Unschedulable {
		t.Error("a cordon was made that could not be recorded")
	}
	harness.AwaitOutput(t, s.Process, "(no longer leads)")
	pool.DeleteBudget("db")

	etcd.Start()
	ana.AwaitEnd(d.ID, drain.Succeeded)
	ana.History(d.ID)
	ana.Post("/api/v1/nodes/"+other+"/cordon", "").Is(http.StatusOK)
}

func TestPagesGoStaleAndDrainsWaitWhileTheAPIServerIsDown(t *testing.T) {
	pool, node := harness.NewPool(t, func(t testing.TB) *lab.Lab { return labtest.Own(t, lab.Options{Name: "fragile", APIServerOnly: true}) })
	pool.Run(labtest.Managed(pool.App("slow").Annotated(lab.StopAfter, "1h"), node))
	other := pool.Node()
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	d := ana.Drain(node, `"gracePeriodSeconds":3600`)
	ana.AwaitFirstPod(d.ID, drain.Terminating)

	pool.StopAPIServer()
	ana.AwaitDrain(d.ID, "it waits", func(d api.Drain) bool { return strings.Contains(d.Message, "Waiting for the cluster") })
	stale := ana.Get("/").Is(http.StatusOK).Says("#stale", "Stale", "old").Says("#nodes", other)
	if stale.Header.Get("Nodeyard-Stale-Since") == "" || !harness.Decoded[api.Cluster](ana.Get("/api/v1/cluster")).Stale {
		t.Error("the API doesn't say that it is stale")
	}
	ana.Post("/api/v1/nodes/"+other+"/cordon", "").IsProblem(http.StatusServiceUnavailable, "cluster-unreachable")
	ana.Post("/api/v1/drains", `{"node":"`+other+`"}`).IsProblem(http.StatusServiceUnavailable, "cluster-unreachable")

	labtest.Must(t, pool.StartAPIServer(t.Context()))
	pool.DeletePod("slow")
	ana.AwaitEnd(d.ID, drain.Succeeded)
	labtest.Eventually(t, "the page is current again", func() bool { return ana.Get("/").Text("#stale") == "" })
}

func TestRejectedCredentialsAreSaidSoAndARotatedTokenFileIsRead(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	account, first := pool.Account(labtest.Allow("get list watch", "*"))
	_, second := pool.Account(labtest.Allow("get list watch", "*"))
	tokenFile := harness.WriteFile(t, "token", first.BearerToken)
	kubeconfig := labtest.Kubeconfig(t, rest.AnonymousClientConfig(pool.Config))
	if output, err := labtest.KubectlCommand(t, kubeconfig, "config", "set", "users.test-cluster.tokenFile", tokenFile).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	vera := harness.Serve(t, kubeconfig).As(harness.Viewer)

	pool.Kubectl("delete", "serviceaccount", "-n", pool.Name, account)
	labtest.Eventually(t, "the page says so", func() bool { return strings.Contains(vera.Get("/").Text("#stale"), "credentials rejected") })
	vera.Get("/").Says("#stale", "this data is").Says("#nodes", node)
	labtest.Must(t, os.WriteFile(tokenFile, []byte(second.BearerToken), 0o600))
	labtest.Eventually(t, "the new token is in use", func() bool { return vera.Get("/").Text("#stale") == "" })
}
