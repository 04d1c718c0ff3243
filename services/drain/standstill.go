package drain

import (
	"slices"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
)

// Standstill is why a running drain holds pods back that it could remove. Its timeout stands still meanwhile.
type Standstill string

// The causes of a standstill. A namespace's freeze holds back only that namespace's pods, and the others all.
const (
	Frozen Standstill = "frozen"
	// Paused is for the drain of a maintenance that a person has paused.
	Paused Standstill = "paused"
	// AwaitsResume follows a freeze, unless the drain is a maintenance's. Whoever has asked for it may no longer be watching.
	AwaitsResume Standstill = "awaitsResume"
)

// remainingPods are those that the drain has yet to see gone.
func (d *Drain) remainingPods(model *cluster.Model) (pods []*cluster.Pod) {
	for i := range d.Pods {
		if pod := model.Pod(d.Pods[i].UID); pod != nil && d.Pods[i].Remains() {
			pods = append(pods, pod)
		}
	}
	return pods
}

// trackStandstill also finds a freeze that has come and gone while Nodeyard was away.
func (s *step) trackStandstill() {
	s.state.DespiteFreezes = s.state.DespiteFreezes.Plus(s.observed.despiteFreezes)
	freezes := s.observed.freezes.Despite(s.state.DespiteFreezes)
	if len(freezes) > 0 {
		freezes = freezes.Over(s.observed.model, s.observed.policy, s.state.remainingPods(s.observed.model)...)
	}
	if s.state.Holder.Kind != cluster.ByMaintenance {
		s.state.StoppedBy = lo.Without(s.state.StoppedBy.Plus(freezes.EndedBetween(s.state.Started, s.now).IDs()), s.state.DespiteFreezes...)
	}
	s.freezes = freezes.In(s.now, freeze.InForce)
	before := s.state.Standstill
	switch {
	case len(s.freezes) > 0:
		s.state.Standstill = Frozen
	case s.observed.holderPaused:
		s.state.Standstill = Paused
	case len(s.state.StoppedBy) > 0:
		s.state.Standstill = AwaitsResume
	default:
		s.state.Standstill = ""
	}
	if s.state.Standstill != before {
		s.setMessage(s.describeStandstill())
	}
}

func (s *step) holdsAllBack() bool {
	return s.observed.holderPaused || len(s.state.StoppedBy) > 0 || len(s.freezes.OfCluster()) > 0
}

func (s *step) standstillHoldsBack(pod *cluster.Pod) bool {
	return s.holdsAllBack() || len(s.freezes.Over(s.observed.model, s.observed.policy, pod)) > 0
}

func (s *step) describeStandstill() phrase.Message {
	switch s.state.Standstill {
	case Frozen:
		if s.holdsAllBack() {
			return phrase.Join(s.freezes.Foremost().Describe(), msgFrozen)
		}
		return phrase.Join(s.freezes.Foremost().Describe(), msgNamespaceFrozen)
	case Paused:
		return msgHolderPaused
	case AwaitsResume:
		return msgFreezeEnded
	default:
		return msgResumed
	}
}

// checkNotAtStandstill refuses a request for evictions that the drain would not send.
func (d *Drain) checkNotAtStandstill() error {
	switch d.Standstill {
	case "":
		return nil
	case Frozen:
		return fault.New(fault.Conflict, freeze.CodeFrozen, "A freeze has stopped the drain of %s. Nothing was changed.", d.Node)
	default:
		return fault.New(fault.Conflict, "drain-state", "The drain of %s evicts nothing until it is resumed. Nothing was changed.", d.Node)
	}
}

// isStoppedNow is for the last moment before a removal.
func (r *reconciler) isStoppedNow(d *Drain, pod *cluster.Pod) bool {
	freezes := r.freezes.InForce().Despite(d.DespiteFreezes)
	coversPod := func(f freeze.Freeze) bool { return f.Namespace == "" || f.Namespace == pod.Namespace && pod.Active() }
	return r.disruption.IsPaused(d.Holder) || slices.ContainsFunc(freezes, coversPod)
}
