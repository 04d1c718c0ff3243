package rules

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
	"github.com/nodeyard/nodeyard/services/lab"
)

func TestOnlyKnownOperatorsOpenBudgets(t *testing.T) {
	closed := func(name, group, kind string) *cluster.Budget {
		budget := healthyBudget(name, 0)
		budget.Owners = []cluster.Owner{{Group: group, Kind: kind}}
		return budget
	}
	longhorn := func(component string) *cluster.Budget {
		budget := healthyBudget("manager", 0)
		budget.MatchLabels = map[string]string{"longhorn.io/component": component}
		return budget
	}
	primary, kafka := closed("db-primary", "postgresql.cnpg.io", "Cluster"), closed("events", "kafka.strimzi.io", "Kafka")
	machine, osds, zone := closed("vm", "kubevirt.io", "VirtualMachineInstance"), healthyBudget(neighbours.RookOSD, 1), healthyBudget(neighbours.RookOSD+"-zone-b", 0)

	master := healthyBudget("postgres-db-pdb", 0)
	master.MatchLabels = map[string]string{"spilo-role": "master"}
	one := replicaOf(web(), "a")
	standbyCordoned := func(f fixture) *cluster.Pod {
		cordoned := lab.Machine{Name: "b"}.Node()
		clustertest.Cordoned(cordoned)
		f.put(cordoned)
		return f.replicas(web(), "a", "b")
	}
	thirdUnready := func(f fixture) *cluster.Pod {
		set, pods := clustertest.PutReplicaSet(f.Model, web().Pod(), "a", "b")
		clustertest.PutPod(f.Model, web().Pod(), "b", clustertest.ControlledBy("apps/v1", "ReplicaSet", set), clustertest.Unready)
		return pods[0]
	}
	beside := func(objects ...clustertest.Object) func(fixture) *cluster.Pod {
		return func(f fixture) *cluster.Pod {
			f.put(objects...)
			return f.replicas(web().With(lab.Claiming("disk")), "a")
		}
	}
	claim := func(mode corev1.PersistentVolumeAccessMode) clustertest.Object {
		claim := lab.NewDisk("shop", "disk", corev1.LabelTopologyZone, "z").Claim
		claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{mode}
		return claim
	}
	cleaner := lab.NewApp("tools", "strimzi-drain-cleaner", "", "")
	for name, c := range map[string]struct {
		budget   *cluster.Budget
		pod      func(fixture) *cluster.Pod
		stranded bool
		want     Code
		words    string
	}{
		"an unknown owner":               {closed("web", "example.com", "Cluster"), one, false, BudgetBlocks, "needs all of its pods"},
		"Longhorn's instance manager":    {longhorn("instance-manager"), one, false, BudgetWaits, "Longhorn removes it"},
		"another part of Longhorn":       {longhorn("ui"), one, false, BudgetBlocks, "needs all of its pods"},
		"a primary with a standby":       {primary, replicaOf(web(), "a", "b"), false, BudgetWaits, "CloudNativePG makes another instance the primary"},
		"a primary alone":                {primary, one, false, BudgetBlocks, "a second instance"},
		"a standby that can't leave":     {primary, replicaOf(web(), "a", "a"), true, BudgetBlocks, "a second instance"},
		"a standby on a cordoned node":   {primary, standbyCordoned, false, BudgetBlocks, "Ready on a schedulable node"},
		"an instance that is unready":    {primary, thirdUnready, false, BudgetBlocks, "only while no instance is unready"},
		"Zalando's master":               {master, thirdUnready, false, BudgetWaits, "makes a replica the master"},
		"Zalando's master alone":         {master, one, false, BudgetBlocks, "only to a replica"},
		"the budget of the standbys":     {closed("db", "postgresql.cnpg.io", "Cluster"), replicaOf(web(), "a", "b"), false, BudgetBlocks, "needs all of its pods"},
		"OSDs that are bound to a node":  {osds, replicaOf(web(), "a", "a"), true, BudgetWaits, "Rook lets the node's other OSDs go"},
		"Ceph recovers":                  {zone, one, false, BudgetWaits, "once Ceph has recovered"},
		"an OSD waits for its node":      {zone, beside(lab.NewApp("shop", neighbours.RookOSD, "", "").Pod()), false, BudgetBlocks, "wait for their node"},
		"Kafka with the Drain Cleaner":   {kafka, beside(cleaner.Deployment(1)), false, BudgetWaits, "Strimzi moves the pod itself"},
		"the Drain Cleaner is scaled in": {kafka, beside(cleaner.Deployment(0)), false, BudgetBlocks, "only with its Drain Cleaner"},
		"Kafka without it":               {kafka, one, false, BudgetBlocks, "only with its Drain Cleaner"},
		"a machine on a shared disk":     {machine, beside(claim(corev1.ReadWriteMany)), false, BudgetWaits, "live migration"},
		"a machine on its own disk":      {machine, beside(claim(corev1.ReadWriteOnce)), false, BudgetBlocks, "ReadWriteMany"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			pod := c.pod(f)
			review := f.review(policyOf(t, Options{}), func(removal *Removal) {
				removal.Budgets, removal.Unschedulable = []*cluster.Budget{c.budget}, c.stranded
			})
			planned, _ := budgetRule(review, review.removals[0])
			if planned.Code != c.want || !strings.Contains(planned.Message(), c.words) {
				t.Errorf("the plan says %s: %s", planned.Code, planned.Message())
			}
			// A refusal is about one pod, and doesn't know where the others fit.
			if refused, _ := DiagnoseRefusal(f.Model, pod, []*cluster.Budget{c.budget}); !c.stranded && !strings.Contains(refused.Message(), c.words) {
				t.Errorf("the drain says: %s", refused.Message())
			}
		})
	}
}
