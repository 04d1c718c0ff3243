package lab

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
)

const (
	karpenterName      = "karpenter"
	karpenterTaint     = "karpenter.sh/disrupted"
	karpenterFinalizer = "karpenter.sh/termination"
)

var nodeClaims = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}

const nodeClaimDefinition = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"nodeclaims.karpenter.sh"},
	"spec":{"group":"karpenter.sh","scope":"Cluster","names":{"kind":"NodeClaim","plural":"nodeclaims"},"versions":[{"name":"v1","served":true,"storage":true,
	"schema":{"openAPIV3Schema":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}}]}}`

// Karpenter plays that program for one pool. It does nothing by itself until it is Run.
type Karpenter struct {
	*autoscaler
	claims dynamic.ResourceInterface
	// evictsFor has the reason for each node that it has chosen to remove.
	evictsFor map[string]string
}

// NewKarpenter also defines NodeClaims.
func (l *Lab) NewKarpenter(ctx context.Context, pool AutoscaledPool) (*Karpenter, error) {
	client, err := dynamic.NewForConfig(l.Config)
	if err != nil {
		return nil, err
	}
	err = l.Client.Discovery().RESTClient().Post().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").Body([]byte(nodeClaimDefinition)).Do(ctx).Error()
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	k := &Karpenter{claims: client.Resource(nodeClaims), evictsFor: map[string]string{}}
	pool.Machine.Labels = labels.Merge(pool.Machine.Labels, labels.Set{"karpenter.sh/nodepool": pool.Name})
	k.autoscaler = newAutoscaler(l, pool, k)
	return k, wait.PollUntilContextTimeout(ctx, autoscalerInterval, startTimeout, true, func(ctx context.Context) (bool, error) {
		_, err := k.claims.List(ctx, metav1.ListOptions{})
		return err == nil, nil
	})
}

// NodeClaim is Karpenter's record of a node. A lifetime of 0 is none.
func NodeClaim(node string, expireAfter time.Duration) *unstructured.Unstructured {
	lifetime := "Never"
	if expireAfter > 0 {
		lifetime = expireAfter.String()
	}
	claim := &unstructured.Unstructured{}
	const layout = `{"apiVersion":"karpenter.sh/v1","kind":"NodeClaim","metadata":{"name":%q},"spec":{"expireAfter":%q},"status":{"nodeName":%[1]q}}`
	_ = claim.UnmarshalJSON(fmt.Appendf(nil, layout, node, lifetime)) // It is valid.
	return claim
}

func (k *Karpenter) prepare(ctx context.Context, node *corev1.Node) error {
	node.Finalizers = []string{karpenterFinalizer}
	_, err := k.claims.Create(ctx, NodeClaim(node.Name, k.pool.ExpireAfter), metav1.CreateOptions{})
	return err
}

func (*Karpenter) keepAnnotation() string { return "karpenter.sh/do-not-disrupt" }

func (k *Karpenter) remove(ctx context.Context, node *corev1.Node) error {
	return k.disrupt(ctx, node.Name, "Empty")
}

// Disrupt removes a node for a reason such as Drifted or Underutilized.
func (k *Karpenter) Disrupt(ctx context.Context, node, reason string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.disrupt(ctx, node, reason)
}

func (k *Karpenter) disrupt(ctx context.Context, node, reason string) error {
	k.evictsFor[node] = reason
	if err := k.lab.editNode(ctx, karpenterName, node, withTaint(karpenterTaint)); err != nil {
		return err
	}
	if err := k.lab.Create(ctx, Report{By: karpenterName, Reason: "DisruptionTerminating", Message: "Disrupting Node: " + reason}.OfNode(node)); err != nil {
		return err
	}
	return k.lab.Client.CoreV1().Nodes().Delete(ctx, node, metav1.DeleteOptions{})
}

// Expire deletes a node once it is as old as the pool's ExpireAfter, whatever its annotations. No Event tells of that.
func (k *Karpenter) Expire(ctx context.Context, node string) error {
	claim, err := k.claims.Get(ctx, node, metav1.GetOptions{})
	if err != nil {
		return err
	}
	k.mu.Lock()
	expires := claim.GetCreationTimestamp().Add(k.pool.ExpireAfter)
	k.mu.Unlock()
	select {
	case <-time.After(time.Until(expires)):
	case <-ctx.Done():
		return ctx.Err()
	}
	return k.lab.Client.CoreV1().Nodes().Delete(ctx, node, metav1.DeleteOptions{})
}

// terminate evicts before any other node is launched, and taints a node that someone else has deleted only now.
func (k *Karpenter) terminate(ctx context.Context, node *corev1.Node) error {
	if err := k.lab.editNode(ctx, karpenterName, node.Name, withTaint(karpenterTaint)); err != nil {
		return err
	}
	pods := k.lab.movablePodsOn(node.Name)
	report := Report{By: karpenterName, Reason: "Evicted", Message: "Evicted pod: " + cmp.Or(k.evictsFor[node.Name], "Forceful Termination")}
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil {
			_ = k.lab.Evict(ctx, pod, report) // A budget may refuse it until a later step.
		}
	}
	if len(pods) > 0 {
		return nil
	}
	return k.Terminate(ctx, node.Name)
}

// Terminate ends the machine of a deleted Node, and lets the Node and then its NodeClaim go.
func (k *Karpenter) Terminate(ctx context.Context, node string) error {
	k.lab.kubelets.setAlive(node, false)
	if err := k.lab.editNode(ctx, karpenterName, node, func(node *corev1.Node) { node.Finalizers = nil }); err != nil {
		return err
	}
	return k.claims.Delete(ctx, node, metav1.DeleteOptions{})
}

func (k *Karpenter) answer(ctx context.Context, pod *corev1.Pod, comes bool) error {
	report := Report{By: karpenterName, Reason: "Nominated", Message: "Pod should schedule on a new node of " + k.pool.Name}
	if !comes {
		report.Reason, report.Message = "FailedScheduling", fmt.Sprintf("Failed to schedule pod, all available instance types exceed limits for nodepool %q", k.pool.Name)
	}
	return k.lab.Create(ctx, report.OfPod(pod.Namespace, pod.Name, pod.UID))
}
