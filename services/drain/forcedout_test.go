package drain

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func TestANodeThatStopsBeingReadyHasNoPodForcedOutWithoutConsent(t *testing.T) {
	dies := func(s *simulation) {
		s.Run("web", "a")
		s.store(rules.Options{GracePeriodSeconds: new(int64(0))})
		s.SetNode("a", clustertest.Readiness(corev1.ConditionUnknown))
		s.after(0)
	}
	testTransitions(t, []transition{
		{"by default", dies, "running web-0:blocked", "forced out while it may still run"},
		{"a pod that was named while the node was down", func(s *simulation) {
			s.Run("web", "a")
			s.SetNode("a", clustertest.Readiness(corev1.ConditionUnknown))
			s.start(rules.Options{GracePeriodSeconds: new(int64(0)), ForceOutFor: []types.UID{s.Node("a").Pods[0].UID}})
		}, "running web-0:pending sent:web-0", ""},
		{"once the node is back", func(s *simulation) {
			dies(s)
			s.SetNode("a", clustertest.Readiness(corev1.ConditionTrue))
			s.after(0)
		}, "running web-0:blocked sent:web-0", ""},
	})
}
