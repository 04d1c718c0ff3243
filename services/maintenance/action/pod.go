package action

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
)

const (
	maintenanceLabel = "nodeyard.io/maintenance"
	// The markers need to last only for one boot, since once.sh checks the boot ID too.
	markerFolder = "/run/nodeyard-actions/"
	rebootScript = "if [ -d /run/systemd/system ]; then systemctl reboot; else reboot; fi"
	// rebootTimeout is for the pod to start and to ask for the reboot.
	rebootTimeout = 10 * time.Minute
)

//go:embed once.sh
var once string

// nsenterOptions enter the host's mounts. The pod shares its other namespaces already.
var nsenterOptions = []string{"-t", "1", "-m", "--"}

// Task is one step of an action, on one boot of one node.
type Task struct {
	Action                    Action
	Step                      Step
	Pod                       string
	Maintenance, Node, BootID string
}

// PodName is the same each time for one step of one try, so that the API server refuses a second pod for it.
func PodName(maintenance, node string, try int, step Step) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%d", maintenance, node, try))
	return fmt.Sprintf("nodeyard-%s-%x", step, sum[:8])
}

// Kubernetes replaces $(NAME) and $$ in a container's command.
var escapeReferences = strings.NewReplacer("$", "$$")

func (t Task) pod(config Config) *corev1.Pod {
	script, timeout := t.Action.Run, t.Action.Timeout()
	if t.Step == Reboot {
		script, timeout = rebootScript, rebootTimeout
	}
	pod := hostPod(config, t.Node, timeout, "sh", "-c", once, "once.sh", t.BootID, markerFolder+t.Pod, script)
	pod.Name, pod.Labels = t.Pod, labels.Set{cluster.ActionLabel: string(t.Step), maintenanceLabel: t.Maintenance}
	// To an autoscaler, a drained node looks unneeded.
	pod.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}
	// A kubelet under pressure admits only critical pods, and evicts none of them.
	pod.Spec.PriorityClassName = "system-node-critical"
	container := &pod.Spec.Containers[0]
	container.Env = append(container.Env, corev1.EnvVar{Name: "NODEYARD_MAINTENANCE", Value: t.Maintenance})
	return pod
}

// hostPod runs a command as root on a node's host.
func hostPod(config Config, node string, timeout time.Duration, onHost ...string) *corev1.Pod {
	command := slices.Concat([]string{"nsenter"}, nsenterOptions, onHost)
	for i, word := range command {
		command[i] = escapeReferences.Replace(word)
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: config.Namespace},
		Spec: corev1.PodSpec{
			NodeName: node, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			HostPID: true, HostNetwork: true, HostIPC: true,
			RestartPolicy: corev1.RestartPolicyNever, ActiveDeadlineSeconds: new(int64(timeout.Seconds())),
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			Containers: []corev1.Container{{
				Name: "action", Image: config.Image, ImagePullPolicy: corev1.PullIfNotPresent, Command: command,
				Env: []corev1.EnvVar{
					{Name: "PATH", Value: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
					{Name: "HOME", Value: "/root"},
					{Name: "DEBIAN_FRONTEND", Value: "noninteractive"},
					{Name: "NODEYARD_NODE", Value: node},
				},
				SecurityContext: &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0)), RunAsGroup: new(int64(0))},
			}},
		},
	}
}
