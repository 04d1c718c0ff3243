package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
)

// markValue is the value of every mark.
const markValue = "true"

// Mark is an annotation or a label that Nodeyard has put on a node for a hold.
type Mark struct {
	Key string `json:"key"`
	// Before is the value that it has displaced, such as "false". That value comes back when the mark goes.
	Before *string `json:"before,omitempty"`
}

// MarkEdits is what a write must change for a node's marks to be those of its holds. A nil value removes its key.
type MarkEdits struct{ Labels, Annotations map[string]*string }

// Any reports whether there is something to change.
func (e MarkEdits) Any() bool { return len(e.Labels)+len(e.Annotations) > 0 }

func (e MarkEdits) set(key string, value *string) {
	if key == corev1.LabelNodeExcludeBalancers {
		e.Labels[key] = value
	} else {
		e.Annotations[key] = value
	}
}

func (h Hold) wantedMarks() (keys []string) {
	if h.KeepsNode() {
		keys = neighbours.KeepAnnotations()
	}
	if h.ExcludeFromLoadBalancers {
		keys = append(keys, corev1.LabelNodeExcludeBalancers)
	}
	return keys
}

// valueOfMark is nil if the node lacks the key.
func valueOfMark(node *corev1.Node, key string) *string {
	from := node.Annotations
	if key == corev1.LabelNodeExcludeBalancers {
		from = node.Labels
	}
	if value, found := from[key]; found {
		return &value
	}
	return nil
}

// takesEffect allows for kubeadm, which gives the label an empty value.
func takesEffect(key string, value *string) bool {
	return value != nil && (*value == markValue || key == corev1.LabelNodeExcludeBalancers && *value != "false")
}

// ExcludedFromLoadBalancers reports whether the node has Kubernetes' label for that, whoever has set it.
func (n *NodeState) ExcludedFromLoadBalancers() bool {
	return takesEffect(corev1.LabelNodeExcludeBalancers, valueOfMark(n.Node, corev1.LabelNodeExcludeBalancers))
}

// ownMarksOf leaves out a recorded mark that somebody else has since removed, changed or applied too.
func ownMarksOf(node *corev1.Node, recorded []Hold) (own []Mark) {
	for _, hold := range recorded {
		for _, mark := range hold.Marks {
			isShared := slices.ContainsFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
				return entry.Manager != HoldsManager && manages(entry, mark.Key)
			})
			if !isShared && slices.Contains(hold.wantedMarks(), mark.Key) && takesEffect(mark.Key, valueOfMark(node, mark.Key)) {
				own = append(own, mark)
			}
		}
	}
	return own
}

// WithMarks returns the holds that the node is to have, each with the marks that it records, and the edits that place just those.
// A mark that somebody else has set is neither recorded nor removed.
func (n *NodeState) WithMarks(holds []Hold) ([]Hold, MarkEdits) {
	holds, edits := slices.Clone(holds), MarkEdits{map[string]*string{}, map[string]*string{}}
	var wanted []string
	for i := range holds {
		holds[i].Marks = nil
		for _, key := range holds[i].wantedMarks() {
			wanted = append(wanted, key)
			present := valueOfMark(n.Node, key)
			if at := slices.IndexFunc(n.ownMarks, func(own Mark) bool { return own.Key == key }); at >= 0 {
				holds[i].Marks = append(holds[i].Marks, n.ownMarks[at])
			} else if !takesEffect(key, present) {
				holds[i].Marks = append(holds[i].Marks, Mark{key, present})
				edits.set(key, new(markValue))
			}
		}
	}
	for _, own := range n.ownMarks {
		if !slices.Contains(wanted, own.Key) {
			edits.set(own.Key, own.Before)
		}
	}
	return holds, edits
}

// HasOutdatedMarks reports whether a mark has outlived its hold, as after another tool's uncordon, or a hold has lost a mark.
func (n *NodeState) HasOutdatedMarks() bool {
	if !n.hasOwnHolds {
		return len(n.ownMarks) > 0
	}
	_, edits := n.WithMarks(n.Holds)
	return edits.Any()
}

// WithoutMarks returns the labels and annotations as they will be once Nodeyard's holds are gone.
func (n *NodeState) WithoutMarks() (lastingLabels, lastingAnnotations labels.Set) {
	_, edits := n.WithMarks(nil)
	return Patched(n.Labels, edits.Labels), Patched(n.Annotations, edits.Annotations)
}

// Patched returns a copy of some labels or annotations with a patch applied, in which a nil value removes its key.
func Patched(set labels.Set, patch map[string]*string) labels.Set {
	patched := labels.Merge(set, nil)
	for key, value := range patch {
		if value == nil {
			delete(patched, key)
		} else {
			patched[key] = *value
		}
	}
	return patched
}
