package demo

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

	"github.com/nodeyard/nodeyard/services/lab"
)

const (
	gpu          = "nvidia.com/gpu"
	controlPlane = "node-role.kubernetes.io/control-plane"
	deadNode     = "worker-09"
)

// actionNamespace is for the pods of the demo's actions.
const actionNamespace = "nodeyard-actions"

// Tenant is a user who may list the pods of one namespace. The user admin may do everything.
const Tenant = "shop-developer"

var zones = []string{"eu-west-1a", "eu-west-1b", "eu-west-1c"}

// seed fills the lab with fourteen nodes and a small company's workloads,
// waits until they run, and then powers one node off.
func seed(ctx context.Context, l *lab.Lab) error {
	for i, machine := range allMachines() {
		node := machine.Node()
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("192.0.2.%d", 10+i)})
		blemish(node)
		if err := l.AddNode(ctx, node); err != nil {
			return err
		}
	}
	for node := range daysDue {
		l.RequireReboot(node)
	}
	teams := map[string]labels.Set{
		"shop": {"team": "commerce"}, "data": {"team": "databases"}, "monitoring": {"team": "platform"}, "ml": {"team": "research"}, "tools": nil, actionNamespace: nil,
	}
	for name, team := range teams {
		if err := l.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: team}}); err != nil {
			return err
		}
	}
	if err := l.Create(ctx, slices.Concat(roles(), workloads())...); err != nil {
		return err
	}
	karpenter, err := addAutoscaledPool(ctx, l)
	if err != nil {
		return err
	}
	ready := func(ctx context.Context) (bool, error) { return workloadsReady(ctx, l) }
	if err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 6*time.Minute, true, ready); err != nil {
		return fmt.Errorf("waiting for the demo's workloads: %w", err)
	}
	l.Go(karpenter.Run)
	// More GPUs than the cluster has: one pod that stays Pending.
	if err := l.Create(ctx, lab.NewApp("ml", "fine-tune", "4", "16Gi").With(needingGPUs("8")).Deployment(1)); err != nil {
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

func allMachines() []lab.Machine {
	describe := func(role, size string, zone int) labels.Set {
		return labels.Set{
			"node-role.kubernetes.io/" + role: "", corev1.LabelInstanceTypeStable: size,
			corev1.LabelTopologyRegion: "eu-west-1", corev1.LabelTopologyZone: zones[zone%len(zones)],
		}
	}
	machines := []lab.Machine{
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
		worker := lab.Machine{Name: fmt.Sprintf("worker-%02d", i+1), CPU: "7800m", Memory: "31Gi", Labels: describe("worker", "m6i.2xlarge", i)}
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

func roles() []runtime.Object {
	listPods := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list"}}
	everything := rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}
	return slices.Concat(
		lab.Grant("demo-tenant", rbacv1.Subject{Kind: rbacv1.UserKind, Name: Tenant}, "shop", listPods),
		lab.Grant("demo-admin", rbacv1.Subject{Kind: rbacv1.UserKind, Name: "admin"}, "", everything),
	)
}

func workloads() []runtime.Object {
	storefront := lab.NewApp("shop", "storefront", "500m", "1Gi").With(lab.Limited("2", "2Gi"), func(spec *corev1.PodSpec) {
		proxy := lab.Container("proxy", "100m", "128Mi")
		proxy.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		spec.InitContainers = []corev1.Container{proxy}
	})
	checkout := lab.NewApp("shop", "checkout", "750m", "1536Mi").With(lab.Limited("2", "3Gi"), func(spec *corev1.PodSpec) {
		spec.InitContainers = []corev1.Container{lab.Container("migrate", "1", "512Mi")}
	})
	postgres := lab.NewApp("data", "postgres", "2", "12Gi").With(lab.Limited("4", "12Gi"))
	postgres.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: postgres.Selector(), TopologyKey: corev1.LabelTopologyZone}},
	}, NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: lab.NodesWith(corev1.LabelInstanceTypeStable, "m6i.2xlarge")}}
	ledger := lab.NewApp("data", "ledger", "500m", "2Gi").With(preferring("worker-06"))
	metricsDisk := lab.NewDisk("monitoring", "prometheus-data", corev1.LabelHostname, "worker-04")
	queueDisk := lab.NewDisk("data", "queue-data", corev1.LabelTopologyZone, zones[2])
	apiServer := lab.NewApp("kube-system", "kube-apiserver-control-01", "250m", "1Gi").With(lab.BoundTo("control-01"), lab.TolerateAll).
		Annotated(corev1.MirrorPodAnnotationKey, "static")
	report := lab.NewApp("tools", "nightly-report", "1", "1Gi").With(lab.BoundTo("worker-01")).Annotated(lab.Behaviour, lab.Completes)
	critical := func(spec *corev1.PodSpec) { spec.PriorityClassName = "system-cluster-critical" }

	return []runtime.Object{
		metricsDisk.Volume, metricsDisk.Claim, queueDisk.Volume, queueDisk.Claim, queueDisk.AttachedTo(deadNode),
		apiServer.Pod(), report.Pod(),
		lab.NewApp("tools", "debug-shell", "100m", "128Mi").With(lab.BoundTo("worker-03")).Pod(),
		lab.NewApp("kube-system", "kube-proxy", "100m", "128Mi").With(lab.TolerateAll).DaemonSet(),
		lab.NewApp("monitoring", "node-exporter", "50m", "64Mi").With(lab.TolerateAll, lab.Limited("250m", "128Mi")).DaemonSet(),
		postgres.StatefulSet(3), postgres.Budget(1), ledger.Deployment(1), ledger.Budget(0),
		lab.NewApp("data", "queue", "500m", "2Gi").With(lab.Claiming("queue-data"), preferring(deadNode)).StatefulSet(1),
		lab.NewApp("monitoring", "prometheus", "1", "6Gi").With(lab.Claiming("prometheus-data"), lab.Limited("", "8Gi")).StatefulSet(1),
		lab.NewApp("shop", "image-cache", "250m", "2Gi").With(lab.EmptyDir, preferring("worker-02")).Deployment(1),
		lab.NewApp("ml", "train-ranker", "250m", "512Mi").With(preferring("worker-07")).Job(0),
		lab.NewApp("ml", "inference", "4", "20Gi").With(needingGPUs("1")).Deployment(3),
		lab.NewApp("kube-system", "coredns", "100m", "70Mi").With(critical, lab.Limited("", "170Mi")).Deployment(2),
		storefront.Deployment(14), storefront.Budget(1), checkout.Deployment(6), checkout.Budget(2),
		lab.NewApp("shop", "search", "1", "4Gi").With(lab.Limited("4", "6Gi")).Deployment(4),
		lab.NewApp("shop", "catalog", "250m", "1.1Gi").With(lab.Limited("1", "2Gi")).Deployment(10),
		lab.NewApp("shop", "mailer", "100m", "256Mi").Deployment(8),
		lab.NewApp("monitoring", "grafana", "200m", "512Mi").Deployment(2),
	}
}

func preferring(node string) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
				{Weight: 100, Preference: lab.NodesWith(corev1.LabelHostname, node).NodeSelectorTerms[0]},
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

func workloadsReady(ctx context.Context, l *lab.Lab) (bool, error) {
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
