package timeline

import (
	"cmp"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/store"
)

func TestWhichEndsOfAPodAreDisruptions(t *testing.T) {
	disrupted := func(reason string) func(*rig) { return func(r *rig) { r.disrupt("web-0", reason) } }
	byKubelet := func(reason, message string) func(*rig) {
		return func(r *rig) {
			r.SetPod("web-0", r.target(corev1.PodReasonTerminationByKubelet, message), failed(reason, message))
			r.DeletePod("web-0")
		}
	}
	succeeded := func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded }
	statefulPodDeleted := func(name, revision string) func(*rig) {
		return func(r *rig) {
			set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: clustertest.Namespace, Name: "db"}}
			set.Spec.Replicas, set.Status.UpdateRevision = new(int32(1)), "new"
			clustertest.PutObjects(r.Model, set)
			r.SetPod(name, clustertest.On("a"), clustertest.ControlledBy("apps/v1", "StatefulSet", set), func(pod *corev1.Pod) {
				pod.Labels[appsv1.StatefulSetRevisionLabel] = revision
			})
			r.DeletePod(name)
		}
	}
	evictedWith := func(report lab.Report, before ...func(*corev1.Node)) func(*rig) {
		return func(r *rig) {
			r.SetNode("a", before...)
			event := r.eventOfPod("web-0", report)
			r.evict("web-0")
			r.Put(event)
		}
	}
	byVPA := lab.Report{By: "vpa-updater", Reason: "EvictedByVPA", Message: "It needs more."}
	jobPodDeleted := func(edit func(*batchv1.Job)) func(*rig) {
		return func(r *rig) {
			job := lab.NewApp(clustertest.Namespace, "batch", "", "").Job(1)
			edit(job)
			clustertest.PutObjects(r.Model, job)
			r.SetPod("batch-0", clustertest.On("a"), clustertest.ControlledBy("batch/v1", "Job", job))
			r.DeletePod("batch-0")
		}
	}
	testStories(t, []story{
		{"the vertical pod autoscaler", evictedWith(byVPA), "evicted web-0 by vertical-pod-autoscaler", "EvictedByVPA. It says: “It needs more.”"},
		{"the descheduler", evictedWith(lab.Report{Reason: "LowNodeUtilization", Action: "Descheduled"}), "evicted web-0 by descheduler", "the Event LowNodeUtilization."},
		{"an Event outranks a mark", evictedWith(byVPA, clustertest.Disrupted), "tainted a by karpenter, evicted web-0 by vertical-pod-autoscaler", ""},
		{"one that the table lacks", evictedWith(lab.Report{By: "kubelet", Reason: "Evicted"}), "evicted web-0 by eviction-api", ""},
		{"one from another namespace", func(r *rig) {
			event := r.eventOfPod("web-0", byVPA)
			event.Namespace = "bank"
			r.Put(event)
			r.evict("web-0")
		}, "evicted web-0 by eviction-api", ""},
		{"an old one", func(r *rig) { r.Put(r.eventOfPod("web-0", byVPA)); r.pass(time.Hour); r.evict("web-0") }, "evicted web-0 by eviction-api", ""},
		{"an Event alone", func(r *rig) { r.Put(r.eventOfPod("web-0", byVPA)) }, "", ""},
		{"none outranks the kubelet", func(r *rig) { r.Put(r.eventOfPod("web-0", byVPA)); byKubelet("Evicted", "")(r) }, "evicted web-0 by kubelet", ""},
		{"Karpenter's deadline", func(r *rig) {
			r.Put(r.eventOfPod("web-0", lab.Report{By: "karpenter", Reason: "Disrupted", Message: "This bypasses the PDB"}))
			r.DeletePod("web-0")
		}, "deleted web-0 by karpenter", "bypasses the PDB"},
		{"a running pod that its kubelet rejects", func(r *rig) { r.SetPod("web-0", failed("UnexpectedAdmissionError", "No GPU.")) }, "evicted web-0 by kubelet", "was rejected by its kubelet."},
		{"one that never ran", func(r *rig) {
			r.SetPod("web-0", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodPending })
			r.SetPod("web-0", failed("OutOfcpu", ""))
		}, "", ""},
		{"a bare pod on a cordoned node", func(r *rig) {
			r.SetPod("shell", clustertest.On("a"))
			r.SetNode("a", cordonedByKubectl)
			r.DeletePod("shell")
		}, "cordoned a by kubectl, deleted shell", "while its node was being taken out"},
		{"a static pod's mirror there", func(r *rig) { r.RunStatic("etcd", "a"); r.SetNode("a", cordonedByKubectl); r.DeletePod("etcd-a") }, "cordoned a by kubectl", ""},
		{"a running Job's pod", jobPodDeleted(func(*batchv1.Job) {}), "deleted batch-0", "still wanted it"},
		{"a suspended Job's", jobPodDeleted(func(job *batchv1.Job) { job.Spec.Suspend = new(true) }), "", ""},
		{"an eviction names nobody", func(r *rig) { r.evict("web-0") }, "evicted web-0 by eviction-api", "EvictionByEvictionAPI. Who asked is unknown."},
		{"unless a tool has marked the node", func(r *rig) { r.SetNode("a", taint("karpenter.sh/disrupted")); r.evict("web-0") }, "tainted a by karpenter, evicted web-0 by karpenter", ""},
		{"a cordon is no such mark", func(r *rig) { r.SetNode("a", cordonedByKubectl); r.evict("web-0") }, "cordoned a by kubectl, evicted web-0 by eviction-api", ""},
		{"one from Nodeyard's page", func(r *rig) {
			r.audit = []audit.Entry{{Time: r.clock.Now(), Action: "evict", Target: "a", Detail: drain.EvictionDetail("shop", "web-0"), Outcome: audit.Succeeded}}
			r.SetPod("web-2", clustertest.On("a"))
			r.evict("web-0")
			r.evict("web-2")
		}, "evicted web-0 by nodeyard, evicted web-2 by eviction-api", ""},
		{"one without a grace period", func(r *rig) { r.SetPod("web-0", r.target("EvictionByEvictionAPI", "")); r.DeletePod("web-0") }, "evicted web-0 by eviction-api", ""},
		{"a mark that no delete follows", func(r *rig) { r.SetPod("web-0", r.target("EvictionByEvictionAPI", "")) }, "", ""},
		{"the scheduler", disrupted(corev1.PodReasonPreemptionByScheduler), "preempted web-0 by scheduler", ""},
		{"the taint manager", disrupted("DeletionByTaintManager"), "evicted web-0 by taint-manager", ""},
		{"the pod garbage collector", disrupted("DeletionByPodGC"), "deleted web-0 by pod-gc", ""},
		{"another reason", disrupted("ByOurOwnTool"), "evicted web-0 by ByOurOwnTool", ""},
		{"the kubelet, under pressure", byKubelet("Evicted", "The node was low on resource: memory."), "evicted web-0 by kubelet", "low on resource"},
		{"at a shutdown", byKubelet("Terminated", ""), "shutDown web-0 by kubelet", ""},
		{"for a critical pod", byKubelet("Preempting", ""), "preempted web-0 by kubelet", ""},
		{"for the pod's own limit", func(r *rig) { r.SetPod("web-0", failed("Evicted", "")) }, "evicted web-0 by kubelet", "Its status has the reason Evicted."},
		{"a bare delete", func(r *rig) { r.DeletePod("web-0"); r.SetPod("web-2", clustertest.On("a")) }, "deleted web-0", ""},
		{"a rollout", func(r *rig) { r.SetReplicas("web", 1); r.DeletePod("web-0") }, "", ""},
		{"a scale to zero and back", func(r *rig) { r.SetReplicas("web", 0); r.DeletePod("web-0"); r.SetReplicas("web", 2) }, "", ""},
		{"a rollout whose ReplicaSet is seen late", func(r *rig) { r.DeletePod("web-0"); r.DeletePod("web-1"); r.SetReplicas("web", 0) }, "", ""},
		{"whose pod is then lost with its node", func(r *rig) {
			r.SetReplicas("web", 1)
			r.SetPod("web-0", clustertest.BeingDeleted)
			r.disrupt("web-0", "DeletionByPodGC")
		}, "", ""},
		{"a StatefulSet's pod", statefulPodDeleted("db-0", "new"), "deleted db-0", ""},
		{"its rollout", statefulPodDeleted("db-0", "old"), "", ""},
		{"its scale-down", statefulPodDeleted("db-1", "new"), "", ""},
		{"a pod without a controller", func(r *rig) { r.SetPod("shell", clustertest.On("a")); r.DeletePod("shell") }, "", ""},
		{"a finished Job, even if evicted", func(r *rig) { r.SetPod("web-0", succeeded); r.evict("web-0") }, "", ""},
		{"a failed one", func(r *rig) { r.SetPod("web-0", failed("", "")); r.DeletePod("web-0") }, "", ""},
		{"a pod that had no node", func(r *rig) { r.SetPod("web-2"); r.evict("web-2") }, "", ""},
		{"an OOM kill", func(r *rig) { r.oomKill(0) }, "oomKilled web-0 by kernel", "its container main"},
		{"a crash loop", func(r *rig) {
			for run := range int32(4) {
				r.oomKill(run)
				r.pass(15 * time.Minute)
			}
		}, "oomKilled web-0 x4 by kernel", "That happened 4 times, last at 2026-01-02 03:45:02 UTC."},
		{"adds one entry an hour", func(r *rig) { r.oomKill(0); r.pass(time.Hour); r.oomKill(1) }, "oomKilled web-0 by kernel, oomKilled web-0 by kernel", ""},
	})
}

// beginDrain holds node a for a drain that is to remove web-0.
func (r *rig) beginDrain(holder cluster.Holder) *drain.Summary {
	d := &drain.Summary{ID: store.NewID(r.clock.Now()), Node: "a", By: "ana", Reason: "New disks", State: drain.Running, Started: r.clock.Now()}
	d.Moved = []drain.MovedPod{{Workload: "shop/ReplicaSet/web", Pod: "web-0"}}
	r.drains[d.ID] = d
	r.SetNode("a", clustertest.Holds(cluster.Hold{Kind: cmp.Or(holder.Kind, cluster.ByDrain), Holder: holder, ID: d.ID, By: d.By}))
	r.pass(time.Second)
	return d
}

func TestHowNodeyardsOwnWorkAppears(t *testing.T) {
	const begun = "drainStarted a by nodeyard, cordoned a by nodeyard"
	draining := func(then func(*rig, *drain.Summary)) func(*rig) {
		return func(r *rig) { then(r, r.beginDrain(cluster.Holder{})) }
	}
	maintained := func(run maintenance.Run) func(*rig) {
		return func(r *rig) {
			m := &maintenance.Maintenance{ID: store.NewID(r.clock.Now()), By: "ana", Action: "patch", Started: r.clock.Now(), Nodes: []maintenance.Node{{Name: "a", Work: maintenance.Work{Run: run}}}}
			r.maintenances[m.ID] = m
			r.pass(time.Second)
			r.beginDrain(cluster.Holder{Kind: cluster.ByMaintenance, ID: m.ID})
			r.SetNode("a", rebooted)
			r.pass(time.Second)
			m.State, m.Ended = maintenance.Succeeded, r.clock.Now()
		}
	}
	testStories(t, []story{
		{"a drain", draining(func(r *rig, d *drain.Summary) {
			r.evict("web-0")
			r.pass(3 * time.Second)
			d.Moved[0].Evicted, d.State, d.Ended = true, drain.Succeeded, r.clock.Now()
		}), begun + ", evicted web-0 by nodeyard, drainEnded a by nodeyard", "The drain that ana started has recorded its request."},
		{"a pod that someone else evicts meanwhile", draining(func(r *rig, _ *drain.Summary) { r.evict("web-0") }), begun + ", evicted web-0 by eviction-api", ""},
		{"one that it replaces by a rollout", draining(func(r *rig, d *drain.Summary) {
			d.Moved[0].Evicted = true
			r.SetReplicas("web", 1)
			r.DeletePod("web-0")
		}), begun + ", deleted web-0 by nodeyard", "without an eviction"},
		{"a restart repeats no start", draining(func(r *rig, _ *drain.Summary) { r.pass(time.Second); r.restart(time.Minute, func() {}) }), begun + ", gap", ""},
		{"an action's reboot", maintained(maintenance.Run{Step: action.Reboot, Pod: "reboot"}), "maintenanceStarted by nodeyard, " + begun + ", rebooted a by nodeyard, maintenanceEnded by nodeyard", "the action patch"},
		{"a node that it replaces", func(r *rig) {
			deleted := maintenance.Node{Name: "a", Work: maintenance.Work{Stage: maintenance.DeletionAsked}}
			r.maintenances["own"] = &maintenance.Maintenance{By: "ana", AfterDrain: maintenance.Replace, Nodes: []maintenance.Node{deleted}}
			r.beginDrain(cluster.Holder{Kind: cluster.ByMaintenance, ID: "own"})
			r.tellOfNode("a", lab.Report{Reason: "InstanceTerminating"}, 0)
			r.DeleteNode("a")
		}, begun + ", nodeRemoved a by nodeyard", "The maintenance that ana started has replaced it."},
		{"a reboot that it only waits for", maintained(maintenance.Run{}), "maintenanceStarted by nodeyard, " + begun + ", rebooted a, maintenanceEnded by nodeyard", ""},
	})
}
