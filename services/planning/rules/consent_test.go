package rules

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
)

// lossyNode has a bare pod and a replica with an emptyDir on node a.
func lossyNode() *clustertest.Cluster {
	c := clustertest.New("a", "b")
	c.SetPod("bare", clustertest.On("a"))
	c.Run("cache", "a")
	c.SetPod("cache-0", withEmptyDir)
	return c
}

// lacking names the pods of node a that a policy may not remove.
func lacking(c *clustertest.Cluster, policy Policy) string {
	var names []string
	for _, pod := range policy.InherentLosses(c.Model, c.Node("a").Pods).Unaccepted().Pods() {
		names = append(names, pod.Name)
	}
	return strings.Join(names, " ")
}

func refusalOf(t *testing.T, c *clustertest.Cluster, options Options) *ConsentError {
	t.Helper()
	_, err := policyOf(t, options).InherentLosses(c.Model, c.Node("a").Pods).Bind("Draining a", options)
	refusal, isRefusal := errors.AsType[*ConsentError](err)
	if !isRefusal || !fault.Is(err, fault.NeedsConsent) {
		t.Fatalf("got %v", err)
	}
	return refusal
}

func TestConsentCoversOnlyWhatWasThereToBeSeen(t *testing.T) {
	for name, test := range map[string]struct {
		happens func(*clustertest.Cluster)
		// inDrain and inMaintenance are the pods that then lack consent.
		inDrain, inMaintenance string
	}{
		"a pod goes":       {happens: func(c *clustertest.Cluster) { c.DeletePod("bare") }},
		"a bare pod comes": {func(c *clustertest.Cluster) { c.SetPod("late", clustertest.On("a")) }, "late", "late"},
		"another workload's emptyDir comes": {func(c *clustertest.Cluster) {
			c.Run("other", "a")
			c.SetPod("other-0", withEmptyDir)
		}, "other-0", "other-0"},
		"a replacement's emptyDir comes": {func(c *clustertest.Cluster) { c.SetPod("cache-1", clustertest.On("a"), withEmptyDir) }, "cache-1", ""},
		"a pod has a loss that it did not have": {func(c *clustertest.Cluster) {
			c.SetPod("bare", withEmptyDir)
		}, "bare", "bare"},
	} {
		for inMaintenance, want := range map[bool]string{false: test.inDrain, true: test.inMaintenance} {
			c, asked := lossyNode(), Options{Force: true, DeleteEmptyDirData: true}
			policy := policyOf(t, asked)
			policy.InMaintenance = inMaintenance
			var err error
			if policy.Consent, err = policy.InherentLosses(c.Model, c.Node("a").Pods).Bind("Draining a", asked); err != nil {
				t.Fatal(err)
			}
			test.happens(c)
			if got := lacking(c, policy); got != want {
				t.Errorf("%s, in a maintenance %t: %q lack consent, want %q", name, inMaintenance, got, want)
			}
		}
	}
}

func TestARefusalsOptionsAcceptJustItsFindings(t *testing.T) {
	for _, asked := range []Options{{MaxParallel: 2}, {MaxParallel: 2, Force: true}, {MaxParallel: 2, DeleteEmptyDirData: true, ConsentFor: []types.UID{}}} {
		c := lossyNode()
		offered := refusalOf(t, c, asked).Options
		if got := lacking(c, policyOf(t, offered)); got != "" || offered.MaxParallel != 2 {
			t.Errorf("%s gives %s, under which %q lack consent", asked, offered, got)
		}
		c.SetPod("late", clustertest.On("a"))
		c.SetPod("cache-0", func(pod *corev1.Pod) { pod.OwnerReferences = nil })
		if got := lacking(c, policyOf(t, offered)); got != "cache-0 late" {
			t.Errorf("%s gives %s, under which later only %q lack consent", asked, offered, got)
		}
	}
}
