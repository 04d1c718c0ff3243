package timeline

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

// nodeFacts is what the timeline compares of a node. The last that were recorded are stored, to find what differs after a gap.
type nodeFacts struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Version is the resource version at which the facts last changed, and Changed when that was seen.
	Version uint64    `json:"version"`
	Changed time.Time `json:"changed"`

	Ready corev1.ConditionStatus `json:"ready"`
	// Pressures are the other conditions that report a problem, whoever has set them.
	Pressures []corev1.NodeConditionType `json:"pressures,omitempty"`
	Cordoned  bool                       `json:"cordoned,omitempty"`
	// HasHolds is set while it has the annotation of Nodeyard's holds.
	HasHolds bool           `json:"hasHolds,omitempty"`
	Taints   []corev1.Taint `json:"taints,omitempty"`

	BootID  string `json:"bootID,omitempty"`
	Kernel  string `json:"kernel,omitempty"`
	Kubelet string `json:"kubelet,omitempty"`
	OSImage string `json:"osImage,omitempty"`

	// DeletedUnannounced is set if its deletion came before any tool's taint. Karpenter also taints a node that someone else deletes.
	Deleting           bool `json:"deleting,omitempty"`
	DeletedUnannounced bool `json:"deletedUnannounced,omitempty"`
	// Expired is set if its NodeClaim was past its lifetime when the deletion came.
	Expired bool `json:"expired,omitempty"`
	// Labels is a hash. The labels themselves are only in the store.
	Labels Identity `json:"labelsHash"`
}

// mirroredTaints follow a condition or the cordon, which have entries of their own.
var mirroredTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable, corev1.TaintNodeMemoryPressure,
	corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeNetworkUnavailable,
}

func factsOf(node *cluster.NodeState) nodeFacts {
	info := &node.Status.NodeInfo
	f := nodeFacts{
		Name: node.Name, Created: node.CreationTimestamp.UTC(), Ready: node.Readiness.Status, Cordoned: node.Cordoned(),
		HasHolds: node.Annotations[cluster.HoldsAnnotation] != "", Deleting: node.DeletionTimestamp != nil,
		BootID: info.BootID, Kernel: info.KernelVersion, Kubelet: info.KubeletVersion, OSImage: info.OSImage,
		Labels: identify(labels.Set(node.Labels).String()),
	}
	for _, c := range node.Status.Conditions {
		if c.Type != corev1.NodeReady && cluster.ReportsProblem(c) {
			f.Pressures = append(f.Pressures, c.Type)
		}
	}
	for _, taint := range node.Spec.Taints {
		if !slices.Contains(mirroredTaints, taint.Key) {
			f.Taints = append(f.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	return f
}

// sameState leaves out the fields that only the recorder sets.
func (f nodeFacts) sameState(other nodeFacts) bool {
	return f.Ready == other.Ready && f.Cordoned == other.Cordoned && f.HasHolds == other.HasHolds && f.Deleting == other.Deleting &&
		f.BootID == other.BootID && f.Kernel == other.Kernel && f.Kubelet == other.Kubelet && f.OSImage == other.OSImage &&
		f.Labels == other.Labels && slices.Equal(f.Pressures, other.Pressures) && slices.Equal(f.Taints, other.Taints)
}

// nodeChange is the step from a node's recorded facts to those that it has now.
type nodeChange struct {
	before, after nodeFacts
	node          *cluster.NodeState
	afterGap      bool
}

// entries lists what differs, in the order in which such things happen.
func (c nodeChange) entries() []Entry {
	entries := slices.Concat(c.cordon(), c.taints(), c.reboot(), c.upgrade(), c.pressures(), c.readiness())
	for i := range entries {
		entries[i].Node = c.node.Name
	}
	return entries
}

func (c nodeChange) cordon() []Entry {
	switch {
	case c.before.Cordoned == c.after.Cordoned:
		return nil
	case c.after.Cordoned:
		hold := c.node.Holds[0]
		return []Entry{{Kind: Cordoned, What: msgCordoned, Cause: causeOfCordon(c.node), Drain: hold.ID, Maintenance: maintenanceHolding(c.node)}}
	}
	entry := Entry{Kind: Uncordoned, What: msgUncordoned}
	// The field is gone, and its manager with it. Other tools leave the annotation.
	if c.before.HasHolds && !c.after.HasHolds && !c.afterGap {
		entry.Cause = &Cause{By: byNodeyard, Evidence: msgHoldsLifted}
	}
	return []Entry{entry}
}

func maintenanceHolding(node *cluster.NodeState) string {
	if hold := findHold(node, cluster.ByMaintenance); hold != nil {
		return hold.Holder.ID
	}
	return ""
}

func (c nodeChange) taints() (entries []Entry) {
	add := func(kind Kind, wording phrase.Wording, taint corev1.Taint) {
		entry := Entry{Kind: kind, What: wording.With(phrase.Text(taint.ToString())), Cause: causeOfTaintChange(c.node, taint, kind == Tainted, c.afterGap)}
		if taint.Key == disruption.MaintenanceTaintKey {
			entry.Maintenance = taint.Value
		}
		entries = append(entries, entry)
	}
	for _, taint := range lo.Without(c.before.Taints, c.after.Taints...) {
		add(Untainted, msgUntainted, taint)
	}
	for _, taint := range lo.Without(c.after.Taints, c.before.Taints...) {
		add(Tainted, msgTainted, taint)
	}
	return entries
}

// replaced is false for a kubelet's first report.
func replaced(before, after string) bool { return before != "" && after != "" && before != after }

func (c nodeChange) reboot() []Entry {
	if !replaced(c.before.BootID, c.after.BootID) {
		return nil
	}
	return []Entry{{Kind: Rebooted, What: msgRebooted, Cause: rebootByKured(c.node), Maintenance: maintenanceHolding(c.node)}}
}

func (c nodeChange) upgrade() []Entry {
	var changes []string
	for _, part := range []struct{ name, before, after string }{
		{"kernel", c.before.Kernel, c.after.Kernel}, {"kubelet", c.before.Kubelet, c.after.Kubelet}, {"OS", c.before.OSImage, c.after.OSImage},
	} {
		if replaced(part.before, part.after) {
			changes = append(changes, "its "+part.name+" from "+part.before+" to "+part.after)
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return []Entry{{Kind: Upgraded, What: msgUpgraded.With(phrase.Text(strings.Join(changes, ", and "))), Maintenance: maintenanceHolding(c.node)}}
}

func (c nodeChange) pressures() (entries []Entry) {
	describe := func(condition corev1.NodeConditionType, ifBadWhenTrue, otherwise phrase.Wording) phrase.Message {
		if problemStatus(condition) == corev1.ConditionTrue {
			return ifBadWhenTrue.With(phrase.Text(string(condition)))
		}
		return otherwise.With(phrase.Text(string(condition)))
	}
	for _, condition := range lo.Without(c.after.Pressures, c.before.Pressures...) {
		entries = append(entries, Entry{Kind: Pressure, What: describe(condition, msgPressure, msgPressureEnded)})
	}
	for _, condition := range lo.Without(c.before.Pressures, c.after.Pressures...) {
		entries = append(entries, Entry{Kind: PressureEnded, What: describe(condition, msgPressureEnded, msgHealthyAgain)})
	}
	return entries
}

// problemStatus is False for a condition that is named for health, such as KernelReady.
func problemStatus(condition corev1.NodeConditionType) corev1.ConditionStatus {
	if cluster.ReportsProblem(corev1.NodeCondition{Type: condition, Status: corev1.ConditionTrue}) {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

func (c nodeChange) readiness() []Entry {
	switch wasReady := c.before.Ready == corev1.ConditionTrue; {
	case wasReady == c.node.Ready():
		return nil
	case c.node.Ready():
		return []Entry{{Kind: NodeReady, What: msgReady}}
	}
	what := msgNotReady
	if message := c.node.Readiness.Message; message != "" {
		what = msgNotReadyBecause.With(phrase.Text(phrase.Sentence(phrase.Clip(message, maxQuoteLength))))
	}
	return []Entry{{Kind: NodeNotReady, What: what, Cause: toolAtWork(c.node), Maintenance: maintenanceHolding(c.node)}}
}
