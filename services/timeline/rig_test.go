package timeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

// rig drives replicas of the timeline on a fake clock, over a model that is filled by hand and a real store.
// The nodes a and b run web-0 and web-1.
type rig struct {
	*clustertest.Cluster
	t      *testing.T
	clock  *clocktesting.FakeClock
	config Config
	scope  *store.Scope

	// replicas are those that run. The first writes, if it has a recorder.
	replicas []*Service
	recorder *recorder

	drains       fakeDrains
	maintenances fakeMaintenances
	audit        []audit.Entry
}

func newRig(t *testing.T, scope *store.Scope) *rig {
	r := &rig{
		Cluster: clustertest.New(), t: t, scope: scope.Part(store.NewID(time.Now())), drains: fakeDrains{}, maintenances: fakeMaintenances{},
		clock: clocktesting.NewFakeClock(time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)),
	}
	r.config = Config{Keep: 24 * time.Hour, MaxBytes: 1 << 20, Clock: r.clock}
	for _, name := range []string{"a", "b"} {
		r.SetNode(name, func(node *corev1.Node) {
			node.Status.NodeInfo = corev1.NodeSystemInfo{BootID: "first", KernelVersion: "6.1"}
		})
	}
	r.Run("web", "a", "b")
	return r
}

// addReplica starts one, which watches from now on.
func (r *rig) addReplica() *Service {
	s := New(r.config, r.scope, Sources{
		Model: r.Model, Drains: r.drains, Maintenances: r.maintenances,
		Audit: func(context.Context, time.Time) ([]audit.Entry, error) { return r.audit, nil },
		History: func(_ string, end time.Time) usage.History {
			return usage.History{To: end, CPU: []usage.Point{{Time: end}}}
		},
	})
	labtest.Background(r.t, s.heads.Run, s.segments.Run)
	labtest.Must(r.t, s.awaitIndex(r.t.Context()))
	s.observer.observeWatch(cluster.WatchState{Current: true})
	r.replicas = append(r.replicas, s)
	return s
}

func (r *rig) start() {
	r.addReplica()
	r.takeOver()
	r.pass(2 * time.Second)
}

// takeOver has the first replica begin to write, from what the store has.
func (r *rig) takeOver() {
	var err error
	r.recorder, err = r.replicas[0].newRecorder(r.t.Context(), store.TxnOp{})
	labtest.Must(r.t, err)
}

// crash ends the writing replica without a last write.
func (r *rig) crash() { r.replicas, r.recorder = r.replicas[1:], nil }

func (r *rig) restart(away time.Duration, meanwhile func()) {
	r.crash()
	r.clock.Step(away / 2)
	meanwhile()
	r.clock.Step(away / 2)
	r.start()
}

// pass lets time go by, and then has what has settled written.
func (r *rig) pass(d time.Duration) {
	for ; d > 0; d -= maxPause {
		r.clock.Step(min(d, maxPause))
		for _, s := range r.replicas {
			s.settle()
		}
	}
	if r.recorder == nil {
		return
	}
	labtest.Must(r.t, r.replicas[0].writeOnce(r.t.Context(), r.recorder))
	labtest.Eventually(r.t, "the index has the last segment", func() bool {
		x, tail := r.replicas[0].index(), r.recorder.tail
		return tail == nil || len(x) > 0 && x[0].number == tail.Number && len(x[0].rows) == len(tail.Entries)
	})
}

func (r *rig) search(q Query) []Entry {
	r.replicas[0].cache.Clear()
	entries, _, err := r.replicas[0].Search(r.t.Context(), q, store.Page{Limit: 10000})
	labtest.Must(r.t, err)
	slices.Reverse(entries)
	return entries
}

// String has each entry's kind, subject and cause, oldest first. A ? marks one that was found after a gap.
func (r *rig) String() string {
	var lines []string
	for _, e := range r.search(Query{}) {
		line := strings.TrimSpace(string(e.Kind) + " " + cmp.Or(e.Pod, e.Node))
		if e.Repeats > 0 {
			line += fmt.Sprint(" x", e.Repeats+1)
		}
		if e.Cause != nil {
			line += " by " + e.Cause.By
		}
		if e.AfterGap {
			line += "?"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, ", ")
}

// story is what happens after the start, what String must then say, and words that an entry must have.
type story struct {
	name       string
	happens    func(*rig)
	want, says string
}

func testStories(t *testing.T, stories []story) {
	scope := storetest.Scope(t)
	for _, c := range stories {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, scope)
			r.start()
			c.happens(r)
			r.pass(drainConfirmsWithin + time.Second)
			var said []string
			for _, e := range r.search(Query{}) {
				said = append(said, e.Time.Format(time.TimeOnly), e.Message(), e.Drain, e.Maintenance)
				if e.Cause != nil {
					said = append(said, e.Cause.Explanation())
				}
			}
			if text := strings.Join(said, " "); r.String() != c.want || !strings.Contains(text, c.says) {
				t.Errorf("got  %s: %s\nwant %s: %s", r, text, c.want, c.says)
			}
		})
	}
}

type fakeDrains map[string]*drain.Summary

func (f fakeDrains) RecentSummary(id string) *drain.Summary { return f[id] }

func (f fakeDrains) Headings(keep func(store.Heading) bool) (kept []store.Heading) {
	for id, d := range f {
		if heading := (store.Heading{ID: id, Ended: d.Ended}); keep(heading) {
			kept = append(kept, heading)
		}
	}
	return kept
}

func (f fakeDrains) Summaries(_ context.Context, ids []string) (summaries []*drain.Summary, _ error) {
	for _, id := range ids {
		summaries = append(summaries, f[id])
	}
	return summaries, nil
}

type fakeMaintenances map[string]*maintenance.Maintenance

func (f fakeMaintenances) Get(_ context.Context, id string) (*maintenance.Maintenance, error) {
	return f[id], nil
}

func (f fakeMaintenances) Headings(keep func(store.Heading) bool) (kept []store.Heading) {
	for id, m := range f {
		if heading := (store.Heading{ID: id, Ended: m.Ended}); keep(heading) {
			kept = append(kept, heading)
		}
	}
	return kept
}

func managedBy(manager, field string) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: manager, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:` + field + `":{}}}`)}}
	}
}

func cordonedByKubectl(node *corev1.Node) {
	node.Spec.Unschedulable = true
	managedBy("kubectl", "unschedulable")(node)
}

func uncordoned(node *corev1.Node) { node.Spec.Unschedulable, node.ManagedFields = false, nil }

func rebooted(node *corev1.Node) { node.Status.NodeInfo.BootID += "-again" }

func taint(key string) func(*corev1.Node) {
	return clustertest.Taints(corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
}

func (r *rig) createdNow(node *corev1.Node) { node.CreationTimestamp = metav1.NewTime(r.clock.Now()) }

func (r *rig) target(reason, message string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(r.clock.Now()),
		}}
	}
}

// disrupt marks a pod, and then deletes it gracefully, as the API server and the controllers do.
func (r *rig) disrupt(pod, reason string) {
	r.SetPod(pod, r.target(reason, ""))
	r.SetPod(pod, clustertest.BeingDeleted)
	r.DeletePod(pod)
}

func (r *rig) evict(pod string) { r.disrupt(pod, "EvictionByEvictionAPI") }

func failed(reason, message string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodFailed, reason, message
	}
}

// oomKill takes web-0 through the statuses that a kubelet reports for one kill.
func (r *rig) oomKill(run int32) {
	killed := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled", FinishedAt: metav1.NewTime(r.clock.Now())}}
	for _, status := range []corev1.ContainerStatus{
		{RestartCount: run, State: killed},
		{RestartCount: run, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}, LastTerminationState: killed},
		{RestartCount: run + 1, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, LastTerminationState: killed},
	} {
		status.Name = "main"
		r.SetPod("web-0", func(pod *corev1.Pod) { pod.Status.ContainerStatuses = []corev1.ContainerStatus{status} })
	}
}

// tellOfNode has a program write an Event some time ago.
func (r *rig) tellOfNode(node string, report lab.Report, age time.Duration) {
	event := report.OfNode(node)
	event.LastTimestamp.Time = r.clock.Now().Add(-age)
	r.Put(event)
}

// eventOfPod is as of now, and is yet to be put into the model.
func (r *rig) eventOfPod(name string, report lab.Report) *corev1.Event {
	pod, _ := lo.Find(r.PodsOn("a"), func(pod *cluster.Pod) bool { return pod.Name == name })
	event := report.OfPod(pod.Namespace, name, pod.UID)
	event.LastTimestamp.Time = r.clock.Now()
	return event
}
