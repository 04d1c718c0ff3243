package disruption_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func gateOver(model *clustertest.Cluster, draining ...string) disruption.Guard {
	return disruption.Guard{Model: model.Model, Members: disruption.PresentMembers(model.Model), Draining: func(node string) bool { return slices.Contains(draining, node) }}
}

// summarize gives the objections as words, such as "last b:cordoned m2".
func summarize(o disruption.Objections) string {
	var words []string
	if o.LastSchedulable {
		words = append(words, "last")
	}
	for _, peer := range o.Peers {
		words = append(words, peer.Name+":"+string(peer.State))
	}
	return strings.TrimSpace(strings.Join(append(words, o.WaitsFor.ID), " "))
}

func TestWhatTheGuardObjectsTo(t *testing.T) {
	type edits = []func(*corev1.Node)
	var (
		tainted  = clustertest.Taints(corev1.Taint{Key: "gpu", Effect: corev1.TaintEffectNoSchedule})
		notReady = clustertest.Readiness(corev1.ConditionFalse)
		cordoned = clustertest.Cordoned
		member   = clustertest.ControlPlane
		b        = []string{"b"}
	)
	for name, c := range map[string]struct {
		a, b        edits
		draining    []string
		reservation disruption.Reservation
		want        string
	}{
		"another node is schedulable":         {},
		"the other is cordoned":               {b: edits{cordoned}, want: "last"},
		"the other is not Ready":              {b: edits{notReady}, want: "last"},
		"the other is tainted":                {b: edits{tainted}, want: "last"},
		"the other only prefers no pods":      {b: edits{clustertest.Taints(disruption.MaintenanceTaint("m1"))}},
		"the other was just uncordoned":       {b: edits{clustertest.Taints(corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})}},
		"both are tainted":                    {a: edits{tainted}, b: edits{tainted}},
		"a person has begun to drain it":      {draining: b, want: "last"},
		"its own work has taken it":           {reservation: disruption.Reservation{Holder: rolling, Out: b}, want: "last"},
		"another maintenance has taken it":    {reservation: disruption.Reservation{Holder: another, Out: b}, want: "last m2"},
		"a down has taken it":                 {reservation: disruption.Reservation{Holder: shutdown, Out: b}, want: "last"},
		"it is only queued":                   {reservation: disruption.Reservation{Holder: another, Nodes: b}},
		"it is recovering":                    {reservation: disruption.Reservation{Holder: another, Recovering: b}},
		"both are cordoned by people":         {a: edits{cordoned}, b: edits{cordoned}},
		"only its own hold is on the last":    {a: edits{clustertest.Holds(cluster.Hold{Holder: rolling})}, b: edits{cordoned}, want: "last"},
		"the other member is up":              {a: edits{member}, b: edits{member}},
		"the other member is being drained":   {a: edits{member}, b: edits{member}, draining: b, want: "last b:takenOut"},
		"the other member is cordoned":        {a: edits{member}, b: edits{member, cordoned}, want: "last b:cordoned"},
		"the other member is not Ready":       {a: edits{member, cordoned}, b: edits{member, notReady}, want: "b:notReady"},
		"the other member is recovering":      {a: edits{member}, b: edits{member}, reservation: disruption.Reservation{Holder: another, Recovering: b}, want: "b:takenOut m2"},
		"a member that is dead already":       {a: edits{member, notReady}, b: edits{member, cordoned}},
		"a worker beside a member that's out": {a: edits{cordoned}, b: edits{member, cordoned}},
	} {
		model := clustertest.New()
		model.SetNode("a", c.a...)
		model.SetNode("b", c.b...)
		if got := summarize(gateOver(model, c.draining...).With(c.reservation).Check(disruption.Request{Holder: rolling, Node: "a"})); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func threeMembers() *clustertest.Cluster {
	model := clustertest.New()
	for _, name := range []string{"a", "b", "c"} {
		model.SetNode(name, clustertest.ControlPlane)
	}
	return model
}

func TestAFreshReadFindsWhatTheModelHasYetToShow(t *testing.T) {
	for want, change := range map[string]func(truth *clustertest.Cluster){
		"":           func(*clustertest.Cluster) {},
		"b:missing":  func(truth *clustertest.Cluster) { truth.DeleteNode("b") },
		"c:cordoned": func(truth *clustertest.Cluster) { truth.SetNode("c", clustertest.Cordoned) },
		"c:missing":  func(truth *clustertest.Cluster) { truth.SetNode("c", func(n *corev1.Node) { n.Labels = nil }) },
		"last b:cordoned c:missing": func(truth *clustertest.Cluster) {
			truth.SetNode("b", clustertest.Cordoned)
			truth.DeleteNode("c")
		},
	} {
		truth := threeMembers()
		change(truth)
		got, err := gateOver(threeMembers()).CheckFresh(disruption.Request{Holder: shutdown, Node: "a"}, func(name string) (*cluster.NodeState, error) {
			if node := truth.Node(name); node != nil {
				return node.NodeState, nil
			}
			return nil, nil
		})
		if err != nil || summarize(got) != want {
			t.Errorf("got %q, %v; want %q", summarize(got), err, want)
		}
	}
}

func TestWhatAPersonIsWarnedOf(t *testing.T) {
	model := threeMembers()
	for nodes, want := range map[string][]rules.Code{
		"a":     nil,
		"a b":   {rules.MemberOut},
		"a b c": {rules.LastSchedulable, rules.MemberOut},
	} {
		var got []rules.Code
		for _, warning := range gateOver(model).Warnings(false, strings.Fields(nodes)...) {
			got = append(got, warning.Code)
		}
		if !slices.Equal(got, want) {
			t.Errorf("cordoning %s gives %v, want %v", nodes, got, want)
		}
	}
}
