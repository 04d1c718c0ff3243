package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

const leaseSeconds = 40

// Machine describes a node for AddNode. CPU, Memory and Pods are allocatable.
type Machine struct {
	Name        string
	CPU, Memory string
	Pods        int64
	Extended    corev1.ResourceList
	Labels      labels.Set
	Taints      []corev1.Taint
}

// Node is the object that the machine's kubelet would register.
func (m Machine) Node() *corev1.Node {
	allocatable := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse(cmp.Or(m.CPU, "8")),
		corev1.ResourceMemory:           resource.MustParse(cmp.Or(m.Memory, "32Gi")),
		corev1.ResourcePods:             *resource.NewQuantity(cmp.Or(m.Pods, 110), resource.DecimalSI),
		corev1.ResourceEphemeralStorage: resource.MustParse("90Gi"),
	}
	maps.Copy(allocatable, m.Extended)
	capacity := allocatable.DeepCopy()
	for name, reserved := range map[corev1.ResourceName]string{"cpu": "200m", "memory": "1Gi", "ephemeral-storage": "10Gi"} {
		total := capacity[name]
		total.Add(resource.MustParse(reserved))
		capacity[name] = total
	}
	system := labels.Set{corev1.LabelHostname: m.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	all := labels.Merge(system, m.Labels)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.Name, Labels: all},
		Spec:       corev1.NodeSpec{Taints: m.Taints},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: allocatable, Conditions: conditions(true, time.Now()),
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: m.Name}},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion: "v" + DefaultVersion, OSImage: "Debian GNU/Linux 12 (bookworm)", KernelVersion: "6.1.0-28",
				ContainerRuntimeVersion: "containerd://2.1.4", OperatingSystem: "linux",
				Architecture: all[corev1.LabelArchStable], BootID: rand.Text(),
			},
		},
	}
}

// AddNode registers a Ready node and runs its simulated kubelet.
func (l *Lab) AddNode(ctx context.Context, node *corev1.Node) error {
	l.kubelets.address(node)
	l.kubelets.setAlive(node.Name, true)
	manager := "kubelet"
	if node.Spec.Unschedulable {
		manager = "kubectl-cordon"
	}
	if _, err := l.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{FieldManager: manager}); err != nil {
		return err
	}
	_, err := l.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &node.Name, LeaseDurationSeconds: new(int32(leaseSeconds)), RenewTime: new(metav1.NowMicro()),
		},
	}, metav1.CreateOptions{})
	return err
}

// RemoveNode stops a node's kubelet and deletes the node.
func (l *Lab) RemoveNode(ctx context.Context, name string) error {
	l.kubelets.setAlive(name, false)
	if err := l.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return l.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
}

// PowerOff stops a node's kubelet as if it had gone silent at the given time.
// It marks the node as the node controller would, without its minute's wait.
func (l *Lab) PowerOff(ctx context.Context, name string, lastHeartbeat time.Time) error {
	return l.kubelets.setPower(ctx, name, false, lastHeartbeat)
}

// PowerOn brings a node's kubelet back.
func (l *Lab) PowerOn(ctx context.Context, name string) error { return l.kubelets.powerOn(ctx, name) }

func (k *kubelets) powerOn(ctx context.Context, name string) error {
	if err := k.setPower(ctx, name, true, time.Now()); err != nil {
		return err
	}
	// The node controller may have marked its pods unready meanwhile; the kubelet corrects that.
	k.setAlive(name, true)
	return nil
}

func (k *kubelets) setPower(ctx context.Context, name string, on bool, heartbeat time.Time) error {
	k.setAlive(name, on)
	if err := renewLease(ctx, k.client, name, heartbeat); err != nil {
		return err
	}
	list, err := json.Marshal(conditions(on, heartbeat))
	if err != nil {
		return err
	}
	_, err = k.client.CoreV1().Nodes().PatchStatus(ctx, name, fmt.Appendf(nil, `{"status":{"conditions":%s}}`, list))
	return err
}

func renewLease(ctx context.Context, client kubernetes.Interface, node string, at time.Time) error {
	patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, at.UTC().Format(metav1.RFC3339Micro))
	_, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func conditions(alive bool, heartbeat time.Time) []corev1.NodeCondition {
	list := []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory", Message: "kubelet has sufficient memory available"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure", Message: "kubelet has no disk pressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID", Message: "kubelet has sufficient PID available"},
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", Message: "kubelet is posting ready status"},
	}
	for i := range list {
		list[i].LastHeartbeatTime, list[i].LastTransitionTime = metav1.NewTime(heartbeat), metav1.NewTime(heartbeat)
		if !alive {
			list[i].Status, list[i].Reason, list[i].Message = corev1.ConditionUnknown, "NodeStatusUnknown", "Kubelet stopped posting node status."
		}
	}
	return list
}

// Reboot powers a node off, and on again with a new boot ID.
func (l *Lab) Reboot(ctx context.Context, name string, downtime time.Duration) error {
	return l.kubelets.reboot(ctx, name, downtime, "")
}

// reboot keeps the kernel, unless another is named.
func (k *kubelets) reboot(ctx context.Context, name string, downtime time.Duration, kernel string) error {
	if err := k.setPower(ctx, name, false, time.Now()); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(downtime):
	}
	changed := fmt.Sprintf(`"bootID":%q`, rand.Text())
	if kernel != "" {
		changed += fmt.Sprintf(`,"kernelVersion":%q`, kernel)
	}
	if _, err := k.client.CoreV1().Nodes().PatchStatus(ctx, name, fmt.Appendf(nil, `{"status":{"nodeInfo":{%s}}}`, changed)); err != nil {
		return err
	}
	if err := k.restartPods(ctx, name); err != nil {
		return err
	}
	return k.powerOn(ctx, name)
}

// restartPods makes a node's pods unready, as its kubelet does after a boot. They start once the node is powered on.
func (k *kubelets) restartPods(ctx context.Context, node string) error {
	patch := []byte(`{"status":{"conditions":[{"type":"Ready","status":"False"}]}}`)
	for _, pod := range k.allPods() {
		if pod.Spec.NodeName != node || !IsReady(pod) || pod.Labels[actionLabel] != "" || pod.Annotations[Behaviour] == Untouched {
			continue
		}
		_, err := k.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: "kubelet"}, "status")
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
