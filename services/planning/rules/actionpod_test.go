package rules

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
)

func TestOnlyAPodInTheActionsNamespaceIsLeftAloneForItsLabel(t *testing.T) {
	c := clustertest.New("a")
	c.SetPod("bare", clustertest.On("a"), func(pod *corev1.Pod) { pod.Labels[cluster.ActionLabel] = "script" })
	policy, err := Options{}.Check()
	if err != nil {
		t.Fatal(err)
	}
	for namespace, want := range map[string]Action{clustertest.Namespace: Skip, "actions": NeedsConsent, "": NeedsConsent} {
		c.SetActionNamespace(namespace)
		if got := policy.Decide(c.Model, c.Node("a").Pods[0]).Action; got != want {
			t.Errorf("with actions in %q, the drain's action is %s", namespace, got)
		}
	}
}
