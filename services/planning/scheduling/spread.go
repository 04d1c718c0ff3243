package scheduling

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// spreadConstraint is a topology spread constraint with DoNotSchedule.
type spreadConstraint struct {
	term
	maxSkew, minDomains          int
	honorsAffinity, honorsTaints bool
	// selfMatch is 1 if the pod matches its own constraint, and else 0.
	selfMatch int
}

func spreadConstraintsOf(owner *cluster.PodMeta, spec *cluster.Placement) []spreadConstraint {
	var constraints []spreadConstraint
	for _, c := range spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable != corev1.DoNotSchedule {
			continue
		}
		selector := withLabelKeys(selectorOf(c.LabelSelector), owner, c.MatchLabelKeys, selection.In)
		if selector.Empty() {
			selector = labels.Nothing() // The scheduler counts no pod for an empty selector.
		}
		constraint := spreadConstraint{
			term:           term{topologyKey: c.TopologyKey, selector: selector, required: requiredLabels(c.LabelSelector), namespaces: []string{owner.Namespace}},
			maxSkew:        int(c.MaxSkew),
			honorsAffinity: c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor,
			honorsTaints:   c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor,
		}
		if c.MinDomains != nil {
			constraint.minDomains = int(*c.MinDomains)
		}
		if constraint.matches(owner) {
			constraint.selfMatch = 1
		}
		constraints = append(constraints, constraint)
	}
	return constraints
}

// topology is a constraint's eligible domains, and each one's nodes, emptiest first.
type topology struct {
	domains [][]*nodeInfo
	// domainOf is by node: an index into domains, or noDomain.
	domainOf []int32
}

const noDomain = -1

func (x *index) topologyOf(pod *podInfo, constraint spreadConstraint) *topology {
	cacheKey := fmt.Sprint(constraint.topologyKey, constraint.honorsAffinity, constraint.honorsTaints)
	for _, other := range pod.spread {
		cacheKey += " " + other.topologyKey
	}
	if cached := pod.nodeRules.topologies[cacheKey]; cached != nil {
		return cached
	}
	t := &topology{domainOf: make([]int32, len(x.nodes))}
	domainByValue := map[string]int32{}
	for _, node := range x.nodes {
		if !constraint.includes(pod, node) {
			t.domainOf[node.position] = noDomain
			continue
		}
		value := node.Labels[constraint.topologyKey]
		domain, known := domainByValue[value]
		if !known {
			domain = int32(len(t.domains)) //nolint:gosec // There are no more domains than nodes.
			domainByValue[value] = domain
			t.domains = append(t.domains, nil)
		}
		t.domainOf[node.position] = domain
		t.domains[domain] = append(t.domains[domain], node)
	}
	pod.nodeRules.topologies[cacheKey] = t
	return t
}

// includes applies the node inclusion policies. A node also needs the topology keys of all the pod's constraints.
func (c spreadConstraint) includes(pod *podInfo, node *nodeInfo) bool {
	for _, other := range pod.spread {
		if _, labelled := node.Labels[other.topologyKey]; !labelled {
			return false
		}
	}
	match := pod.nodeRules.match(node)
	return (!c.honorsAffinity || match.has(affinityMatches)) && (!c.honorsTaints || match.has(taintsTolerated))
}

// spreadState is a constraint's pod counts once the removed pods are gone. A cordoned
// node remains a domain, with no pods, unless the constraint honors taints. That
// is why a drain so often leaves a pod Pending that spreads over hostnames.
type spreadState struct {
	spreadConstraint
	*topology
	// excludedNodes are the removed nodes, if their cordon's taint takes them out of the count.
	excludedNodes nodeSet
	// counts is by domain. It is excludedDomain where every node is excluded.
	counts []int
	// removedCounts has, by domain, the removed pods that match. They may still run when a replacement is scheduled.
	removedCounts map[int32]int
	// belowMinDomains pins the global minimum at 0.
	belowMinDomains bool
	globalMinimum   int
}

// excludedDomain is so large that it is never the minimum.
const excludedDomain = math.MaxInt32

func (s *Snapshot) newSpreadState(pod *podInfo, constraint spreadConstraint) *spreadState {
	state := &spreadState{spreadConstraint: constraint, topology: s.topologyOf(pod, constraint), removedCounts: map[int32]int{}}
	state.counts = make([]int, len(state.domains))
	if constraint.honorsTaints && !pod.nodeRules.toleratesCordon {
		state.excludedNodes = s.removedNodes
	}
	for match := range s.podsMatching(constraint.term) {
		if match.pod.Deletion != nil || !state.isCounted(match.node) {
			continue
		}
		if domain := state.domainOf[match.node.position]; s.removedPods.Has(match.pod) {
			state.removedCounts[domain]++
		} else {
			state.counts[domain]++
		}
	}
	eligible := len(state.domains)
	if len(state.excludedNodes) > 0 {
		for domain, nodes := range state.domains {
			if !slices.ContainsFunc(nodes, state.isCounted) {
				state.counts[domain] = excludedDomain
				eligible--
			}
		}
	}
	state.belowMinDomains = eligible < max(constraint.minDomains, 1)
	state.updateMinimum()
	return state
}

func (s *spreadState) inDomain(node *nodeInfo) bool { return s.domainOf[node.position] != noDomain }

func (s *spreadState) isCounted(node *nodeInfo) bool {
	return s.inDomain(node) && !s.excludedNodes.has(node)
}

func (s *spreadState) updateMinimum() {
	if !s.belowMinDomains {
		s.globalMinimum = slices.Min(s.counts)
	}
}

func (s *spreadState) allows(node *nodeInfo) bool {
	return s.inDomain(node) && s.counts[s.domainOf[node.position]]+s.selfMatch-s.globalMinimum <= s.maxSkew
}

// addPods counts one more matching pod on each of the nodes.
func (s *spreadState) addPods(nodes []*nodeInfo) {
	for _, node := range nodes {
		if s.isCounted(node) {
			s.counts[s.domainOf[node.position]]++
		}
	}
	s.updateMinimum()
}

func allowedByAll(spreads []*spreadState, node *nodeInfo) bool {
	for _, spread := range spreads {
		if !spread.allows(node) {
			return false
		}
	}
	return true
}
