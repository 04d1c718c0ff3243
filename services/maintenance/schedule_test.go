package maintenance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/drain"
)

const untouched = "running a:queued b:queued"

// nightly gives it a window in UTC, and no work: a node is guessed to take two minutes. The simulation starts on a Friday at 03:00.
func (s *simulation) nightly(start, end string) {
	s.state.Window, s.state.AfterDrain = window.Window{Start: start, End: end, TimeZone: "UTC"}, None
}

func (s *simulation) heard(words string) (times int) {
	return len(lo.Filter(s.said, func(said string, _ int) bool { return strings.Contains(said, words) }))
}

func TestWhenAScheduledMaintenanceTakesNodes(t *testing.T) {
	inAnHour := func(then func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.state.NotBefore = s.now.Add(time.Hour)
			s.start()
			then(s)
		}
	}
	nightly := func(start, end string, then func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.nightly(start, end)
			s.start()
			then(s)
		}
	}
	// The first node takes 20 minutes, so the next is expected to take 25.
	slowFirst := func(s *simulation) {
		s.pass(20 * time.Minute)
		s.endDrain("a", drain.Succeeded)
	}
	tooSlow := func(s *simulation) {
		s.pass(time.Hour)
		s.endDrain("a", drain.Succeeded)
		s.pass(23 * time.Hour)
	}
	held := func(s *simulation) {
		s.drains["drain-a"].WaitsForProtected = true
		s.pass(time.Hour)
		s.drains["drain-a"].HeldForWindow = true
		s.pass(10 * time.Hour)
	}
	testTransitions(t, []transition{
		{"not before its time", inAnHour(passes(59 * time.Minute)), untouched, "It is scheduled to start on Fri 2026-01-02 04:00 UTC. | waits for notBefore"},
		{"at its time", inAnHour(passes(time.Hour)), aDrains, "has started, for 2 nodes. It drains a first."},
		{"a start that was missed by a little", inAnHour(restartsAfter(90 * time.Minute)), aDrains, ""},
		{"one that was missed by far", inAnHour(restartsAfter(9 * time.Hour)), "paused a:queued b:queued", "Nodeyard was away"},
		{"not outside the window", nightly("22:00", "02:00", passes(18*time.Hour)), untouched, "opens on Fri 2026-01-02 22:00 UTC. | waits for window"},
		{"once it opens", nightly("22:00", "02:00", passes(19*time.Hour)), aDrains, "is scheduled, for 2 nodes."},
		{"not at its time, if that is outside the window", func(s *simulation) {
			s.nightly("22:00", "03:30")
			inAnHour(passes(2 * time.Hour))(s)
		}, untouched, "waits for window"},
		{"Nodeyard may be away for days while it waits", nightly("22:00", "02:00", restartsAfter(68*time.Hour)), aDrains, ""},
		{"but not while a node is out", nightly("03:00", "09:00", restartsAfter(2*time.Hour)), "paused a:draining! b:queued~", "Nodeyard was away"},
		{"no node that would not finish", nightly("22:00", "03:01", passes(0)), "running a:queued~ b:queued~", "not likely to finish before the window closes"},
		{"one that just would", nightly("22:00", "03:02", passes(0)), aDrains, ""},
		{"a long grace period counts", func(s *simulation) {
			s.Run("db", "a")
			s.SetPod("db-0", func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(300)) })
			nightly("22:00", "03:06", passes(0))(s)
		}, "running a:queued~ b:queued~", "not likely to finish"},
		{"the first node's time counts for the next", nightly("22:00", "03:44", slowFirst), "running a:done b:queued~", "has stopped until its next window. 1 of 2 nodes done."},
		{"which starts if there is room for that", nightly("22:00", "03:46", slowFirst), bDrains, ""},
		{"a node under way is finished", nightly("22:00", "03:05", slowFirst), "running a:done b:queued", "has stopped until its next window"},
		{"it goes on the next night", nightly("22:00", "03:05", func(s *simulation) {
			slowFirst(s)
			s.pass(10 * time.Hour)
			s.restart(time.Minute)
			s.pass(9 * time.Hour)
			if s.heard("has stopped") != 1 || s.heard("is paused")+s.heard("needs a person") > 0 {
				s.t.Errorf("it said %q", s.said)
			}
		}), bDrains, "has started again. 1 of 2 nodes done. It drains b next."},
		{"the last node ends it outside the window", nightly("22:00", "03:46", func(s *simulation) {
			slowFirst(s)
			s.pass(time.Hour)
			s.endDrain("b", drain.Succeeded)
		}), "succeeded a:done b:done", ""},
		{"nodes that turn out longer than the window", nightly("03:00", "03:30", tooSlow), "paused a:done b:failed~", "b is likely to take 1h15m1s, and the window is never open for so long."},
		{"unless a person says to go ahead", nightly("03:00", "03:30", func(s *simulation) { tooSlow(s); s.do(Proceed, "b") }), bDrains, ""},
		{"a drain that is held for the window", nightly("22:00", "03:30", held), "running a:draining! b:queued", "a stays cordoned, since its drain was waiting for protected pods."},
		{"starts again with the next window", nightly("22:00", "03:30", func(s *simulation) {
			held(s)
			s.pass(8 * time.Hour)
			s.drains["drain-a"].HeldForWindow = false
			s.pass(time.Minute)
		}), aDrains, "has started again. 0 of 2 nodes done. It drains a next."},
		{"says nothing of the next node's time", nightly("22:00", "03:30", func(s *simulation) {
			held(s)
			s.pass(8 * time.Hour)
			s.endDrain("a", drain.Succeeded)
		}), bDrains, ""},
		{"one with no schedule announces its start too", func(s *simulation) {
			if s.start(); s.heard("has started") != 1 {
				s.t.Errorf("it said %q", s.said)
			}
		}, aDrains, ""},
	})
}

func TestWhenAMaintenanceShouldEnd(t *testing.T) {
	otherZone := func(node *corev1.Node) { node.Labels[corev1.LabelTopologyZone] = "other" }
	for name, c := range map[string]struct {
		arrange func(*simulation)
		want    string
	}{
		"one after the other": {func(*simulation) {}, "Fri 04:00, Fri 04:12, Fri 04:24, ends Fri 04:36"},
		"two at a time":       {func(s *simulation) { s.twoAtATime() }, "Fri 04:00, Fri 04:00, Fri 04:12, ends Fri 04:24"},
		"never two zones":     {func(s *simulation) { s.twoAtATime(); s.state.Limit = 3; s.SetNode("c", otherZone) }, "Fri 04:00, Fri 04:00, Fri 04:12, ends Fri 04:24"},
		"the first alone":     {func(s *simulation) { s.state.Limit = 3 }, "Fri 04:00, Fri 04:12, Fri 04:12, ends Fri 04:24"},
		"over two weekends": {func(s *simulation) {
			s.state.Window = window.Window{Days: []string{"sat"}, Start: "23:50", End: "00:20", TimeZone: "UTC"}
		}, "Sat 23:50, Sun 00:02, Sat 23:50, ends Sun 00:02"},
	} {
		s := newSimulation(t)
		s.state.NotBefore = s.now.Add(time.Hour)
		c.arrange(s)
		s.startOn("a", "b", "c")
		f := s.state.forecast(s.observed.config, s.Model, s.now)
		const clock = "Mon 15:04"
		if got := fmt.Sprintf("%s, %s, %s, ends %s", f.Starts["a"].Format(clock), f.Starts["b"].Format(clock), f.Starts["c"].Format(clock), f.Ends.Format(clock)); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
		s.do(Pause, "")
		if ends := s.state.forecast(s.observed.config, s.Model, s.now).Ends; !ends.IsZero() {
			t.Errorf("%s: paused, it ends at %s", name, ends)
		}
	}
}
