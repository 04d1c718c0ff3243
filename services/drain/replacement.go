package drain

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// ReplacementState is where a pod's replacement stands.
type ReplacementState string

// The states of a replacement.
const (
	Unscheduled ReplacementState = "pending"
	Starting    ReplacementState = "starting"
	Ready       ReplacementState = "ready"
	// Returned is a replacement that landed on the drained node.
	Returned ReplacementState = "returned"
	// Removed is one that no longer exists.
	Removed ReplacementState = "removed"
	// NotNeeded stands for none: the workload is whole without one, or is gone.
	NotNeeded ReplacementState = "notNeeded"
)

// Replacement is the pod that a controller made in place of an evicted one. It is immutable.
type Replacement struct {
	Name    string           `json:"name,omitempty"`
	UID     types.UID        `json:"uid,omitempty"`
	Node    string           `json:"node,omitempty"`
	State   ReplacementState `json:"state"`
	Message phrase.Message   `json:"message,omitzero"`
}

// CreationMark is a point in the order of pod creations. It uses the cluster's own values, so that no clock of ours matters.
// Creation times have whole seconds; the version orders pods within one.
type CreationMark struct {
	Created int64  `json:"created"`
	Version uint64 `json:"version"`
}

func currentMark(model *cluster.Model, owner *cluster.Owner) CreationMark {
	mark := CreationMark{Version: model.PodVersion()}
	for _, sibling := range model.PodsOwnedBy(owner.UID) {
		mark.Created = max(mark.Created, sibling.Created)
	}
	return mark
}

func (m CreationMark) precedes(pod *cluster.Pod) bool {
	return pod.Created > m.Created || pod.Created == m.Created && pod.FirstVersion > m.Version
}

// expectsReplacement reports whether a replacement can become Ready while the node is cordoned.
func (p *Pod) expectsReplacement() bool {
	return p.Owner != nil && !p.ReturnsWithNode && p.Result.Cause != causeJobFailed
}

// awaitsReplacement reports whether the pod's workload is still a pod short because of it.
func (p *Pod) awaitsReplacement() bool {
	if !p.expectsReplacement() || !p.leaving() {
		return false
	}
	return p.Replacement == nil || !slices.Contains([]ReplacementState{Ready, Returned, NotNeeded}, p.Replacement.State)
}

// replacementFinder pairs evicted pods with their replacements, one to one.
type replacementFinder struct {
	model *cluster.Model
	// node is empty once the drain has ended, when pods may rightly return to it.
	node string
	// search allows new pairs; else only the known ones are refreshed.
	search bool
	// paired are this drain's replacements, and pairings has the replacements of all drains.
	paired   sets.Set[types.UID]
	pairings *pairings
	// original are the pods that the drain began with.
	original sets.Set[types.UID]
	byOwner  map[types.UID][]*cluster.Pod
}

func newReplacementFinder(model *cluster.Model, pairings *pairings, d *Drain, search bool) *replacementFinder {
	f := &replacementFinder{
		model: model, pairings: pairings, search: search,
		paired: sets.New[types.UID](), original: sets.New[types.UID](), byOwner: map[types.UID][]*cluster.Pod{},
	}
	if d.State == Running {
		f.node = d.Node
	}
	for i := range d.Pods {
		if !d.Pods[i].Arrived {
			f.original.Insert(d.Pods[i].UID)
		}
		if replacement := d.Pods[i].Replacement; replacement != nil {
			f.paired.Insert(replacement.UID)
		}
	}
	return f
}

func (f *replacementFinder) replacementOf(entry *Pod) *Replacement {
	known := entry.Replacement
	if entry.Owner == nil || !entry.leaving() && !entry.Restart.Sent || known != nil && known.State == Returned {
		return known
	}
	if known != nil && known.UID != "" {
		if pod := f.model.Pod(known.UID); pod != nil && (viable(pod) || f.returned(pod)) {
			f.pairings.pair(f.model, pod.UID, entry.UID) // A restart forgets the pairings.
			return f.describe(pod)
		}
		known = &Replacement{Name: known.Name, UID: known.UID, Node: known.Node, State: Removed}
	}
	if !f.search {
		return known
	}
	if pod := f.candidate(entry); pod != nil {
		f.paired.Insert(pod.UID)
		return f.describe(pod)
	}
	if why := f.whyNotNeeded(entry); !why.IsZero() {
		return &Replacement{State: NotNeeded, Message: why}
	}
	if known != nil && known.State == NotNeeded {
		return nil
	}
	return known
}

func (f *replacementFinder) returned(pod *cluster.Pod) bool {
	return f.node != "" && pod.Node == f.node
}

func viable(pod *cluster.Pod) bool { return pod.Deletion == nil && pod.Phase != corev1.PodFailed }

func (f *replacementFinder) workloadPods(entry *Pod) []*cluster.Pod {
	if _, listed := f.byOwner[entry.Owner.UID]; !listed {
		pods := f.model.PodsOwnedBy(entry.Owner.UID)
		if entry.restarts() {
			pods = f.model.DeploymentPods(entry.Namespace, entry.Restart.UID)
		}
		pods = slices.DeleteFunc(pods, func(p *cluster.Pod) bool { return !viable(p) })
		slices.SortFunc(pods, func(a, b *cluster.Pod) int { return cmp.Compare(a.FirstVersion, b.FirstVersion) })
		f.byOwner[entry.Owner.UID] = pods
	}
	return f.byOwner[entry.Owner.UID]
}

// candidate prefers a pod of the same name. A StatefulSet's pod has no other replacement.
func (f *replacementFinder) candidate(entry *Pod) *cluster.Pod {
	var later []*cluster.Pod
	for _, pod := range f.workloadPods(entry) {
		if pod.UID == entry.UID || f.paired.Has(pod.UID) || f.original.Has(pod.UID) {
			continue
		}
		if pod.Name == entry.Name {
			return pod
		}
		if entry.Owner.Kind != "StatefulSet" && entry.Before.precedes(pod) {
			later = append(later, pod)
		}
	}
	for _, pod := range later {
		if f.pairings.pair(f.model, pod.UID, entry.UID) {
			return pod
		}
	}
	return nil
}

func (f *replacementFinder) whyNotNeeded(entry *Pod) phrase.Message {
	workload, known := f.model.WorkloadOf(entry.meta())
	// A rollout empties the old ReplicaSet, which then says nothing of the workload.
	if !known || entry.restarts() && len(f.workloadPods(entry)) > 0 {
		return phrase.Message{}
	}
	if workload == nil {
		return msgWorkloadGone.With(phrase.Private(entry.Workload))
	}
	switch job := workload.Job; {
	case job != nil && (job.Failure != "" || job.IndexFailed(entry.JobIndex)):
		return phrase.Message{}
	case job != nil && !job.Active():
		return msgJobComplete.With(phrase.Private(entry.Workload))
	}
	ready := 0
	for _, pod := range f.workloadPods(entry) {
		if pod.Ready && pod.UID != entry.UID {
			ready++
		}
	}
	if ready >= workload.Replicas {
		return msgWorkloadWhole.With(phrase.Private(entry.Workload))
	}
	return phrase.Message{}
}

func (f *replacementFinder) describe(pod *cluster.Pod) *Replacement {
	r := &Replacement{Name: pod.Name, UID: pod.UID, Node: pod.Node, State: Starting}
	switch {
	case f.returned(pod):
		r.State = Returned
	case pod.Node == "":
		r.State = Unscheduled
	case pod.Ready || pod.Phase == corev1.PodSucceeded:
		r.State = Ready
	}
	if pod.Problem != nil {
		r.Message = quote(cmp.Or(pod.Problem.Message, pod.Problem.Reason))
	}
	return r
}

// String describes the replacement in a few words.
func (r *Replacement) String() string { return r.describe().String() }

func (r *Replacement) describe() phrase.Message {
	name, node := phrase.Private(r.Name), phrase.Text(r.Node)
	switch r.State {
	case Unscheduled:
		return phrase.Join(msgReplacementPending.With(name), r.Message)
	case Starting:
		return phrase.Join(msgReplacementStarting.With(name, node), r.Message)
	case Ready:
		return msgReplacementReady.With(name, node)
	case Returned:
		return msgReplacementReturned.With(name, node)
	case Removed:
		return msgReplacementRemoved.With(name)
	default:
		return msgNoReplacementNeeded.With(phrase.Nested(r.Message))
	}
}
