package nodes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Saved is what is needed to make a deleted Node again.
type Saved struct {
	Name        string         `json:"name"`
	Labels      labels.Set     `json:"labels"`
	Annotations labels.Set     `json:"annotations,omitempty"`
	Taints      []corev1.Taint `json:"taints,omitempty"`
	PodCIDRs    []string       `json:"podCIDRs,omitempty"`
	ProviderID  string         `json:"providerID,omitempty"`
}

// Save records a Node. What only an earlier save has is kept, since a kubelet registers again without it.
func Save(state *cluster.NodeState, earlier *Saved) *Saved {
	if earlier == nil {
		earlier = &Saved{}
	}
	lastingLabels, lastingAnnotations := state.WithoutMarks()
	// Nodeyard's own tell of holds that end with the Node. A kubelet that keeps running sets its annotations only once, and without them no volume attaches.
	maps.DeleteFunc(lastingAnnotations, func(key, _ string) bool { return strings.HasPrefix(key, "nodeyard.io/") })
	saved := &Saved{
		Name: state.Name, Labels: labels.Merge(earlier.Labels, lastingLabels), PodCIDRs: state.Spec.PodCIDRs,
		Annotations: labels.Merge(earlier.Annotations, lastingAnnotations),
		ProviderID:  cmp.Or(state.Spec.ProviderID, earlier.ProviderID),
		Taints:      slices.DeleteFunc(Edit{AddTaints: earlier.Taints}.taintsFor(state), func(t corev1.Taint) bool { return isTransientTaint(t.Key) }),
	}
	if len(saved.PodCIDRs) == 0 {
		saved.PodCIDRs = earlier.PodCIDRs
	}
	return saved
}

// EditFor gives a Node that has registered again its saved labels and taints. The Node's system labels win.
func (s Saved) EditFor(state *cluster.NodeState) Edit {
	edit := Edit{Labels: LabelPatch{}, AddTaints: s.Taints}
	for key, value := range s.Labels {
		if _, has := state.Labels[key]; !has || !IsSystemLabel(key) {
			edit.Labels[key] = &value
		}
	}
	return edit
}

// CheckMayDelete asks whether Nodeyard's own Kubernetes user may delete nodes.
func (s *Service) CheckMayDelete(ctx context.Context) error {
	allowed, err := s.conn.May(ctx, authorizationv1.ResourceAttributes{Verb: "delete", Resource: "nodes"})
	if err == nil && !allowed {
		return s.conn.MissingPermission("delete", "nodes")
	}
	return err
}

// Delete removes a Node, unless it has changed since it was read. It checks no role.
func (s *Service) Delete(ctx context.Context, state *cluster.NodeState) error {
	ctx, cancel := context.WithTimeout(ctx, editTimeout)
	defer cancel()
	err := s.conn.Client.CoreV1().Nodes().Delete(ctx, state.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &state.UID, ResourceVersion: &state.ResourceVersion},
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return s.conn.Explain(err, "delete", "nodes")
	}
	return nil
}

// Restore makes a Node again, or gives one that has registered meanwhile what it lacks. It checks no role.
// The note says why the pod CIDR was not restored.
func (s *Service) Restore(ctx context.Context, saved Saved) (note string, err error) {
	if owner := s.podCIDROwner(saved); owner != "" {
		note = fmt.Sprintf("Its pod CIDR %s now belongs to %s, so it needs a new one.", strings.Join(saved.PodCIDRs, ", "), owner)
		saved.PodCIDRs = nil
	}
	limited, cancel := context.WithTimeout(ctx, editTimeout)
	defer cancel()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: saved.Name, Labels: saved.Labels, Annotations: saved.Annotations}, Spec: corev1.NodeSpec{Taints: saved.Taints, ProviderID: saved.ProviderID}}
	if len(saved.PodCIDRs) > 0 {
		node.Spec.PodCIDR, node.Spec.PodCIDRs = saved.PodCIDRs[0], saved.PodCIDRs
	}
	if _, err := s.conn.Client.CoreV1().Nodes().Create(limited, node, metav1.CreateOptions{FieldManager: FieldManager}); err != nil && !apierrors.IsAlreadyExists(err) {
		return "", s.conn.Explain(err, "create", "nodes")
	}
	_, err = s.edit(ctx, saved.Name, func(ctx context.Context, state *cluster.NodeState) (*corev1.Node, error) {
		var patch mergePatch
		edit := saved.EditFor(state)
		patch.Metadata.Labels, patch.Spec.Taints = edit.Labels, new(edit.taintsFor(state))
		// What a kubelet or a driver has set since is newer than what was saved.
		patch.Metadata.Annotations = map[string]*string{}
		for key, value := range saved.Annotations {
			if _, has := state.Annotations[key]; !has {
				patch.Metadata.Annotations[key] = &value
			}
		}
		if state.Spec.PodCIDR == "" {
			patch.Spec.PodCIDR, patch.Spec.PodCIDRs = node.Spec.PodCIDR, node.Spec.PodCIDRs
		}
		return s.patch(ctx, state, patch)
	})
	return note, err
}

// podCIDROwner names another node whose pod CIDR overlaps a saved one, or is "".
func (s *Service) podCIDROwner(saved Saved) string {
	for _, node := range s.model.Nodes() {
		if node.Name != saved.Name && anyOverlap(saved.PodCIDRs, node.Spec.PodCIDRs) {
			return node.Name
		}
	}
	return ""
}

func anyOverlap(cidrs, others []string) bool {
	for _, cidr := range cidrs {
		prefix, _ := netip.ParsePrefix(cidr) // An invalid prefix overlaps nothing.
		for _, other := range others {
			otherPrefix, _ := netip.ParsePrefix(other)
			if prefix.Overlaps(otherPrefix) {
				return true
			}
		}
	}
	return false
}
