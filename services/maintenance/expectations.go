package maintenance

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

// Expectation is a workload that had Ready pods on a node before its drain.
type Expectation struct {
	Namespace string        `json:"namespace"`
	Workload  string        `json:"workload"`
	Owner     cluster.Owner `json:"owner"`
	// Deployment is set if a rollout may move the pods to another ReplicaSet.
	Deployment types.UID `json:"deployment,omitempty"`
	// Ready is how many Ready pods it had in all. One that was unhealthy before is not waited for.
	Ready int `json:"ready"`
}

func (e Expectation) isDaemonSet() bool { return e.Owner.Kind == "DaemonSet" }

// addExpectations adds to what an earlier try at the node found. A pod that runs to its end need not come back,
// and nothing says whether an owner of an unknown kind wants its pod back.
func addExpectations(model *cluster.Model, expected []Expectation, node *cluster.Node) []Expectation {
	for _, pod := range node.Pods {
		if _, followed := pod.Owner.Resource(); !followed || !pod.Ready || !pod.Active() || pod.Spec.RestartPolicy != corev1.RestartPolicyAlways || pod.Spec.Mirror ||
			slices.ContainsFunc(expected, func(e Expectation) bool { return e.Owner.UID == pod.Owner.UID }) {
			continue
		}
		e := Expectation{Namespace: pod.Namespace, Workload: pod.Workload(), Owner: *pod.Owner}
		if deployment := model.DeploymentOf(pod.PodMeta); deployment != nil {
			e.Deployment = deployment.UID
		}
		e.Ready = readyPods(model, e, node)
		expected = append(slices.Clip(expected), e)
	}
	return expected
}

func readyPods(model *cluster.Model, e Expectation, node *cluster.Node) (ready int) {
	pods := model.PodsOwnedBy(e.Owner.UID)
	if e.isDaemonSet() {
		pods = lo.Reject(node.Pods, func(p *cluster.Pod, _ int) bool { return p.Owner == nil || p.Owner.UID != e.Owner.UID })
	} else if e.Deployment != "" {
		pods = model.DeploymentPods(e.Namespace, e.Deployment)
	}
	for _, pod := range pods {
		if pod.Ready && pod.Active() {
			ready++
		}
	}
	return ready
}

// wantedPods allows for a workload that has since been scaled down or deleted.
func wantedPods(model *cluster.Model, e Expectation) int {
	identity := &cluster.PodMeta{Namespace: e.Namespace, Owner: &e.Owner}
	workload, known := model.WorkloadOf(identity)
	switch deployment := model.DeploymentOf(identity); {
	case deployment != nil:
		return min(e.Ready, deployment.Replicas)
	case known && workload == nil:
		return 0
	case known && !e.isDaemonSet():
		return min(e.Ready, workload.Replicas)
	}
	return e.Ready
}

// unrecovered says what is not yet as it was before the drain, or nothing. The node may be nil.
func unrecovered(model *cluster.Model, expected []Expectation, node *cluster.Node) phrase.Message {
	if node != nil {
		// No pod is placed on the node until these are lifted.
		tainted := slices.ContainsFunc(node.Spec.Taints, disruption.IsLifecycleTaint)
		if !node.Ready() || tainted && !node.Cordoned() {
			return msgAwaitsNode
		}
	}
	for _, e := range expected {
		if e.isDaemonSet() && node == nil {
			continue
		}
		if ready, wanted := readyPods(model, e, node), wantedPods(model, e); ready < wanted {
			return msgAwaitsWorkload.With(phrase.Private(e.Namespace+"/"+e.Workload), phrase.Number(ready), phrase.Number(wanted))
		}
	}
	return phrase.Message{}
}
