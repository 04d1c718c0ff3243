package drain

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func TestADrainOfAnOlderFormatKeepsTheConsentThatItWasGiven(t *testing.T) {
	s := newSimulation(t)
	s.SetPod("later", clustertest.On("a"))
	later, noGrace := s.Node("a").Pods[0], new(int64(0))
	for name, c := range map[string]struct {
		stored  rules.Options
		loss    rules.Loss
		covered bool
	}{
		"no option, a bare pod":          {defaults, rules.LossUnmanaged, false},
		"no option, emptyDir data":       {defaults, rules.LossEmptyDir, false},
		"no option, a Job that fails":    {defaults, rules.LossWork, true},
		"force":                          {rules.Options{Force: true}, rules.LossUnmanaged, true},
		"force for another pod":          {rules.Options{Force: true, ConsentFor: []types.UID{"other"}}, rules.LossUnmanaged, false},
		"no grace period, from the API":  {rules.Options{GracePeriodSeconds: noGrace}, rules.LossForcedOut, true},
		"no grace period, from the form": {rules.Options{GracePeriodSeconds: noGrace, ForceOutFor: []types.UID{}}, rules.LossForcedOut, false},
	} {
		d := upgraded(Drain{Options: c.stored})
		if d.Consent.Covers(s.Model, later, c.loss) != c.covered || d.Options.ProtectedPods != rules.EvictProtected {
			t.Errorf("%s: the consent is %v, and the options are %s", name, d.Consent, d.Options)
		}
	}
}
