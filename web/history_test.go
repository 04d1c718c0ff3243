//go:build unix

package web_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/store"
)

// pastWriter writes history straight into an etcd, in batches, as the first release stored it.
type pastWriter struct {
	t      testing.TB
	client *clientv3.Client
	prefix string
	batch  []clientv3.Op
}

func clusterID(pool *labtest.Pool) string {
	conn, err := cluster.Connect(pool.T.Context(), cluster.Target{Kubeconfig: pool.Kubeconfig})
	labtest.Must(pool.T, err)
	return conn.ID
}

func newPastWriter(pool *labtest.Pool, etcd *labtest.Etcd) *pastWriter {
	return &pastWriter{t: pool.T, client: etcd.Client(), prefix: "/nodeyard/" + clusterID(pool) + "/"}
}

func putPast[T any](w *pastWriter, key string, value T) {
	data, err := json.Marshal(value)
	labtest.Must(w.t, err)
	if w.batch = append(w.batch, clientv3.OpPut(w.prefix+key, `{"format":1,"data":`+string(data)+`}`)); len(w.batch) == 100 {
		w.flush()
	}
}

func (w *pastWriter) flush() {
	_, err := w.client.Txn(w.t.Context()).Then(w.batch...).Commit()
	labtest.Must(w.t, err)
	w.batch = nil
}

// spread gives the times of count things that happened evenly between two ages.
func spread(count int, oldest, newest time.Duration) func(i int) time.Time {
	first := time.Now().UTC().Add(-oldest)
	return func(i int) time.Time { return first.Add((oldest - newest) / time.Duration(count) * time.Duration(i)) }
}

func (w *pastWriter) auditEntries(count int, oldest, newest time.Duration) {
	at := spread(count, oldest, newest)
	for i := range count {
		change := audit.Change{Action: []string{"cordon", "uncordon", "edit"}[i%3], Target: fmt.Sprint("worker-", i*7%500), Reason: "Ticket " + rand.Text()[:8] + ": kernel update"}
		entry := audit.NewEntry(at(i), fmt.Sprint("user-", i%20), change, audit.Succeeded)
		putPast(w, "audit/"+entry.ID, entry)
	}
	w.flush()
}

// drains writes drains that took turns on the nodes, of which every tenth was cancelled. Each pod has four events.
func (w *pastWriter) drains(count, pods int, nodes []string, oldest, newest time.Duration) {
	at := spread(count, oldest, newest)
	for i := range count {
		d := drain.Drain{
			ID: store.NewID(at(i)), Node: nodes[i%len(nodes)], NodeUID: uuid.NewUUID(), By: "omar", Reason: "kernel update",
			State: drain.Succeeded, Message: "It is drained and cordoned.", Started: at(i), Ended: at(i).Add(time.Minute), Cordoned: true,
		}
		if i%10 == 9 {
			d.State = drain.Cancelled
		}
		for p := range pods {
			pod, events := pastPod(&d, fmt.Sprintf("app-%d-x", (i*pods+p)%1000))
			d.Pods = append(d.Pods, pod)
			putPast(w, fmt.Sprintf("drain-events/%s/%012d", d.ID, d.Seq), events)
		}
		d.Seq++
		putPast(w, fmt.Sprintf("drain-events/%s/%012d", d.ID, d.Seq), []drain.Event{{Seq: d.Seq, Time: d.Ended, State: d.State, Message: d.Message}})
		putPast(w, "drains/"+d.ID, d)
	}
	w.flush()
}

func pastPod(d *drain.Drain, app string) (pod drain.Pod, events []drain.Event) {
	name := func() string { return app + "-7d9f8c6b5-" + strings.ToLower(rand.Text()[:5]) }
	pod = drain.Pod{
		Namespace: "shop", Name: name(), UID: uuid.NewUUID(), Workload: "Deployment/" + app,
		Owner: &cluster.Owner{Kind: "ReplicaSet", Name: app + "-7d9f8c6b5", UID: uuid.NewUUID()}, Before: drain.CreationMark{Created: d.Started.Unix(), Version: 1234567},
	}
	note := func(state drain.PodState, message string) {
		pod.State, pod.Message = state, message
		d.Seq++
		at := d.Started.Add(time.Duration(d.Seq) * 123456789)
		events = append(events, drain.Event{Seq: d.Seq, Time: at, State: drain.Running, Message: pod.Key() + ": " + message, Pod: new(pod)})
	}
	note(drain.Pending, "Waiting for its turn.")
	pod.Evicted = true
	note(drain.Terminating, "Evicted, and stopping.")
	pod.GoneAt = events[1].Time
	note(drain.Gone, "Gone.")
	pod.Replacement = &drain.Replacement{Name: name(), UID: uuid.NewUUID(), Node: "worker-1", State: drain.Ready}
	note(drain.Gone, "Gone. "+pod.Replacement.String())
	return pod, events
}

const day = 24 * time.Hour

func countKeys(t testing.TB, client *clientv3.Client, prefix string) int64 {
	found, err := client.Get(t.Context(), prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	labtest.Must(t, err)
	return found.Count
}

func TestHistoryAnswersTheSameOnceItIsArchivedAndThenExpires(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	etcd := labtest.StartEtcd(t)
	past := newPastWriter(pool, etcd)
	past.drains(20, 3, []string{node, "gone"}, 20*day, 0)
	ended := time.Now().UTC().Add(-15 * day)
	m := maintenance.Maintenance{
		ID: store.NewID(ended), By: "omar", AfterDrain: maintenance.None, State: maintenance.Succeeded, Started: ended, Ended: ended,
		Nodes: []maintenance.Node{{Name: node, State: maintenance.Done}},
	}
	putPast(past, "maintenances/"+m.ID, m)
	past.auditEntries(1200, 20*day, 0)

	// A read-only server is never elected, so it archives no work.
	s := serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint, "--read-only")
	ana := s.as(admin)
	oldest := decoded[api.List[api.Drain]](ana.get("/api/v1/drains?offset=19").is(http.StatusOK, `"total":20`)).Items[0]
	answers := func() (all []string) {
		for _, path := range []string{
			"/drains", "/drains?limit=3&offset=4&node=gone", "/drains?state=cancelled", "/drains/" + oldest.ID, "/maintenances", "/workloads?q=app-1",
			"/audit?offset=190&limit=600", "/audit?q=worker-49+user-7",
		} {
			all = append(all, ana.get("/api/v1"+path).is(http.StatusOK).body)
		}
		for path, part := range map[string]string{"/drains": "main table", "/nodes/" + node: "#past-drains", "/workloads?q=app-1": "main", "/maintenances": "#maintenances"} {
			ana.get(path).says(part, "omar")
		}
		events, err := json.Marshal(ana.history(oldest.ID))
		labtest.Must(t, err)
		return append(all, string(events))
	}
	before := answers()

	serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint)
	labtest.Eventually(t, "all is archived", func() bool {
		count := func(collection string) int64 { return countKeys(t, past.client, past.prefix+collection+"/") }
		return count("drains-archive") == 20 && count("drain-events") == 20 && count("maintenances-archive") == 1 && count("audit-segments") == 2
	})
	for i, after := range answers() {
		if after != before[i] {
			t.Errorf("an answer was\n%s\nand is\n%s", before[i], after)
		}
	}
	ana.get("/metrics").is(http.StatusOK, `nodeyard_drains{state="cancelled"} 2`)

	serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint, "--keep-drains=1h", "--keep-audit=1m")
	labtest.Eventually(t, "all has expired", func() bool {
		dump, _ := etcd.Dump()
		return !strings.Contains(dump, "/drain") && !strings.Contains(dump, "/maintenances") && !strings.Contains(dump, "/audit")
	})
}

func TestAMaintenanceGoesOnFromADrainThatWasArchivedWhileItWasAway(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Node()
	etcd := labtest.StartEtcd(t)
	past := newPastWriter(pool, etcd)
	then := time.Now().UTC().Add(-time.Hour)
	d := drain.Drain{ID: store.NewID(then), Node: node, State: drain.Cancelled, Message: "Cancelled by omar.", Started: then, Ended: then}
	m := maintenance.Maintenance{
		ID: store.NewID(then), AfterDrain: maintenance.Confirm, Limit: 1, ReturnSeconds: 600, State: maintenance.Running, Started: then, LastReconciled: then,
		Nodes: []maintenance.Node{{Name: node, UID: pool.ReadNode(node).UID, State: maintenance.Draining, Since: then, Drain: d.ID}},
	}
	putPast(past, "drains/"+d.ID, d)
	putPast(past, "maintenances/"+m.ID, m)
	past.flush()

	away := rolling{serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint).as(admin), "/api/v1/maintenances/" + m.ID}
	labtest.Eventually(t, "the drain is archived", func() bool { return countKeys(t, past.client, past.prefix+"drains-archive/") == 1 })
	away.await("paused: draining", "waits for a person")
	away.command("resume")
	away.await("paused: failed", "Its drain ended as cancelled. Cancelled by omar.")
}
