package drain

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
	"github.com/nodeyard/nodeyard/services/store"
)

// This file has what waitForNewNodes adds to a drain. An autoscaler acts only on a Pending pod, so the drain risks one to find out.

// refusalWait is how long a replacement stays Pending against the autoscaler's word before the drain stops. A pool at its limit may just be losing a node.
const refusalWait = 30 * time.Second

// NewNodes is where the wait for them stands.
type NewNodes struct {
	// After is when the newest node at the drain's start was made, in Unix seconds by the cluster's clock.
	After int64 `json:"after"`
	// Came is set once a later node has taken a replacement.
	Came bool `json:"came,omitempty"`
	// Inherited has the replacements that the node's last drain left without a node. They have been risked already, so a retry risks no other.
	Inherited []types.UID `json:"inherited,omitempty"`
}

// unplacedByLastDrain is for a drain that is about to begin.
func (s *Service) unplacedByLastDrain(ctx context.Context, node string) ([]types.UID, error) {
	earlier := s.Headings(func(h store.Heading) bool { return h.Subject == node })
	if len(earlier) == 0 {
		return nil, nil
	}
	last, err := s.Get(ctx, earlier[0].ID)
	if err != nil {
		return nil, err
	}
	return last.unplaced(s.model), nil
}

// unplaced lists the replacements that still wait for a new node.
func (d *Drain) unplaced(model *cluster.Model) []types.UID {
	replacements := slices.Clone(d.NewNodes.Inherited)
	for i := range d.Pods {
		if entry := &d.Pods[i]; d.mayNeedNewNode(entry) && entry.Replacement != nil {
			replacements = append(replacements, entry.Replacement.UID)
		}
	}
	return lo.Filter(replacements, func(uid types.UID, _ int) bool {
		pod := model.Pod(uid)
		return pod != nil && pod.Active() && pod.Node == ""
	})
}

func newestNode(model *cluster.Model) (created int64) {
	for _, node := range model.Nodes() {
		created = max(created, node.CreationTimestamp.Unix())
	}
	return created
}

func (d *Drain) mayNeedNewNode(p *Pod) bool {
	return d.Options.WaitForNewNodes && p.AtRisk && !p.Pinned && p.expectsReplacement()
}

func (s *step) awaitsNewNode(p *Pod) bool { return s.state.mayNeedNewNode(p) && p.awaitsReplacement() }

// lacksNode holds from a pod's removal until its replacement is scheduled, unless none is coming.
func (s *step) lacksNode(p *Pod) bool {
	if !s.state.mayNeedNewNode(p) || !p.leaving() && !p.Restart.Sent || p.Result.Cause == causeNotCreated {
		return false
	}
	return p.Replacement == nil || p.Replacement.State == Unscheduled || p.Replacement.State == Removed
}

// anyLacksNode also counts what the drain has inherited.
func (s *step) anyLacksNode() bool {
	return s.state.anyPod(s.lacksNode) || len(s.state.unplaced(s.observed.model)) > 0
}

func (s *step) awaitsFirstNode() bool { return !s.state.NewNodes.Came && s.anyLacksNode() }

// inheritedPods leaves out those that are gone.
func (s *step) inheritedPods() []*cluster.Pod {
	return lo.Compact(lo.Map(s.state.NewNodes.Inherited, func(uid types.UID, _ int) *cluster.Pod { return s.observed.model.Pod(uid) }))
}

// observeNewNodes gives the default timeout anew once the first node has come, since the other pods may need a second.
func (s *step) observeNewNodes() {
	if s.state.NewNodes.Came {
		return
	}
	landedOn := lo.Map(s.inheritedPods(), func(pod *cluster.Pod, _ int) string { return pod.Node })
	for i := range s.state.Pods {
		if entry := &s.state.Pods[i]; s.state.mayNeedNewNode(entry) && entry.Replacement != nil {
			landedOn = append(landedOn, entry.Replacement.Node)
		}
	}
	name, came := lo.Find(landedOn, func(name string) bool {
		node := s.observed.model.Node(name)
		return node != nil && node.CreationTimestamp.Unix() > s.state.NewNodes.After
	})
	if !came {
		return
	}
	s.state.NewNodes.Came = true
	s.addEvent(msgNodeCame.With(phrase.Text(name)))
	if s.state.Options.TimeoutSeconds == nil && !s.state.TimeoutPaused() {
		s.putOffDeadline(s.now.Sub(s.state.Started) - s.state.Waited)
	}
}

// autoscalersRefusal quotes an Event only for a replacement that the scheduler is seen to have refused.
func (s *step) autoscalersRefusal() phrase.Message {
	model := s.observed.model
	for _, uid := range s.state.unplaced(model) {
		pending := model.Pod(uid)
		if pending == nil || pending.Problem == nil {
			continue
		}
		event, found := model.LatestPodEvent(pending.Namespace, uid, neighbours.AddsNode, neighbours.AddsNoNode)
		if found && event.Means == neighbours.AddsNoNode {
			words := phrase.Clip(event.Message, maxMessageLength)
			return msgAutoscalerSays.With(phrase.Text(event.Program.Title), phrase.Private(pending.Namespace+"/"+pending.Name), phrase.Private(words))
		}
	}
	return phrase.Message{}
}

func (s *step) noNodeWillCome() bool {
	if s.autoscalersRefusal().IsZero() {
		s.state.noNodeSince = time.Time{}
		return false
	}
	s.state.noNodeSince = cmp.Or(s.state.noNodeSince, s.now)
	return s.now.Sub(s.state.noNodeSince) >= refusalWait
}

// pace holds evictions back during one dispatch. Until a new node has come, one pod at a time may go that needs one.
// Then the rest go together, so that the autoscaler can size a node for them, but no workload gives up its last Ready replica while another is out.
type pace struct {
	step *step
	// removed has the pods whose removal has been asked for, and ownersShort their controllers until the replacements are Ready.
	removed, ownersShort sets.Set[types.UID]
	// oneIsOut is set while a pod that may need a new node has been removed, and has no node yet.
	oneIsOut bool
}

// newPace returns nil for a drain that doesn't wait for new nodes. That holds nothing back.
func (s *step) newPace() *pace {
	if !s.observed.policy.WaitForNewNodes {
		return nil
	}
	p := &pace{step: s, removed: sets.New[types.UID](), ownersShort: sets.New[types.UID](), oneIsOut: s.anyLacksNode()}
	for _, pod := range s.inheritedPods() {
		if !pod.Ready && pod.Owner != nil {
			p.ownersShort.Insert(pod.Owner.UID)
		}
	}
	for i := range s.state.Pods {
		switch entry := &s.state.Pods[i]; {
		case s.observed.inFlight.has(entry.UID):
			p.noteRequest(entry)
		case entry.awaitsReplacement() && !entry.Pinned:
			p.removed.Insert(entry.UID)
			p.ownersShort.Insert(entry.Owner.UID)
		}
	}
	return p
}

func (p *pace) noteRequest(entry *Pod) {
	if p == nil || !entry.expectsReplacement() || entry.Pinned {
		return
	}
	p.removed.Insert(entry.UID)
	p.ownersShort.Insert(entry.Owner.UID)
	p.oneIsOut = p.oneIsOut || p.step.state.mayNeedNewNode(entry)
}

// holdsBack never holds a restart, which costs its workload nothing while the new pod is Pending.
func (p *pace) holdsBack(entry *Pod) bool {
	switch {
	case p == nil || entry.Owner == nil || entry.restarts() || entry.leaving():
		return false
	case p.ownersShort.Has(entry.Owner.UID) && p.isLastReady(entry):
		return true
	case p.step.state.NewNodes.Came || !p.step.state.mayNeedNewNode(entry):
		return false
	case p.oneIsOut:
		return true
	}
	return p.step.state.anyPod(func(other *Pod) bool {
		// A budget may be closed only for a moment. If it never opens the drain fails, and a greater risk would be taken in vain.
		isDue := (other.State == Pending || other.State == Blocked) && other.EvictionGroup <= entry.EvictionGroup && p.step.state.mayNeedNewNode(other)
		return isDue && p.risk(other) < p.risk(entry)
	})
}

// risk ranks what a replacement that stays Pending would cost.
func (p *pace) risk(entry *Pod) int {
	switch {
	case entry.restarts():
		return 0
	case !p.isLastReady(entry):
		return 1
	}
	return 2
}

func (p *pace) isLastReady(entry *Pod) bool {
	model := p.step.observed.model
	serves := func(pod *cluster.Pod) bool { return pod != nil && pod.Ready && pod.Active() && !p.removed.Has(pod.UID) }
	return serves(model.Pod(entry.UID)) && !model.AnyPodOwnedBy(entry.Owner.UID, func(pod *cluster.Pod) bool { return pod.UID != entry.UID && serves(pod) })
}
