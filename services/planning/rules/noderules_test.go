package rules

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
	"github.com/nodeyard/nodeyard/services/lab"
)

type nodeCases map[string]struct {
	edit func(*corev1.Node)
	pod  func(fixture) *cluster.Pod
	want outcome
}

// run also checks that the rule is among those that Warnings applies.
func (cases nodeCases) run(t *testing.T, rule func(*Review, *cluster.Node) (Finding, bool)) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			node := lab.Machine{Name: "a"}.Node()
			if c.edit != nil {
				c.edit(node)
			}
			f.put(node)
			if c.pod != nil {
				c.pod(f)
			}
			review := f.review(policyOf(t, Options{}), nil)
			finding, found := rule(review, f.Node("a"))
			c.want.check(t, finding, found)
			if found && !slices.Contains(codesOf(review.Warnings()), finding.Code) {
				t.Errorf("the warnings lack %s", finding.Code)
			}
		})
	}
}

func TestNotReadyRule(t *testing.T) {
	const message = "a is not Ready. If its kubelet is down, evicted pods are never confirmed stopped, and the drain waits."
	down := func(node *corev1.Node) { node.Status.Conditions = nil }
	nodeCases{
		"ready":         {pod: barePod()},
		"running pod":   {down, barePod(), outcome{NodeNotReady, Delay, message}},
		"finished pod":  {down, barePod(inPhase(corev1.PodSucceeded)), outcome{NodeNotReady, Warning, message}},
		"DaemonSet pod": {down, daemonSetPod, outcome{NodeNotReady, Warning, message}},
	}.run(t, notReadyRule)
}

func TestAlreadyCordonedRule(t *testing.T) {
	nodeCases{
		"schedulable": {},
		"cordoned": {
			edit: func(node *corev1.Node) { node.Spec.Unschedulable = true },
			want: outcome{AlreadyCordoned, Note, "a is already cordoned by another tool. The drain adds its own hold."},
		},
	}.run(t, alreadyCordonedRule)
}

func TestAutoscaledRule(t *testing.T) {
	const mayGo, mayExpire = "Karpenter may terminate a once it is empty, unless the node is kept.", " Nothing stops its expiry, if its NodePool sets one."
	inPool := func(annotation string) func(*corev1.Node) {
		return func(node *corev1.Node) {
			clustertest.OfKarpenter(node)
			node.Annotations = map[string]string{annotation: "true"}
		}
	}
	withClaim := func(expireAfter time.Duration) func(fixture) *cluster.Pod {
		return func(f fixture) *cluster.Pod {
			claim := lab.NodeClaim("a", expireAfter)
			claim.SetCreationTimestamp(metav1.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC))
			f.put(claim)
			return nil
		}
	}
	karpenters, others := neighbours.Karpenter.KeepAnnotation, neighbours.ClusterAutoscaler.KeepAnnotation
	nodeCases{
		"no autoscaler":                     {},
		"Karpenter":                         {inPool("none"), withClaim(0), outcome{Autoscaled, Warning, mayGo}},
		"do not disrupt":                    {inPool(karpenters), withClaim(0), outcome{Autoscaled, Note, "Karpenter is asked to keep a."}},
		"which doesn't stop an expiry":      {inPool(karpenters), withClaim(48 * time.Hour), outcome{Autoscaled, Warning, "Karpenter is asked to keep a. Nothing stops its expiry on Sun 2026-01-04 03:00 UTC."}},
		"no NodeClaim is seen":              {inPool(karpenters), nil, outcome{Autoscaled, Warning, "Karpenter is asked to keep a." + mayExpire}},
		"the other autoscaler's annotation": {inPool(others), withClaim(0), outcome{Autoscaled, Warning, mayGo}},
		"scale-down disabled": {func(node *corev1.Node) {
			node.Labels["eks.amazonaws.com/nodegroup"] = "general"
			node.Annotations = map[string]string{others: "true"}
		}, nil, outcome{Autoscaled, Note, "Its EKS node group is asked to keep a."}},
		"being removed": {clustertest.Disrupted, nil, outcome{BeingRemoved, Warning, "Karpenter is already removing a, and nothing can keep it."}},
		"being deleted": {clustertest.Deleting, nil, outcome{BeingRemoved, Warning, "a is being deleted, and nothing can keep it."}},
	}.run(t, autoscaledRule)
}

func TestUnreadableBudgetsRule(t *testing.T) {
	for forbidden, want := range map[cluster.Resource]outcome{
		cluster.Jobs:    {},
		cluster.Budgets: {Unreadable, Delay, "Nodeyard may not list poddisruptionbudgets.policy, so any pod may have to wait for one. The drain still keeps them."},
	} {
		f := newFixture()
		f.MarkForbidden(forbidden)
		finding, found := unreadableBudgetsRule(f.review(policyOf(t, Options{}), nil))
		want.check(t, finding, found)
	}
}
