package drain

import (
	"time"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// The groups in which pods are evicted. Those that the plan wants placed first have groups below these.
const (
	ordinaryGroup = iota
	criticalGroup
	ownGroup
)

const (
	// stallWait is how long a group in which nothing can move holds up the later ones. A later pod's
	// departure may be what it waits for, so the order is a preference and never a deadlock.
	stallWait = 20 * time.Second
	// The plan relies on placementWait when it puts a pod first.
	placementWait = rules.PlacementWait
)

// holdsUpLaterGroups reports whether pods of later groups wait for this one.
func (s *step) holdsUpLaterGroups(entry *Pod, node *cluster.Node) bool {
	if entry.EvictionGroup < ordinaryGroup && entry.leaving() {
		placed := entry.Replacement != nil && (entry.Replacement.Node != "" || entry.Replacement.State == NotNeeded)
		return !placed && (entry.State == Terminating || s.now.Sub(entry.GoneAt) < placementWait)
	}
	// A dead kubelet confirms nothing, so waiting for its terminating pods would hold up the later groups for good.
	return entry.Remains() && entry.State != Waiting && (entry.State != Terminating || node.Ready())
}

// stalled reports whether a pod has been refused, or has not stopped in time.
func (s *step) stalled(entry *Pod) bool {
	if entry.State == Terminating {
		pod := s.observed.model.Pod(entry.UID)
		return pod != nil && pod.Deletion != nil && s.now.Sub(pod.Deletion.Due) > overdueAfter
	}
	return entry.State == Blocked
}

// currentGroup is the latest group whose pods may go: the earliest that holds up the others and has not stalled.
func (s *step) currentGroup(node *cluster.Node) int {
	moving, stalled := ownGroup, ownGroup
	for i := range s.state.Pods {
		entry := &s.state.Pods[i]
		if !s.holdsUpLaterGroups(entry, node) {
			continue
		}
		if s.stalled(entry) {
			stalled = min(stalled, entry.EvictionGroup)
		} else {
			moving = min(moving, entry.EvictionGroup)
		}
	}
	if stalled >= moving {
		s.state.stalledSince = time.Time{}
		return moving
	}
	if s.state.stalledSince.IsZero() {
		s.state.stalledSince = s.now
	}
	if s.now.Sub(s.state.stalledSince) < stallWait {
		return stalled
	}
	return moving
}
