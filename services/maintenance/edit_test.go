package maintenance

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

func (s *simulation) service() *Service { return &Service{config: s.observed.config, model: s.Model} }

func (s *simulation) tryEdit(body string) error {
	var edit Edit
	labtest.Must(s.t, json.Unmarshal([]byte(body), &edit))
	m, _, err := s.service().edited(s.state.Maintenance, edit, s.now)
	if err == nil {
		s.state.Maintenance = *m
		s.after(0)
	}
	return err
}

func edits(body string) event { return func(s *simulation) { labtest.Must(s.t, s.tryEdit(body)) } }

func TestWhatAnEditDoes(t *testing.T) {
	scheduled := story(func(s *simulation) { s.nightly("22:00", "23:00") }, starts)
	isUntainted := func(node string) event {
		return func(s *simulation) {
			if taints := s.Node(node).Spec.Taints; len(taints) > 0 {
				s.t.Errorf("%s keeps %v", node, taints)
			}
		}
	}
	refused := func(body, words string) event {
		return func(s *simulation) {
			if err := s.tryEdit(body); err == nil || !strings.Contains(err.Error(), words) {
				s.t.Errorf("%s gives %v", body, err)
			}
		}
	}
	testTransitions(t, []transition{
		{"another window is announced", story(scheduled, edits(`{"window":{"days":["wed"],"start":"22:00","end":"23:00","timeZone":"UTC"}}`), hasSaid("is scheduled", 2)), untouched, "opens on Wed 2026-01-07 22:00"},
		{"null clears the window", story(scheduled, edits(`{"window":null}`)), aDrains, ""},
		{"what is left out stays", story(scheduled, edits(`{"reason":"Later"}`), hasSaid("is scheduled", 1)), untouched, "opens on Fri 2026-01-02 22:00"},
		{"a later start lets the node that is out finish", story(works(None), starts, edits(`{"notBefore":"2026-01-09T03:00:00Z"}`), drains("a")), "running a:done b:queued", "waits for notBefore"},
		{"a node that is taken out of it loses the taint", story(starts, edits(`{"nodes":["c"]}`), isUntainted("b")), "running a:draining! c:queued~", ""},
		{"a node that has been taken stays", story(starts, edits(`{"nodes":[]}`)), "running a:draining!", ""},
		{"the removal of a blocked node ends the pause", story((*simulation).blocked, edits(`{"nodes":["b"]}`)), "running b:draining!", ""},
		{"more at a time", story(func(s *simulation) { s.twoAtATime(); s.state.Limit = 1 }, starts, edits(`{"maxUnavailable":2}`)), "running a:draining! b:draining!", ""},
		{"a refusal changes nothing", story(scheduled,
			refused(`{"nodes":[]}`, "holds no node"), refused(`{"nodes":["b","gone"]}`, "gone"), refused(`{"notBefore":"2020-01-01T00:00:00Z"}`, "has passed"),
			refused(`{"window":{"start":"22:00","end":"22:01","timeZone":"UTC"}}`, "never open for so long"), refused(`{"options":{"disableEviction":true}}`, "only the options"),
		), untouched, "opens on Fri 2026-01-02 22:00"},
		{"a policy's is not edited", story(byPolicy, starts, refused(`{"window":null}`, "Edit the policy")), aDrains, ""},
		{"nor is one that has ended", story(starts, told(Cancel, ""), refused(`{"reason":"x"}`, "has ended")), "cancelled a:skipped b:skipped", ""},
	})
}

func TestAMaintenanceHasANodeOnlyDuringItsTurn(t *testing.T) {
	reserves := func(nodes ...string) event {
		return func(s *simulation) {
			if got := s.state.reservation(time.Hour).Nodes; !slices.Equal(got, nodes) {
				s.t.Errorf("it has reserved %q, want %q", got, nodes)
			}
		}
	}
	isDrained := func(node string) event {
		return func(s *simulation) { s.observed.guard.Draining = func(name string) bool { return name == node } }
	}
	othersTaint := clustertest.Taints(disruption.MaintenanceTaint("other"))
	knowsAll := func(s *simulation) { s.observed.known = func(string) bool { return true } }
	testTransitions(t, []transition{
		{"none while it is scheduled", story(func(s *simulation) { s.nightly("22:00", "23:00") }, starts, reserves()), untouched, ""},
		{"one after the other", story(works(None), starts, reserves("a"), drains("a"), reserves("b")), bDrains, ""},
		{"it goes past a node that a person drains", story(isDrained("a"), starts), "running a:queued~ b:draining!", ""},
		{"and then waits for it", story(works(None), isDrained("a"), starts, drains("b")), "running a:queued~ b:done", "a is in the hands of a drain. | waits for guard"},
		{"another's node counts against its limit, and needs no person", story(becomes("b", clustertest.Cordoned), func(s *simulation) { s.anotherMaintenanceTakes("b") }, starts, hasSaid("needs a person", 0)),
			"running a:queued~ b:queued!~", "b is in the hands of maintenance other."},
		{"it leaves another's taint alone", story(knowsAll, becomes("b", othersTaint), starts, told(Cancel, "")), "cancelled a:skipped b:skipped~", ""},
	})
}

func TestTheControlPlaneGoesFirstOnlyForAKubelet(t *testing.T) {
	s := newSimulation(t)
	var names []string
	for i := range 10 {
		names = append(names, fmt.Sprint("n", i))
		s.SetNode(names[i], func(node *corev1.Node) { node.Labels[corev1.LabelTopologyZone] = fmt.Sprint("zone-", i/4) })
	}
	s.controlPlane("n0", "n6", "n9")
	for expect, want := range map[Versions]string{
		{KubeletVersion: "v2"}: "n0 n6 n9 n1 n2 n3 n4 n5 n7 n8",
		{KernelVersion: "7"}:   "n1 n2 n3 n4 n5 n7 n8 n0 n6 n9",
	} {
		m, _, err := s.service().resolve(Request{Nodes: names, Expect: expect}, s.now)
		if err != nil || strings.Join(m.names(Queued), " ") != want {
			t.Errorf("for %s the order is %q: %v", expect, m.names(Queued), err)
		}
	}
	upgrades := story(becomes("a", clustertest.ControlPlane), func(s *simulation) { s.state.Expect.KubeletVersion, s.state.OnBlocked = "v2", Defer })
	proved := func(s *simulation) {
		s.twoAtATime()
		s.state.Nodes[0].After.KubeletVersion = "v2"
	}
	testTransitions(t, []transition{
		{"no worker goes beside it", story(upgrades, proved, starts), aDrains, ""},
		{"nor past it while it is blocked", story(upgrades, (*simulation).blocked), "paused a:failed~ b:queued~", ""},
	})
}
