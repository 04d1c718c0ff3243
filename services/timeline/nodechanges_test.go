package timeline

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
)

func TestWhatIsRecordedOfANode(t *testing.T) {
	type edit = func(*corev1.Node)
	// edits are one write each.
	edits := func(writes ...edit) func(*rig) {
		return func(r *rig) {
			for _, write := range writes {
				r.SetNode("a", write)
			}
		}
	}
	both := func(first, second edit) edit { return func(node *corev1.Node) { first(node); second(node) } }
	thenDeleted := func(writes ...edit) func(*rig) {
		return func(r *rig) {
			edits(writes...)(r)
			r.DeleteNode("a")
		}
	}
	deletedAfterEvent := func(reason string, age time.Duration) func(*rig) {
		return func(r *rig) {
			r.tellOfNode("a", lab.Report{Reason: reason, Message: "So it is."}, age)
			r.DeleteNode("a")
		}
	}
	deletedInDown := func(state drain.State) func(*rig) {
		return func(r *rig) {
			r.drains["down"] = &drain.Summary{State: state}
			thenDeleted(clustertest.Holds(cluster.Hold{Kind: cluster.ByShutdown, ID: "down", By: "ana"}))(r)
		}
	}
	silent, ready := clustertest.Readiness(corev1.ConditionUnknown), clustertest.Readiness(corev1.ConditionTrue)
	pressure := func(node *corev1.Node) {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue})
	}
	kured := func(node *corev1.Node) {
		node.Annotations = map[string]string{neighbours.Kured.WorkAnnotation: "2026-01-02T03:00:00Z"}
	}
	deleting := clustertest.Deleting
	cordonedByKured := both(cordonedByKubectl, managedBy("kured", "unschedulable"))
	condition := func(name corev1.NodeConditionType, status corev1.ConditionStatus) edit {
		return both(ready, func(node *corev1.Node) {
			node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: name, Status: status})
		})
	}
	deletedAtAge := func(age time.Duration) func(*rig) {
		return func(r *rig) {
			claim := lab.NodeClaim("a", time.Hour)
			claim.SetCreationTimestamp(metav1.NewTime(r.clock.Now().Add(-age)))
			r.Put(claim)
			thenDeleted(func(node *corev1.Node) { node.DeletionTimestamp = new(metav1.NewTime(r.clock.Now())) })(r)
			r.Delete(claim)
		}
	}
	released := func(node *corev1.Node) { node.Spec.Unschedulable, node.Annotations = false, nil }
	testStories(t, []story{
		{"the nodes that were there have not joined", edits(), "", ""},
		{"a heartbeat or a label", edits(ready, func(node *corev1.Node) { node.Labels["rack"] = "r1" }), "", ""},
		{"a new node", func(r *rig) { r.SetNode("c") }, "nodeAdded c", "c joined the cluster."},
		{"its kubelet's first report is no reboot", func(r *rig) { r.SetNode("c"); r.SetNode("c", rebooted) }, "nodeAdded c", ""},
		{"silent and back", edits(silent, clustertest.Readiness(corev1.ConditionFalse), ready), "nodeNotReady a, nodeReady a", ""},
		{"pressure", edits(pressure, ready), "pressure a, pressureEnded a", "a reports DiskPressure."},
		{"silence doesn't end it", edits(pressure, silent), "pressure a, nodeNotReady a", ""},
		{"nor repeat it", edits(pressure, silent, both(ready, pressure)), "pressure a, nodeNotReady a, nodeReady a", ""},
		{"it ends once the kubelet says so", edits(pressure, silent, ready), "pressure a, nodeNotReady a, pressureEnded a, nodeReady a", ""},
		{"a reboot into another kernel", edits(both(rebooted, func(node *corev1.Node) { node.Status.NodeInfo.KernelVersion = "6.2" })), "rebooted a, upgraded a", "its kernel from 6.1 to 6.2."},
		{"kubectl", edits(cordonedByKubectl, uncordoned), "cordoned a by kubectl, uncordoned a", "That names a tool"},
		{"a cordon that no manager owns", edits(func(node *corev1.Node) { node.Spec.Unschedulable = true }), "cordoned a", ""},
		{"a person in Nodeyard", edits(clustertest.Cordoned, released), "cordoned a by nodeyard, uncordoned a by nodeyard", "Its hold names omar."},
		{"whose cordon kubectl lifts", edits(clustertest.Cordoned, uncordoned), "cordoned a by nodeyard, uncordoned a", ""},
		{"an uncordon in the audit log", func(r *rig) {
			r.SetNode("a", cordonedByKubectl)
			r.pass(2 * time.Second)
			r.audit = []audit.Entry{{Time: r.clock.Now(), Action: "uncordon", Target: "a", Actor: "ana", Outcome: audit.Succeeded}}
			r.SetNode("a", uncordoned)
		}, "cordoned a by kubectl, uncordoned a by nodeyard", "It was asked for by ana."},
		{"which explains no later one", func(r *rig) {
			r.audit = []audit.Entry{{Time: r.clock.Now(), Action: "uncordon", Target: "a", Actor: "ana", Outcome: audit.Succeeded}}
			r.pass(time.Second)
			edits(cordonedByKubectl, uncordoned)(r)
		}, "cordoned a by kubectl, uncordoned a", ""},
		{"a taint", edits(both(taint("gpu"), managedBy("kubectl-taint", "taints")), clustertest.Taints()), "tainted a by kubectl-taint, untainted a", "got the taint gpu:NoSchedule."},
		{"not one that mirrors a condition", edits(taint(corev1.TaintNodeUnreachable)), "", ""},
		{"kured", edits(kured, cordonedByKured, silent, both(rebooted, ready)), "cordoned a by kured, nodeNotReady a by kured, rebooted a by kured, nodeReady a", ""},
		{"not if kubectl takes a node that it has annotated", edits(kured, cordonedByKubectl, silent, both(rebooted, ready)), "cordoned a by kubectl, nodeNotReady a, rebooted a, nodeReady a", ""},
		{"nor if Nodeyard does", edits(both(clustertest.Cordoned, func(node *corev1.Node) { node.Annotations[neighbours.Kured.WorkAnnotation] = "now" }), rebooted), "cordoned a by nodeyard, rebooted a", ""},
		{"a custom condition", edits(condition("KernelDeadlock", corev1.ConditionTrue), condition("KernelDeadlock", corev1.ConditionFalse)), "pressure a, pressureEnded a", "a reports KernelDeadlock."},
		{"one that is named for health", edits(condition("KernelReady", corev1.ConditionTrue), condition("KernelReady", corev1.ConditionFalse)), "pressure a", "a no longer reports KernelReady."},
		{"not one that announces work", edits(condition(corev1.NodeMaintenancePlanned, corev1.ConditionTrue)), "", ""},
		{"an expiry", deletedAtAge(time.Hour), "nodeRemoved a by karpenter", "It had expired"},
		{"a deletion before it", deletedAtAge(time.Minute), "nodeRemoved a", ""},
		{"the cluster autoscaler lifts our cordon", func(r *rig) {
			edits(clustertest.Cordoned, taint("ToBeDeletedByClusterAutoscaler"))(r)
			r.tellOfNode("a", lab.Report{Reason: "ScaleDownFailed", Message: "No luck."}, 0)
			edits(both(uncordoned, clustertest.Taints()))(r)
		}, "cordoned a by nodeyard, tainted a by cluster-autoscaler, uncordoned a by cluster-autoscaler, untainted a", "It says: “No luck.”"},
		{"an Event alone", func(r *rig) { r.tellOfNode("a", lab.Report{Reason: "ScaleDown"}, 0) }, "", ""},
		{"its annotation alone proves nothing", edits(kured, rebooted), "rebooted a", ""},
		{"a bare delete", thenDeleted(), "nodeRemoved a", ""},
		{"Karpenter", thenDeleted(taint("karpenter.sh/disrupted"), deleting), "tainted a by karpenter, nodeRemoved a by karpenter", "had the taint karpenter.sh/disrupted"},
		{"which also taints a node that someone else deletes", thenDeleted(deleting, taint("karpenter.sh/disrupted")), "tainted a by karpenter, nodeRemoved a", ""},
		{"the cluster autoscaler", thenDeleted(taint("ToBeDeletedByClusterAutoscaler")), "tainted a by cluster-autoscaler, nodeRemoved a by cluster-autoscaler", ""},
		{"not if it only considered it", thenDeleted(taint("DeletionCandidateOfClusterAutoscaler")), "tainted a by cluster-autoscaler, nodeRemoved a", ""},
		{"a spot handler", thenDeleted(taint("aws-node-termination-handler/spot-itn")), "tainted a by aws-node-termination-handler, nodeRemoved a by aws-node-termination-handler", ""},
		{"an Event", deletedAfterEvent("SpotInterrupted", time.Minute), "nodeRemoved a by karpenter", "It says: “So it is.”"},
		{"not an old one", deletedAfterEvent("ScaleDown", time.Hour), "nodeRemoved a", ""},
		{"nor one that was called off", func(r *rig) {
			r.tellOfNode("a", lab.Report{Reason: "ScaleDown"}, 0)
			r.tellOfNode("a", lab.Report{Reason: "ScaleDownFailed"}, 0)
			r.DeleteNode("a")
		}, "nodeRemoved a", ""},
		{"a host's down", deletedInDown(drain.Succeeded), "cordoned a by nodeyard, nodeRemoved a by nodeyard", "ana was taking its host down"},
		{"which someone else forestalls", deletedInDown(drain.Running), "cordoned a by nodeyard, nodeRemoved a", ""},
	})
}
