package query_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/query"
)

func TestNodesAreFoundAndSortedByWhatTheirRowsSay(t *testing.T) {
	c := clustertest.New()
	add := func(name, kernel string, set labels.Set) {
		c.SetNode(name, func(node *corev1.Node) {
			node.Labels, node.Status.NodeInfo.KernelVersion, node.Status.NodeInfo.KubeletVersion = set, kernel, "v1.34.3"
		})
	}
	add("a", "6.8.0-51", labels.Set{"karpenter.sh/nodepool": "burst", "karpenter.sh/capacity-type": "spot", "pool": "gpu", "rack": "10.5", corev1.LabelInstanceTypeStable: "m7i.large"})
	add("b", "6.1.0-28", labels.Set{"eks.amazonaws.com/nodegroup": "system", "rack": "2"})
	add("c", "6.1.0-28", labels.Set{"pool": "metal", "rack": "9"})
	add("n28", "5.15.0", labels.Set{"rack": "east"})
	s := serviceOver(t, c.Model, &fakeDrains{})
	for q, want := range map[query.NodeQuery]string{
		{Text: "spot"}: "a", {Text: "burst spot"}: "a", {Text: "6.1.0"}: "b c", {Text: "M7i"}: "a", {Text: "1.34"}: "a b c n28", {Text: "28"}: "n28",
		{Text: "pool=burst"}: "a", {Text: "pool in (system,metal)"}: "b c", {Text: "!pool"}: "n28",
		{Pool: "system"}: "b", {Pool: "metal"}: "c", {LabelSelector: "pool=burst"}: "", {LabelSelector: "pool=gpu"}: "a",
		{Sort: "label:rack"}: "b c a n28", {Sort: "-kernel"}: "a b c n28", {Sort: "pool"}: "a c b n28",
	} {
		listing, err := s.Nodes(admin, q)
		if err != nil {
			t.Fatalf("%+v gives %v", q, err)
		}
		var names []string
		for _, node := range listing.Nodes {
			names = append(names, node.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%+v finds %q, not %q", q, got, want)
		}
	}
}

func TestNamespacesCountTheirPods(t *testing.T) {
	c := clustertest.New("a")
	c.Run("web", "a", "a")
	c.SetPod("pending", clustertest.Unready)
	s := serviceOver(t, c.Model, &fakeDrains{})
	if got := s.Namespaces(admin); len(got) != 1 || *got[0] != (query.Namespace{Name: clustertest.Namespace, Pods: 3, NotReady: 1}) {
		t.Errorf("the namespaces are %+v", got)
	}
}

func TestAFieldForASelectorTakesAPoolsName(t *testing.T) {
	c := clustertest.New()
	for name, set := range map[string]labels.Set{
		"a": {"karpenter.sh/nodepool": "burst"}, "b": {"worker.gardener.cloud/pool": "gpu"}, "c": {"gpu": "true"},
		"d": {"karpenter.sh/nodepool": "twice"}, "e": {"pool": "twice"},
	} {
		c.SetNode(name, func(node *corev1.Node) { node.Labels = set })
	}
	s := serviceOver(t, c.Model, &fakeDrains{})
	for typed, want := range map[string]string{
		"burst": "karpenter.sh/nodepool=burst", "pool=burst": "karpenter.sh/nodepool=burst", "pool=gpu": "worker.gardener.cloud/pool=gpu",
		"gpu": "gpu", "twice": "twice", "mistyped": "mistyped", "a=(": "a=(", "": "",
	} {
		if got := s.PoolOrSelector(admin, typed); got != want {
			t.Errorf("%q becomes %q, not %q", typed, got, want)
		}
	}
}

func TestTheTotalsFollowEachChangeOfANodeOrAPod(t *testing.T) {
	c := clustertest.New("a", "b")
	s := serviceOver(t, c.Model, &fakeDrains{})
	expect := func(q query.NodeQuery, nodes, pods int) {
		t.Helper()
		listing, err := s.Nodes(admin, q)
		if err != nil {
			t.Fatal(err)
		}
		if totals := listing.Summary.Totals; totals.Nodes != nodes || totals.Pods != pods {
			t.Errorf("%+v has %d nodes and %d pods, not %d and %d", q, totals.Nodes, totals.Pods, nodes, pods)
		}
	}
	expect(query.NodeQuery{}, 2, 0)
	c.SetPod("web", clustertest.On("a"))
	expect(query.NodeQuery{Sort: "-name"}, 2, 1)
	expect(query.NodeQuery{Status: "cordoned"}, 0, 0)
	c.SetNode("c")
	expect(query.NodeQuery{}, 3, 1)
}
