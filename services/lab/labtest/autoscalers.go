package labtest

import (
	"context"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/lab"
)

// Autoscaled describes a pool of nodes with 4 CPUs, which the pool's apps select. An empty node is left for a second.
func (p *Pool) Autoscaled(limit int) lab.AutoscaledPool {
	return lab.AutoscaledPool{
		Name: p.Name + "-auto", Machine: lab.Machine{CPU: "4", Labels: labels.Set{"pool": p.Name}},
		Limit: limit, LaunchTakes: time.Second, EmptyFor: time.Second,
	}
}

// Karpenter returns one that has launched so many nodes, and their names. Run it once they have pods, or it removes them.
func (p *Pool) Karpenter(pool lab.AutoscaledPool, nodes int) (*lab.Karpenter, []string) {
	p.T.Helper()
	karpenter, err := p.NewKarpenter(p.T.Context(), pool)
	Must(p.T, err)
	p.T.Cleanup(func() {
		for _, name := range p.adoptNodes() {
			_ = karpenter.Terminate(context.Background(), name) // It may not be one of Karpenter's.
		}
	})
	return karpenter, p.launch(karpenter.Launch, nodes)
}

// ClusterAutoscaler is like Karpenter.
func (p *Pool) ClusterAutoscaler(pool lab.AutoscaledPool, nodes int) (*lab.ClusterAutoscaler, []string) {
	p.T.Helper()
	autoscaler := p.NewClusterAutoscaler(pool)
	p.T.Cleanup(func() { p.adoptNodes() })
	return autoscaler, p.launch(autoscaler.Launch, nodes)
}

func (p *Pool) launch(launch func(context.Context) (string, error), nodes int) (names []string) {
	p.T.Helper()
	for range nodes {
		name, err := launch(p.T.Context())
		Must(p.T, err)
		names = append(names, name)
	}
	p.Nodes = append(p.Nodes, names...)
	return names
}

// adoptNodes has the pool remove the nodes that were launched for it too.
func (p *Pool) adoptNodes() []string {
	if list, err := p.Client.CoreV1().Nodes().List(context.Background(), metav1.ListOptions{LabelSelector: p.Selector()}); err == nil {
		p.Nodes = lo.Map(list.Items, func(node corev1.Node, _ int) string { return node.Name })
	}
	return p.Nodes
}
