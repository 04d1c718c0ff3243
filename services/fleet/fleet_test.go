package fleet_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(labtest.Main(m))
}

func TestEachClusterHasItsOwnRuntimeAndRecordsInOneStore(t *testing.T) {
	const node = "worker"
	var labs []*lab.Lab
	for _, name := range []string{"first", "second"} {
		l := labtest.Own(t, lab.Options{Name: name, APIServerOnly: true})
		labtest.Must(t, l.Create(t.Context(), lab.Machine{Name: node}.Node()))
		labs = append(labs, l)
	}
	kubeconfig := filepath.Join(t.TempDir(), "config")
	labtest.Must(t, lab.MergeKubeconfigs(kubeconfig, labs...))
	config := fleet.Config{
		Clusters: cluster.Contexts{Target: cluster.Target{Kubeconfig: kubeconfig}, Names: []string{"first", "second"}},
		Store:    store.Config{DataDir: t.TempDir()}, Audit: audit.Config{Keep: time.Hour}, Hosts: hosts.Config{Timeout: time.Minute},
		Drains: drain.Config{Keep: time.Hour, ClaimFor: time.Minute}, Clock: clock.RealClock{}, SiteURL: func(string, bool) string { return "" },
	}
	clusters, err := fleet.Open(t.Context(), config)
	labtest.Must(t, err)
	t.Cleanup(clusters.Close)
	labtest.Background(t, clusters.Run)
	labtest.Eventually(t, "both have synced", func() bool {
		return clusters.Members[0].Status().Freshness.Synced && clusters.Members[1].Status().Freshness.Synced
	})
	first, second := clusters.Members[0].Runtime(), clusters.Members[1].Runtime()

	d, err := second.Drains.Start(t.Context(), access.Caller{Name: "ana", Role: access.Admin, SignedIn: true}, drain.Request{Node: node})
	labtest.Must(t, err)
	labtest.Eventually(t, "the drain has succeeded", func() bool { return second.Drains.RecentSummary(d.ID).State == drain.Succeeded })
	if _, err := first.Drains.Get(t.Context(), d.ID); !fault.Is(err, fault.NotFound) {
		t.Errorf("the other cluster answers %v for the drain", err)
	}
	if first.Model.Node(node).Cordoned() || !second.Model.Node(node).Cordoned() || auditEntries(t, first) > 0 || auditEntries(t, second) == 0 {
		t.Error("the cordon and the audit entries should be in the second cluster alone")
	}
}

func auditEntries(t *testing.T, runtime *fleet.Runtime) int {
	_, total, err := runtime.Audit.Search(t.Context(), audit.Query{}, store.Page{Limit: 1})
	labtest.Must(t, err)
	return total
}
