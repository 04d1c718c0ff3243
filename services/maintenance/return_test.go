package maintenance

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
)

const (
	aCordoned = "running a:recovering! b:queued~"
	tooLong   = 601 * time.Second
)

func withGPUs(count int64) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Status.Allocatable["nvidia.com/gpu"] = *resource.NewQuantity(count, resource.DecimalSI)
	}
}

func withDiskPressure(node *corev1.Node) {
	node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue})
}

func TestANodeIsBackOnlyWhenItIsAsAbleAsBefore(t *testing.T) {
	returns := func(edits ...func(*corev1.Node)) event {
		return story(works(Reboot), starts, drains("a"), becomes("a", append(edits, rebooted)...))
	}
	daemon := func(edits ...func(*corev1.Pod)) event {
		return func(s *simulation) { s.RunDaemon("net", "a", edits...) }
	}
	etcd := func(node string, edits ...func(*corev1.Pod)) event {
		return func(s *simulation) { s.RunStatic("etcd", node, edits...) }
	}
	readyAnew := clustertest.ReadySince(time.Unix(1000, 0))
	members := story(func(s *simulation) { s.controlPlane("a", "b", "c") }, etcd("a"), etcd("b"), etcd("c"))
	losesGPUs := story(becomes("a", withGPUs(4)), returns(withGPUs(0)))
	losesNetwork := story(daemon(clustertest.NodeCritical), returns(), daemon(clustertest.Unready), passes(time.Minute))
	testTransitions(t, []transition{
		{"without its GPUs it stays cordoned", losesGPUs, aCordoned, "4 GPUs before, 0 now"},
		{"until they are there", story(losesGPUs, becomes("a", withGPUs(4))), bDrains, ""},
		{"or the time is up", story(losesGPUs, passes(tooLong)), aFailed, "is paused. a: It is not as able as before, 10m0s after the work. 4 GPUs before, 0 now"},
		{"a person can uncordon it, and it is still checked", story(losesGPUs, passes(tooLong), told(Proceed, "a")), aRecover, "4 GPUs before, 0 now"},
		{"and done once it has them", story(losesGPUs, passes(tooLong), told(Proceed, "a"), becomes("a", withGPUs(4))), bDrains, "omar went ahead past the checks before the uncordon on a. 1 of 2"},
		{"or pauses again", story(losesGPUs, passes(tooLong), told(Proceed, "a"), passes(tooLong)), "paused a:failed b:queued~", "The recovery failed on a."},
		{"a skip leaves it cordoned", story(losesGPUs, passes(tooLong), told(Skip, "a")), "running a:skipped! b:draining!", "The recovery failed on a."},
		{"and so does a cancel", story(losesGPUs, told(Cancel, "")), "cancelled a:skipped! b:skipped", "Still cordoned: a. Worked on, but not seen to recover: a."},
		{"a second drain compares with the first record", story(becomes("a", withGPUs(4)), works(Reboot), starts, drains("a"), becomes("a", withGPUs(0), clustertest.Holds()),
			told(Retry, "a"), drains("a"), becomes("a", rebooted)), aCordoned, "4 GPUs before"},
		{"a new pressure holds up the next node, and not the uncordon", returns(withDiskPressure), aRecover, "DiskPressure reports a new problem."},
		{"a node-critical pod holds up the uncordon", losesNetwork, aCordoned, "Its pod of DaemonSet shop/net is not Ready."},
		{"until it has been Ready for a moment", story(losesNetwork, daemon(readyAnew), passes(time.Second), passes(steadyAfter)), bDrains, ""},
		{"which one that keeps crashing never is", story(losesNetwork, daemon(readyAnew), passes(time.Second), daemon(clustertest.Unready), passes(time.Minute), daemon(readyAnew), passes(time.Second)), aCordoned, "only just started"},
		{"its status may be that of the last boot", story(daemon(clustertest.NodeCritical), returns()), aCordoned, "only just started"},
		{"so a skip doesn't uncordon it yet", story(daemon(clustertest.NodeCritical), returns(), told(Skip, "a")), "running a:skipped! b:draining!", ""},
		{"unless the kubelet lets it stand", story(daemon(clustertest.NodeCritical), returns(), passes(steadyAfter)), bDrains, ""},
		{"pods that the work has left alone need no time", story(daemon(clustertest.NodeCritical), works(None), starts, drains("a")), bDrains, ""},
		{"another DaemonSet's pod holds up only the next node", story(daemon(), returns(), daemon(clustertest.Unready), passes(time.Minute)), aRecover, "shop/net"},
		{"a member whose etcd stays down", story(members, returns(), etcd("a", clustertest.Unready), passes(time.Minute)), aRecover, "Its static pod shop/etcd is not Ready."},
		{"is out for the guard, whatever a person says", story(members, returns(), etcd("a", clustertest.Unready), passes(tooLong), told(Proceed, "a")),
			"running a:done b:queued~", "a has a static pod that is not Ready."},
		{"so is another member at the start", story(members, etcd("c", clustertest.Unready), starts), "running a:queued~ b:queued~", "needs a person. b waits for c."},
		{"which is not taken itself", story(members, etcd("b", clustertest.Unready), starts), "running a:queued~ b:queued~", "b has a static pod that is not Ready."},
		{"a node that was not seen to recover proves nothing", story(becomes("d"), func(s *simulation) { s.state.Limit, s.state.AfterDrain = 2, Reboot; s.startOn("a", "b", "c") },
			drains("a"), becomes("a", rebooted, withDiskPressure), passes(tooLong), told(Proceed, "a")), "running a:done b:draining! c:queued~", ""},
	})
}

func TestTheWorkWaitsForVolumesToDetach(t *testing.T) {
	attached := func(attached bool) event {
		return func(s *simulation) {
			clustertest.PutObjects(s.Model, &storagev1.VolumeAttachment{
				ObjectMeta: metav1.ObjectMeta{Name: "data"},
				Spec:       storagev1.VolumeAttachmentSpec{NodeName: "a"}, Status: storagev1.VolumeAttachmentStatus{Attached: attached},
			})
		}
	}
	stuck := story(attached(true), starts, drains("a"))
	testTransitions(t, []transition{
		{"it waits", stuck, aDrains, "The work waits for volumes to detach: data. | waits for volumes"},
		{"until they have", story(stuck, attached(false), passes(time.Second)), aWaits, ""},
		{"then asks", story(stuck, passes(tooLong)), aFailed, "It has waited for 10m0s."},
		{"a person can go ahead", story(stuck, passes(tooLong), told(Proceed, "a")), aWaits, "omar went ahead past attached volumes on a."},
		{"with no work there is no wait", story(works(None), stuck), bDrains, ""},
	})
}

func TestWhatANodeThatVanishesCountsAs(t *testing.T) {
	expecting := func(s *simulation) { s.state.Expect.KernelVersion = "6.2" }
	killed := story(expecting, works(Reboot), starts, drains("a"), vanishes("a"))
	inOtherPool := func(node *corev1.Node) { node.Labels["karpenter.sh/nodepool"] = "other" }
	inScript := story((*simulation).patches, starts, drains("a"))
	selectsAll := func(s *simulation) { s.state.LabelSelector = corev1.LabelHostname + " notin (c)" }
	const aDeleted, aMissing = "running a:deleted b:draining!", "paused a:failed b:queued~"
	testTransitions(t, []transition{
		{"with expect it waits for a replacement", killed, aRecover, "Waiting for a replacement with kernel 6.2. | waits for replacement"},
		{"and pauses without one", story(killed, passes(tooLong)), aMissing, "Deleted, and not replaced as expected: a."},
		{"one that lacks what is expected", story(killed, becomes("new"), passes(tooLong)), aMissing, `new has joined, but its kernel is "", not "6.2".`},
		{"one that has it", story(killed, becomes("new", patched)), bDrains, "new has joined in its place."},
		{"under the same name", story(killed, becomes("a", patched)), bDrains, "has registered anew."},
		{"one that came before the deletion", story(expecting, works(Reboot), starts, becomes("new", patched), vanishes("a")), bDrains, ""},
		{"not one that was there all along", story(becomes("c", patched), killed), aRecover, ""},
		{"nor one of another pool", story(killed, becomes("new", patched, inOtherPool)), aRecover, ""},
		{"it must be as able", story(becomes("a", withGPUs(4)), killed, becomes("new", patched)), aRecover, "new has joined in its place. 4 GPUs before, 0 now"},
		{"and replaces only one", story(killed, becomes("new", patched), vanishes("b")), "running a:done b:recovering", ""},
		{"the end names both", story(killed, becomes("new", patched), told(Skip, "b")), "succeeded a:done b:skipped", "1 node done, 1 skipped. Replaced: a by new."},
		{"a person can go on without one", story(killed, passes(tooLong), told(Proceed, "a")), aDeleted, "Deleted, and not replaced as expected: a."},
		{"without expect it is deleted, and not done", story(starts, drains("a"), vanishes("a"), told(Skip, "b")), "succeeded a:deleted b:skipped",
			"Deleted during the work, which was not seen to succeed: a. Left out: b. 0 nodes done, 1 deleted, 1 skipped."},
		{"also while its workloads are waited for", story(func(s *simulation) { s.Run("web", "a", "c") }, starts, drains("a"), vanishes("a"), passes(tooLong)), aMissing,
			"a. 0 of 2 nodes done. | a: It has not recovered after 10m0s. The node was deleted. Waiting for shop/"},
		{"our own action is not repeated on the next", story(inScript, vanishes("a"), becomes("new"), passes(tooLong)), aMissing + " made a:script", "The action may have killed its machine."},
		{"unless the node registers anew", story(inScript, vanishes("a"), becomes("a")), aDeleted + " made a:script", "Deleted during the work, which was not seen to succeed: a."},
		{"a deletion makes no failure good", story(scriptFails, vanishes("a"), becomes("a")), aMissing + " made a:script", "The work failed on a."},
		{"a queued one holds nothing up", story(expecting, works(None), starts, vanishes("b"), becomes("a", patched), drains("a")), "succeeded a:done b:deleted", "Deleted, and not worked on: b."},
		{"nor one whose plan was blocked", story((*simulation).blocked, vanishes("a")), aDeleted, ""},
		{"one that registers anew is named", story(works(None), starts, vanishes("b"), becomes("b"), drains("a")), "succeeded a:done b:deleted", "Joined since the start, and not worked on: b."},
		{"so is one that joins the selection", story(selectsAll, works(None), starts, becomes("new"), drains("a"), drains("b")), "succeeded a:done b:done", "Joined since the start, and not worked on: new."},
		{"and one that goes after its turn", story(works(None), starts, drains("a"), vanishes("a"), drains("b")), "succeeded a:done b:done", "Deleted after being done: a."},
	})
}
