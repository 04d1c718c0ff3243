package drain

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drainability"
)

func TestADrainOfAnOlderFormatKeepsTheConsentThatItWasGiven(t *testing.T) {
	s := newSimulation(t)
	s.SetPod("later", clustertest.On("a"))
	later, noGrace := s.Node("a").Pods[0], new(int64(0))
	for name, c := range map[string]struct {
		stored  drainability.Options
		loss    drainability.Loss
		covered bool
	}{
		"no option, a bare pod":          {defaults, drainability.LossUnmanaged, false},
		"no option, emptyDir data":       {defaults, drainability.LossEmptyDir, false},
		"no option, a Job that fails":    {defaults, drainability.LossWork, true},
		"force":                          {drainability.Options{Force: true}, drainability.LossUnmanaged, true},
		"force for another pod":          {drainability.Options{Force: true, ConsentFor: []types.UID{"other"}}, drainability.LossUnmanaged, false},
		"no grace period, from the API":  {drainability.Options{GracePeriodSeconds: noGrace}, drainability.LossForcedOut, true},
		"no grace period, from the form": {drainability.Options{GracePeriodSeconds: noGrace, ForceOutFor: []types.UID{}}, drainability.LossForcedOut, false},
	} {
		d := upgraded(Drain{Options: c.stored})
		if d.Consent.Covers(s.Model, later, c.loss) != c.covered || d.Options.ProtectedPods != drainability.EvictProtected {
			t.Errorf("%s: the consent is %v, and the options are %s", name, d.Consent, d.Options)
		}
	}
}
