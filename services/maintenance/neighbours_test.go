package maintenance

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
)

func isDeleting(node string, want bool) event {
	return func(s *simulation) {
		s.t.Helper()
		if got := s.Node(node).DeletionTimestamp != nil; got != want {
			s.t.Errorf("that %s is being deleted is %t", node, got)
		}
	}
}

func isUntroubled(s *simulation) {
	s.t.Helper()
	if s.state.Troubled() {
		s.t.Errorf("it is troubled: %s", s.state.Headline())
	}
}

// needsNoPerson asks as the preview does, before any node is taken.
func needsNoPerson(s *simulation) {
	s.t.Helper()
	unbegun := s.state.Maintenance
	unbegun.Nodes = []Node{newNode(s.Node("a")), newNode(s.Node("b"))}
	if needs := unbegun.needsOfPerson(s.observed.guard); len(needs) > 0 {
		s.t.Errorf("it needs a person: %s", needs)
	}
}

func TestANodeIsReplacedOnlyOnceItsPodsRunElsewhere(t *testing.T) {
	replacing := story(works(Replace), func(s *simulation) {
		s.state.Options.WaitForNewNodes = true
		s.SetNode("a", clustertest.OfKarpenter, withGPUs(4))
		s.SetNode("b", clustertest.OfKarpenter)
		s.Run("web", "a", "c")
	})
	expecting := func(s *simulation) { s.state.Expect.KernelVersion = "6.2" }
	moves := func(s *simulation) { s.SetPod("web-2", clustertest.On("c")); s.after(time.Second) }
	joins := func(edits ...func(*corev1.Node)) event {
		return becomes("new", append(edits, clustertest.OfKarpenter)...)
	}
	deletionFails := func(err error) event { return func(s *simulation) { s.errs[deleteNode] = err } }
	isRefused := func(command Command) event {
		return func(s *simulation) {
			if s.try(command, "a") == nil {
				s.t.Errorf("%s is taken", command)
			}
		}
	}
	getsLocalVolume := func(s *simulation) {
		clustertest.PutObjects(s.Model, lab.NewDisk("shop", "data", corev1.LabelHostname, "a").Volume)
	}
	drained, deleting := story(replacing, starts, drains("a")), story(replacing, starts, drains("a"), moves)
	testTransitions(t, []transition{
		{"it waits for the workloads", story(drained, isDeleting("a", false)), "running a:draining! b:queued~", "1 of 2 pods Ready"},
		{"and asks a person if they stay short", story(drained, passes(20*time.Minute), isDeleting("a", false)), "paused a:failed! b:queued~", "The checks before the deletion failed for a."},
		{"who can go ahead", story(drained, passes(20*time.Minute), told(Proceed, "a"), isDeleting("a", true)), "running a:waiting! b:queued~", "went ahead past the checks before the deletion"},
		{"a cancel gives the node back", story(drained, told(Cancel, ""), isDeleting("a", false)), "cancelled a:skipped b:skipped", ""},
		{"also in a pause before its deletion", story(drained, told(Pause, ""), moves, told(Cancel, "")), "cancelled a:skipped b:skipped", ""},
		{"but no deletion is undone", story(deleting, told(Cancel, "")), "cancelled a:skipped! b:skipped", "Still being removed: a."},
		{"then the Node is deleted", story(deleting, isDeleting("a", true), hasSaid("delete-node a accepted", 1), isRefused(ConfirmWork)), "running a:waiting! b:queued~", "Waiting for Karpenter"},
		{"not during a pause", story(drained, told(Pause, ""), moves, passes(time.Hour), isDeleting("a", false)), "paused a:waiting! b:queued~", "deleted when the maintenance resumes"},
		{"once, through a restart", story(deleting, restartsAfter(time.Minute), hasSaid("delete-node a accepted", 1)), "running a:waiting! b:queued~", ""},
		{"it is done when the Node is gone", story(deleting, vanishes("a"), hasSaid("uncordon a", 0), isUntroubled), "running a:done b:draining!", ""},
		{"with a new node of another size, or none", story(deleting, joins(), vanishes("a"), drains("b"), vanishes("b"), isUntroubled), "succeeded a:done b:done", "Replaced: a by new, b with no new node."},
		{"a new node as expected", story(expecting, replacing, starts, joins(patched), drains("a"), moves, vanishes("a"), isUntroubled), "running a:done b:draining!", "new has joined in its place"},
		{"a wrong one keeps the old node", story(expecting, replacing, starts, joins(), drains("a"), moves, isDeleting("a", false)), "paused a:failed! b:queued~", "new has joined, but its kernel"},
		{"and the next, after a skip", story(expecting, replacing, starts, joins(), drains("a"), moves, told(Skip, "a"), drains("b"), isDeleting("b", false)), "paused a:skipped b:failed!", "new has joined, but its kernel"},
		{"with no new node nothing is checked", story(expecting, deleting, vanishes("a"), drains("b"), vanishes("b")), "succeeded a:done b:done", "nothing was checked against what is expected"},
		{"a cordoned node goes first, with no person", story(replacing, becomes("b", clustertest.Cordoned), starts, needsNoPerson), "running a:queued~ b:draining!", ""},
		{"one that is not Ready is waited for", story(expecting, drained, joins(clustertest.Readiness(corev1.ConditionFalse)), moves), "running a:draining! b:queued~", "the new node new to be Ready"},
		{"a wrong one that joins late stops the next", story(expecting, deleting, joins(), vanishes("a")), "paused a:failed b:queued~", "new has joined, but its kernel"},
		{"a Node that never goes", story(deleting, passes(20*time.Minute), isRefused(Proceed)), "paused a:failed! b:queued~", "Waiting for Karpenter"},
		{"a retry waits on", story(deleting, passes(20*time.Minute), told(Retry, "a"), vanishes("a"), hasSaid("delete-node a accepted", 1)), "running a:done b:draining!", "The work failed on a."},
		{"a refused deletion", story(deletionFails(errForbidden), deleting), "paused a:failed! b:queued~", "The Node was not deleted."},
		{"one with no answer is asked again", story(deletionFails(errOutage), deleting, deletionFails(nil), passes(time.Second), isDeleting("a", true)), "running a:waiting! b:queued~", ""},
		{"an uncordon stops it", story(drained, becomes("a", clustertest.Holds()), moves, isDeleting("a", false)), "paused a:failed b:queued~", "Someone uncordoned it"},
		{"a local volume that has come since the request", story(replacing, getsLocalVolume, starts, isRefused(Proceed)), "paused a:failed~ b:queued~", "a has a local volume"},
		{"a node that nothing would terminate", story(works(Replace), starts), "paused a:failed~ b:queued~", "a lacks Karpenter's finalizer"},
		{"volumes that can't be read", story(replacing, func(s *simulation) { s.MarkForbidden(cluster.Volumes) }, starts), "paused a:failed~ b:queued~", "can't rule out a local volume"},
	})
}

func TestANodeThatIsBeingRemovedCountsAsOut(t *testing.T) {
	goes := func(node string) event { return becomes(node, clustertest.Disrupted) }
	expecting := func(s *simulation) { s.state.Expect.KernelVersion = "6.2" }
	recovering := story(expecting, func(s *simulation) { s.state.SoakSeconds = 60 }, starts, drains("a"), becomes("a", patched), told(ConfirmWork, "a"))
	dies := becomes("a", clustertest.Readiness(corev1.ConditionUnknown))
	onlyWorker := func(waits bool) event {
		return func(s *simulation) {
			s.state.Options.WaitForNewNodes = waits
			s.SetNode("a", clustertest.OfKarpenter)
			s.DeleteNode("b")
			s.DeleteNode("c")
			s.startOn("a")
			s.after(time.Minute)
		}
	}
	testTransitions(t, []transition{
		{"no other is taken meanwhile", story(goes("b"), starts, hasSaid("needs a person", 0)), "running a:queued~ b:queued~", "waits for autoscaler"},
		{"nor is it taken itself", story(goes("a"), (*simulation).twoAtATime, starts), "running a:queued~ b:draining!", ""},
		{"if it never goes, a person is told", story(goes("b"), starts, passes(time.Hour), hasSaid("needs a person", 1)), "running a:queued~ b:queued~", ""},
		{"once it is gone the run goes on", story(works(None), goes("b"), starts, vanishes("b"), drains("a"), isUntroubled), "succeeded a:done b:deleted", "Removed by another program: b."},
		{"no work begins on it", story(works(Webhook), starts, goes("a"), drains("a")), "running a:draining!~ b:queued~", "Do no work on it."},
		{"one that is scaled away after its work needs no replacement", story(recovering, goes("a"), vanishes("a"), passes(2*time.Minute), isUntroubled), "running a:deleted b:draining!", "Karpenter has removed the node."},
		{"one that had died does", story(recovering, dies, goes("a"), vanishes("a"), passes(2*time.Minute)), "running a:recovering b:queued~", "waits for replacement"},
		{"the only worker", onlyWorker(false), "paused a:failed~", "Karpenter may add another"},
		{"which a wait for new nodes lets go", onlyWorker(true), "running a:draining!", ""},
	})
}

func TestLoadBalancersGetTheirTimeBeforeTheWork(t *testing.T) {
	excluding := story(func(s *simulation) { s.state.ExcludeSeconds = new(int64(120)) }, starts)
	labelled := becomes("a", func(node *corev1.Node) { node.Labels[corev1.LabelNodeExcludeBalancers] = "true" })
	unlabelled := becomes("a", func(node *corev1.Node) { delete(node.Labels, corev1.LabelNodeExcludeBalancers) })
	testTransitions(t, []transition{
		{"unless asked, none", story(starts, drains("a")), "running a:waiting! b:queued~", ""},
		{"the work waits", story(excluding, labelled, drains("a"), passes(time.Minute)), "running a:draining! b:queued~", "waits for loadBalancers"},
		{"until the time is over", story(excluding, labelled, drains("a"), restartsAfter(2*time.Minute)), "running a:waiting! b:queued~", ""},
		{"the drain's time counts", story(excluding, labelled, passes(2*time.Minute), drains("a")), "running a:waiting! b:queued~", ""},
		{"a gap in the label starts it anew", story(excluding, labelled, passes(2*time.Minute), unlabelled, labelled, drains("a")), "running a:draining! b:queued~", ""},
		{"a label that never shows", story(excluding, drains("a"), passes(20*time.Minute)), "paused a:failed! b:queued~", "waits for the label"},
	})
}
