package plan_test

import (
	"flag"
	"slices"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/removable"
)

var removals = flag.Int("removals", 10, "how many generated clusters have their removable nodes drained")

type removalScore struct{ clusters, nodes, pods, losses atomic.Int64 }

func TestRemovableNodesDrainWithNoPodLeftPending(t *testing.T) {
	var total removalScore
	generate(t, *removals, func(g *generator) { g.removeSpareNodes(&total) })
	t.Logf("%d of %d clusters gave up %d nodes with %d pods, and %d of them then lost one more node",
		total.clusters.Load(), *removals, total.nodes.Load(), total.pods.Load(), total.losses.Load())
	if total.pods.Load() == 0 {
		t.Error("no pod had to move, so the sample proves nothing")
	}
}

func (g *generator) removeSpareNodes(total *removalScore) {
	g.fewRuns = true
	g.build()
	g.awaitModel()
	inPool := labels.SelectorFromSet(labels.Set{"pool": g.Name})
	answer := removable.Find(g.T.Context(), g.model, removable.Question{Selector: inPool})
	if len(answer.Nodes) == 0 {
		return
	}
	var names []string
	for _, node := range answer.Nodes {
		names = append(names, node.Name)
	}
	p, err := plan.Make(g.model, names, evictingJobs)
	labtest.Must(g.T, err)
	defer g.logFailure(p)
	next := g.nextToFail(answer)

	before := len(g.podsMatching(nil))
	trial := g.carryOut(p)
	trial.judge()
	if p.Verdict == plan.Blocked || trial.stuck {
		g.T.Errorf("the plan of %v is %s, and stuck is %t", names, p.Verdict, trial.stuck)
	}
	g.checkAllRun(before, "the drain")
	total.clusters.Add(1)
	total.nodes.Add(int64(len(names)))
	total.pods.Add(int64(answer.MovedPods))

	if next != "" {
		g.fail(next)
		g.checkAllRun(before, "the loss of "+next)
		total.losses.Add(1)
	}
}

// nextToFail picks a node that stays, and whose loss the cluster is proved to survive before anything is removed. It may be none.
func (g *generator) nextToFail(answer *removable.Answer) string {
	for _, at := range g.random.Perm(len(answer.Kept)) {
		name := answer.Kept[at].Node
		loss := plan.NewPlanner(g.model).Lose(labels.SelectorFromSet(labels.Set{hostKey: name}))
		if node := loss.Nodes[0]; node.Ready() && !node.Cordoned() && len(loss.Stranded)+len(loss.Unsure)+len(loss.Lost) == 0 {
			return name
		}
	}
	return ""
}

// fail takes all of a node's pods at once, whatever their budgets.
func (g *generator) fail(node string) {
	g.cordon(node)
	for _, pod := range g.podsOn(node) {
		labtest.Must(g.T, g.Client.CoreV1().Pods(g.Name).Delete(g.T.Context(), pod.Name, metav1.DeleteOptions{}))
	}
	g.awaitRest("its pods are gone", func() bool { return len(g.podsOn(node)) == 0 })
}

func (g *generator) checkAllRun(want int, after string) {
	if pods := g.podsMatching(nil); len(pods) != want || slices.ContainsFunc(pods, isPending) {
		g.T.Errorf("after %s there are %d of %d pods, and Pending among them is %t", after, len(pods), want, slices.ContainsFunc(pods, isPending))
	}
}
