package maintenance

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func TestWhichNodesGoToTheBackOfTheQueue(t *testing.T) {
	deferring := func(steps ...func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.state.OnBlocked, s.state.AfterDrain, s.state.Options.ProtectedPods = Defer, None, rules.WaitProtected
			for _, step := range steps {
				step(s)
			}
		}
	}
	blocked := func(node string) func(*simulation) {
		return func(s *simulation) {
			s.Run("db"+node, node, "c")
			s.SetBudget("db"+node, 0)
		}
	}
	busy := func(node string) func(*simulation) {
		return func(s *simulation) {
			s.SetPod("batch-"+node, clustertest.On(node), func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever })
		}
	}
	settle := func(s *simulation) {
		for range 4 {
			s.after(4 * time.Second)
		}
	}
	start := func(s *simulation) {
		s.start()
		settle(s)
	}
	ends := func(node string, outcome drain.State) func(*simulation) {
		return func(s *simulation) {
			s.endDrain(node, outcome)
			settle(s)
		}
	}
	inOtherZone := func(s *simulation) {
		s.SetNode("b", func(node *corev1.Node) { node.Labels[corev1.LabelTopologyZone] = "other" })
	}
	twoAtATime := (*simulation).twoAtATime
	const bFirst = "running b:draining! a:queued~"
	testTransitions(t, []transition{
		{"a blocked node", deferring(blocked("a"), start), bFirst, "Moved to the back of the queue. Its plan is blocked."},
		{"asks for a person only at the end", deferring(blocked("a"), start, ends("b", drain.Succeeded)), "paused b:done a:failed~", "is paused. a: Its plan is blocked."},
		{"unless it is free by then", deferring(blocked("a"), start, func(s *simulation) { s.SetBudget("dba", 1) }, ends("b", drain.Succeeded)), "running b:done a:draining!", ""},
		{"two blocked nodes don't take turns for ever", deferring(blocked("a"), blocked("b"), start), "paused b:failed~ a:queued~", ""},
		{"nor does one behind a node that the guard holds back", deferring(blocked("a"), func(s *simulation) {
			s.SetNode("d", notReady)
			s.controlPlane("b", "d")
		}, start), "paused b:queued~ a:failed~", "is paused. a: Its plan is blocked."},
		{"a busy node", deferring(busy("a"), start), bFirst, "It is busy with shop/batch-a."},
		{"is drained when nothing else is left", deferring(busy("a"), start, ends("b", drain.Succeeded)), "running b:done a:draining!", ""},
		{"the chat is told of that wait, once", deferring(busy("a"), start, ends("b", drain.Succeeded), func(s *simulation) {
			s.drains["drain-a"].WaitsForProtected = true
			s.restart(time.Minute)
			s.restart(time.Minute)
			if s.heard("needs a person") != 1 {
				s.t.Errorf("it said %q", s.said)
			}
		}), "running b:done a:draining!", ""},
		{"and before a person is asked", deferring(busy("a"), blocked("b"), start), aDrains, ""},
		{"a node is not busy with pods that would be evicted", deferring(busy("a"), func(s *simulation) { s.state.Options.ProtectedPods = rules.EvictProtected }, start), aDrains, ""},
		{"a later zone goes first", deferring(inOtherZone, blocked("a"), start), bFirst, ""},
		{"but two zones are never out together", deferring(inOtherZone, twoAtATime, busy("a"), start), bFirst, ""},
		{"a node that is not Ready holds up no later zone", deferring(inOtherZone, twoAtATime, func(s *simulation) { s.SetNode("a", notReady) }, start), "running a:queued~ b:draining!", ""},
		{"a node whose drain fails is given back", deferring(start, ends("a", drain.Failed)), bFirst, "It was given back without the work. Its drain failed."},
		{"once", deferring(start, ends("a", drain.Failed), ends("b", drain.Succeeded), ends("a", drain.Failed)), "paused b:done a:failed!", ""},
		{"not if a person has cancelled its drain", deferring(start, ends("a", drain.Cancelled)), aFailed, ""},
		{"without defer a busy node is drained", deferring(busy("a"), func(s *simulation) { s.state.OnBlocked = "" }, start), aDrains, ""},
	})
}
