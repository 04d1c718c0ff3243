package scheduling

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Headroom tells whether a cluster that has given up some nodes could still lose one more, or a zone.
// A pod that an outage would strand today is no reason to keep a node, so the measure is that no outage gets worse.
type Headroom struct {
	snapshot *Snapshot
	// groupOf has every pod that would be made again elsewhere.
	groupOf map[*cluster.Pod]*replicaGroup
	// outages have the likeliest to fail first.
	outages []*outage
}

// Shortfall is an outage, and a pod for which it would leave no certain room.
type Shortfall struct {
	Outage
	Pod *cluster.Pod
}

// fitCount counts the pods of a group that are proved to fit, and those that are proved to or that one placement finds a node for.
type fitCount struct{ proved, placed int }

// NewHeadroom considers the loss of each node, and if asked of each zone too. moves picks the pods that would be made again.
func (s *Snapshot) NewHeadroom(moves func(*cluster.Pod) bool, zones bool) *Headroom {
	var pods []*cluster.Pod
	for _, node := range s.nodes {
		pods = append(pods, lo.Filter(node.Pods, func(pod *cluster.Pod, _ int) bool { return moves(pod) })...)
	}
	h := &Headroom{snapshot: s, groupOf: make(map[*cluster.Pod]*replicaGroup, len(pods))}
	for i, group := range s.Simulate(pods).groupOf {
		h.groupOf[pods[i]] = group
	}
	h.addOutages(&outageKind{takes: aNode})
	if zones {
		h.addOutages(&outageKind{takes: aZone})
	}
	slices.SortFunc(h.outages, func(a, b *outage) int {
		return cmp.Or(cmp.Compare(b.demand.weight, a.demand.weight), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Zone, b.Zone))
	})
	return h
}

func (h *Headroom) addOutages(kind *outageKind) {
	outages := map[Outage]*outage{}
	for _, node := range h.snapshot.Nodes() {
		id := kind.outageOf(node)
		if outages[id] == nil {
			outages[id] = &outage{Outage: id, kind: kind}
		}
		o := outages[id]
		o.nodes = append(o.nodes, node)
		for _, pod := range h.movingPods(node) {
			o.pods = append(o.pods, pod)
			h.snapshot.addDemand(&o.demand, h.groupOf[pod].pessimistic)
		}
	}
	// Nodes that have no zone don't fail together.
	delete(outages, Outage{})
	for o := range maps.Values(outages) {
		kind.allowFor(o)
		h.outages = append(h.outages, o)
	}
}

func (h *Headroom) movingPods(nodes ...*cluster.Node) (pods []*cluster.Pod) {
	for _, node := range nodes {
		for _, pod := range node.Pods {
			if h.groupOf[pod] != nil {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// Today finds an outage that would leave a pod without room even if no node were given up.
func (h *Headroom) Today() (Shortfall, bool) {
	none := h.newRemoval(nil)
	for _, o := range h.outages {
		counts := map[*replicaGroup]int{}
		for _, pod := range o.pods {
			group := h.groupOf[pod]
			counts[group]++
			if !none.hasRoom(group, o.kind) && !h.snapshot.stopped() && h.isScheduled(group) && h.today(o)[group].placed < counts[group] {
				return Shortfall{o.Outage, pod}, true
			}
		}
	}
	return Shortfall{}, false
}

// isScheduled reports whether it is up to the filters where a group's pods go.
func (h *Headroom) isScheduled(group *replicaGroup) bool {
	_, bypasses := (&Simulation{snapshot: h.snapshot, ignoresSchedulerNames: true}).bypassResult(group)
	return !bypasses && group.unmodelled.Cause != ServedByDRA
}

// Without finds an outage that giving up the nodes would make worse. Its answer is void once the snapshot has been stopped.
func (h *Headroom) Without(nodes []*cluster.Node) (Shortfall, bool) {
	r := h.newRemoval(nodes)
	for i, o := range h.outages {
		if h.snapshot.stopped() {
			break
		}
		if pod := r.shortfallIn(o); pod != nil {
			h.outages[0], h.outages[i] = o, h.outages[0]
			return Shortfall{o.Outage, pod}, true
		}
	}
	return Shortfall{}, false
}

func (h *Headroom) today(o *outage) map[*replicaGroup]fitCount {
	if o.today == nil {
		simulation := lose(h.snapshot, o, o.pods)
		if !simulation.Prove() && !h.snapshot.stopped() {
			simulation.placeWithoutReasons()
		}
		o.today = h.count(o.pods, simulation)
	}
	return o.today
}

// placeWithoutReasons spares the counting of rejections, which is most of the work where many pods are stranded.
func (s *Simulation) placeWithoutReasons() {
	s.place(func(*filter) {})
	for _, group := range s.groups {
		group.explainUnknown()
	}
}

func lose(snapshot *Snapshot, o *outage, pods []*cluster.Pod) *Simulation {
	snapshot.SearchBriefly()
	fork := snapshot.Fork()
	fork.LoseNodes(o.nodes...)
	fork.RemovePods(pods...)
	simulation := fork.Simulate(pods)
	// Another scheduler needs room too.
	simulation.ignoresSchedulerNames = true
	return simulation
}

func (h *Headroom) count(pods []*cluster.Pod, simulation *Simulation) map[*replicaGroup]fitCount {
	counts := map[*replicaGroup]fitCount{}
	for i, result := range simulation.Results() {
		count := counts[h.groupOf[pods[i]]]
		if result.Fit == Yes {
			count.proved++
		}
		if result.Fit == Yes || result.Destination != "" {
			count.placed++
		}
		counts[h.groupOf[pods[i]]] = count
	}
	return counts
}

// removal is the cluster without some nodes, whose pods have yet to be placed.
type removal struct {
	*Headroom
	simulation *Simulation
	pods       []*cluster.Pod
	// ample caches hasRoom, and tight has the pods for which it is false.
	ample map[groupInOutage]bool
	tight map[*outageKind][]*cluster.Pod
}

type groupInOutage struct {
	group *replicaGroup
	kind  *outageKind
}

func (h *Headroom) newRemoval(nodes []*cluster.Node) *removal {
	r := &removal{Headroom: h, pods: h.movingPods(nodes...), ample: map[groupInOutage]bool{}, tight: map[*outageKind][]*cluster.Pod{}}
	fork := h.snapshot.Fork()
	fork.RemoveNodes(nodes...)
	fork.RemovePods(r.pods...)
	r.simulation = fork.Simulate(r.pods)
	return r
}

func (r *removal) hasRoom(group *replicaGroup, kind *outageKind) bool {
	key := groupInOutage{group, kind}
	ample, cached := r.ample[key]
	if !cached {
		ample = !r.snapshot.stopped() && r.simulation.hasAmpleRoom(group, kind)
		r.ample[key] = ample
	}
	return ample
}

func (r *removal) tightPods(kind *outageKind) []*cluster.Pod {
	if _, cached := r.tight[kind]; !cached {
		r.tight[kind] = lo.Reject(r.pods, func(pod *cluster.Pod, _ int) bool { return r.hasRoom(r.groupOf[pod], kind) })
	}
	return r.tight[kind]
}

// needs says how many of each group must still fit after an outage. It leaves out the groups that have ample room.
func (r *removal) needs(o *outage) map[*replicaGroup]fitCount {
	needs := map[*replicaGroup]fitCount{}
	for _, pod := range o.pods {
		if group := r.groupOf[pod]; !r.hasRoom(group, o.kind) && !r.snapshot.stopped() && r.today(o)[group].placed > 0 {
			needs[group] = r.today(o)[group]
		}
	}
	for _, pod := range r.tightPods(o.kind) {
		if group := r.groupOf[pod]; o.kind.outageOf(r.snapshot.Node(pod.Node)) != o.Outage && !r.isStrandedBySpread(group, o) {
			needs[group] = fitCount{needs[group].proved + 1, needs[group].placed + 1}
		}
	}
	return needs
}

// isStrandedBySpread holds for a group with a spread of which the loss of a zone would today leave every displaced pod Pending.
// The lost zone stays a domain with no pods, so no amount of room would help.
func (h *Headroom) isStrandedBySpread(group *replicaGroup, o *outage) bool {
	if o.Zone == "" || len(group.pessimistic.spread) == 0 {
		return false
	}
	count, isDisplaced := h.today(o)[group]
	return isDisplaced && count.placed == 0
}

// shortfallIn returns a pod that fares worse in the outage than today, or nil.
func (r *removal) shortfallIn(o *outage) *cluster.Pod {
	without := r.simulation.snapshot
	if o.Node != "" && without.hasRemoved(o.Node) {
		return nil
	}
	needs := r.needs(o)
	if len(needs) == 0 || r.snapshot.stopped() {
		return nil
	}
	pods := slices.Concat(slices.DeleteFunc(slices.Clone(o.pods), without.removedPods.Has), r.pods)
	simulation := lose(without, o, pods)
	for i, group := range simulation.groupOf {
		group.provedAlready = r.hasRoom(r.groupOf[pods[i]], o.kind)
	}
	firstWorse := func(measure func(fitCount) int) *cluster.Pod {
		counts := r.count(pods, simulation)
		for _, pod := range pods {
			if group := r.groupOf[pod]; measure(counts[group]) < measure(needs[group]) {
				return pod
			}
		}
		return nil
	}
	proved, placed := func(c fitCount) int { return c.proved }, func(c fitCount) int { return c.placed }
	simulation.Prove()
	if pod := firstWorse(proved); pod != nil || firstWorse(placed) == nil {
		return pod
	}
	simulation.placeWithoutReasons()
	return firstWorse(placed)
}
