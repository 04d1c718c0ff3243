package rules

import (
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Action is what a drain does with a pod.
type Action string

// The actions.
const (
	Evict        Action = "evict"
	Skip         Action = "skip"
	NeedsConsent Action = "needsConsent"
	// Wait leaves a protected pod alone until it has finished, or its protection has ended.
	Wait Action = "wait"
)

// Decision is what a drain does with a pod, and why.
type Decision struct {
	Action   Action
	Findings []Finding
	// Restart is set if the pod is replaced by restarting that Deployment, and never evicted.
	Restart *cluster.Deployment
}

// Has reports whether any Finding has the code.
func (d Decision) Has(code Code) bool {
	return slices.ContainsFunc(d.Findings, func(f Finding) bool { return f.Code == code })
}

// Explanation joins the Findings' messages.
func (d Decision) Explanation() string {
	messages := make([]string, len(d.Findings))
	for i, finding := range d.Findings {
		messages[i] = finding.Message()
	}
	return strings.Join(messages, " ")
}

// Missing lists the options whose consent has not been given.
func (d Decision) Missing() []string {
	var options []string
	for _, finding := range d.Findings {
		if option := finding.Loss().Option(); option != "" && !finding.Accepted {
			options = append(options, option)
		}
	}
	return options
}

// Decide applies the drain's rules to one pod. The plan and the drain share it, so they can't differ.
func (p Policy) Decide(model *cluster.Model, pod *cluster.Pod) Decision {
	if p.onlyPod != "" && p.selects(pod) && pod.Active() {
		return p.decideNamedPod(model, pod)
	}
	for _, filter := range filterRules {
		if finding, found := filter.rule(p, model, pod); found {
			return p.addLossWithNode(model, pod, Decision{Action: filter.action, Findings: []Finding{finding}})
		}
	}
	decision := p.DecideLosses(model, pod)
	if finding, found := servesNodeRule(pod); found {
		decision.Findings = append(decision.Findings, finding)
	}
	if finding, found := replaceFirstRule(p, model, pod); found {
		decision.Findings = append(decision.Findings, finding)
		if rollout, restarts := finding.Arguments.(Rollout); restarts {
			decision.Restart = rollout.Deployment
		}
	}
	if finding, found := ownedDeploymentRule(pod, decision.Restart); found {
		decision.Findings = append(decision.Findings, finding)
	}
	if finding, found := protectionRule(p, model, pod); found {
		decision.Findings = append(decision.Findings, finding)
		if finding.Severity == Obstacle {
			decision.Action = NeedsConsent
		} else if finding.Severity == Delay && decision.Action == Evict {
			decision.Action = Wait
		}
	}
	return decision
}

// decideNamedPod is for the eviction of one pod. Naming a pod gives up its run, but says nothing of an annotation that the person may not know.
func (p Policy) decideNamedPod(model *cluster.Model, pod *cluster.Pod) Decision {
	decision := p.DecideLosses(model, pod)
	if protection, protected := p.ProtectionOf(pod); protected && protection.Annotation != "" {
		decision.addLoss(p.Judge(model, pod, AboutPod(pod, Protected, Obstacle, protection)))
	}
	return decision
}

// addLossWithNode asks for the emptyDir data of a DaemonSet's pod, if the Node is to be deleted.
func (p Policy) addLossWithNode(model *cluster.Model, pod *cluster.Pod, decision Decision) Decision {
	if !p.DeletesNode || !decision.Has(DaemonSet) {
		return decision
	}
	if finding, found := emptyDirRule(p, model, pod); found {
		decision.addLoss(finding)
	}
	return decision
}

func (d *Decision) addLoss(finding Finding) {
	d.Findings = append(d.Findings, finding)
	if finding.NeedsOnlyConsent() {
		d.Action = NeedsConsent
	}
}

// LeavesOut reports whether the pod selector alone keeps a running pod on its node.
func (p Policy) LeavesOut(model *cluster.Model, pod *cluster.Pod) bool {
	return !p.selects(pod) && !pod.Finished() && !pod.Spec.Mirror && !hasDaemonSet(model, pod)
}

// DecideLosses asks consent for whatever evicting a running pod would lose.
func (p Policy) DecideLosses(model *cluster.Model, pod *cluster.Pod) Decision {
	decision := Decision{Action: Evict}
	for _, rule := range lossRules {
		if finding, found := rule(p, model, pod); found {
			decision.addLoss(finding)
		}
	}
	return decision
}

// Awaits reports whether a node is not drained while the pod is on it.
func (p Policy) Awaits(model *cluster.Model, pod *cluster.Pod) bool {
	return !pod.Finished() && p.Decide(model, pod).Action != Skip
}

// IsReplaced reports whether a pod has a controller that may start another elsewhere. A Forecast says whether it will.
func IsReplaced(pod *cluster.Pod) bool {
	return pod.Active() && pod.Owner != nil && pod.Owner.Kind != "DaemonSet" && !pod.Spec.Mirror && !ServesOwnNode(pod)
}
