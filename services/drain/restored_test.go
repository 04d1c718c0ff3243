package drain

import (
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func TestARestoredDrainDoesNothingUntilItIsResumed(t *testing.T) {
	restored := func(s *simulation) {
		s.Run("web", "a")
		s.store(rules.Options{TimeoutSeconds: new(int64(60))})
		s.observed.awaitsResume = true
		s.after(time.Hour)
		if s.Node("a").Cordoned() || !s.state.Restored {
			s.t.Error("it cordoned the node, or doesn't say that it is restored")
		}
	}
	resumed := func(wait time.Duration) func(*simulation) {
		return func(s *simulation) {
			restored(s)
			s.observed.awaitsResume = false
			s.after(0)
			if wait > 0 {
				s.answer("web-0", nil)
				s.terminate("web-0")
				s.after(wait)
			}
		}
	}
	testTransitions(t, []transition{
		{"past its deadline", restored, "running web-0:pending", "waits for a person"},
		{"resumed", resumed(0), "running web-0:pending sent:web-0", ""},
		{"it has its timeout again", resumed(59 * time.Second), "running web-0:terminating", ""},
		{"and no more", resumed(61 * time.Second), "failed web-0:terminating", "Timed out after 1m0s."},
		{"cancelled", func(s *simulation) {
			restored(s)
			s.observed.cancelledBy = "omar"
			s.after(0)
		}, "cancelled web-0:pending", "omar has cancelled it."},
		{"its node was uncordoned since", func(s *simulation) {
			restored(s)
			s.state.Cordoned, s.observed.awaitsResume = true, false
			s.SetNode("a", clustertest.Holds())
			s.after(0)
		}, "failed web-0:pending", "Someone uncordoned a"},
	})
}
