package lab

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	gpu          = "nvidia.com/gpu"
	controlPlane = "node-role.kubernetes.io/control-plane"
	deadNode     = "worker-09"
)

// DemoActionNamespace is for the pods of the demo's actions.
const DemoActionNamespace = "nodeyard-actions"

// DemoTenant is a user who may list the pods of one namespace. The user admin may do everything.
const DemoTenant = "shop-developer"

var demoZones = []string{"eu-west-1a", "eu-west-1b", "eu-west-1c"}

// SeedDemo fills the lab with twelve nodes and a small company's workloads,
// waits until they run, and then powers one node off.
func (l *Lab) SeedDemo(ctx context.Context) error {
	for i, machine := range demoMachines() {
		node := machine.Node()
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("192.0.2.%d", 10+i)})
		blemish(node)
		if err := l.AddNode(ctx, node); err != nil {
			return err
		}
	}
	teams := map[string]labels.Set{
		"shop": {"team": "commerce"}, "data": {"team": "databases"}, "monitoring": {"team": "platform"}, "ml": {"team": "research"}, "tools": nil, DemoActionNamespace: nil,
	}
	for name, team := range teams {
		if err := l.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: team}}); err != nil {
			return err
		}
	}
	if err := l.Create(ctx, slices.Concat(demoRoles(), demoWorkloads())...); err != nil {
		return err
	}
	if err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, startTimeout, true, l.workloadsReady); err != nil {
		return fmt.Errorf("waiting for the demo's workloads: %w", err)
	}
	// More GPUs than the cluster has: one pod that stays Pending.
	if err := l.Create(ctx, NewApp("ml", "fine-tune", "4", "16Gi").With(needingGPUs("8")).Deployment(1)); err != nil {
		return err
	}
	return l.PowerOff(ctx, deadNode, time.Now().Add(-17*time.Minute))
}

// blemish gives a few nodes what an admin should notice.
func blemish(node *corev1.Node) {
	switch node.Name {
	case "worker-07":
		node.Status.NodeInfo.KubeletVersion = "v1.32.9"
	case "worker-08":
		node.Spec.Unschedulable = true
		node.Spec.Taints = []corev1.Taint{{
			Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule, TimeAdded: new(metav1.NewTime(time.Now().AddDate(0, 0, -23))),
		}}
	}
}

func demoMachines() []Machine {
	describe := func(role, size string, zone int) labels.Set {
		return labels.Set{
			"node-role.kubernetes.io/" + role: "", corev1.LabelInstanceTypeStable: size,
			corev1.LabelTopologyRegion: "eu-west-1", corev1.LabelTopologyZone: demoZones[zone%len(demoZones)],
		}
	}
	machines := []Machine{
		{
			Name: "control-01", CPU: "1800m", Memory: "7Gi", Labels: describe("control-plane", "m6i.large", 0),
			Taints: []corev1.Taint{{Key: controlPlane, Effect: corev1.TaintEffectNoSchedule}},
		},
		{
			Name: "gpu-01", CPU: "15800m", Memory: "63Gi", Labels: labels.Merge(describe("gpu", "g5.4xlarge", 1), labels.Set{gpu + ".product": "NVIDIA-A10G"}),
			Extended: corev1.ResourceList{gpu: resource.MustParse("4")},
			Taints:   []corev1.Taint{{Key: gpu, Value: "present", Effect: corev1.TaintEffectNoSchedule}},
		},
	}
	for i := range 10 {
		worker := Machine{Name: fmt.Sprintf("worker-%02d", i+1), CPU: "7800m", Memory: "31Gi", Labels: describe("worker", "m6i.2xlarge", i)}
		if i >= 6 {
			worker.CPU, worker.Memory, worker.Labels = "3800m", "15Gi", describe("worker", "m6i.xlarge", i)
		}
		worker.Labels["kops.k8s.io/instancegroup"] = "general"
		if i >= 8 {
			worker.Labels["kops.k8s.io/instancegroup"], worker.Labels["node.kubernetes.io/lifecycle"] = "burst", "spot"
			worker.Labels[corev1.LabelArchStable], worker.Labels[corev1.LabelInstanceTypeStable] = "arm64", "m7g.xlarge"
		}
		machines = append(machines, worker)
	}
	return machines
}

func demoRoles() []runtime.Object {
	listPods := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list"}}
	everything := rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}
	return slices.Concat(
		Grant("demo-tenant", rbacv1.Subject{Kind: rbacv1.UserKind, Name: DemoTenant}, "shop", listPods),
		Grant("demo-admin", rbacv1.Subject{Kind: rbacv1.UserKind, Name: "admin"}, "", everything),
	)
}

func demoWorkloads() []runtime.Object {
	storefront := NewApp("shop", "storefront", "500m", "1Gi").With(limited("2", "2Gi"), func(spec *corev1.PodSpec) {
		proxy := Container("proxy", "100m", "128Mi")
		proxy.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		spec.InitContainers = []corev1.Container{proxy}
	})
	checkout := NewApp("shop", "checkout", "750m", "1536Mi").With(limited("2", "3Gi"), func(spec *corev1.PodSpec) {
		spec.InitContainers = []corev1.Container{Container("migrate", "1", "512Mi")}
	})
	postgres := NewApp("data", "postgres", "2", "12Gi").With(limited("4", "12Gi"))
	postgres.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: postgres.Selector(), TopologyKey: corev1.LabelTopologyZone}},
	}, NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: NodesWith(corev1.LabelInstanceTypeStable, "m6i.2xlarge")}}
	ledger := NewApp("data", "ledger", "500m", "2Gi").With(preferring("worker-06"))
	metricsDisk := NewDisk("monitoring", "prometheus-data", corev1.LabelHostname, "worker-04")
	queueDisk := NewDisk("data", "queue-data", corev1.LabelTopologyZone, demoZones[2])
	apiServer := NewApp("kube-system", "kube-apiserver-control-01", "250m", "1Gi").With(BoundTo("control-01"), TolerateAll).
		Annotated(corev1.MirrorPodAnnotationKey, "static")
	report := NewApp("tools", "nightly-report", "1", "1Gi").With(BoundTo("worker-01")).Annotated(Behaviour, Completes)
	critical := func(spec *corev1.PodSpec) { spec.PriorityClassName = "system-cluster-critical" }

	return []runtime.Object{
		metricsDisk.Volume, metricsDisk.Claim, queueDisk.Volume, queueDisk.Claim, queueDisk.AttachedTo(deadNode),
		apiServer.Pod(), report.Pod(),
		NewApp("tools", "debug-shell", "100m", "128Mi").With(BoundTo("worker-03")).Pod(),
		NewApp("kube-system", "kube-proxy", "100m", "128Mi").With(TolerateAll).DaemonSet(),
		NewApp("monitoring", "node-exporter", "50m", "64Mi").With(TolerateAll, limited("250m", "128Mi")).DaemonSet(),
		postgres.StatefulSet(3), postgres.Budget(1), ledger.Deployment(1), ledger.Budget(0),
		NewApp("data", "queue", "500m", "2Gi").With(Claiming("queue-data"), preferring(deadNode)).StatefulSet(1),
		NewApp("monitoring", "prometheus", "1", "6Gi").With(Claiming("prometheus-data"), limited("", "8Gi")).StatefulSet(1),
		NewApp("shop", "image-cache", "250m", "2Gi").With(EmptyDir, preferring("worker-02")).Deployment(1),
		NewApp("ml", "train-ranker", "250m", "512Mi").With(preferring("worker-07")).Job(0),
		NewApp("ml", "inference", "4", "20Gi").With(needingGPUs("1")).Deployment(3),
		NewApp("kube-system", "coredns", "100m", "70Mi").With(critical, limited("", "170Mi")).Deployment(2),
		storefront.Deployment(14), storefront.Budget(1), checkout.Deployment(6), checkout.Budget(2),
		NewApp("shop", "search", "1", "4Gi").With(limited("4", "6Gi")).Deployment(4),
		NewApp("shop", "catalog", "250m", "1.1Gi").With(limited("1", "2Gi")).Deployment(10),
		NewApp("shop", "mailer", "100m", "256Mi").Deployment(8),
		NewApp("monitoring", "grafana", "200m", "512Mi").Deployment(2),
	}
}

func limited(cpu, memory string) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) { spec.Containers[0].Resources.Limits = Resources(cpu, memory) }
}

func preferring(node string) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
				{Weight: 100, Preference: NodesWith(corev1.LabelHostname, node).NodeSelectorTerms[0]},
			},
		}}
	}
}

func needingGPUs(count string) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) {
		spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: resource.MustParse(count)}
		spec.Tolerations = []corev1.Toleration{{Key: gpu, Operator: corev1.TolerationOpExists}}
	}
}

func (l *Lab) workloadsReady(ctx context.Context) (bool, error) {
	deployments, err := l.Client.AppsV1().Deployments("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	for _, d := range deployments.Items {
		if d.Status.ReadyReplicas != *d.Spec.Replicas {
			return false, nil
		}
	}
	sets, err := l.Client.AppsV1().StatefulSets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	for _, s := range sets.Items {
		if s.Status.ReadyReplicas != *s.Spec.Replicas {
			return false, nil
		}
	}
	return true, nil
}
