package plan

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// BypassesBudget reports whether the API server evicts the pod without spending its budget.
func BypassesBudget(pod *cluster.Pod, budget *cluster.Budget) bool {
	if ignoresBudgets(pod) {
		return true
	}
	return !pod.Ready && (budget.AlwaysAllow || budget.Healthy >= budget.Needed && budget.Needed > 0)
}

func ignoresBudgets(pod *cluster.Pod) bool { return !pod.Active() || pod.Phase == corev1.PodPending }

// DescribeOverlap explains why a pod under several budgets can't be evicted.
func DescribeOverlap(budgets []*cluster.Budget) string {
	names := make([]string, len(budgets))
	for i, budget := range budgets {
		names[i] = budget.Name
	}
	return fmt.Sprintf("More than one budget covers it (%s), and Kubernetes evicts no such pod. Waiting won't help.", strings.Join(names, ", "))
}

// DescribeUnhealthy explains why a budget holds on to a pod that isn't even ready.
func DescribeUnhealthy(budget *cluster.Budget) string {
	return fmt.Sprintf("The workload is already unhealthy (budget %s: %s), so even its unready pods may not go. "+
		"With unhealthyPodEvictionPolicy: AlwaysAllow they could.", budget.Name, budget.Counts())
}
