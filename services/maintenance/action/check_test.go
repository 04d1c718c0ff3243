package action

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

func TestACheckThatBreaksIsUnknown(t *testing.T) {
	succeeded := func(output string) Status { return Status{Phase: corev1.PodSucceeded, Output: output} }
	for pod, want := range map[Status]string{
		succeeded("due\n"):                 "due: ",
		succeeded("Reading…\n not-due \n"): "not-due: ",
		succeeded(""):                      `unknown: It must print due or not-due, and its last line is "".`,
		succeeded("not due"):               `unknown: It must print due or not-due, and its last line is "not due".`,
		succeeded("not-due\nE: locked"):    `unknown: It must print due or not-due, and its last line is "E: locked".`,
		succeeded("due\nnot-due"):          "unknown: It printed both due and not-due.",
		{Phase: corev1.PodFailed, Cause: "It exited with code 1.", Output: "not-due"}: "unknown: It exited with code 1. not-due",
	} {
		if verdict, cause := judgeCheck(pod); string(verdict)+": "+cause != want {
			t.Errorf("%+v is %s: %s, want %s", pod, verdict, cause, want)
		}
	}
}

func TestAChecksPodPreemptsNothingAndHoldsNoAutoscalerBack(t *testing.T) {
	pod := checkPod("echo due", &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "1"}}, Config{Namespace: "actions"})
	if resources := pod.Spec.Containers[0].Resources; pod.Spec.PriorityClassName != "" || resources.Size() > 0 || pod.Spec.NodeName != "a" {
		t.Errorf("it could take the place of another pod: %+v", pod.Spec)
	}
	if fmt.Sprint(pod.Annotations) != "map[cluster-autoscaler.kubernetes.io/safe-to-evict:true]" || pod.OwnerReferences[0].Kind != "Node" {
		t.Errorf("an autoscaler would wait for it: %+v", pod.ObjectMeta)
	}
	if *pod.Spec.ActiveDeadlineSeconds != int64(CheckTimeout.Seconds()) || pod.Spec.RestartPolicy != corev1.RestartPolicyNever {
		t.Errorf("it could stay: %+v", pod.Spec)
	}
}

// stuckPods is an API server whose pods never start.
type stuckPods struct {
	typedcorev1.PodInterface
	present atomic.Int64
}

func (p *stuckPods) Create(_ context.Context, pod *corev1.Pod, _ metav1.CreateOptions) (*corev1.Pod, error) {
	p.present.Add(1)
	return pod, nil
}

func (p *stuckPods) Get(context.Context, string, metav1.GetOptions) (*corev1.Pod, error) {
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}
	return &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: waiting}}}}, nil
}

func (p *stuckPods) Delete(context.Context, string, metav1.DeleteOptions) error {
	p.present.Add(-1)
	return nil
}

func TestChecksAreBoundedInNumberAndTimeAndNoneStartsOnceItMayNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pods, errFrozen := &stuckPods{}, errors.New("frozen")
		runner := &Runner{pods: pods, checks: semaphore.NewWeighted(MaxChecksAtOnce)}
		var isFrozen atomic.Bool
		var timedOut, refused atomic.Int64
		var checks sync.WaitGroup
		for range 3 * MaxChecksAtOnce {
			checks.Go(func() {
				verdict, cause, err := runner.RunCheck(t.Context(), Action{Check: "echo due"}, &corev1.Node{}, func() error {
					return map[bool]error{true: errFrozen}[isFrozen.Load()]
				})
				if errors.Is(err, errFrozen) {
					refused.Add(1)
				} else if verdict == Unknown && cause == "It gave no answer within 3m0s. ImagePullBackOff." {
					timedOut.Add(1)
				}
			})
		}
		synctest.Wait()
		if present := pods.present.Load(); present != MaxChecksAtOnce {
			t.Errorf("%d pods run at once", present)
		}
		isFrozen.Store(true)
		checks.Wait()
		if timedOut.Load() != MaxChecksAtOnce || refused.Load() != 2*MaxChecksAtOnce || pods.present.Load() != 0 {
			t.Errorf("%d have timed out, %d were refused, and %d pods are left", timedOut.Load(), refused.Load(), pods.present.Load())
		}
	})
}

// The script only reads. Its files and programs are stand-ins in the test's folder.
func TestTheBuiltInCheckKnowsEachSystemsWay(t *testing.T) {
	const (
		required    = "echo 'Core libraries or services have been updated since boot-up:'; echo 'Reboot is required to fully utilize these updates.'; exit 1"
		notRequired = "echo 'Reboot should not be necessary.'"
	)
	shell, err := exec.LookPath("sh")
	if err != nil {
		t.Skip(err)
	}
	type files map[string]string
	for name, c := range map[string]struct {
		files files
		want  Verdict
	}{
		"Debian":                       {files{"dpkg": "", "debian_version": ""}, NotDue},
		"Debian, patched":              {files{"dpkg": "", "debian_version": "", "reboot-required": ""}, Due},
		"Red Hat":                      {files{"dnf": notRequired}, NotDue},
		"Red Hat, patched":             {files{"dnf": required}, Due},
		"Red Hat with yum-utils":       {files{"dnf": "exit 1", "needs-restarting": required}, Due},
		"Red Hat without the plugin":   {files{"dnf": "echo 'No such command: needs-restarting.'; exit 1"}, Unknown},
		"Red Hat with dpkg as a tool":  {files{"dpkg": "", "dnf": required}, Due},
		"SUSE":                         {files{"zypper": "exit 0"}, NotDue},
		"SUSE, patched":                {files{"zypper": "exit 102"}, Due},
		"SUSE, by its file":            {files{"zypper": "exit 0", "reboot-needed": ""}, Due},
		"SUSE with zypper locked":      {files{"zypper": "echo 'System management is locked'; exit 7"}, Unknown},
		"a system that it can't judge": {files{}, Unknown},
	} {
		root := t.TempDir()
		for file, script := range c.files {
			if err := os.WriteFile(filepath.Join(root, file), []byte("#!"+shell+"\n"+script+"\n"), 0o700); err != nil { //nolint:gosec // It stands in for a program.
				t.Fatal(err)
			}
		}
		command := exec.CommandContext(t.Context(), shell, "-e", "-c", strings.NewReplacer("/var/run", root, "/etc", root).Replace(rebootNeeded))
		command.Env = []string{"PATH=" + root}
		output, err := command.CombinedOutput()
		pod := Status{Phase: corev1.PodSucceeded, Output: string(output)}
		if err != nil {
			pod.Phase = corev1.PodFailed
		}
		if verdict, cause := judgeCheck(pod); verdict != c.want || (cause == "") == (verdict == Unknown) {
			t.Errorf("%s is %s, want %s: %s", name, verdict, c.want, output)
		}
	}
}
