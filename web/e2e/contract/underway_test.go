//go:build unix

package contract_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// The nodes of the sample's cluster.
const (
	drainedNode    = "sample-n0"
	maintainedNode = "sample-n1"
	queuedNode     = "sample-n2"
	downedNode     = "sample-n3"
	spareNode      = "sample-n4"
)

// guardedApps have one pod each, on the given node, whose closed budget holds the node's drain.
var guardedApps = map[string]string{"db": drainedNode, "queue": maintainedNode, "cache": downedNode}

// underWay is what the cluster held when a backup with unfinished work was taken. See testdata/README.md.
type underWay struct {
	Taken                  time.Time
	DrainID, MaintenanceID string
	// WorkOn has the ID of each node's drain or maintenance, and Timeline what the API answered.
	WorkOn   map[string]string   `json:",omitempty"`
	Timeline []api.TimelineEntry `json:",omitempty"`
	// UIDs are by Kind/name.
	UIDs map[string]types.UID
	// NodeFields are the fields of Nodes that Nodeyard's field managers owned.
	NodeFields []nodeFields
}

type nodeFields struct {
	Node, Manager string
	PatchType     types.PatchType
	Patch         json.RawMessage
}

func TestWorkUnderWayInABackupOfEveryFormatIsFinished(t *testing.T) {
	t.Parallel()
	for format := 1; format <= store.Format; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			t.Parallel()
			pool, folder := sampleCluster(t, spareNode), "--data-dir="+t.TempDir()
			sample := restoreUnderWay(pool, fmt.Sprint("testdata/format-", format, "-under-way"), folder)
			finishWorkUnderWay(t, pool, sample, folder, resumeRestoredWork)
		})
	}
}

func TestWorkUnderWayAtAnUpgradeFromFormat1GoesOn(t *testing.T) {
	t.Parallel()
	pool, etcd := sampleCluster(t, spareNode), labtest.StartEtcd(t)
	endpoints := "--etcd-endpoints=" + etcd.Endpoint
	sample := restoreUnderWay(pool, "testdata/format-1-under-way", endpoints)
	removeRestoreMark(pool, etcd)
	finishWorkUnderWay(t, pool, sample, endpoints, func(maintenance harness.Rolling, _ string) {
		maintenance.Await("paused: draining queued", "Nodeyard was away")
		maintenance.AwaitEnd(*maintenance.Now().Nodes[0].Drain, drain.Failed)
		maintenance.Command("resume")
	})
}

// removeRestoreMark leaves the store as the release that wrote it left it.
func removeRestoreMark(pool *labtest.Pool, etcd *labtest.Etcd) {
	removed, err := etcd.Client().Delete(pool.T.Context(), "/nodeyard/"+harness.ClusterID(pool)+"/restored/mark")
	if err != nil || removed.Deleted != 1 {
		pool.T.Fatalf("the mark was not removed: %v", err)
	}
}

func finishWorkUnderWay(t *testing.T, pool *labtest.Pool, sample underWay, storeFlag string, resume func(maintenance harness.Rolling, drainID string)) {
	movedBefore := pool.Pod("web-0").UID
	ana := harness.Serve(t, pool.Kubeconfig, storeFlag, "--keep-drains=876000h", "--keep-audit=876000h").As(harness.Admin)
	maintenance := harness.Rolling{Client: ana, Path: "/api/v1/maintenances/" + sample.MaintenanceID}

	resume(maintenance, sample.DrainID)
	maintenance.Await("running: draining queued")
	ana.AwaitDrain(sample.DrainID, "it is running", func(d api.Drain) bool { return d.State == drain.Running })
	ana.AwaitMove(downedNode, hosts.TransitionRunning)
	ana.Post("/api/v1/drains", `{"node":"`+maintainedNode+`"}`).IsProblem(http.StatusConflict, "node-reserved")
	for app, node := range guardedApps {
		if pod := pool.Pod(app + "-0"); pod.Spec.NodeName != node || pod.DeletionTimestamp != nil {
			t.Fatalf("%s was moved past its budget", pod.Name)
		}
		pool.DeleteBudget(app)
	}

	finished := ana.AwaitEnd(sample.DrainID, drain.Succeeded)
	if events := ana.History(sample.DrainID); len(events) < int(finished.Seq) || len(finished.Pods) != 2 {
		t.Errorf("the drain has %d events, and is %+v", len(events), finished)
	}
	if holds := ana.Node(drainedNode).Cordon.Holds; len(holds) != 1 || holds[0].Reason != "failing disk" || holds[0].By != "omar" {
		t.Errorf("the drained node's holds are %+v", holds)
	}
	if left := pool.PodsOn(drainedNode); len(left) > 0 || pool.Pod("web-0").UID != movedBefore {
		t.Errorf("the drained node has %d pods, or the pod that had already moved was evicted again", len(left))
	}

	ana.AwaitMove(downedNode, hosts.TransitionSucceeded, "is deleted")
	if harness.Exists(pool, downedNode) || ana.Host(downedNode).Status != hosts.Offline {
		t.Error("the host's Node still exists, or the host is not offline")
	}

	for _, turn := range []struct{ node, states string }{{maintainedNode, "waiting queued"}, {queuedNode, "done waiting"}} {
		maintenance.Await("running: " + turn.states)
		if len(pool.PodsOn(turn.node)) > 0 || !pool.ReadNode(turn.node).Spec.Unschedulable {
			t.Errorf("%s is offered for work, but is not cordoned and empty", turn.node)
		}
		maintenance.Command("nodes", turn.node, "confirm")
	}
	maintenance.Await("succeeded: done done")

	for app := range guardedApps {
		pool.AwaitStarted(app, 1)
	}
	pool.Nodes = []string{drainedNode, maintainedNode, queuedNode, spareNode}
	harness.LeftClean(pool, drainedNode)
}

// resumeRestoredWork does what a person has to do before restored work goes on.
func resumeRestoredWork(maintenance harness.Rolling, drainID string) {
	maintenance.T.Helper()
	maintenance.Await("paused: draining queued", "waits for a person")
	maintenance.Command("resume")
	maintenance.Post("/api/v1/drains/"+drainID+"/resume", "").Is(http.StatusOK)
	maintenance.Post("/api/v1/hosts/"+downedNode+"/resume", "").Is(http.StatusOK)
}

// sampleCluster starts the cluster against which the sample was made. No budget guards web-0.
func sampleCluster(t *testing.T, nodeOfWeb string) *labtest.Pool {
	pool := &labtest.Pool{Lab: labtest.Own(t, lab.Options{Name: "sample"}), T: t, Name: "sample"}
	pool.Make(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: pool.Name}})
	for range 5 {
		node := pool.Node()
		labtest.Eventually(t, node+" is schedulable", func() bool { return len(pool.ReadNode(node).Spec.Taints) == 0 })
	}
	pool.Run(pool.App("web").With(harness.Preferring(nodeOfWeb)).StatefulSet(1))
	for name, node := range guardedApps {
		app := pool.App(name).With(harness.Preferring(node))
		// A maintenance waits for a closed budget only if an operator, such as Longhorn, may open it.
		app.Template.Labels["longhorn.io/component"] = "instance-manager"
		budget := app.Budget(0)
		budget.Spec.Selector.MatchLabels = app.Template.Labels
		pool.Run(app.StatefulSet(1), budget)
	}
	return pool
}

// uidsOf lists the UIDs of the pool's nodes, pods and StatefulSets, by Kind/name.
func uidsOf(pool *labtest.Pool) map[string]types.UID {
	uids := map[string]types.UID{}
	for _, node := range pool.Nodes {
		uids["Node/"+node] = pool.ReadNode(node).UID
	}
	for _, pod := range pool.Pods("") {
		uids["Pod/"+pod.Name] = pod.UID
		if owner := metav1.GetControllerOf(&pod); owner != nil {
			uids[owner.Kind+"/"+owner.Name] = owner.UID
		}
	}
	return uids
}

// restoreUnderWay puts a sample's fields on the pool's Nodes and restores its backup, as if that had
// been taken of this cluster an hour ago.
func restoreUnderWay(pool *labtest.Pool, path, storeFlag string) (sample underWay) {
	t := pool.T.(*testing.T)
	description, err := os.ReadFile(path + ".json")
	labtest.Must(t, err)
	labtest.Must(t, json.Unmarshal(description, &sample))
	uids := uidsOf(pool)
	shift := time.Since(sample.Taken.Add(time.Hour)).Truncate(time.Second)
	adapt := func(value []byte) []byte {
		for object, uid := range sample.UIDs {
			value = bytes.ReplaceAll(value, []byte(uid), []byte(uids[object]))
		}
		return harness.ShiftTimes(t, value, shift)
	}

	for _, fields := range sample.NodeFields {
		_, err := pool.Client.CoreV1().Nodes().Patch(t.Context(), fields.Node, fields.PatchType, adapt(fields.Patch), metav1.PatchOptions{FieldManager: fields.Manager})
		labtest.Must(t, err)
	}
	lines, err := os.ReadFile(path + ".jsonl")
	labtest.Must(t, err)
	adapted := harness.WriteFile(t, "adapted.jsonl", editValues(t, lines, adapt))
	harness.RunToEnd(t, 0, "Restored", "restore", backupFor(t, pool, adapted), storeFlag)
	return sample
}

// editValues changes each stored value in the lines of a backup.
func editValues(t *testing.T, lines []byte, edit func([]byte) []byte) string {
	header, records, _ := bytes.Cut(lines, []byte("\n"))
	edited := bytes.NewBufferString(string(header) + "\n")
	for line := range bytes.Lines(records) {
		var record struct {
			Key   string `json:"key"`
			Value []byte `json:"value"`
		}
		labtest.Must(t, json.Unmarshal(line, &record))
		record.Value = edit(labtest.Unpacked(t, record.Value))
		labtest.Must(t, json.NewEncoder(edited).Encode(record))
	}
	return edited.String()
}
