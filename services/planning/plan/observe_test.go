package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
)

// quietFor outlasts the scheduler's longest backoff. Only time can show that a pod stays Pending, or is not made again.
const quietFor = 11 * time.Second

// These read client-go's informers and not the model, which is on trial too.

func (g *generator) podsMatching(selector labels.Set) []*corev1.Pod {
	pods, err := g.informers.Core().V1().Pods().Lister().Pods(g.Name).List(selector.AsSelector())
	labtest.Must(g.T, err)
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods
}

// pods leaves out a deleted pod on the node that is powered off. A Job that fails deletes all of its pods, and no kubelet ends that one.
func (g *generator) pods(w *workload) []*corev1.Pod {
	return lo.Reject(g.podsMatching(labels.Set{"app": w.Name}), func(pod *corev1.Pod, _ int) bool {
		return pod.DeletionTimestamp != nil && g.poweredOff != "" && pod.Spec.NodeName == g.poweredOff
	})
}

func (g *generator) podsOn(node string) []*corev1.Pod {
	return slices.DeleteFunc(g.podsMatching(nil), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != node })
}

func isPending(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }

func countReady(pods []*corev1.Pod) int {
	return len(lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return lab.IsReady(pod) }))
}

func undecided(pod *corev1.Pod) bool {
	refused := isPending(pod) && len(pod.Status.Conditions) > 0 && !strings.Contains(pod.Status.Conditions[0].Message, "unbound immediate")
	return pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodRunning && !refused
}

// awaitRest waits until a condition holds, and the controllers and the scheduler have done all that they will.
func (g *generator) awaitRest(what string, holds func() bool) {
	var last string
	var since time.Time
	rests := labtest.Soon(func() bool {
		g.releaseRefusedIndexes()
		state, complete := g.state()
		if state != last {
			last, since = state, time.Now()
		}
		isQuiet := state != "" && (complete || time.Since(since) > quietFor)
		return isQuiet && holds() && !slices.ContainsFunc(g.workloads, g.willMakePod) && g.hasSeenEveryPod(state)
	})
	if !rests {
		// A cleanup runs after logFailure, so that the cause is the last thing in a long log.
		unrest := g.describeUnrest()
		g.T.Cleanup(func() { g.T.Errorf("gave up waiting until %s and the pool is at rest. %s", what, unrest) })
		g.T.FailNow()
	}
}

// hasSeenEveryPod asks the API server. A pod that has just been made may be why a quota admits no other.
func (g *generator) hasSeenEveryPod(state string) bool {
	pods, err := g.Client.CoreV1().Pods(g.Name).List(g.T.Context(), metav1.ListOptions{})
	labtest.Must(g.T, err)
	return lo.EveryBy(pods.Items, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || strings.Contains(state, string(pod.UID))
	})
}

func (g *generator) describeUnrest() string {
	causes := []string{fmt.Sprintf("Powered off: %q.", g.poweredOff)}
	for _, w := range g.workloads {
		if g.willMakePod(w) {
			causes = append(causes, w.Name+" is short of a pod.")
		}
		for _, pod := range lo.Filter(g.pods(w), func(pod *corev1.Pod, _ int) bool { return undecided(pod) }) {
			causes = append(causes, fmt.Sprintf("%s is %s on %q, with finalizers %v and a deletion due at %v.", pod.Name, pod.Status.Phase, pod.Spec.NodeName, pod.Finalizers, pod.DeletionTimestamp))
		}
	}
	for _, node := range g.Nodes {
		for _, heading := range g.drains.Headings(func(h store.Heading) bool { return h.Subject == node }) {
			causes = append(causes, fmt.Sprintf("The drain of %s is %s: %s", node, heading.State, g.drains.RecentSummary(heading.ID).Message))
		}
	}
	return strings.Join(causes, " ")
}

// releaseRefusedIndexes does what an admin would have to. A Job with retries per index keeps its finalizer
// on a failed pod until it has made the next one, so the pod stays for good if that is refused.
func (g *generator) releaseRefusedIndexes() {
	for _, w := range g.workloads {
		for _, pod := range g.pods(w) {
			held := w.job.BackoffLimitPerIndex != nil && pod.Status.Phase == corev1.PodFailed && len(pod.Finalizers) > 0
			if held && time.Since(pod.Status.ContainerStatuses[0].State.Terminated.FinishedAt.Time) > 2*quietFor && !g.admits(w.App) {
				// The next round tries again.
				_, _ = g.Client.CoreV1().Pods(g.Name).Patch(g.T.Context(), pod.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
			}
		}
	}
}

// state is empty while a pod is starting or stopping. complete means that every workload has a node for all of its pods.
func (g *generator) state() (state string, complete bool) {
	state, complete = "pods:", true
	for _, w := range g.workloads {
		pods := g.pods(w)
		if slices.ContainsFunc(pods, undecided) {
			return "", false
		}
		complete = complete && !slices.ContainsFunc(pods, isPending) && len(pods) >= g.wantedPods(w)
		for _, pod := range pods {
			state += fmt.Sprint(" ", pod.UID, pod.Spec.NodeName)
		}
	}
	return state, complete
}

// wantedPods goes by a Job's own status.
func (g *generator) wantedPods(w *workload) int {
	if w.kind == runOnce {
		return 0
	}
	if w.kind != batchJob {
		return int(w.replicas)
	}
	job, err := g.informers.Batch().V1().Jobs().Lister().Jobs(g.Name).Get(w.Name)
	labtest.Must(g.T, err)
	// FailureTarget comes at once. Failed comes only when the last pod has stopped.
	if slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobFailureTarget }) {
		return 0
	}
	if failed := job.Status.FailedIndexes; failed != nil && *failed != "" {
		return int(w.replicas) - 1 - strings.Count(*failed, ",")
	}
	return int(w.replicas)
}

// willMakePod reports whether a controller is short of a pod that it may make, as during a backoff.
func (g *generator) willMakePod(w *workload) bool {
	pods := g.pods(w)
	if len(pods) >= g.wantedPods(w) {
		return false
	}
	for i := 0; w.kind == orderedSet && i < len(pods) && pods[i].Name == fmt.Sprint(w.Name, "-", i); i++ {
		if !lab.IsReady(pods[i]) {
			return false
		}
	}
	return g.admits(w.App)
}

func (g *generator) admits(app *lab.App) bool {
	probe := app.Pod()
	probe.Name = "probe"
	_, err := g.Client.CoreV1().Pods(g.Name).Create(g.T.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return !apierrors.IsForbidden(err)
}

// fates counts what became of a workload's evicted pods.
type fates struct{ scheduled, pending, notMade int }

func (g *generator) fatesOf(w *workload, evicted int, before sets.Set[types.UID]) fates {
	f := fates{notMade: evicted}
	for _, pod := range g.pods(w) {
		if before.Has(pod.UID) {
			continue
		}
		f.notMade--
		if isPending(pod) {
			f.pending++
		} else {
			f.scheduled++
		}
	}
	return f
}
