package rules

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

func seesShop(namespace string) bool { return namespace == "shop" }

func TestAFindingAsATenantIsToldIt(t *testing.T) {
	own, other := &cluster.Pod{PodMeta: &cluster.PodMeta{Namespace: "shop"}, Name: "web"}, &cluster.Pod{PodMeta: &cluster.PodMeta{Namespace: "bank"}, Name: "db"}
	preemptedBy := func(namespace string) Finding {
		return AboutPod(own, Preemption, Warning, Placement{Cause: scheduling.OthersMayPreempt, Related: Object{Kind: "Deployment", Namespace: namespace, Name: "big"}})
	}
	for want, finding := range map[string]Finding{
		"shop/web: No controller owns it, so nothing will start it again.":       AboutPod(own, Unmanaged, Obstacle, nil),
		"A pod of another tenant blocks the drain.":                              AboutPod(other, Unmanaged, Obstacle, nil),
		"The drain has to wait for a pod of another tenant.":                     AboutPod(other, BudgetWaits, Delay, nil),
		"A pod of another tenant would lose its work.":                           AboutPod(other, JobFails, Warning, nil),
		"It is not certain what becomes of a pod of another tenant.":             AboutPod(other, NotModelled, Warning, nil),
		"shop/web: It depends on which pods Deployment/big preempts.":            preemptedBy("shop"),
		"shop/web: It depends on which pods another tenant's workload preempts.": preemptedBy("bank"),
		"a is not Ready, so a grace period of 0 forces out 2 pods that may still run: shop/web, 1 of other tenants. " +
			"A controller then starts a second copy, and both can write to one volume.": {
			Code: ForcedOut, Severity: Obstacle, Object: Object{Kind: KindNode, Name: "a"}, Arguments: ForcedPods{Pods: []*cluster.Pod{other, own}},
		},
	} {
		narrowed := finding.Narrow(seesShop)
		if got := (Headline{narrowed}).Message(); got != want || narrowed.Severity != finding.Severity || !narrowed.BearsOnOutcome() {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestATenantsSelectorSelectsInTheirNamespacesAlone(t *testing.T) {
	for _, test := range []struct {
		asked      Options
		namespaces []string
		// want is the options that are used, and then as a tenant of shop is told them.
		want string
	}{
		{Options{}, []string{"shop"}, " | "},
		{Options{PodSelector: "a"}, nil, `podSelector="a" | podSelector="(not shown)"`},
		{Options{PodSelector: "a"}, []string{"shop"}, `podSelector="a", podNamespaces=1 namespace | podSelector="a", podNamespaces=1 namespace`},
		{Options{PodSelector: "a"}, []string{"bank", "shop"}, `podSelector="a", podNamespaces=2 namespaces | podSelector="(not shown)"`},
		{Options{PodSelector: "a", PodNamespaces: []string{"bank", "shop"}}, []string{"data", "shop"}, `podSelector="a", podNamespaces=1 namespace | podSelector="a", podNamespaces=1 namespace`},
		{Options{ConsentFor: []types.UID{"own", "other"}}, nil, "consentFor=2 pods | consentFor=1 pod"},
	} {
		used := test.asked.SelectingIn(test.namespaces)
		if got := fmt.Sprint(used, " | ", used.Narrow(seesShop, func(uid types.UID) bool { return uid == "own" })); got != test.want {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
	policy, err := Options{PodSelector: "!a"}.SelectingIn([]string{}).Check()
	if err != nil || policy.selects(&cluster.Pod{PodMeta: &cluster.PodMeta{Namespace: "shop"}}) {
		t.Errorf("a tenant with no namespace selects a pod, or gets %v", err)
	}
}
