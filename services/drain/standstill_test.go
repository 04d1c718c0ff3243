package drain

import (
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
)

func TestWhatAFreezeOrAPauseDoesToADrain(t *testing.T) {
	const week = 7 * 24 * time.Hour
	type event = func(*simulation)
	story := func(events ...event) event {
		return func(s *simulation) {
			for _, happens := range events {
				happens(s)
			}
		}
	}
	passes := func(d time.Duration) event { return func(s *simulation) { s.after(d) } }
	// The first eviction of web-0 is refused, so that it is due again at each later step.
	begun := func(s *simulation) {
		s.startWeb(defaults)
		s.answer("web-0", &obstacle{})
	}
	ofMaintenance := func(s *simulation) { s.state.Holder = cluster.Holder{Kind: cluster.ByMaintenance, ID: "m"} }
	freezes := func(namespace string) event {
		return func(s *simulation) {
			s.observed.freezes = freeze.Set{{ID: "f", By: "omar", Reason: "Incident", Namespace: namespace, From: s.now, Until: s.now.Add(week)}}
			s.after(time.Second)
		}
	}
	frozen, resumed := freezes(""), func(s *simulation) { s.observed.despiteFreezes = freeze.Override{"f"} }
	paused := func(is bool) event {
		return func(s *simulation) {
			s.observed.holderPaused = is
			s.after(time.Second)
		}
	}
	const stands, goesOn = "running web-0:pending", "running web-0:pending sent:web-0"
	testTransitions(t, []transition{
		{"without either it asks again", story(begun, passes(time.Minute)), goesOn, ""},
		{"a freeze stops it, and its timeout", story(begun, frozen, passes(6*24*time.Hour)), stands, `omar has frozen the cluster until Fri 2026-01-09 03:00 UTC. The reason: "Incident". The drain evicts nothing`},
		{"afterwards it waits for Resume", story(begun, frozen, passes(week), passes(week)), stands, "resume the drain or cancel it"},
		{"also once the freeze is no longer on record", story(begun, frozen, passes(week), func(s *simulation) { s.observed.freezes = nil }, passes(time.Hour)), stands, "resume the drain"},
		{"also if it never saw the freeze in force", story(begun, func(s *simulation) {
			s.observed.freezes = freeze.Set{{ID: "f", From: s.now.Add(time.Second), Until: s.now.Add(time.Minute)}}
		}, passes(2*time.Minute)), stands, "resume the drain"},
		{"a freeze that had ended before it began doesn't count", story(func(s *simulation) {
			s.observed.freezes = freeze.Set{{ID: "f", From: s.now.Add(-time.Hour), Until: s.now.Add(-time.Second)}}
		}, begun, passes(time.Minute)), goesOn, ""},
		{"it goes on with the time that it had left", story(begun, passes(0), frozen, passes(week), resumed, passes(time.Second), passes(9*time.Minute)), stands, "Removing pods"},
		{"and no more", story(begun, frozen, passes(week), resumed, passes(time.Second), func(s *simulation) { s.answer("web-0", &obstacle{}) }, passes(11*time.Minute)), "failed web-0:pending", "Timed out after 10m30s"},
		{"an admin can resume it in the freeze", story(begun, frozen, resumed, passes(time.Minute)), goesOn, ""},
		{"a maintenance's goes on by itself", story(ofMaintenance, begun, frozen, passes(week)), goesOn, ""},
		{"but not outside its window", story(ofMaintenance, begun, frozen, func(s *simulation) { s.observed.windowClosed = true }, passes(time.Hour), passes(week)), stands, "window has closed"},
		{"a pause stops it in the same way", story(ofMaintenance, begun, paused(true), passes(week)), stands, "Its maintenance is paused"},
		{"until the resume", story(ofMaintenance, begun, paused(true), passes(week), paused(false)), goesOn, ""},
		{"a namespace's freeze holds its own pods", story(begun, freezes(clustertest.Namespace), passes(time.Hour)), stands, "Namespace shop is frozen"},
		{"and no others", story(begun, func(s *simulation) {
			s.observed.freezes = freeze.Set{{ID: "f", Namespace: "other", From: s.now, Until: s.now.Add(week)}}
		}, passes(time.Minute)), goesOn, ""},
		{"one whose pods have gone says so", story(func(s *simulation) { s.startWeb(defaults); s.evict("web-0") }, frozen, func(s *simulation) { s.DeletePod("web-0") }, passes(time.Second)),
			"succeeded web-0:gone", ""},
		{"it can be cancelled", story(begun, frozen, func(s *simulation) { s.observed.cancelledBy = "omar" }, passes(time.Second)), "cancelled web-0:pending", ""},
		{"one that has not cordoned its node doesn't", story(func(s *simulation) { s.store(defaults) }, frozen, func(s *simulation) {
			if s.Node("a").Cordoned() {
				s.t.Error("the node is cordoned")
			}
		}), "running", "has frozen"},
	})
}
