package maintenance

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
)

const frozenQueue = "running a:queued b:queued"

func freezes(namespace string) event {
	return func(s *simulation) {
		f := freeze.Freeze{ID: "freeze", By: "omar", Reason: "Incident", Namespace: namespace, From: s.now}
		if namespace != "" {
			f.Until = s.now.Add(72 * time.Hour)
		}
		s.observed.freezes = freeze.Set{f}
		if len(s.state.Nodes) > 0 {
			s.after(time.Second)
		}
	}
}

func thaws(s *simulation) {
	s.observed.freezes = nil
	s.after(time.Second)
}

func runsWeb(nodes ...string) event { return func(s *simulation) { s.Run("web", nodes...) } }

func TestWhatAFreezeOfTheClusterDoesToAMaintenance(t *testing.T) {
	const pastAllLimits = 6 * time.Hour
	frozen, patches := freezes(""), (*simulation).patches
	// held leaves node a drained, with its work not begun.
	held := func(how event) event {
		return story(how, starts, told(Pause, ""), drains("a"), frozen, told(Resume, ""))
	}
	podIs := func(phase corev1.PodPhase) event { return func(s *simulation) { s.podIs(action.Status{Phase: phase}) } }
	callsAre := func(count int) event {
		return func(s *simulation) {
			if s.calls != count {
				s.t.Errorf("the webhook was called %d times, want %d", s.calls, count)
			}
		}
	}
	webhookFails := func(s *simulation) { s.errs[callWebhook] = errOutage }
	testTransitions(t, []transition{
		{"it takes no node, taints none, and calls for nobody", story(frozen, starts, passes(pastAllLimits), hasSaid("needs a person", 0)), frozenQueue, `omar has frozen the cluster. The reason: "Incident". | waits for freeze`},
		{"it goes on by itself afterwards", story(frozen, starts, passes(pastAllLimits), thaws), aDrains, ""},
		{"one that an admin has overridden goes on", story(func(s *simulation) { s.state.DespiteFreezes = freeze.Override{"freeze"} }, frozen, starts), aDrains, ""},
		{"but not past a later freeze", story(func(s *simulation) { s.state.DespiteFreezes = freeze.Override{"earlier"} }, frozen, starts), frozenQueue, ""},
		{"a node that is being drained is given back", story(starts, frozen), frozenQueue, "It was given back without the work. omar has frozen"},
		{"and keeps its place", story(starts, frozen, passes(pastAllLimits), thaws), aDrains, ""},
		{"a drained node is given back before its action", held(patches), frozenQueue, "uncordon a succeeded"},
		{"and before its webhook", story(held(works(Webhook)), callsAre(0)), frozenQueue, "uncordon a succeeded"},
		{"one that a person may be working on stays cordoned", story(starts, drains("a"), frozen, passes(pastAllLimits)), "running a:waiting! b:queued", "work on it may have begun. Begin none now."},
		{"and can be confirmed", story(starts, drains("a"), frozen, told(ConfirmWork, "a")), "running a:done b:queued", "waits for freeze"},
		{"the wait for a reboot doesn't time out", story(works(Reboot), starts, drains("a"), frozen, passes(pastAllLimits)), "running a:waiting! b:queued", ""},
		{"and has its whole time afterwards", story(works(Reboot), starts, drains("a"), frozen, passes(pastAllLimits), thaws, passes(9*time.Minute)), aWaits, ""},
		{"but no more", story(works(Reboot), starts, drains("a"), frozen, passes(pastAllLimits), thaws, passes(11*time.Minute)), aFailed, "not back after 10m0s"},
		{"a webhook that has failed is not called again", story(works(Webhook), webhookFails, starts, drains("a"), frozen, passes(time.Hour), callsAre(1)), "running a:waiting! b:queued", ""},
		{"nor after a restart", story(works(Webhook), starts, drains("a"), frozen, restartsAfter(time.Minute), callsAre(1)), "running a:waiting! b:queued", ""},
		{"a script that has begun gets its reboot", story(patches, starts, drains("a"), frozen, podIs(corev1.PodSucceeded), becomes("a", rebooted)),
			"running a:done b:queued made a:script,a:reboot", ""},
		{"a person hears of a node that doesn't come back", story(patches, starts, drains("a"), frozen, podIs(corev1.PodSucceeded), passes(time.Hour), hasSaid("needs a person", 1)),
			"running a:waiting! b:queued made a:script,a:reboot", ""},
		{"a failed script is not run again, and its node stays cordoned", story(patches, starts, drains("a"), podIs(corev1.PodFailed), frozen, told(Retry, "a")),
			"running a:waiting! b:queued made a:script", "waits for freeze"},
		{"a cancel still works", story(frozen, starts, told(Cancel, "")), "cancelled a:skipped b:skipped", ""},
	})
}

func TestNoNodeIsDeletedInAFreeze(t *testing.T) {
	replaces := story(works(Replace), becomes("a", clustertest.OfKarpenter), becomes("b", clustertest.OfKarpenter))
	testTransitions(t, []transition{
		{"a drained one is given back", story(replaces, starts, told(Pause, ""), drains("a"), freezes(""), told(Resume, ""), hasSaid("delete-node", 0)), frozenQueue, ""},
	})
}

func TestTheNodesOfAFrozenNamespaceGoLastAndWait(t *testing.T) {
	frozen := freezes(clustertest.Namespace)
	inOtherZone := becomes("b", func(node *corev1.Node) { node.Labels[corev1.LabelTopologyZone] = "other" })
	othersDone := story(works(None), runsWeb("a", "c"), frozen, starts, drains("b"))
	testTransitions(t, []transition{
		{"the others go first", story(runsWeb("a", "c"), frozen, starts), "running b:draining! a:queued~", "Moved to the back of the queue. Namespace shop is frozen until"},
		{"also those of a later zone", story(inOtherZone, runsWeb("a", "c"), frozen, starts), "running b:draining! a:queued~", ""},
		{"then it waits, with the node uncordoned", story(othersDone, passes(48*time.Hour), hasSaid("needs a person", 0)), "running b:done a:queued~", "waits for freeze"},
		{"until the freeze has ended", story(othersDone, passes(73*time.Hour)), "running b:done a:draining!", ""},
		{"a DaemonSet's pod freezes no node", story(func(s *simulation) { s.RunDaemon("logs", "a") }, frozen, starts), aDrains, ""},
		{"a node that is being drained is given back", story(runsWeb("a", "c"), starts, frozen), "running b:draining! a:queued~", "uncordon a succeeded"},
		{"other tenants hear neither the namespace nor the reason", story(othersDone, func(s *simulation) {
			told, err := json.Marshal(s.state.Narrow(func(string) bool { return false }))
			if err != nil || strings.Contains(string(told), clustertest.Namespace) || strings.Contains(string(told), "Incident") {
				s.t.Errorf("a tenant is told %s", told)
			}
		}), "running b:done a:queued~", ""},
	})
}

func TestAPauseReachesTheDrainsAndTheChat(t *testing.T) {
	s := newSimulation(t)
	s.start()
	for range 2 {
		m, asked, err := applyCommand(s.state.Maintenance, instruction{Order: Order{Command: Pause, Reason: "Incident 7"}, by: "omar"}, s.observed, s.now)
		labtest.Must(t, err)
		s.state.Maintenance, s.said = m, append(s.said, asked.messages...)
	}
	if s.heard(`is paused. omar has paused it. No pod is evicted, and no work begins. The reason: "Incident 7".`) != 1 || !s.state.reservation(time.Hour).Paused {
		t.Errorf("it said %q, and has the reservation %+v", s.said, s.state.reservation(time.Hour))
	}
	s.do(Resume, "")
	if s.state.reservation(time.Hour).Paused || s.state.PauseReason != "" {
		t.Errorf("after the resume it is %+v", s.state.Maintenance)
	}
}
