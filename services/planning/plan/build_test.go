package plan_test

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

// build fills the pool, and returns the nodes to drain.
func (g *generator) build() []string {
	g.T.Cleanup(func() {
		background := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
		_ = g.Client.BatchV1().Jobs(g.Name).DeleteCollection(context.Background(), background, metav1.ListOptions{})
	})
	g.addNodes()
	g.addWorkloads()
	changeAdmission := g.prepareAdmission()
	g.Make(g.objects...)
	labtest.Eventually(g.T, "the claims are bound", func() bool {
		return !slices.ContainsFunc(g.apps, func(app *lab.App) bool {
			claim := g.model.Claim(g.Name, app.Name)
			return len(app.Template.Spec.Volumes) > 0 && (claim == nil || claim.Volume == "")
		})
	})
	for _, w := range g.workloads {
		g.create(w)
	}
	for _, w := range g.workloads {
		g.trim(w)
	}
	for _, w := range g.workloads {
		if w.kind == orderedSet && w.replicas > 1 && g.chance(15) {
			g.Script(w.Name+"-0", lab.Behaviour, lab.Unready)
			labtest.Eventually(g.T, "the first pod is unready", func() bool { return countReady(g.pods(w)) == int(w.replicas)-1 })
		}
		if w.budget != nil {
			g.Run(w.budget)
		}
	}
	changeAdmission()
	return g.chooseNodes()
}

// chooseNodes prefers nodes with several pods, and may cordon or power off one that stays.
func (g *generator) chooseNodes() []string {
	nodes := slices.Clone(g.Nodes)
	g.random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	slices.SortStableFunc(nodes, func(a, b string) int { return min(len(g.podsOn(b)), 2) - min(len(g.podsOn(a)), 2) })
	switch last := nodes[len(nodes)-1]; {
	case g.chance(15):
		g.cordon(last)
	case g.chance(15): //nolint:gocritic // Each call draws a new random number.
		labtest.Must(g.T, g.PowerOff(g.T.Context(), last, time.Now()))
		g.poweredOff = last
		g.awaitTaint(last, corev1.TaintNodeUnreachable)
		// The node controller does this too, but at a moment of its own.
		for _, pod := range g.podsOn(last) {
			patch := []byte(`{"status":{"conditions":[{"type":"Ready","status":"False"}]}}`)
			_, err := g.Client.CoreV1().Pods(g.Name).Patch(g.T.Context(), pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
			labtest.Must(g.T, err)
		}
		labtest.Eventually(g.T, "its pods are unready", func() bool { return countReady(g.podsOn(last)) == 0 })
	}
	return nodes[:pick(g, 1, 1, 1, 2)]
}

// trim scales a workload down to the pods that found a node, so that any Pending pod later is the drain's doing.
func (g *generator) trim(w *workload) {
	for {
		var pods []*corev1.Pod
		labtest.Eventually(g.T, "the scheduler has tried every pod of "+w.Name, func() bool {
			pods = g.pods(w)
			all := len(pods) == int(w.replicas) || w.kind == orderedSet && len(pods) < int(w.replicas) && slices.ContainsFunc(pods, isPending)
			return all && !slices.ContainsFunc(pods, undecided)
		})
		if !slices.ContainsFunc(pods, isPending) {
			return
		}
		g.scaleDown(w, int32(countReady(pods)))
	}
}

func (g *generator) awaitTaint(name, key string) {
	labtest.Eventually(g.T, name+" has the taint "+key, func() bool {
		node := g.model.Node(name)
		return node != nil && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	})
}

func (g *generator) cordon(node string) {
	_, err := g.Client.CoreV1().Nodes().Patch(g.T.Context(), node, types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
	labtest.Must(g.T, err)
	g.awaitTaint(node, corev1.TaintNodeUnschedulable)
}

func (g *generator) awaitModel() {
	labtest.Eventually(g.T, "the model shows the pool", func() bool {
		for _, name := range g.Nodes {
			if node := g.model.Node(name); node == nil || len(node.Pods) != len(g.podsOn(name)) {
				return false
			}
		}
		for _, w := range g.workloads {
			if slices.ContainsFunc(g.pods(w), func(pod *corev1.Pod) bool { return !g.modelShows(w, pod) }) {
				return false
			}
		}
		return !slices.ContainsFunc(g.model.Unscheduled(), func(p *cluster.Pod) bool { return p.Namespace == g.Name })
	})
}

func (g *generator) modelShows(w *workload, actual *corev1.Pod) bool {
	pod := g.model.Pod(actual.UID)
	if pod == nil || pod.Ready != lab.IsReady(actual) {
		return false
	}
	if owner, _ := g.model.WorkloadOf(pod.PodMeta); w.kind != runOnce && (owner == nil || owner.Replicas != int(w.replicas)) {
		return false
	}
	budgets := g.model.BudgetsOf(pod.PodMeta)
	return w.budget == nil || len(budgets) == 1 && budgets[0].Processed && int(budgets[0].CurrentHealthy) == countReady(g.pods(w))
}
