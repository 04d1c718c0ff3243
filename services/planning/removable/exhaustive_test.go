package removable_test

import (
	"flag"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/planning/removable"
)

var clusters = flag.Int("clusters", 10, "how many generated clusters are searched exhaustively")

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// generate has 6 to 9 nodes of different sizes, about a third full.
func generate(random *rand.Rand) fixture {
	f := newFixture("")
	for i := range 6 + random.IntN(4) {
		f.node(lab.Machine{
			Name: fmt.Sprint("n", i), CPU: pick(random, "4", "8", "8", "16"), Memory: pick(random, "16Gi", "32Gi"),
			Labels: labels.Set{corev1.LabelTopologyZone: fmt.Sprint(i % 3), "disk": pick(random, "ssd", "hdd")},
		})
	}
	for i := range 5 + random.IntN(6) {
		next := lab.NewApp("shop", fmt.Sprint("app", i), pick(random, "250m", "500m", "1", "2", "3"), pick(random, "512Mi", "2Gi", "6Gi"))
		switch random.IntN(8) {
		case 0:
			onePerNode(next)
		case 1:
			next.Template.Spec.NodeSelector = labels.Set{"disk": "ssd"}
		case 2:
			next.Template.Spec.NodeSelector = labels.Set{corev1.LabelTopologyZone: "0"}
		}
		wanted := f.NewPod(next.Pod()).Spec
		open := lo.Reject(f.Nodes(), func(node *cluster.Node, _ int) bool {
			free := node.Allocatable.Minus(node.Requests)
			return free.CPU < wanted.Requests.CPU || free.Memory < wanted.Requests.Memory || !labels.SelectorFromSet(wanted.NodeSelector).Matches(labels.Set(node.Labels))
		})
		var names []string
		for _, at := range random.Perm(len(open))[:min(1+random.IntN(3), len(open))] {
			names = append(names, open[at].Name)
		}
		f.run(next, strings.Join(names, " "))
	}
	return f
}

// largestProvable tries every set that is larger than the best so far.
func largestProvable(prover *removable.Prover) (best int) {
	for set := range uint(1) << len(prover.Nodes()) {
		if bits.OnesCount(set) <= best {
			continue
		}
		var nodes []*cluster.Node
		for i, node := range prover.Nodes() {
			if set>>i&1 == 1 {
				nodes = append(nodes, node)
			}
		}
		if prover.Prove(nodes).Code == "" {
			best = len(nodes)
		}
	}
	return best
}

func TestTheSearchComesNearTheBestSet(t *testing.T) {
	found, possible, equal := 0, 0, 0
	for seed := range *clusters {
		f := generate(rand.New(rand.NewPCG(uint64(seed), 0)))
		ours, best := len(f.find(t, false).Nodes), largestProvable(removable.NewProver(t.Context(), f.Model, false))
		if ours > best {
			t.Errorf("seed %d: the search finds %d nodes, and no set of more than %d can be proved", seed, ours, best)
		}
		found, possible = found+ours, possible+best
		if ours == best {
			equal++
		}
	}
	t.Logf("%d of %d nodes (%.1f%%); the best set's size in %d of %d clusters", found, possible, 100*float64(found)/float64(possible), equal, *clusters)
	if 10*found < 9*possible || possible < *clusters {
		t.Errorf("the search finds %d of %d nodes", found, possible)
	}
}
