package drain

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// runLarge runs an app on node a, whose pods fit on no other.
func (s *simulation) runLarge(app string, replicas int) {
	s.SetNode("b", clustertest.Cordoned)
	s.Run(app, slices.Repeat([]string{"a"}, replicas)...)
}

func (s *simulation) hears(reason, message string) {
	pending := s.Unscheduled()[0]
	s.Put(lab.Report{By: "karpenter", Reason: reason, Message: message}.OfPod(pending.Namespace, pending.Name, pending.UID))
	s.after(time.Second)
}

// lands has a Pending replacement run on a node.
func (s *simulation) lands(pod, node string, edits ...func(*corev1.Pod)) {
	running := func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodRunning }
	s.SetPod(pod, slices.Insert(edits, 0, clustertest.On(node), running, clustertest.ReadySince(s.now))...)
	s.after(time.Second)
}

func TestADrainRisksOnePodUntilANewNodeHasCome(t *testing.T) {
	// The only replica of api comes first by name.
	oneIsPending := func(then func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.runLarge("api", 1)
			s.runLarge("web", 3)
			s.start(rules.Options{WaitForNewNodes: true})
			s.remove("web-0")
			s.SetPod("web-3", unschedulable)
			s.after(time.Second)
			then(s)
		}
	}
	budgetRefuses := func(then func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.runLarge("api", 1)
			s.runLarge("web", 2)
			s.SetBudget("web", 1)
			s.start(rules.Options{WaitForNewNodes: true})
			s.SetBudget("web", 0)
			s.answer("web-0", closedBudget)
			s.answer("web-1", closedBudget)
			then(s)
		}
	}
	retries := func(times int, then func(*simulation)) func(*simulation) {
		return oneIsPending(func(s *simulation) {
			for range times {
				s.after(11 * time.Minute)
				s.start(rules.Options{WaitForNewNodes: true})
			}
			then(s)
		})
	}
	const left = " api-0:pending web-1:pending web-2:pending"
	const limit, oneGone = "all available instance types exceed limits", " api-0:pending web-0:gone web-1:pending web-2:pending"
	testTransitions(t, []transition{
		{"the pod that costs least goes alone", oneIsPending(func(s *simulation) { s.after(time.Minute) }), "running" + oneGone, "Waiting for a new node."},
		{"though its budget is closed for now", budgetRefuses(func(*simulation) {}), "running api-0:pending web-0:blocked web-1:blocked", ""},
		{"whose refusal ends for a pod that must wait", budgetRefuses(func(s *simulation) {
			s.SetBudget("web", 1)
			s.after(0)
		}), "running api-0:pending web-0:blocked web-1:pending sent:web-0", ""},
		{"also after a restart", oneIsPending(func(s *simulation) { s.state = newState(s.state.Drain); s.after(time.Second) }), "running" + oneGone, ""},
		{"an old node that takes it proves nothing", oneIsPending(func(s *simulation) { s.lands("web-3", "b") }), "running" + oneGone + " sent:web-1", ""},
		{"a new node lets the rest go", oneIsPending(func(s *simulation) { s.SetNode("c"); s.lands("web-3", "c") }), "running" + oneGone + " sent:api-0,web-1,web-2", ""},
		{"but for a last Ready replica", oneIsPending(func(s *simulation) { s.SetNode("c"); s.lands("web-3", "c", clustertest.Unready) }), "running" + oneGone + " sent:api-0,web-1", ""},
		{"the autoscaler will add none", oneIsPending(func(s *simulation) { s.hears("FailedScheduling", limit); s.after(refusalWait) }), "failed" + oneGone, `Karpenter says of shop/web-3: "` + limit},
		{"its word alone stops nothing", oneIsPending(func(s *simulation) { s.hears("FailedScheduling", limit); s.after(refusalWait / 2) }), "running" + oneGone, ""},
		{"it thinks again", oneIsPending(func(s *simulation) {
			s.hears("FailedScheduling", limit)
			s.hears("Nominated", "")
			s.after(time.Minute)
		}), "running" + oneGone, ""},
		{"nor does it stop a pod that has a node", oneIsPending(func(s *simulation) {
			s.hears("FailedScheduling", limit)
			s.lands("web-3", "b")
			s.after(time.Minute)
		}), "running" + oneGone, ""},
		{"no retry risks another", retries(2, func(*simulation) {}), "running" + left, "Waiting for a new node."},
		{"a retry quotes the autoscaler too", retries(1, func(s *simulation) { s.hears("FailedScheduling", limit); s.after(refusalWait) }), "failed" + left, limit},
		{"and goes on once a node has come", retries(1, func(s *simulation) { s.SetNode("c"); s.lands("web-3", "c") }), "running" + left + " sent:api-0,web-1,web-2", ""},
		{"with no word it times out", oneIsPending(func(s *simulation) { s.after(11 * time.Minute) }), "failed" + oneGone, "Timed out"},
		{"a slow node doesn't use up the others' time", oneIsPending(func(s *simulation) {
			s.after(9 * time.Minute)
			s.SetNode("c")
			s.lands("web-3", "c")
			s.after(5 * time.Minute)
		}), "running" + oneGone, ""},
	})
}

func TestWhatADrainDoesBesideAutoscalersAndOperators(t *testing.T) {
	onLocalDisk := func(s *simulation) {
		disk := lab.NewDisk(clustertest.Namespace, "data", corev1.LabelHostname, "a")
		disk.Claim.Status.Phase = corev1.ClaimBound
		clustertest.PutObjects(s.Model, disk.Volume, disk.Claim)
		s.Run("db", "a")
		s.SetPod("db-0", func(pod *corev1.Pod) { lab.Claiming("data")(&pod.Spec) })
	}
	keeps := func(want bool, options rules.Options, arrange func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			arrange(s)
			s.start(options)
			if holds := s.Node("a").Holds; len(holds) != 1 || holds[0].KeepsNode() != want {
				s.t.Errorf("the holds are %+v", holds)
			}
		}
	}
	web := func(s *simulation) { s.Run("db", "a") }
	const sent = "running db-0:pending sent:db-0"
	testTransitions(t, []transition{
		{"a node that no pod needs is not kept", keeps(false, rules.Options{}, web), sent, ""},
		{"unless asked", keeps(true, rules.Options{KeepNode: new(true)}, web), sent, ""},
		{"one with which a pod returns is", keeps(true, rules.Options{}, onLocalDisk), sent, ""},
		{"unless asked not to", keeps(false, rules.Options{KeepNode: new(false)}, onLocalDisk), sent, ""},
		{"a retry keeps what the first try did", keeps(true, rules.Options{}, func(s *simulation) {
			web(s)
			s.SetNode("a", clustertest.Holds(cluster.Hold{Kind: cluster.ByDrain, By: "ana", ID: "earlier", KeepNode: true}))
		}), sent, ""},
		{"a node that is being removed", func(s *simulation) {
			s.SetNode("a", clustertest.Disrupted)
			s.start(rules.Options{})
			s.after(time.Second)
		}, "succeeded", "a is drained, and is being removed from the cluster"},
		{"Longhorn's instance manager", func(s *simulation) {
			owned := clustertest.ControlledBy("longhorn.io/v1beta2", "InstanceManager", &metav1.ObjectMeta{Name: "manager"})
			s.SetPod("manager", clustertest.On("a"), owned, func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever })
			s.start(rules.Options{})
			s.remove("manager")
			if s.state.Headline() != msgLeadDrained || s.state.Harmed() {
				s.t.Errorf("the headline is %s", s.state.Headline())
			}
		}, "succeeded manager:gone", ""},
	})
}
