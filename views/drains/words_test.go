package drains

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/views/viewtest"
)

func TestAPlanIsGreenOnlyIfEveryPodMoves(t *testing.T) {
	for _, c := range []struct {
		options             rules.Options
		bare                bool
		tone, verdict, line string
	}{
		{rules.Options{}, false, "good", "Can drain", "1 pod to move."},
		{rules.Options{}, true, "warn", "Needs consent", "1 pod to move"},
		{rules.Options{Force: true}, true, "warn", "Can drain, but work is lost", "1 pod to move, 1 not made again."},
		{rules.Options{PodSelector: "app=none"}, false, "warn", "Can drain, but pods stay", "0 pods to move."},
	} {
		fake := clustertest.New("a", "b")
		fake.Run("web", "a", "b")
		if c.bare {
			fake.SetPod("bare", clustertest.On("a"))
		}
		p, err := plan.Make(fake.Model, []string{"a"}, c.options)
		if err != nil {
			t.Fatal(err)
		}
		viewtest.ExpectText(t, Verdict(p), "#verdict."+c.tone, c.verdict)
		if line := StepLine(p); !strings.HasPrefix(line, c.line) {
			t.Errorf("with %s the step says %q, not %q", c.options, line, c.line)
		}
	}
}

func TestAPlanThatWaitsShowsItsOutageToo(t *testing.T) {
	fake := clustertest.New("a")
	fake.Run("web", "a")
	p, err := plan.Make(fake.Model, []string{"a"}, rules.Options{WaitForNewNodes: true})
	if err != nil {
		t.Fatal(err)
	}
	viewtest.ExpectText(t, Verdict(p), "#verdict.warn", "Will wait, with an outage")
}

func TestAPlanShowsItsOutageOrItsDoubt(t *testing.T) {
	otherScheduler := func(pod *corev1.Pod) { pod.Spec.SchedulerName = "other" }
	otherOwner := func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "Database" }
	for name, c := range map[string]struct {
		nodes          []string
		edit           func(*corev1.Pod)
		verdict, short string
	}{
		"a single replica":           {[]string{"a"}, func(*corev1.Pod) {}, "Can drain, with an outage", "Causes an outage"},
		"a fit that is not known":    {[]string{"a", "b"}, otherScheduler, "Can drain, with unknowns", "Fit unknown"},
		"an owner of another kind":   {[]string{"a", "b"}, otherOwner, "Can drain, with unknowns", "Replacement unknown"},
		"an outage outranks a doubt": {[]string{"a"}, otherScheduler, "Can drain, with an outage", "Causes an outage"},
	} {
		fake := clustertest.New("a", "b")
		fake.Run("web", c.nodes...)
		fake.SetPod("web-0", c.edit)
		p, err := plan.Make(fake.Model, []string{"a"}, rules.Options{})
		if err != nil {
			t.Fatal(err)
		}
		viewtest.ExpectText(t, Verdict(p), "#verdict.warn", c.verdict)
		viewtest.ExpectText(t, Verdict(p.Narrow(func(string) bool { return false })), "#verdict.warn", c.verdict)
		if first := p.FirstFinding(); first == nil || first.Short() != c.short {
			t.Errorf("%s: the list would show %+v", name, first)
		}
	}
}

func TestRedIsForWhatNoTickCanLift(t *testing.T) {
	c := clustertest.New("a")
	c.SetPod("bare", clustertest.On("a"))
	c.Run("web", "a")
	p, err := plan.Make(c.Model, []string{"a"}, rules.Options{})
	if err != nil {
		t.Fatal(err)
	}
	viewtest.ExpectText(t, Verdict(p), "#verdict.bad", "Blocked")
	viewtest.ExpectText(t, PlanDetails(p), ".mark.warn", "Needs consent")
	viewtest.ExpectText(t, PlanDetails(p), ".small.warn", "No controller owns it")
}
