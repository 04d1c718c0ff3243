package demo

import (
	"context"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/lab"
)

// autoscaledPool is Karpenter's. Its taint keeps the other workloads off, so that replacing it needs no consent.
const autoscaledPool = "render"

// addAutoscaledPool returns the pool's Karpenter, which must not run until the workloads have their nodes.
func addAutoscaledPool(ctx context.Context, l *lab.Lab) (*lab.Karpenter, error) {
	karpenter, err := l.NewKarpenter(ctx, lab.AutoscaledPool{
		Name: autoscaledPool, Limit: 4, LaunchTakes: 4 * time.Second, EmptyFor: 15 * time.Second, ExpireAfter: 30 * 24 * time.Hour,
		Machine: lab.Machine{
			CPU: "3800m", Memory: "15Gi", Taints: []corev1.Taint{{Key: autoscaledPool, Effect: corev1.TaintEffectNoSchedule}},
			Labels: labels.Set{corev1.LabelInstanceTypeStable: "c6i.xlarge", corev1.LabelTopologyRegion: "eu-west-1", corev1.LabelTopologyZone: zones[0]},
		},
	})
	for launched := 0; err == nil && launched < 2; launched++ {
		_, err = karpenter.Launch(ctx)
	}
	if err != nil {
		return nil, err
	}
	karpenter.Change(func(pool *lab.AutoscaledPool) { pool.KernelVersion = patchedKernel })
	inPool := func(spec *corev1.PodSpec) {
		spec.NodeSelector = labels.Set{"karpenter.sh/nodepool": autoscaledPool}
		spec.Tolerations = []corev1.Toleration{{Key: autoscaledPool, Operator: corev1.TolerationOpExists}}
	}
	renderer := lab.NewApp("shop", "renderer", "2500m", "6Gi").With(inPool)
	return karpenter, l.Create(ctx, renderer.Deployment(2), renderer.Budget(1), lab.NewApp("shop", "render-queue", "500m", "1Gi").With(inPool).Deployment(1))
}

// ReplacementPath opens the form that replaces Karpenter's nodes with patched ones.
func ReplacementPath() string {
	return "/maintenances/new?" + url.Values{
		"pool": {autoscaledPool}, "afterDrain": {"replace"}, "replaceFirst": {"true"}, "expectKernelVersion": {patchedKernel}, "reason": {"New machine image"},
	}.Encode()
}
