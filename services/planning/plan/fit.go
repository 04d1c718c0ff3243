package plan

import (
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

// setResult records what the scheduling simulation found for the pod's replacement.
func (p *Pod) setResult(result scheduling.Result) {
	p.Fit = result.Fit
	p.Destination = result.Destination
	p.Wave = result.Wave
	if p.Wave > 0 {
		p.Findings = append(p.Findings, rules.AboutPod(p.Pod, rules.EvictedFirst, rules.Note, nil))
	}
	if result.Reason.Cause != scheduling.NoCause {
		code, severity := classify(result.Reason.Cause)
		p.Findings = append(p.Findings, rules.AboutPod(p.Pod, code, severity, placementArguments(p.Pod, result.Reason)))
	}
}

func classify(cause scheduling.Cause) (rules.Code, rules.Severity) {
	switch cause {
	case scheduling.NoFeasibleNode:
		return rules.FitsNowhere, rules.Obstacle
	case scheduling.NoNodeLeft:
		return rules.Crowded, rules.Obstacle
	case scheduling.PinnedToRemovedNode:
		return rules.ComesBack, rules.Obstacle
	case scheduling.BoundByController:
		return rules.ComesBack, rules.Warning
	case scheduling.LocalVolume:
		return rules.ReturnsWithNode, rules.Warning
	case scheduling.MayReturn, scheduling.DependsOnOrder:
		return rules.OrderDependent, rules.Warning
	case scheduling.MayPreempt, scheduling.OthersMayPreempt:
		return rules.Preemption, rules.Warning
	default:
		return rules.NotModelled, rules.Warning
	}
}

func placementArguments(pod *cluster.Pod, reason scheduling.Reason) rules.Placement {
	arguments := rules.Placement{Cause: reason.Cause, Rejections: reason.Rejections}
	switch reason.Cause {
	case scheduling.PinnedToRemovedNode, scheduling.PinnedToOtherNode:
		arguments.Related = rules.Object{Kind: rules.KindNode, Name: reason.Name}
	case scheduling.LocalVolume, scheduling.ZoneLabelledVolume:
		arguments.Related = rules.Object{Kind: rules.KindVolume, Name: reason.Name}
	case scheduling.UnboundClaim:
		arguments.Related = rules.Object{Kind: rules.KindClaim, Namespace: pod.Namespace, Name: reason.Name}
	case scheduling.OthersMayPreempt:
		arguments.Related = rules.WorkloadOf(reason.Preemptor)
	default:
		arguments.NameInSpec = reason.Name
	}
	return arguments
}

// checkRoomBeside proves the fit of a restarted pod's replacement on a snapshot that
// still has the old pod, whose anti-affinity or spread can keep the new one out.
func (p *Pod) checkRoomBeside(cordoned *scheduling.Snapshot) {
	simulation := cordoned.Simulate([]*cluster.Pod{p.Pod})
	simulation.Prove()
	fit := simulation.Results()[0].Fit
	if fit == Yes {
		return
	}
	p.Fit = fit
	if fit == No {
		p.Destination = ""
		p.Findings = append(p.Findings, rules.AboutPod(p.Pod, rules.NoRoomBeside, rules.Obstacle, nil))
	}
}
