package maintenance

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
)

var scriptFails = story((*simulation).patches, starts, drains("a"), func(s *simulation) {
	s.podIs(action.Status{Phase: corev1.PodFailed, Cause: "It exited with code 100."})
})

func TestOneHeadlineSaysTheWorstFirstInEveryReport(t *testing.T) {
	runs := func(nodes ...string) event { return func(s *simulation) { s.Run("web", nodes...) } }
	webReturns := func(ago time.Duration) event {
		return func(s *simulation) { s.SetPod("web-9", clustertest.On("c"), clustertest.ReadySince(s.now.Add(-ago))) }
	}
	webIsDown := story(runs("a"), works(None), starts, drains("a"))
	harmfulDrainFails := func(s *simulation) {
		s.drains["drain-a"] = &drain.Summary{State: drain.Failed, Harmed: true, Headline: phrase.StoredText("Failed. 1 Job failed.")}
		s.after(time.Second)
	}
	for name, c := range map[string]struct {
		happens           event
		headline, outcome string
	}{
		"all went well":      {story(works(None), starts, drains("a"), drains("b")), "2 nodes done.", "succeeded"},
		"nothing is checked": {story(starts, told(Skip, "b"), drains("a"), told(ConfirmWork, "a")), "Left out: b. 1 node done, 1 skipped. No result was expected, so none was checked.", "succeeded"},
		"a failed script that is skipped": {
			story(scriptFails, told(Skip, "b"), told(Skip, "a")),
			"The work failed on a. Still cordoned: a. Left with the work unfinished: a. Left out: b. 0 nodes done, 2 skipped.", "failed",
		},
		"or gone past": {
			story(scriptFails, told(Skip, "b"), told(Proceed, "a")),
			"The work failed on a. omar went ahead past the work on a. Left out: b. 1 node done, 1 skipped. No result was expected, so none was checked.", "failed",
		},
		"or tried again and cancelled": {
			story(scriptFails, told(Retry, "a"), told(Cancel, "")),
			"The work failed on a. Still cordoned: a. Left with the work unfinished: a. Left out: b. omar has cancelled it. 0 nodes done, 2 skipped.", "cancelled",
		},
		"or made good": {
			story(scriptFails, told(Skip, "b"), told(Retry, "a"), (*simulation).succeedsAndReboots),
			"Left out: b. 1 node done, 1 skipped. No result was expected, so none was checked.", "succeeded",
		},
		"an outage": {
			story(webIsDown, passes(2*time.Minute), webReturns(0), passes(time.Millisecond), drains("b")),
			"shop/ReplicaSet/web had no Ready replica for 2m0s. 2 nodes done.", "succeeded",
		},
		"that ended while Nodeyard was away": {
			story(webIsDown, passes(time.Minute), webReturns(0), restartsAfter(5*time.Minute), drains("b")),
			"shop/ReplicaSet/web had no Ready replica for 1m0s. 2 nodes done.", "succeeded",
		},
		"a cancel while a workload is down": {
			story(webIsDown, passes(time.Minute), told(Cancel, "")),
			"shop/ReplicaSet/web still had no Ready replica at the end, after 1m1s. Worked on, but not seen to recover: a. Left out: b. omar has cancelled it. 1 node only worked on, 1 skipped.", "cancelled",
		},
		"or a pod short": {
			story(runs("a", "c"), works(None), starts, drains("a"), told(Cancel, "")),
			"shop/ReplicaSet/web had only 1 of 2 pods Ready at the end. Worked on, but not seen to recover: a. Left out: b. omar has cancelled it. 1 node only worked on, 1 skipped.", "cancelled",
		},
		"harm by a drain that a person went past": {
			story(works(None), starts, told(Skip, "b"), harmfulDrainFails, told(Proceed, "a")),
			"a: Failed. 1 Job failed. The drain failed on a. omar went ahead past the drain on a. Left out: b. 1 node done, 1 skipped.", "failed",
		},
	} {
		s := newSimulation(t)
		c.happens(s)
		m := &s.state.Maintenance
		if got := m.Headline().String(); got != c.headline || m.Status().String() != got || m.Troubled() != (name != "all went well") {
			t.Errorf("%s: %q, and troubled is %t", name, got, m.Troubled())
		}
		if s.heard(c.headline) != 1 || s.heard("maintenance-ended maintenance/own "+c.outcome) != 1 || !strings.Contains(string(m.Sheet(nil)), c.headline) {
			t.Errorf("%s: it said %q, and exports %s", name, s.said, m.Sheet(nil))
		}
		narrowed := m.Narrow(func(string) bool { return false })
		if record, _ := json.Marshal(narrowed); strings.Contains(string(record), "web") || narrowed.Headline().String() != strings.ReplaceAll(c.headline, "shop/ReplicaSet/web", "A workload") {
			t.Errorf("%s: a tenant is told %q, from %s", name, narrowed.Headline(), record)
		}
	}
}

func TestTheSheetHasEachFailureAndWaiver(t *testing.T) {
	s := newSimulation(t)
	story(scriptFails, told(Proceed, "a"))(s)
	if sheet := string(s.state.Sheet(nil)); !strings.Contains(sheet, "work failed. The script failed. It exited with code 100.,work by omar,") {
		t.Error(sheet)
	}
}

func TestACommandThatPassesABadPatchOnAsksFirst(t *testing.T) {
	wrongKernel := story(func(s *simulation) { s.state.Expect.KernelVersion = "6.2" }, works(Reboot), starts, drains("a"), becomes("a", rebooted), passes(time.Minute))
	for name, c := range map[string]struct {
		happens event
		command Command
		node    string
		asks    string
	}{
		"skip after a wrong kernel":     {wrongKernel, Skip, "a", "the next node gets the same work"},
		"or after it was not replaced":  {story(func(s *simulation) { s.state.Expect.KernelVersion = "6.2" }, works(Reboot), starts, drains("a"), vanishes("a"), passes(tooLong)), Skip, "a", "the same work"},
		"not if no node is left":        {story(wrongKernel, told(Skip, "b")), Skip, "a", ""},
		"skip after a blocked plan":     {(*simulation).blocked, Skip, "a", ""},
		"resume after a failed script":  {scriptFails, Resume, "", "The work has failed on a. Resuming does it there again"},
		"whose node was then deleted":   {story(scriptFails, vanishes("a")), Resume, "", "the next node may get the same work"},
		"a retry says that by its name": {scriptFails, Retry, "a", ""},
		"resume after a blocked plan":   {(*simulation).blocked, Resume, "", ""},
	} {
		s := newSimulation(t)
		c.happens(s)
		s.unwarned = true
		err := s.try(c.command, c.node)
		if c.asks == "" && err != nil || c.asks != "" && (!fault.Is(err, fault.NeedsConsent) || !strings.Contains(err.Error(), c.asks)) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestNoNodeIsCordonedForAnActionThatCannotRunOnIt(t *testing.T) {
	runsOn := func(os, image string) event {
		return story((*simulation).patches, becomes("a", func(node *corev1.Node) {
			node.Status.NodeInfo.OperatingSystem, node.Status.NodeInfo.OSImage = os, image
		}), starts)
	}
	const refused = "paused a:failed~ b:queued~"
	testTransitions(t, []transition{
		{"Debian", runsOn("linux", "Debian GNU/Linux 12 (bookworm)"), aDrains, ""},
		{"Talos", runsOn("linux", "Talos (v1.11.2)"), refused, "a runs Talos (v1.11.2), which has no shell for an action."},
		{"Bottlerocket", runsOn("linux", "Bottlerocket OS 1.44.0 (aws-k8s-1.33)"), refused, "no shell"},
		{"Windows", runsOn("windows", "Windows Server 2022 Datacenter"), refused, "actions need Linux"},
	})
}
