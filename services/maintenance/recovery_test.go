package maintenance

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drain"
)

func TestHowANodeRecovers(t *testing.T) {
	displaced := func(wait time.Duration, then func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.Run("web", "a", "c")
			s.drained(None)
			then(s)
			s.after(wait)
		}
	}
	nothing := func(*simulation) {}
	soaked := func(wait time.Duration) func(*simulation) {
		return func(s *simulation) {
			s.state.SoakSeconds = 60
			s.drained(None)
			s.after(wait)
		}
	}
	uncordonFails := func(err error) func(*simulation) {
		return func(s *simulation) {
			s.errs[liftHold] = err
			s.drained(None)
		}
	}
	testTransitions(t, []transition{
		{"a workload is a pod short", displaced(600*time.Second, nothing), aRecover, "Waiting for shop/ReplicaSet/web: 1 of 2 pods Ready."},
		{"for too long", displaced(601*time.Second, nothing), "paused a:failed b:queued~", "It has not recovered after 10m0s."},
		{"it is whole again", displaced(0, func(s *simulation) { s.SetPod("web-2", clustertest.On("c")) }), bDrains, ""},
		{"an owner of an unknown kind is not waited for", func(s *simulation) {
			s.SetPod("db-0", clustertest.On("a"), func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "Database" })
			s.drained(None)
		}, bDrains, ""},
		{"it was scaled down", displaced(0, func(s *simulation) { s.SetReplicas("web", 1) }), bDrains, ""},
		{"the node is not Ready", displaced(0, func(s *simulation) { s.SetNode("a", notReady) }), aRecover, "Waiting for the node to be Ready."},
		{"soaking", soaked(59 * time.Second), aRecover, "Soaking for 1m0s."},
		{"soaked", soaked(60 * time.Second), bDrains, ""},
		{"a relapse starts the soak again", func(s *simulation) {
			soaked(50 * time.Second)(s)
			s.SetNode("a", notReady)
			s.after(time.Second)
			s.SetNode("a", clustertest.Readiness(corev1.ConditionTrue))
			s.after(time.Second)
			s.after(59 * time.Second)
		}, aRecover, "Soaking"},
		{"the uncordon meets an outage", uncordonFails(errOutage), "running a:recovering! b:queued~", "It can't be uncordoned. No answer."},
		{"the uncordon is refused", uncordonFails(errForbidden), aFailed, "It can't be uncordoned. No patch."},
		{"the last node ends it", func(s *simulation) {
			s.drained(None)
			s.endDrain("b", drain.Succeeded)
		}, "succeeded a:done b:done", "maintenance-ended maintenance/own succeeded | 2 nodes done."},
		{"the end leads with a drain that harmed a workload", func(s *simulation) {
			s.drained(None)
			s.drains["drain-a"].Harmed, s.drains["drain-a"].Headline = true, phrase.StoredText("Drained. 1 Job failed.")
			s.endDrain("b", drain.Succeeded)
			if !s.state.Harmed() {
				s.t.Error("it notes no harm")
			}
		}, "succeeded a:done b:done", "ended as succeeded, with problems. a: Drained. 1 Job failed. 2 nodes done."},
	})
}
