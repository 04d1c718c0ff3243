package drain

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func TestADrainThatWaitsForProtectedPodsEvictsNothingOutsideTheWindow(t *testing.T) {
	// The window closes while the Job runs, which finishes nine hours later.
	overnight := func(options rules.Options, then func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.runJob()
			s.startWeb(options)
			s.remove("web-0")
			s.observed.windowClosed = true
			s.after(time.Minute)
			s.after(9 * time.Hour)
			then(s)
			s.after(time.Hour)
		}
	}
	finishes := func(s *simulation) { s.SetPod("batch-0", succeeded) }
	opens := func(happens func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			happens(s)
			s.observed.windowClosed = false
			s.after(time.Minute)
		}
	}
	vanishes := func(s *simulation) { s.DeletePod("batch-0") }
	withTimeout := defaults
	withTimeout.TimeoutSeconds = new(int64(600))
	testTransitions(t, []transition{
		{"not the pod that has finished", overnight(defaults, finishes), "running batch-0:pending web-0:gone", "evicts nothing until the window opens"},
		{"nor does it succeed, which would start the work", overnight(defaults, vanishes), "running batch-0:gone web-0:gone", "evicts nothing"},
		{"it goes on when the window opens", opens(overnight(defaults, finishes)), "running batch-0:pending web-0:gone sent:batch-0", ""},
		{"or succeeds then", opens(overnight(defaults, vanishes)), "succeeded batch-0:gone web-0:gone", ""},
		{"a timeout that was asked for stands still too", opens(overnight(withTimeout, finishes)), "running batch-0:pending web-0:gone sent:batch-0", ""},
		{"a person can still have a pod evicted", overnight(defaults, func(s *simulation) {
			s.observed.evictProtected = []types.UID{s.state.Pods[0].UID}
		}), "running batch-0:pending web-0:gone sent:batch-0", ""},
		{"a drain that waits for no such pod is finished", func(s *simulation) {
			s.observed.windowClosed = true
			s.startWeb(defaults)
			s.remove("web-0")
		}, "succeeded web-0:gone", ""},
	})
}
