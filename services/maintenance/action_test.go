package maintenance

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
)

func (s *simulation) runs(a action.Action) {
	s.observed.config.Actions = action.Config{Namespace: clustertest.Namespace, Catalog: action.Catalog{a}}
	s.SetActionNamespace(clustertest.Namespace)
	s.state.AfterDrain, s.state.Action, s.state.ActionDigest = RunAction, a.Name, a.Digest()
}

func (s *simulation) patches() {
	s.runs(action.Action{Name: "patch", Run: "upgrade", TimeoutSeconds: 60, Reboot: true})
}

// podIs changes the pod of node a's present step.
func (s *simulation) podIs(status action.Status) {
	s.pods[s.state.Nodes[0].Work.Run.Pod] = status
	s.after(time.Second)
}

func (s *simulation) succeedsAndReboots() {
	s.podIs(action.Status{Phase: corev1.PodSucceeded})
	s.SetNode("a", rebooted)
	s.after(time.Second)
}

func TestEachStepOfAnAction(t *testing.T) {
	const script, both = " made a:script", " made a:script,a:reboot"
	begun := func(a action.Action, steps ...func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.runs(a)
			s.start()
			s.endDrain("a", drain.Succeeded)
			for _, step := range steps {
				step(s)
			}
		}
	}
	patch := action.Action{Name: "patch", Run: "upgrade", TimeoutSeconds: 60, Reboot: true}
	pod := func(status action.Status) func(*simulation) { return func(s *simulation) { s.podIs(status) } }
	succeeds := pod(action.Status{Phase: corev1.PodSucceeded})
	fails := pod(action.Status{Phase: corev1.PodFailed, Cause: "It exited with code 100."})
	vanishes := func(s *simulation) {
		clear(s.pods)
		s.after(time.Second)
	}
	node := func(edits ...func(*corev1.Node)) func(*simulation) {
		return func(s *simulation) {
			s.SetNode("a", edits...)
			s.after(time.Second)
		}
	}
	wait := func(d time.Duration) func(*simulation) { return func(s *simulation) { s.after(d) } }
	restart := func(s *simulation) { s.restart(time.Minute) }
	do := func(command Command, node string) func(*simulation) {
		return func(s *simulation) { s.do(command, node) }
	}
	// lingers shows a pod of the action on the node, as the model would until that has stopped.
	lingers := func(s *simulation) {
		s.SetPod("action", clustertest.On("a"), func(pod *corev1.Pod) { pod.Labels[cluster.ActionLabel] = "script" })
	}
	refusal := func(err error) func(*simulation) {
		return func(s *simulation) {
			s.errs[syncPod] = err
			begun(patch)(s)
		}
	}
	testTransitions(t, []transition{
		{"the script comes first", begun(patch), aWaits + script, "action-script a accepted"},
		{"its output is stored", begun(patch, pod(action.Status{Phase: corev1.PodRunning, Output: "Unpacking"}), func(s *simulation) {
			if s.outputs["a"] != "Unpacking" {
				s.t.Errorf("it has stored %q", s.outputs)
			}
		}), aWaits + script, "Running the script."},
		{"then the reboot", begun(patch, succeeds), aWaits + both, "action-reboot a accepted"},
		{"whose pod's success proves nothing", begun(patch, succeeds, succeeds), aWaits + both, "Waiting for it to reboot."},
		{"nor its failure", begun(patch, succeeds, fails, node(rebooted)), bDrains + both, ""},
		{"unless it never ran", begun(patch, succeeds, pod(action.Status{Phase: corev1.PodFailed, NeverRan: true, Cause: "No nsenter."})), aFailed + both, "could not be asked for. No nsenter."},
		{"rebooted, not Ready", begun(patch, succeeds, node(rebooted, notReady)), aWaits + both, "Rebooted. Waiting for it to be Ready."},
		{"no reboot in time", begun(patch, succeeds, wait(601*time.Second)), aFailed + both, "It is not back after 10m0s."},
		{"a script alone", begun(action.Action{Run: "upgrade"}, succeeds), bDrains + script, ""},
		{"a reboot alone", begun(action.Action{Reboot: true}, node(rebooted)), bDrains + " made a:reboot", ""},
		{"a script that fails is not followed by a reboot", begun(patch, fails), aFailed + script, "The script failed. It exited with code 100."},
		{"one that never starts", begun(patch, pod(action.Status{Phase: corev1.PodPending, Cause: "ImagePullBackOff."}), wait(3*time.Minute)), aFailed + script, "not ended within 1m0s. Starting the script. ImagePullBackOff."},
		{"a reboot under the script", begun(patch, node(rebooted), fails), aFailed + script, "The node rebooted before the script had ended"},
		{"a deleted script is not run again", begun(patch, vanishes), aFailed + script, "was deleted before its result was seen"},
		{"nor a deleted reboot", begun(patch, succeeds, vanishes, restart), aWaits + both, "Waiting for it to reboot."},
		{"a crash repeats no step", begun(patch, restart, succeeds, restart, node(rebooted), restart), bDrains + both, ""},
		{"not even between making the pod and storing that", begun(patch, succeeds, func(s *simulation) {
			s.state.Nodes[0].Work.Run.Created = false
			clear(s.pods)
			s.SetNode("a", rebooted)
		}, restart), bDrains + both, ""},
		{"a retry is a new try", begun(patch, fails, do(Retry, "a")), aWaits + script + ",a:script", ""},
		{"which waits for the old pod to stop", begun(patch, lingers, wait(4*time.Minute), do(Retry, "a")), aWaits + script, "Waiting for an earlier pod of the action to stop."},
		{"a node that was only late is not rebooted again", begun(patch, succeeds, wait(601*time.Second), node(rebooted), do(Resume, "")), bDrains + both, ""},
		{"even if someone has uncordoned it", begun(patch, succeeds, wait(601*time.Second), node(rebooted, clustertest.Holds()), do(Resume, "")), bDrains + both, ""},
		{"or it is still down", begun(patch, succeeds, succeeds, node(notReady), wait(601*time.Second), do(Retry, "a")), aWaits + both, "Waiting for it to reboot."},
		{"no pod is made for a node that is down", begun(patch, fails, node(notReady), do(Retry, "a")), aWaits + script, "Waiting for it to be Ready."},
		{"a script that succeeded while Nodeyard was away", begun(patch, func(s *simulation) {
			s.pods[s.state.Nodes[0].Work.Run.Pod] = action.Status{Phase: corev1.PodSucceeded}
			s.restart(8 * time.Minute)
		}), aWaits + both, ""},
		{"a pod that has not started is withdrawn after an uncordon", begun(patch, node(clustertest.Holds())), "paused a:failed b:queued~" + script, "Someone uncordoned it"},
		{"going ahead after a failure is named at the end", begun(patch, fails, do(Proceed, "a"), do(Skip, "b")), "succeeded a:done b:skipped" + script, "has ended with failures. The work failed on a. omar went ahead past the work on a. Left out: b. 1 node done"},
		{"a pause lets the script finish, and holds the reboot", begun(patch, do(Pause, ""), succeeds, wait(30*time.Minute)), "paused a:waiting! b:queued~" + script, "goes on when the maintenance resumes"},
		{"until the resume", begun(patch, do(Pause, ""), succeeds, wait(30*time.Minute), do(Resume, "")), aWaits + both, ""},
		{"no reboot of a node that someone has uncordoned", begun(patch, pod(action.Status{Phase: corev1.PodRunning}), node(clustertest.Holds()), succeeds), "paused a:failed b:queued~" + script, "Someone uncordoned it"},
		{"nor of the last one", begun(patch, func(s *simulation) { s.SetNode("b", notReady); s.SetNode("c", notReady) }, succeeds), aFailed + script, "a is the last schedulable node"},
		{"going ahead uncordons only once the pod has stopped", begun(patch, lingers, wait(4*time.Minute), do(Proceed, "a")), "running a:recovering! b:queued~" + script, "Waiting for the action's pod to stop."},
		{"cancel leaves the node cordoned", begun(patch, do(Cancel, "")), "cancelled a:skipped! b:skipped" + script, ""},
		{"a node that is no longer drained", refusal(fault.New(fault.Conflict, "not-empty", "A pod has come.")), aFailed, "The action can't go on. A pod has come."},
		{"an outage is waited out", refusal(errOutage), aWaits, "can't be checked. No answer."},
		{"an action that was edited meanwhile", func(s *simulation) {
			s.patches()
			s.start()
			s.observed.config.Actions.Catalog[0].Run = "something else"
			s.endDrain("a", drain.Succeeded)
		}, aFailed, "has been edited since this maintenance started"},
	})
}
