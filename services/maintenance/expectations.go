package maintenance

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Expectation is a workload that had Ready pods on a node before its drain.
type Expectation struct {
	WorkloadName
	Owner cluster.Owner `json:"owner"`
	Team  string        `json:"team,omitempty"`
	// Deployment is set if a rollout may move the pods to another ReplicaSet.
	Deployment types.UID `json:"deployment,omitempty"`
	// Ready is how many Ready pods it had in all. One that was unhealthy before is not waited for.
	Ready int `json:"ready"`
}

// WorkloadName is zero for a workload that the reader may not see.
type WorkloadName struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
}

func (w WorkloadName) argument() phrase.Argument {
	if w.Namespace == "" {
		return phrase.Argument{Withheld: true}
	}
	return phrase.Private(w.Namespace + "/" + w.Workload)
}

// Shortfall is a workload with fewer Ready pods than it had before a drain.
type Shortfall struct {
	WorkloadName
	Ready  int `json:"ready"`
	Wanted int `json:"wanted"`
}

// addExpectations adds to what an earlier try at the node found. A pod that runs to its end need not come back,
// and nothing says whether an owner of an unknown kind wants its pod back.
func addExpectations(model *cluster.Model, expected []Expectation, node *cluster.Node) []Expectation {
	for _, pod := range node.Pods {
		_, followed := pod.Owner.Resource()
		serves := followed && rules.IsReplaced(pod) && pod.Ready && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
		if !serves || slices.ContainsFunc(expected, func(e Expectation) bool { return e.Owner.UID == pod.Owner.UID }) {
			continue
		}
		e := Expectation{WorkloadName: WorkloadName{pod.Namespace, pod.Workload()}, Owner: *pod.Owner, Team: model.OwnerNameOf(pod.PodMeta)}
		if deployment := model.DeploymentOf(pod.PodMeta); deployment != nil {
			e.Deployment = deployment.UID
		}
		e.Ready = len(e.readyPods(model))
		expected = append(slices.Clip(expected), e)
	}
	return expected
}

func (e Expectation) readyPods(model *cluster.Model) []*cluster.Pod {
	pods := model.PodsOwnedBy(e.Owner.UID)
	if e.Deployment != "" {
		pods = model.DeploymentPods(e.Namespace, e.Deployment)
	}
	return lo.Filter(pods, func(pod *cluster.Pod, _ int) bool { return pod.Ready && pod.Active() })
}

// wantedPods allows for a workload that has since been scaled down or deleted.
func (e Expectation) wantedPods(model *cluster.Model) int {
	identity := &cluster.PodMeta{Namespace: e.Namespace, Owner: &e.Owner}
	workload, known := model.WorkloadOf(identity)
	switch deployment := model.DeploymentOf(identity); {
	case deployment != nil:
		return min(e.Ready, deployment.Replicas)
	case known && workload == nil:
		return 0
	case known:
		return min(e.Ready, workload.Replicas)
	}
	return e.Ready
}

func (e Expectation) shortfall(model *cluster.Model) Shortfall {
	return Shortfall{e.WorkloadName, len(e.readyPods(model)), e.wantedPods(model)}
}

// unmet returns the expectations of the workloads that are still short of Ready pods, or nil.
func unmet(model *cluster.Model, expected []Expectation) (short []Expectation) {
	for _, e := range expected {
		if now := e.shortfall(model); now.Ready < now.Wanted {
			short = append(short, e)
		}
	}
	return short
}
