package cluster_test

import (
	"context"
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func TestMain(m *testing.M) { os.Exit(labtest.Main(m)) }

func TestALostWatchIsStaleUntilARelistHasCaughtUp(t *testing.T) {
	pool := labtest.NewPool(t, labtest.Bare(t))
	node := pool.Node()
	pool.Run(labtest.Managed(pool.Sized("old", "1", ""), node), labtest.Managed(pool.Sized("kept", "200m", ""), node))
	outage, begin := context.WithCancel(t.Context())
	var over, expired atomic.Bool
	through := labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch {
		case r.URL.Path != "/api/v1/pods":
			server.ServeHTTP(w, r)
		case outage.Err() == nil:
			server.ServeHTTP(w, r.WithContext(outage))
		case !over.Load():
			w.WriteHeader(http.StatusBadGateway)
		case r.URL.Query().Has("watch") && expired.CompareAndSwap(false, true):
			w.WriteHeader(http.StatusGone)
		default:
			r.Header.Set("Accept", "application/json") // Some proxies pass nothing else.
			server.ServeHTTP(w, r)
		}
	})
	conn, err := cluster.Connect(t.Context(), cluster.Target{Kubeconfig: labtest.Kubeconfig(t, through)})
	labtest.Must(t, err)
	model, follow := cluster.Follow(conn)
	labtest.Background(t, follow)
	labtest.Eventually(t, "it has synced", func() bool { return model.Freshness().Err() == nil })
	before := model.Node(node)

	begin()
	labtest.Eventually(t, "it is stale", func() bool { return model.Freshness().Stale })
	pool.DeletePod("old")
	pool.Run(labtest.Managed(pool.Sized("new", "30m", ""), node))
	over.Store(true)
	labtest.Eventually(t, "it has caught up", func() bool { return !model.Freshness().Stale && model.Node(node).Requests.CPU == 230 })

	if !expired.Load() || before.Requests.CPU != 1200 || before.Pods[1].Name != "old" {
		t.Errorf("there was no relist, or an earlier snapshot changed to %+v", before)
	}
	if before.Pods[0].Spec != model.Node(node).Pods[0].Spec {
		t.Error("the relist made a second copy of an unchanged pod's spec")
	}
}
