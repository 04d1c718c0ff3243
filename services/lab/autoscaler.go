package lab

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

const autoscalerInterval = 100 * time.Millisecond

// AutoscaledPool describes the nodes of a simulated autoscaler.
type AutoscaledPool struct {
	Name string
	// Machine is what each new node is like. Only pods that select its labels get a node.
	Machine Machine
	// Limit is the most nodes that it has at once, those on their way out too.
	Limit int
	// LaunchTakes is how long a new node takes to join, and EmptyFor how long an empty one is left.
	LaunchTakes, EmptyFor time.Duration
	// ExpireAfter is the lifetime that Karpenter's NodeClaims state, or 0 for none. Only Expire acts on it.
	ExpireAfter time.Duration
	// KernelVersion, unless empty, is that of the nodes that it launches.
	KernelVersion string
}

// provider is what differs between the autoscalers.
type provider interface {
	// prepare makes a node one of its own, before that registers.
	prepare(ctx context.Context, node *corev1.Node) error
	keepAnnotation() string
	// remove begins to take a node away, and terminate is one step with a Node that is being deleted.
	remove(ctx context.Context, node *corev1.Node) error
	terminate(ctx context.Context, node *corev1.Node) error
	// answer tells a Pending pod whether a node is coming.
	answer(ctx context.Context, pod *corev1.Pod, comes bool) error
}

// autoscaler adds a node for pods that fit nowhere, and removes empty ones. Its providers write what the real programs were seen to, in that order.
type autoscaler struct {
	lab      *Lab
	provider provider

	// mu is held through each step.
	mu         sync.Mutex
	pool       AutoscaledPool
	launched   int
	launchAt   time.Time
	emptySince map[types.UID]time.Time
	// answered has what each Pending pod was last told.
	answered map[types.UID]bool
}

func newAutoscaler(l *Lab, pool AutoscaledPool, by provider) *autoscaler {
	return &autoscaler{lab: l, provider: by, pool: pool, emptySince: map[types.UID]time.Time{}, answered: map[types.UID]bool{}}
}

// Change edits the pool, for the nodes that are launched from now on.
func (a *autoscaler) Change(edit func(*AutoscaledPool)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	edit(&a.pool)
}

// Launch adds a node at once, and returns its name.
func (a *autoscaler) Launch(ctx context.Context) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.launch(ctx)
}

func (a *autoscaler) launch(ctx context.Context) (string, error) {
	a.launched++
	machine := a.pool.Machine
	machine.Name = fmt.Sprintf("%s-%02d", a.pool.Name, a.launched)
	node := machine.Node()
	node.Status.NodeInfo.KernelVersion = cmp.Or(a.pool.KernelVersion, node.Status.NodeInfo.KernelVersion)
	if err := a.provider.prepare(ctx, node); err != nil {
		return "", err
	}
	return node.Name, a.lab.AddNode(ctx, node)
}

// Run scales the pool until ctx ends.
func (a *autoscaler) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		a.mu.Lock()
		defer a.mu.Unlock()
		_ = a.step(ctx) // The next step tries again.
	}, autoscalerInterval)
}

func (a *autoscaler) step(ctx context.Context) error {
	list, err := a.lab.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: a.pool.Machine.Labels.String()})
	if err != nil {
		return err
	}
	nodes := lo.Filter(list.Items, func(node corev1.Node, _ int) bool { return strings.HasPrefix(node.Name, a.pool.Name+"-") })
	for i := range nodes {
		if err := a.scaleDown(ctx, &nodes[i]); err != nil {
			return err
		}
	}
	return a.scaleUp(ctx, nodes)
}

func (a *autoscaler) scaleDown(ctx context.Context, node *corev1.Node) error {
	if node.DeletionTimestamp != nil {
		return a.provider.terminate(ctx, node)
	}
	if len(a.lab.movablePodsOn(node.Name)) > 0 || node.Annotations[a.provider.keepAnnotation()] == "true" {
		delete(a.emptySince, node.UID)
		return nil
	}
	a.emptySince[node.UID] = cmp.Or(a.emptySince[node.UID], time.Now())
	if time.Since(a.emptySince[node.UID]) < a.pool.EmptyFor {
		return nil
	}
	return a.provider.remove(ctx, node)
}

func (a *autoscaler) scaleUp(ctx context.Context, nodes []corev1.Node) error {
	pending := lo.Filter(a.lab.kubelets.allPods(), func(pod *corev1.Pod, _ int) bool { return a.wantsNode(pod) })
	// The scheduler has yet to try a node that has just joined.
	isUnused := func(node corev1.Node) bool {
		return !node.Spec.Unschedulable && node.DeletionTimestamp == nil && len(a.lab.movablePodsOn(node.Name)) == 0
	}
	if len(pending) == 0 || slices.ContainsFunc(nodes, isUnused) {
		a.launchAt = time.Time{}
		return nil
	}
	comes := len(nodes) < a.pool.Limit
	for _, pod := range pending {
		if told, answered := a.answered[pod.UID]; answered && told == comes {
			continue
		}
		if err := a.provider.answer(ctx, pod, comes); err != nil {
			return err
		}
		a.answered[pod.UID] = comes
	}
	if !comes {
		return nil
	}
	a.launchAt = cmp.Or(a.launchAt, time.Now().Add(a.pool.LaunchTakes))
	if time.Now().Before(a.launchAt) {
		return nil
	}
	a.launchAt = time.Time{}
	_, err := a.launch(ctx)
	return err
}

// wantsNode leaves out a pod with a claim, since the lab's volumes reach no new node.
func (a *autoscaler) wantsNode(pod *corev1.Pod) bool {
	isUnschedulable := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
	hasClaim := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	selectsPool := len(pod.Spec.NodeSelector) > 0 && labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(a.pool.Machine.Labels)
	return pod.Spec.NodeName == "" && isUnschedulable && selectsPool && !hasClaim
}

func (l *Lab) movablePodsOn(node string) []*corev1.Pod {
	return lo.Filter(l.kubelets.allPods(), func(pod *corev1.Pod, _ int) bool {
		owner := metav1.GetControllerOf(pod)
		return pod.Spec.NodeName == node && !ended(pod) && (owner == nil || owner.Kind != "DaemonSet")
	})
}

// editNode writes under a program's own field manager.
func (l *Lab) editNode(ctx context.Context, manager, name string, edit func(*corev1.Node)) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := l.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edit(node)
		_, err = l.Client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{FieldManager: manager})
		return err
	})
}

func withTaint(key string) func(*corev1.Node) {
	return func(node *corev1.Node) {
		if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key }) {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
		}
	}
}
