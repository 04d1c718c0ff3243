package rules

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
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
	inPool := func(annotations map[string]string) func(*corev1.Node) {
		return func(node *corev1.Node) {
			node.Labels["karpenter.sh/nodepool"] = "default"
			node.Annotations = annotations
		}
	}
	nodeCases{
		"no autoscaler":                     {},
		"Karpenter":                         {edit: inPool(nil), want: outcome{Autoscaled, Warning, "Karpenter may terminate a once it is empty."}},
		"do not disrupt":                    {edit: inPool(map[string]string{cluster.KarpenterDoNotDisrupt: "true"})},
		"the other autoscaler's annotation": {edit: inPool(map[string]string{cluster.AutoscalerScaleDownDisabled: "true"}), want: outcome{Autoscaled, Warning, "Karpenter may terminate a once it is empty."}},
		"scale-down disabled": {edit: func(node *corev1.Node) {
			node.Labels["eks.amazonaws.com/nodegroup"] = "general"
			node.Annotations = map[string]string{cluster.AutoscalerScaleDownDisabled: "true"}
		}},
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
