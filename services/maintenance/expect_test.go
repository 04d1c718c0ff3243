package maintenance

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/drain"
)

func patched(node *corev1.Node) { node.Status.NodeInfo.KernelVersion = "6.2" }

func TestHowTheResultIsChecked(t *testing.T) {
	expecting := func(steps ...func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.state.Expect, s.state.AfterDrain = Versions{KernelVersion: "6.2"}, Webhook
			s.statuses[callWebhook] = http.StatusOK
			s.SetNode("a", func(node *corev1.Node) { node.Status.NodeInfo.KernelVersion = "6.1" })
			for _, step := range steps {
				step(s)
			}
		}
	}
	has := func(node string, edits ...func(*corev1.Node)) func(*simulation) {
		return func(s *simulation) { s.SetNode(node, edits...) }
	}
	start := (*simulation).start
	worked := func(s *simulation) { s.endDrain("a", drain.Succeeded) }
	wait := func(d time.Duration) func(*simulation) { return func(s *simulation) { s.after(d) } }
	do := func(command Command) func(*simulation) { return func(s *simulation) { s.do(command, "a") } }
	calls := func(want int) func(*simulation) {
		return func(s *simulation) {
			if s.calls != want {
				s.t.Errorf("it made %d calls", s.calls)
			}
		}
	}
	work := func(how AfterDrain) func(*simulation) { return func(s *simulation) { s.state.AfterDrain = how } }
	twoAtATime := func(s *simulation) { s.state.Limit = 2 }
	late := wait(31 * time.Second)
	testTransitions(t, []transition{
		{"a node that complies is skipped", expecting(has("a", patched), start), "running a:skipped b:draining!", "It already has kernel 6.2."},
		{"also if it has come to since the start", expecting(start, has("b", patched), wait(0)), "running a:draining! b:skipped", "0 of 1 node done."},
		{"all do", expecting(has("a", patched), has("b", patched), start), "succeeded a:skipped b:skipped", "0 nodes done, 2 already as expected."},
		{"a part is not enough", expecting(func(s *simulation) { s.state.Expect.OSImage = "new" }, has("a", patched), start), aDrains, ""},
		{"a webhook that did nothing", expecting(start, worked, late), aFailed, `The work is done, but its kernel is "6.1", not "6.2".`},
		{"a kubelet that reports a moment later", expecting(start, worked, wait(30*time.Second), has("a", patched), wait(0), func(s *simulation) {
			if n := s.state.Nodes[0]; n.Before.KernelVersion != "6.1" || n.After.KernelVersion != "6.2" {
				s.t.Errorf("it has recorded %+v and %+v", n.Before, n.After)
			}
		}), bDrains, ""},
		{"a node that is still down is not judged", expecting(start, worked, has("a", notReady), wait(5*time.Minute)), aWaits, "Waiting for it to report kernel 6.2."},
		{"a reboot into the old kernel", expecting(work(Reboot), start, worked, has("a", rebooted), wait(0), late), aFailed, "The work is done, but"},
		{"whose retry needs another reboot", expecting(work(Reboot), start, worked, has("a", rebooted), wait(0), late, do(Retry)), aWaits, "Waiting for it to reboot."},
		{"a confirmation is checked too", expecting(work(Confirm), start, worked, do(ConfirmWork), late), aFailed, "The work is done, but"},
		{"defer doesn't go on past it", expecting(func(s *simulation) { s.state.OnBlocked = Defer }, start, worked, late), aFailed, ""},
		{"the first node goes alone", expecting(twoAtATime, start), aDrains, ""},
		{"and then the limit holds", expecting(twoAtATime, has("d"), func(s *simulation) { s.startOn("a", "b", "c") }, has("a", patched), worked), "running a:done b:draining! c:draining!", ""},
		{"going ahead proves nothing", expecting(twoAtATime, has("d"), func(s *simulation) { s.startOn("a", "b", "c") }, worked, late, do(Proceed)), "running a:done b:draining! c:queued~", ""},
		{"a retry does the work again", expecting(start, worked, late, do(Retry), calls(2)), aWaits, "Waiting for it to report"},
		{"unless someone has patched it meanwhile", expecting(start, worked, late, has("a", patched), do(Retry), calls(1)), bDrains, ""},
		{"going ahead is named at the end", expecting(start, worked, late, do(Proceed), func(s *simulation) { s.do(Skip, "b") }), "succeeded a:done b:skipped", "Not as expected: a."},
	})
}
