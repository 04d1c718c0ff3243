package harness

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
)

func ClusterID(pool *labtest.Pool) string {
	conn, err := cluster.Connect(pool.T.Context(), cluster.Target{Kubeconfig: pool.Kubeconfig})
	labtest.Must(pool.T, err)
	return conn.ID
}

func NewPastWriter(pool *labtest.Pool, etcd *labtest.Etcd) *PastWriter {
	return &PastWriter{t: pool.T, Client: etcd.Client(), Prefix: "/nodeyard/" + ClusterID(pool) + "/"}
}

// PastWriter writes history straight into an etcd, in batches, as the first release stored it.
type PastWriter struct {
	t      testing.TB
	Client *clientv3.Client
	Prefix string
	batch  []clientv3.Op
}

func (w *PastWriter) Flush() {
	_, err := w.Client.Txn(w.t.Context()).Then(w.batch...).Commit()
	labtest.Must(w.t, err)
	w.batch = nil
}

func (w *PastWriter) AuditEntries(count int, oldest, newest time.Duration) {
	at := spread(count, oldest, newest)
	for i := range count {
		change := audit.Change{Action: []string{"cordon", "uncordon", "edit"}[i%3], Target: fmt.Sprint("worker-", i*7%500), Reason: "Ticket " + rand.Text()[:8] + ": kernel update"}
		entry := audit.NewEntry(at(i), fmt.Sprint("user-", i%20), change, audit.Succeeded)
		PutPast(w, "audit/"+entry.ID, entry)
	}
	w.Flush()
}

// Drains writes drains that took turns on the nodes, of which every tenth was cancelled. Each pod has four events.
func (w *PastWriter) Drains(count, pods int, nodes []string, oldest, newest time.Duration) {
	at := spread(count, oldest, newest)
	for i := range count {
		d := drain.Drain{
			ID: store.NewID(at(i)), Node: nodes[i%len(nodes)], NodeUID: uuid.NewUUID(), By: "omar", Reason: "kernel update",
			State: drain.Succeeded, Message: phrase.StoredText("It is drained and cordoned."), Started: at(i), Ended: at(i).Add(time.Minute), Cordoned: true,
		}
		if i%10 == 9 {
			d.State = drain.Cancelled
		}
		for p := range pods {
			pod, events := pastPod(&d, fmt.Sprintf("app-%d-x", (i*pods+p)%1000))
			d.Pods = append(d.Pods, pod)
			PutPast(w, fmt.Sprintf("drain-events/%s/%012d", d.ID, d.Seq), events)
		}
		d.Seq++
		PutPast(w, fmt.Sprintf("drain-events/%s/%012d", d.ID, d.Seq), []drain.Event{{Seq: d.Seq, Time: d.Ended, State: d.State, Message: d.Message}})
		PutPast(w, "drains/"+d.ID, d)
	}
	w.Flush()
}

const Day = 24 * time.Hour

// FillEtcd rewrites one record until etcd raises its alarm.
func FillEtcd(past *PastWriter) {
	value := `{"format":1,"data":"` + Noise(100_000) + `"}`
	for range 10_000 {
		if _, err := past.Client.Put(past.t.Context(), past.Prefix+"notes/rewritten", value); errors.Is(err, rpctypes.ErrNoSpace) {
			return
		}
	}
	past.t.Fatal("etcd never filled")
}

func BeginBackup(t testing.TB, s *Server) io.Reader {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/api/v1/backup", nil)
	labtest.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+Admin)
	response, err := http.DefaultClient.Do(request)
	labtest.Must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		t.Fatalf("the backup got %s", response.Status)
	}
	return response.Body
}

// InDataFolder makes an etcd of the files that an embedded one in the folder would use.
func InDataFolder(t testing.TB, folder string, quota int64) *labtest.Etcd {
	labtest.Must(t, os.WriteFile(filepath.Join(folder, "format"), []byte("1\n"), 0o600))
	return labtest.StartEtcd(t, func(config *embed.Config) {
		config.Dir, config.QuotaBackendBytes = filepath.Join(folder, "etcd"), quota
	})
}

func ShiftTimes(t testing.TB, value []byte, shift time.Duration) []byte {
	value = timestamp.ReplaceAllFunc(value, func(text []byte) []byte {
		at, err := time.Parse(time.RFC3339Nano, string(text))
		labtest.Must(t, err)
		return at.Add(shift).AppendFormat(nil, time.RFC3339Nano)
	})
	return unixCreated.ReplaceAllFunc(value, func(field []byte) []byte {
		const name = `"created":`
		seconds, err := strconv.ParseInt(string(field[len(name):]), 10, 64)
		labtest.Must(t, err)
		return strconv.AppendInt([]byte(name), seconds+int64(shift.Seconds()), 10)
	})
}

func PutPast[T any](w *PastWriter, key string, value T) {
	data, err := json.Marshal(value)
	labtest.Must(w.t, err)
	if w.batch = append(w.batch, clientv3.OpPut(w.Prefix+key, `{"format":1,"data":`+string(data)+`}`)); len(w.batch) == 100 {
		w.Flush()
	}
}

func pastPod(d *drain.Drain, app string) (pod drain.Pod, events []drain.Event) {
	name := func() string { return app + "-7d9f8c6b5-" + strings.ToLower(rand.Text()[:5]) }
	pod = drain.Pod{
		Namespace: "shop", Name: name(), UID: uuid.NewUUID(), Workload: "Deployment/" + app,
		Owner: &cluster.Owner{Kind: "ReplicaSet", Name: app + "-7d9f8c6b5", UID: uuid.NewUUID()}, Before: drain.CreationMark{Created: d.Started.Unix(), Version: 1234567},
	}
	note := func(state drain.PodState, message string) {
		pod.State, pod.Message = state, phrase.StoredText(message)
		d.Seq++
		at := d.Started.Add(time.Duration(d.Seq) * 123456789)
		events = append(events, drain.Event{Seq: d.Seq, Time: at, State: drain.Running, Pod: new(pod)})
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

// spread gives the times of count things that happened evenly between two ages.
func spread(count int, oldest, newest time.Duration) func(i int) time.Time {
	first := time.Now().UTC().Add(-oldest)
	return func(i int) time.Time { return first.Add((oldest - newest) / time.Duration(count) * time.Duration(i)) }
}

// Noise is a text that doesn't compress below two thirds.
func Noise(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(rand.Text())
	}
	return text.String()
}

var (
	timestamp   = regexp.MustCompile(`2\d{3}-\d\d-\d\dT[\d:.]+Z`)
	unixCreated = regexp.MustCompile(`"created":\d+`)
)
