package lab

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

const (
	actionLabel = "nodeyard.io/action-step"
	// The kubelet of a node that reboots is silent for this long.
	rebootDowntime = 2 * time.Second
	// A real kubelet reports this exit code for a container that a reboot has ended.
	endedByReboot = 255
)

var kernelPackage = regexp.MustCompile(`linux-image-(\S+)`)

// host is what the actions have done to a simulated node.
type host struct {
	// nextKernel is installed, and runs from the next boot.
	nextKernel string
	reboots    int
	// needsReboot stands for the file /var/run/reboot-required.
	needsReboot bool
}

// Reboots counts how often an action has rebooted a node.
func (l *Lab) Reboots(node string) int {
	l.kubelets.mu.Lock()
	defer l.kubelets.mu.Unlock()
	return l.kubelets.hosts[node].reboots
}

// RequireReboot has the built-in check find a node due until it reboots.
func (l *Lab) RequireReboot(node string) {
	l.kubelets.mu.Lock()
	defer l.kubelets.mu.Unlock()
	h := l.kubelets.hosts[node]
	h.needsReboot = true
	l.kubelets.hosts[node] = h
}

// startAction plays the pod of an action, the first time that it is seen running.
func (k *kubelets) startAction(ctx context.Context, pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if pod.Labels[actionLabel] == "" || k.logs[pod.UID] != nil {
		return
	}
	k.logs[pod.UID] = &strings.Builder{}
	k.actions.Go(func() {
		if pod.Labels[actionLabel] == "reboot" {
			k.playReboot(ctx, pod)
		} else {
			k.endAction(ctx, pod, k.playScript(ctx, pod))
		}
	})
}

// playScript runs nothing. It knows lines of echo, sleep and exit, and of any other only that a package linux-image-VERSION installs that kernel.
// A check that looks for Debian's file gets the answer that the built-in one would give.
func (k *kubelets) playScript(ctx context.Context, pod *corev1.Pod) (exitCode int32) {
	command := pod.Spec.Containers[0].Command
	script := command[len(command)-1]
	if pod.Labels[actionLabel] == "check" && strings.Contains(script, "/var/run/reboot-required") {
		script = "echo " + k.rebootVerdict(pod.Spec.NodeName)
	}
	for line := range strings.Lines(script) {
		line = strings.TrimSpace(line)
		program, argument, _ := strings.Cut(line, " ")
		number, _ := strconv.ParseInt(argument, 10, 32)
		switch program {
		case "exit":
			return int32(number)
		case "sleep":
			select {
			case <-ctx.Done():
			case <-time.After(time.Duration(number) * time.Second):
			}
		case "echo":
			k.print(pod, strings.Trim(argument, `'"`))
		default:
			k.print(pod, "(simulated) "+line)
			k.installKernel(pod.Spec.NodeName, line)
		}
	}
	return 0
}

func (k *kubelets) rebootVerdict(node string) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.hosts[node].needsReboot {
		return "due"
	}
	return "not-due"
}

func (k *kubelets) print(pod *corev1.Pod, line string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if log := k.logs[pod.UID]; log != nil {
		fmt.Fprintln(log, line)
	}
}

func (k *kubelets) installKernel(node, line string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if match := kernelPackage.FindStringSubmatch(line); match != nil {
		k.hosts[node] = host{nextKernel: match[1], reboots: k.hosts[node].reboots, needsReboot: true}
	}
}

func (k *kubelets) playReboot(ctx context.Context, pod *corev1.Pod) {
	node := pod.Spec.NodeName
	k.mu.Lock()
	kernel := k.hosts[node].nextKernel
	k.hosts[node] = host{reboots: k.hosts[node].reboots + 1}
	k.mu.Unlock()
	if k.reboot(ctx, node, rebootDowntime, kernel) == nil {
		k.endAction(ctx, pod, endedByReboot)
	}
}

func (k *kubelets) endAction(ctx context.Context, pod *corev1.Pod, exitCode int32) {
	pods := k.client.CoreV1().Pods(pod.Namespace)
	// The pod may have been deleted meanwhile.
	_ = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err == nil && current.UID == pod.UID && !ended(current) {
			_, err = pods.UpdateStatus(ctx, terminated(current, exitCode), metav1.UpdateOptions{FieldManager: "kubelet"})
		}
		return err
	})
}

func (k *kubelets) serveLog(w http.ResponseWriter, r *http.Request) {
	pod, err := k.pods.Pods(r.PathValue("namespace")).Get(r.PathValue("pod"))
	if err != nil || !k.isAlive(pod.Spec.NodeName) {
		http.Error(w, "the kubelet doesn't answer", http.StatusServiceUnavailable)
		return
	}
	k.mu.Lock()
	text := ""
	if log := k.logs[pod.UID]; log != nil {
		text = log.String()
	}
	k.mu.Unlock()
	_, _ = io.WriteString(w, text)
}
