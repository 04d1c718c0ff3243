package rules

import (
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// budgetOperator is an operator that keeps a budget closed, and lets the pod go once it sees a drain.
type budgetOperator struct {
	name string
	// manages recognizes the budgets that it opens.
	manages func(*cluster.Budget) bool
	// can reports whether it is able to now, as far as the model shows.
	can func(*cluster.Model, *cluster.Budget, budgetDemand) bool
	// does and needs follow its name in a message: the first if it can, else the second.
	does, needs string
}

// budgetOperators has only what an operator's source or manual confirms. To own a budget is not to open it.
var budgetOperators = []*budgetOperator{
	{
		name:    "Longhorn",
		manages: func(b *cluster.Budget) bool { return b.MatchLabels["longhorn.io/component"] == "instance-manager" },
		// Its replicas and its drain policy are in resources of its own.
		can:  func(*cluster.Model, *cluster.Budget, budgetDemand) bool { return true },
		does: "removes it once the node is cordoned and its volumes are detached, unless the node holds a volume's last healthy replica",
	},
	{
		name: "CloudNativePG",
		manages: func(b *cluster.Budget) bool {
			return b.OwnedBy("postgresql.cnpg.io", "Cluster") && strings.HasSuffix(b.Name, "-primary")
		},
		can:   hasStandby,
		does:  "makes another instance the primary once the node is cordoned",
		needs: "can switch over only to a second instance that is Ready and can run on another node",
	},
	{
		name:    "Rook",
		manages: func(b *cluster.Budget) bool { return b.Name == rookOSD },
		can:     opensForOneNode,
		does:    "lets the node's other OSDs go once the first is down",
		needs:   "opens it for one failure domain at a time, and only once an OSD there has been evicted",
	},
	{
		name:    "Rook",
		manages: func(b *cluster.Budget) bool { return strings.HasPrefix(b.Name, rookOSD+"-") },
		can:     allOSDsHaveNodes,
		does:    "removes it once Ceph has recovered from the last disruption",
		needs:   "removes it only when the OSDs that wait for their node are back",
	},
	{
		name:    "Strimzi",
		manages: func(b *cluster.Budget) bool { return b.OwnedBy("kafka.strimzi.io", "Kafka") },
		can:     hasDrainCleaner,
		does:    "moves the pod itself, once its Drain Cleaner has seen the eviction",
		needs:   "moves the pod only with its Drain Cleaner, and no Deployment strimzi-drain-cleaner is seen to run",
	},
	{
		name:    "KubeVirt",
		manages: func(b *cluster.Budget) bool { return b.OwnedBy("kubevirt.io", "VirtualMachineInstance") },
		can:     sharesAllClaims,
		does:    "answers the eviction with a live migration, if the machine allows one",
		needs:   "can migrate a machine only if all of its claims are ReadWriteMany",
	},
}

// rookOSD is the app label of Rook's OSDs, and the name of the budget that covers them all while Ceph is healthy.
const rookOSD = "rook-ceph-osd"

// operatorOf returns nil for a budget that no known operator opens.
func operatorOf(budget *cluster.Budget) *budgetOperator {
	for _, operator := range budgetOperators {
		if operator.manages(budget) {
			return operator
		}
	}
	return nil
}

func hasStandby(model *cluster.Model, _ *cluster.Budget, demand budgetDemand) bool {
	primary := demand.pod
	return primary.Owner != nil && model.AnyPodOwnedBy(primary.Owner.UID, func(pod *cluster.Pod) bool {
		stranded := slices.ContainsFunc(demand.removals, func(removal Removal) bool { return removal.UID == pod.UID && removal.Unschedulable })
		return pod.UID != primary.UID && pod.Ready && pod.Active() && !stranded
	})
}

// opensForOneNode assumes the smallest failure domain, since the real one is in Ceph.
func opensForOneNode(_ *cluster.Model, budget *cluster.Budget, demand budgetDemand) bool {
	oneMayGo := budget.DisruptionsAllowed > 0
	return oneMayGo && !slices.ContainsFunc(demand.pods, func(pod *cluster.Pod) bool { return pod.Node != demand.pod.Node })
}

func allOSDsHaveNodes(model *cluster.Model, budget *cluster.Budget, _ budgetDemand) bool {
	return !slices.ContainsFunc(model.Unscheduled(), func(pod *cluster.Pod) bool {
		return pod.Namespace == budget.Namespace && pod.Labels.Get("app") == rookOSD
	})
}

func hasDrainCleaner(model *cluster.Model, _ *cluster.Budget, _ budgetDemand) bool {
	return slices.ContainsFunc(model.DeploymentsNamed("strimzi-drain-cleaner"), func(d *cluster.Deployment) bool { return d.Replicas > 0 })
}

func sharesAllClaims(model *cluster.Model, _ *cluster.Budget, demand budgetDemand) bool {
	return !slices.ContainsFunc(demand.pod.Claims, func(name string) bool {
		claim := model.Claim(demand.pod.Namespace, name)
		return claim != nil && !claim.Shared
	})
}
