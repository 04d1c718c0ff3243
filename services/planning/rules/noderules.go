package rules

import (
	"slices"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// nodeRules all apply, in order, to each node of a plan.
var nodeRules = []func(*Review, *cluster.Node) (Finding, bool){
	tooManyPodsRule,
	leftOutRule,
	forcedOutRule,
	notReadyRule,
	alreadyCordonedRule,
	autoscaledRule,
}

// clusterRules all apply, in order, once to a plan.
var clusterRules = []func(*Review) (Finding, bool){
	unreadableBudgetsRule,
	uncheckedAdmissionRule,
}

// MaxPods bounds the pods on a node that is drained, finished ones too.
const MaxPods = 10_000

// CheckSize gives the Finding for a node with more pods than a drain may hold.
func CheckSize(node *cluster.Node) (Finding, bool) {
	if len(node.Pods) <= MaxPods {
		return Finding{}, false
	}
	return aboutNode(node, TooManyPods, Obstacle, PodCount{Pods: len(node.Pods)}), true
}

func tooManyPodsRule(_ *Review, node *cluster.Node) (Finding, bool) { return CheckSize(node) }

func leftOutRule(r *Review, node *cluster.Node) (Finding, bool) {
	var count PodCount
	for _, pod := range node.Pods {
		if r.policy.LeavesOut(r.model, pod) {
			count.Pods++
		}
	}
	if count.Pods == 0 {
		return Finding{}, false
	}
	for _, removal := range r.removals {
		if removal.Node == node.Name {
			count.Selected++
		}
	}
	return aboutNode(node, PodsLeftOut, Warning, count), true
}

// notReadyRule delays the drain only if the kubelet has a pod to confirm stopped.
func notReadyRule(r *Review, node *cluster.Node) (Finding, bool) {
	if node.Ready() {
		return Finding{}, false
	}
	awaited := func(removal Removal) bool {
		return removal.Node == node.Name && !removal.Finished() && !r.forcesOut(node, removal)
	}
	if slices.ContainsFunc(r.removals, awaited) {
		return aboutNode(node, NodeNotReady, Delay, NotReady{}), true
	}
	if _, forced := forcedOutRule(r, node); forced {
		return Finding{}, false
	}
	return aboutNode(node, NodeNotReady, Warning, NotReady{}), true
}

func alreadyCordonedRule(_ *Review, node *cluster.Node) (Finding, bool) {
	if len(node.Holds) == 0 {
		return Finding{}, false
	}
	return aboutNode(node, AlreadyCordoned, Note, CordonedBy{Actor: node.Holds[0].By}), true
}

func unreadableBudgetsRule(r *Review) (Finding, bool) {
	if r.model.Readable(cluster.Budgets) {
		return Finding{}, false
	}
	return Finding{Code: Unreadable, Severity: Delay}, true
}

// OtherWork goes with NodeTaken. It has the words with which a drain would be refused.
type OtherWork struct{ Refusal string }

func (a OtherWork) message(Finding) string { return a.Refusal }

// Freeze goes with Frozen.
type Freeze struct{ Description phrase.Message }

func (a Freeze) message(Finding) string { return a.Description.String() }
