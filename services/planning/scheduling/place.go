package scheduling

import (
	"slices"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

const (
	// Like the scheduler, Place scores only the first nodes that are feasible.
	nodesToScore = 100
	// With more removed pods than this it takes the next feasible node, so that a whole zone stays quick.
	firstFitAbove = 2000
	// maxPlacementEffort keeps the loss of a zone of a full cluster to about a second. The pods that are left stay Unknown.
	maxPlacementEffort = 40_000_000
	// These approximate the scheduler's weights for preferred nodes and for spreading a workload's pods.
	preferenceWeight = 2
	siblingPenalty   = 40
)

// Place adds the replacements to the snapshot one after another, each on its best
// node. That is one likely outcome, and proves nothing. It leaves out those proved to be a No.
func (s *Simulation) Place() {
	s.place((*filter).explainUnplaced)
	for _, group := range s.groups {
		if s.effort > maxPlacementEffort {
			group.noteUncertainty(Reason{Cause: TooLarge})
		}
		group.explainUnknown()
	}
}

// place calls tried with the final filter of each group that has had a second try.
func (s *Simulation) place(tried func(*filter)) {
	for _, group := range s.groups {
		s.resolveBypass(group)
	}
	s.effort = 0
	p := &placer{Simulation: s, firstFit: len(s.snapshot.removedPods) > firstFitAbove}
	for wave := range s.countWaves() {
		p.placeWave(wave + 1)
	}
	for group := range s.unplacedGroups {
		p.placeGroup(group, group.size)
	}
	// Try again: a pod placed later may satisfy an earlier one's affinity or spread.
	for group := range s.unplacedGroups {
		tried(p.placeGroup(group, group.size))
	}
}

func (s *Simulation) unplacedGroups(yield func(*replicaGroup) bool) {
	for _, group := range s.groups {
		if s.snapshot.stopped() || s.effort > maxPlacementEffort {
			return
		}
		if !group.bypassesScheduler && group.placed < group.size && !yield(group) {
			return
		}
	}
}

type placer struct {
	*Simulation
	firstFit bool
	// nextNode is where a first-fit search starts, so that pods go round the nodes.
	nextNode int
}

// placeWave places a wave while the pods of the later ones still run.
func (p *placer) placeWave(wave int) {
	allRemoved := p.snapshot.removedPods
	p.snapshot.removedPods = p.ordering.Cordoned.removedPods.Clone().Insert(p.podsUpTo(wave)...)
	for _, group := range p.groups {
		if group.wave == wave {
			p.placeGroup(group, group.ahead)
		}
	}
	p.snapshot.removedPods = allRemoved
}

// placeGroup places members until there are so many, or one finds no node. It returns the filter in its final state.
func (p *placer) placeGroup(group *replicaGroup, count int) *filter {
	f := p.newFilter(group, pessimistic)
	var nodes []*nodeInfo
	for _, m := range group.members[group.placed:count] {
		if m.result.Fit == No {
			break
		}
		node := p.selectNode(f)
		if node == nil {
			break
		}
		change := p.snapshot.editNode(node)
		change.placed = append(change.placed, f.pod)
		change.placedRequests = change.placedRequests.Plus(f.pod.requests)
		change.placedClaims += len(m.old.Claims)
		f.addPods(f.pod, node)
		m.result.Destination = node.Name
		nodes = append(nodes, node)
	}
	if len(nodes) > 0 {
		group.placed += len(nodes)
		p.snapshot.placements = append(p.snapshot.placements, placement{pod: f.pod, nodes: nodes})
	}
	return f
}

func (p *placer) selectNode(f *filter) *nodeInfo {
	if p.firstFit {
		return p.nextFeasibleNode(f)
	}
	var best *nodeInfo
	var bestScore float64
	scored := 0
	for _, node := range p.snapshot.nodes {
		p.effort++
		if !f.accepts(node) {
			continue
		}
		if score := p.snapshot.score(f.pod, node); best == nil || score > bestScore {
			best, bestScore = node, score
		}
		scored++
		if scored == nodesToScore {
			break
		}
	}
	return best
}

func (p *placer) nextFeasibleNode(f *filter) *nodeInfo {
	nodes := p.eligibleFor(f.group, pessimistic).nodes
	for i := range nodes {
		p.effort++
		if at := (p.nextNode + i) % len(nodes); f.accepts(nodes[at]) {
			p.nextNode = at + 1
			return nodes[at]
		}
	}
	return nil
}

func (s *Snapshot) score(pod *podInfo, node *nodeInfo) float64 {
	change := s.changeOf(node)
	score := leastAllocatedScore(node.Allocatable, node.Requests.Plus(change.placedRequests).Plus(pod.requests))
	if pod.preferredNodes != nil {
		score += preferenceWeight * float64(min(pod.preferredNodes.Score(node.NodeState.Node), 100))
	}
	if slices.Contains(change.placed, pod) || slices.ContainsFunc(node.Pods, func(other *cluster.Pod) bool { return other.PodMeta == pod.meta }) {
		score -= siblingPenalty
	}
	return score
}

// leastAllocatedScore is the scheduler's LeastAllocated score, from 0 to 100.
func leastAllocatedScore(allocatable, requests allocation.Amounts) float64 {
	cpu := allocation.Share{Part: allocatable.CPU - requests.CPU, Whole: allocatable.CPU}
	memory := allocation.Share{Part: allocatable.Memory - requests.Memory, Whole: allocatable.Memory}
	return (max(cpu.Percent(), 0) + max(memory.Percent(), 0)) / 2
}

// explainUnplaced gives the filters' rejections as the Reason of the members that have no node.
func (f *filter) explainUnplaced() {
	unplaced := f.group.members[f.group.placed:]
	if len(unplaced) == 0 {
		return
	}
	// A node counts as Passed if it is feasible for one pod, though the group as a whole is proved not to fit.
	rejections := f.countRejections()
	for _, m := range unplaced {
		if m.result.Fit == No {
			m.result.Reason = Reason{Cause: NoFeasibleNode, Rejections: rejections}
		} else if m.result.Fit == Unknown && (!f.group.hasUncertainty() || f.group.uncertainty.Cause == TooLarge) {
			m.result.Reason = Reason{Cause: NoNodeLeft, Rejections: rejections}
		}
	}
}

// explainUnknown gives a Reason to the Unknown members that have none yet.
func (g *replicaGroup) explainUnknown() {
	g.noteUncertainty(Reason{Cause: DependsOnOrder})
	for _, m := range g.members {
		// A Yes needs both its proof and a node in the simulated placement.
		if m.result.Fit == Yes && m.result.Destination == "" {
			m.result.Fit = Unknown
		}
		if m.result.Fit == Unknown && m.result.Reason.Cause == NoCause {
			m.result.Reason = g.uncertainty
		}
		// Every No has a Reason, also if the placement didn't get to count its rejections.
		if m.result.Fit == No && m.result.Reason.Cause == NoCause {
			m.result.Fit, m.result.Reason = Unknown, Reason{Cause: TooLarge}
		}
	}
}
