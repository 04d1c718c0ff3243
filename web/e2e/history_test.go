//go:build unix

package e2e_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func countKeys(t testing.TB, client *clientv3.Client, prefix string) int64 {
	found, err := client.Get(t.Context(), prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	labtest.Must(t, err)
	return found.Count
}

func TestHistoryAnswersTheSameOnceItIsArchivedAndThenExpires(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	etcd := labtest.StartEtcd(t)
	past := harness.NewPastWriter(pool, etcd)
	past.Drains(20, 3, []string{node, "gone"}, 20*harness.Day, 0)
	ended := time.Now().UTC().Add(-15 * harness.Day)
	m := maintenance.Maintenance{
		ID: store.NewID(ended), By: "omar", AfterDrain: maintenance.None, State: maintenance.Succeeded, Started: ended, Ended: ended,
		Nodes: []maintenance.Node{{Name: node, Phase: maintenance.Done}},
	}
	harness.PutPast(past, "maintenances/"+m.ID, m)
	past.AuditEntries(1200, 20*harness.Day, 0)

	// A read-only server is never elected, so it archives no work.
	s := harness.Serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint, "--read-only")
	ana := s.As(harness.Admin)
	oldest := harness.Decoded[api.List[api.Drain]](ana.Get("/api/v1/drains?offset=19").Is(http.StatusOK, `"total":20`)).Items[0]
	answers := func() (all []string) {
		for _, path := range []string{
			"/drains", "/drains?limit=3&offset=4&node=gone", "/drains?state=cancelled", "/drains/" + oldest.ID, "/maintenances", "/workloads?q=app-1",
			"/audit?offset=190&limit=600", "/audit?q=worker-49+user-7",
		} {
			all = append(all, ana.Get("/api/v1"+path).Is(http.StatusOK).Body)
		}
		for path, part := range map[string]string{"/drains": "main table", "/nodes/" + node + "?tab=events": "#past-drains", "/workloads?q=app-1": "main", "/maintenances": "#maintenances"} {
			ana.Get(path).Says(part, "omar")
		}
		events, err := json.Marshal(ana.History(oldest.ID))
		labtest.Must(t, err)
		return append(all, string(events))
	}
	before := answers()

	harness.Serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint)
	labtest.Eventually(t, "all is archived", func() bool {
		count := func(collection string) int64 { return countKeys(t, past.Client, past.Prefix+collection+"/") }
		return count("drains-archive") == 20 && count("drain-events") == 20 && count("maintenances-archive") == 1 && count("audit-segments") == 2
	})
	for i, after := range answers() {
		if after != before[i] {
			t.Errorf("an answer was\n%s\nand is\n%s", before[i], after)
		}
	}
	ana.Get("/metrics").Is(http.StatusOK, `nodeyard_drains{state="cancelled"} 2`)

	harness.Serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint, "--keep-drains=1h", "--keep-audit=1m")
	labtest.Eventually(t, "all has expired", func() bool {
		dump, _ := etcd.Dump()
		return !strings.Contains(dump, "/drain") && !strings.Contains(dump, "/maintenances") && !strings.Contains(dump, "/audit")
	})
}

func TestAMaintenanceGoesOnFromADrainThatWasArchivedWhileItWasAway(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	etcd := labtest.StartEtcd(t)
	past := harness.NewPastWriter(pool, etcd)
	then := time.Now().UTC().Add(-time.Hour)
	d := drain.Drain{ID: store.NewID(then), Node: node, State: drain.Cancelled, Message: phrase.StoredText("omar has cancelled it."), Started: then, Ended: then}
	m := maintenance.Maintenance{
		ID: store.NewID(then), AfterDrain: maintenance.Confirm, Limit: 1, ReturnSeconds: 600, State: maintenance.Running, Started: then, LastReconciled: then,
		Nodes: []maintenance.Node{{Name: node, UID: pool.ReadNode(node).UID, Phase: maintenance.Draining, Since: then, Drain: d.ID, Drains: []string{d.ID}}},
	}
	harness.PutPast(past, "drains/"+d.ID, d)
	harness.PutPast(past, "maintenances/"+m.ID, m)
	past.Flush()

	away := harness.Rolling{Client: harness.Serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint).As(harness.Admin), Path: "/api/v1/maintenances/" + m.ID}
	labtest.Eventually(t, "the drain is archived", func() bool { return countKeys(t, past.Client, past.Prefix+"drains-archive/") == 1 })
	away.Await("paused: draining", "waits for a person")
	away.Command("resume")
	away.Await("paused: failed", "Its drain ended as cancelled. omar has cancelled it.")
}
