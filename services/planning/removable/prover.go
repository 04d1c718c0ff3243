package removable

import (
	"context"
	"slices"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

// minNodesLeft lets one fail, whether or not any pod runs yet.
const minNodesLeft = 2

// Prover judges sets of nodes on one snapshot of the cluster. It is for one goroutine.
type Prover struct {
	model        *cluster.Model
	planner      *plan.Planner
	headroom     *scheduling.Headroom
	policy       rules.Policy
	stopped      func() bool
	localVolumes map[*cluster.Node]*cluster.Volume
	pins         map[*cluster.Node]Reason
}

// NewProver takes a snapshot. Once ctx has ended, the prover proves nothing more.
func NewProver(ctx context.Context, model *cluster.Model, zoneHeadroom bool) *Prover {
	p := &Prover{
		model: model, planner: plan.NewPlannerContext(ctx, model), stopped: func() bool { return ctx.Err() != nil },
		pins: map[*cluster.Node]Reason{},
	}
	p.headroom = p.planner.Headroom(zoneHeadroom)
	p.policy, _ = rules.Options{ProtectedPods: rules.RefuseProtected}.Check() // These are valid.
	p.localVolumes = cluster.LocalVolumesOf(p.Nodes(), model.Volumes())
	return p
}

// Nodes are the snapshot's, by name.
func (p *Prover) Nodes() []*cluster.Node { return p.planner.Nodes() }

// Prove returns the zero Reason if some of Nodes can be removed together.
func (p *Prover) Prove(nodes []*cluster.Node) Reason {
	if reason := p.proveDrainTogether(nodes); reason.Code != "" {
		return reason
	}
	shortfall, found := p.headroom.Without(nodes)
	switch {
	case p.stopped():
		return Reason{Code: NotExamined}
	case found:
		return Reason{Code: Headroom, Outage: shortfall.Outage, Pod: shortfall.Pod}
	case slices.ContainsFunc(nodes, isSchedulable) && countSchedulable(p.Nodes())-countSchedulable(nodes) < minNodesLeft:
		return Reason{Code: LastNodes}
	}
	return Reason{}
}

// proveDrainTogether is the quicker half of Prove, which asks nothing of the nodes that stay.
func (p *Prover) proveDrainTogether(nodes []*cluster.Node) Reason {
	for _, node := range nodes {
		if reason := p.pinOf(node); reason.Code != "" {
			return reason
		}
	}
	finding, found := firstPin(p.planner.CheckTogether(nodes, p.policy))
	switch {
	case p.stopped():
		return Reason{Code: NotExamined}
	case found:
		return Reason{Code: NotTogether, Finding: finding}
	}
	return Reason{}
}

func isSchedulable(node *cluster.Node) bool {
	return node.Ready() && !node.Cordoned() && !node.ControlPlane()
}

func countSchedulable(nodes []*cluster.Node) (count int) {
	for _, node := range nodes {
		if isSchedulable(node) {
			count++
		}
	}
	return count
}

// pinOf is what keeps a node whichever others go, or the zero Reason.
func (p *Prover) pinOf(node *cluster.Node) Reason {
	reason, cached := p.pins[node]
	if cached {
		return reason
	}
	if reason = p.nodePin(node); reason.Code == "" && !p.stopped() {
		if finding, found := firstPin(p.planner.CheckTogether([]*cluster.Node{node}, p.policy)); found {
			reason = Reason{Code: Pinned, Finding: finding}
		}
	}
	if p.stopped() {
		return Reason{Code: NotExamined}
	}
	p.pins[node] = reason
	return reason
}

func (p *Prover) nodePin(node *cluster.Node) Reason {
	switch {
	case node.ControlPlane():
		return Reason{Code: ControlPlane}
	case !node.Ready():
		return Reason{Code: NotReady}
	case slices.ContainsFunc(neighbours.KeepAnnotations(), func(key string) bool { return node.Annotations[key] == "true" }):
		return Reason{Code: AsksToStay}
	case len(p.model.ResourceSlicesOn(node.Name)) > 0:
		return Reason{Code: HasDRADevices}
	case !p.model.Readable(cluster.Volumes):
		return Reason{Code: VolumesUnreadable}
	case p.localVolumes[node] != nil:
		return Reason{Code: LocalVolume, Volume: p.localVolumes[node]}
	}
	for _, pod := range node.Pods {
		if rules.IsReplaced(pod) && len(p.model.HostPathsOf(pod)) > 0 {
			return Reason{Code: HostPath, Pod: pod}
		}
	}
	return Reason{}
}

// firstPin is the most severe Finding that leaves a doubt whether the drain ends with nothing lost, and every pod running.
func firstPin(planned *plan.Plan) (first rules.Finding, found bool) {
	consider := func(finding rules.Finding) {
		if !found || finding.Severity > first.Severity {
			first, found = finding, true
		}
	}
	for _, warning := range planned.Warnings {
		if warning.Severity >= rules.Delay {
			consider(warning)
		}
	}
	for _, pod := range planned.Pods {
		for _, finding := range pod.Findings {
			if pins(pod, finding) {
				consider(finding)
			}
		}
	}
	return first, found
}

func pins(pod *plan.Pod, finding rules.Finding) bool {
	switch finding.Code {
	case rules.Mirror:
		// A distribution's own static pods run on every node.
		return !pod.Spec.Critical()
	case rules.EmptyDir:
		return len(pod.Spec.EmptyDirsWithData()) > 0
	case rules.BudgetWaits:
		forecast, _ := finding.Arguments.(rules.BudgetForecast)
		return forecast.State != rules.Throttles
	case rules.LastReplica:
		// A single replica has a gap in any drain. Several that all leave have one that the choice of nodes can avoid.
		return finding.Arguments.(rules.ReadyReplicas).Count > 1
	case rules.OwnerUnknown:
		return true
	case rules.NotWanted:
		return false
	default:
		return finding.Severity > rules.Note
	}
}
