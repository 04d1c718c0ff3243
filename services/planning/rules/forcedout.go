package rules

import (
	"fmt"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// ForcedPods goes with ForcedOut.
type ForcedPods struct {
	Pods []*cluster.Pod
	// Others counts the pods of other tenants, which Pods leaves out.
	Others int
}

// ForcesOut reports whether removing the pod has the API server drop it at once, though its node is not Ready and it may still run.
func (p Policy) ForcesOut(node *cluster.Node, pod *cluster.Pod) bool {
	if node.Ready() || pod.Finished() || p.Grace(pod) > 0 {
		return false
	}
	// A terminating pod is removed again only to shorten its grace period.
	return pod.Deletion == nil || p.GracePeriodSeconds != nil && pod.Deletion.GraceSeconds > 0
}

// LacksConsentToForceOut reports whether removing the pod now would force it out, though nobody has accepted that.
func (p Policy) LacksConsentToForceOut(model *cluster.Model, node *cluster.Node, pod *cluster.Pod) bool {
	return p.ForcesOut(node, pod) && !p.Consent.Covers(model, pod, LossForcedOut)
}

// ForcedOutLosses splits a Finding about a node that forces pods out into a loss for each of them.
func (p Policy) ForcedOutLosses(model *cluster.Model, ofNode Finding) (losses Losses) {
	forced, _ := ofNode.Arguments.(ForcedPods)
	for _, pod := range forced.Pods {
		finding := Finding{Code: ForcedOut, Severity: Obstacle, Object: ofNode.Object, Arguments: ForcedPods{Pods: []*cluster.Pod{pod}}}
		losses = append(losses, PodLoss{Pod: pod, Object: pod.UID, Finding: p.Judge(model, pod, finding)})
	}
	return losses
}

func (r *Review) forcesOut(node *cluster.Node, removal Removal) bool {
	if removal.Node != node.Name {
		return false
	}
	if removal.Decision.Restart != nil {
		// Its controller deletes it, with the pod's own grace period.
		return Policy{}.ForcesOut(node, removal.Pod)
	}
	return r.policy.ForcesOut(node, removal.Pod)
}

func forcedOutRule(r *Review, node *cluster.Node) (Finding, bool) {
	if node.Ready() {
		return Finding{}, false
	}
	var forced ForcedPods
	for _, removal := range r.removals {
		if r.forcesOut(node, removal) {
			forced.Pods = append(forced.Pods, removal.Pod)
		}
	}
	if len(forced.Pods) == 0 {
		return Finding{}, false
	}
	finding := aboutNode(node, ForcedOut, Obstacle, forced)
	if len(r.policy.ForcedOutLosses(r.model, finding).Unaccepted()) == 0 {
		return finding.accepted(), true
	}
	return finding, true
}

func (a ForcedPods) message(f Finding) string {
	keys := make([]string, len(a.Pods))
	for i, pod := range a.Pods {
		keys[i] = pod.Key()
	}
	if a.Others > 0 {
		keys = append(keys, fmt.Sprint(a.Others, " of other tenants"))
	}
	return fmt.Sprintf("%s is not Ready, so a grace period of 0 forces out %s that may still run: %s. "+
		"A controller then starts a second copy, and both can write to one volume.", f.Object.Name, phrase.Count(len(a.Pods)+a.Others, "pod"), phrase.List(keys, ", "))
}
