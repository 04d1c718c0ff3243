package scheduling

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Simulation schedules the replacements of some pods on a Snapshot. Call Prove,
// Place, or both in that order, once each, and don't change the Snapshot in between.
type Simulation struct {
	snapshot *Snapshot
	results  []Result
	// groupOf is parallel to results.
	groupOf []*replicaGroup
	// groups are the replacements, in the order of placement.
	groups []*replicaGroup
	// unscheduled is groups, and then the pods that are Pending already.
	unscheduled []*replicaGroup
	// claims counts the claims that the replacements bring along.
	claims int
	// effort counts the steps spent on proofs, which maxEffort bounds.
	effort int
	// ordering is nil if the proofs must hold for every order of eviction.
	ordering *Ordering
	// ignoresSchedulerNames judges the pods of every scheduler by the default one's filters.
	ignoresSchedulerNames bool

	// These are filled on first use.
	unscheduledIndex relationIndex
	eligible         map[eligibleKey]*eligibleNodes
	demand           *demand
	slacks           map[slackKey]slack
	sizes            map[corev1.ResourceName]*groupSizes
	victims          map[int32][]victims
}

// replicaGroup is unscheduled pods that are interchangeable. Nothing says which
// replacement stands for which old pod, so the proofs count pods per group.
type replicaGroup struct {
	*replacementSpec
	// members is empty for pods that are Pending already.
	members []member
	size    int

	volumes []*cluster.Volume
	// volumesKey caches a part of its eligibleKey.
	volumesKey    string
	unknownVolume Reason
	// mayNotBeMade is set if no other pod's fit may rest on these being made.
	mayNotBeMade bool
	// predecessor, if not nil, must have a node before these are sure to be made.
	predecessor *replicaGroup
	// prerequisite, if not nil, must have a node before these can be made at all.
	prerequisite *replicaGroup
	bounds
	// uncertainty is why the proofs leave a gap between the bounds, if there is a special reason.
	uncertainty Reason
	// bypassesScheduler is set if the default scheduler doesn't choose their node. Their results are then final.
	bypassesScheduler bool
	// hitVolumeLimit is set once a proof has passed over a node for its volume count.
	hitVolumeLimit bool
	// provedAlready is set if all are known to fit, so that they only compete.
	provedAlready bool
	// placed counts the members that Place found a node for. They are the first ones.
	placed int
	// landingKnown and landingPossible cache mayLandOn.
	landingKnown, landingPossible nodeSet
}

type member struct {
	old    *cluster.Pod
	result *Result
}

type groupKey struct {
	spec   *replacementSpec
	owner  types.UID
	claims string
}

// Simulate prepares to schedule a replacement for each of the pods, which must have
// a controller. An old pod stays in the snapshot unless RemovePods has removed it.
func (s *Snapshot) Simulate(pods []*cluster.Pod) *Simulation {
	simulation := &Simulation{snapshot: s, results: make([]Result, len(pods)), groupOf: make([]*replicaGroup, len(pods))}
	groups := map[groupKey]*replicaGroup{}
	for i, pod := range pods {
		// A StatefulSet's pods differ in their labels, so each has a group of its own.
		key := groupKey{s.replacementSpecOf(pod), pod.Owner.UID, strings.Join(pod.Claims, " ")}
		group := groups[key]
		if group == nil {
			group = &replicaGroup{replacementSpec: key.spec}
			group.volumes, group.unknownVolume = s.volumesOf(pod)
			groups[key] = group
			simulation.groups = append(simulation.groups, group)
		}
		simulation.results[i].Fit = Unknown
		simulation.groupOf[i] = group
		group.members = append(group.members, member{old: pod, result: &simulation.results[i]})
		group.size++
		group.maxFit++
		simulation.claims += len(pod.Claims)
	}
	slices.SortStableFunc(simulation.groups, placementOrder)
	simulation.unscheduled = slices.Concat(simulation.groups, s.pending)
	return simulation
}

// relatedTo yields at least each unscheduled group that conflicts with the pod or matches one of its terms, with its place among them.
func (s *Simulation) relatedTo(pod *podInfo) iter.Seq2[int, *replicaGroup] {
	return func(yield func(int, *replicaGroup) bool) {
		for place := range s.unscheduledIndex.related(pod, len(s.unscheduled), func(i int) *podInfo { return s.unscheduled[i].pessimistic }) {
			s.effort++
			if !yield(place, s.unscheduled[place]) {
				return
			}
		}
	}
}

// placementOrder puts pods with affinity after those that they may need, and then the most important and largest first.
func placementOrder(a, b *replicaGroup) int {
	x, y := a.pessimistic, b.pessimistic
	return cmp.Or(
		cmp.Compare(len(x.affinity), len(y.affinity)),
		cmp.Compare(b.priority, a.priority),
		cmp.Compare(y.requests.CPU, x.requests.CPU),
		cmp.Compare(y.requests.Memory, x.requests.Memory),
	)
}

// MayNotBeMade says that the replacement of a pod, given by its index, may come at any time or never. It must come before Prove.
func (s *Simulation) MayNotBeMade(pod int) { s.groupOf[pod].mayNotBeMade = true }

// MadeAfter says that a pod's replacement is sure to be made only once that of an earlier pod has a node. It must come before Prove.
func (s *Simulation) MadeAfter(pod, earlier int) {
	// Pods that share a group can't be told apart.
	if s.groupOf[pod].size > 1 || s.groupOf[earlier].size > 1 {
		s.MayNotBeMade(pod)
		return
	}
	s.groupOf[pod].predecessor = s.groupOf[earlier]
}

// NotMadeBefore says that a pod's replacement can't be made until that of an earlier pod has a node. It must come before Prove.
func (s *Simulation) NotMadeBefore(pod, earlier int) {
	if s.groupOf[pod].size == 1 && s.groupOf[earlier].size == 1 {
		s.groupOf[pod].prerequisite = s.groupOf[earlier]
	}
}

// comesAfter reports whether the group can neither help nor hinder another, which has a node before this one is made.
func (g *replicaGroup) comesAfter(other *replicaGroup) bool {
	for earlier := g.prerequisite; earlier != nil; earlier = earlier.prerequisite {
		if earlier == other {
			return true
		}
	}
	return false
}

func (g *replicaGroup) isSureToBeMade() bool {
	for ; g.predecessor != nil; g = g.predecessor {
		if g.mayNotBeMade || !g.predecessor.allFit() {
			return false
		}
	}
	return !g.mayNotBeMade
}

// Results are in the order of the pods. Only Place gives a Reason for every Fit other than Yes.
func (s *Simulation) Results() []Result { return s.results }

// resolveBypass gives a group its results if the default scheduler doesn't choose its node.
func (s *Simulation) resolveBypass(group *replicaGroup) {
	result, bypasses := s.bypassResult(group)
	if !bypasses {
		return
	}
	group.bypassesScheduler = true
	for _, m := range group.members {
		*m.result = result
	}
}

func (s *Simulation) bypassResult(group *replicaGroup) (Result, bool) {
	if group.nodeName != "" {
		return s.nodeNameResult(group), true
	}
	if volume := s.snapshot.localVolumeOf(group); volume != nil {
		return Result{Fit: No, Reason: Reason{Cause: LocalVolume, Name: volume.Name}}, true
	}
	if group.otherScheduler != "" && !s.ignoresSchedulerNames {
		return Result{Fit: Unknown, Reason: Reason{Cause: OtherScheduler, Name: group.otherScheduler}}, true
	}
	return Result{}, false
}

func (s *Simulation) nodeNameResult(group *replicaGroup) Result {
	switch {
	case !group.hasTemplate:
		return Result{Fit: Unknown, Reason: Reason{Cause: BoundByController}}
	case s.snapshot.hasRemoved(group.nodeName):
		return Result{Fit: No, Reason: Reason{Cause: PinnedToRemovedNode, Name: group.nodeName}}
	}
	return Result{Fit: Unknown, Reason: Reason{Cause: PinnedToOtherNode, Name: group.nodeName}}
}

func (g *replicaGroup) hasUncertainty() bool { return g.uncertainty.Cause != NoCause }

// noteUncertainty keeps the first reason that it is given.
func (g *replicaGroup) noteUncertainty(reason Reason) {
	if !g.hasUncertainty() {
		g.uncertainty = reason
	}
}
