package plan

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

// Past maxListedLoss pods, one that has a node in the simulated placement and no proof counts as an estimate, and is not listed.
const maxListedLoss = 1000

// Loss is what follows if some nodes vanish, by the same rules and proofs as a plan.
type Loss struct {
	Nodes []*cluster.Node
	// Moved pods find another node. Stranded ones don't, Unsure ones can't be
	// judged, and nothing restarts the Lost ones.
	Moved                  int
	Stranded, Unsure, Lost []*Pod
	// Estimated counts the pods of Moved that only one simulated placement backs. The others are proved to fit.
	Estimated int
	// EstimatedStranded counts the pods that found no node in that placement, and are not proved to fit nowhere.
	EstimatedStranded int
	// Others counts the pods that Narrow has left out of those three.
	Others struct{ Stranded, Unsure, Lost int }
	// Warnings are about the cluster as a whole.
	Warnings []rules.Finding
	// Requests and Allocatable are summed over the usable nodes that are left.
	Requests, Allocatable allocation.Amounts
}

// Lose works out the loss of the nodes that a selector matches.
func (p *Planner) Lose(selector labels.Selector) *Loss {
	loss := &Loss{}
	for _, node := range p.Nodes() {
		if selector.Matches(labels.Set(node.Labels)) {
			loss.Nodes = append(loss.Nodes, node)
		} else if node.Ready() && !node.Cordoned() {
			loss.Requests = loss.Requests.Plus(node.Requests)
			loss.Allocatable = loss.Allocatable.Plus(node.Allocatable)
		}
	}
	policy := sparingNothing()
	pods := p.decide(loss.Nodes, policy)

	fork := p.snapshot.Fork()
	fork.LoseNodes(loss.Nodes...)
	simulation := evict(fork, pods)
	simulation.Prove()
	simulation.Place()
	setResults(pods, simulation)
	withdrawUncertainFits(pods)
	p.holdBackLaterOrdinals(pods)
	if finding, found := rules.CheckControlPlane(p.Nodes(), loss.Nodes); found {
		loss.Warnings = append(loss.Warnings, finding)
	}

	for _, receiver := range fork.Receivers() {
		loss.Requests = loss.Requests.Plus(receiver.Added)
	}
	for _, pod := range pods {
		if pod.Leaves() && pod.Active() && !pod.Has(rules.ServesNode) {
			loss.add(pod, len(simulation.Results()) > maxListedLoss)
		}
	}
	return loss
}

func (l *Loss) add(pod *Pod, estimates bool) {
	switch {
	case !pod.Replaced:
		l.Lost = append(l.Lost, pod)
	case pod.Fit == Yes:
		l.Moved++
	case estimates && pod.Destination != "" && !pod.Has(rules.MayNotBeReplaced):
		l.Moved++
		l.Estimated++
	case pod.Stranded() || pod.Fit == No:
		l.Stranded = append(l.Stranded, pod)
		if pod.Fit != No {
			l.EstimatedStranded++
		}
	default:
		l.Unsure = append(l.Unsure, pod)
	}
}

// Room is how many more pods of a size fit, on how many nodes.
type Room = scheduling.Room

// RoomFor counts how many more pods of a kind fit.
func (p *Planner) RoomFor(q scheduling.RoomQuestion, freeDevices scheduling.FreeDevices) Room {
	return p.snapshot.RoomFor(q, freeDevices)
}

// Headroom prepares to ask what the loss of one more node, or if asked of a zone, would do.
func (p *Planner) Headroom(zones bool) *scheduling.Headroom {
	return p.snapshot.NewHeadroom(rules.IsReplaced, zones)
}

// ZonesOpenTo lists the zones that have a node whose labels and taints allow a pod's replacement. Don't change the result.
func (p *Planner) ZonesOpenTo(pod *cluster.Pod) sets.Set[string] { return p.snapshot.ZonesOpenTo(pod) }
