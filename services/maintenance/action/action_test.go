package action

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
)

func load(t *testing.T, content string) (Catalog, error) {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"patch.yaml", ".patch.yaml", "README.md"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(dir)
}

func TestAnActionReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "name: patch\nrun: |\n  apt-get update\n  apt-get -y upgrade\nreboot: true\n"
	want := Action{Name: "patch", Run: "apt-get update\napt-get -y upgrade\n", Reboot: true}
	for _, content := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "---\n" + clean} {
		if catalog, err := load(t, content); err != nil || len(catalog) != 2 || catalog[1] != want {
			t.Errorf("%q gives %+v, %v", content, catalog, err)
		}
	}
}

func TestABadActionIsRefusedByName(t *testing.T) {
	for content, want := range map[string]string{
		"":                                    "needs a name",
		"name: Patch It\nrun: x":              "needs a name",
		"name: reboot\nrun: x":                "another action is named reboot",
		"name: patch\nrun: ' '":               "needs a script",
		"name: patch\nscript: x":              "line 2: field script is not known",
		"name: a\nrun: x\ntimeoutSeconds: -1": "timeoutSeconds must be",
		"name: a\nrun: " + strings.Repeat("x", maxScriptBytes+1): "may have 65536",
	} {
		if _, err := load(t, content); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "patch.yaml") {
			t.Errorf("%.40q gives %v, want %s", content, err, want)
		}
	}
}

// The script only prints, and its marker lies in the test's folder.
func TestAScriptRunsOnceAndOnlyInTheBootThatItWasMeantFor(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the boot ID is Linux's")
	}
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		t.Fatal(err)
	}
	thisBoot, folder := strings.TrimSpace(string(bootID)), filepath.Join(t.TempDir(), "markers")
	for _, c := range []struct {
		boot, pod, script, want string
		fails                   bool
	}{
		{"an earlier boot", "first", "echo ran", "has rebooted", true},
		{thisBoot, "first", "echo ran", "ran\n", false},
		{thisBoot, "first", "echo ran", "has been started on the node before", true},
		{thisBoot, "second", "echo ran; false; echo on", "ran\n", true},
	} {
		output, err := exec.CommandContext(t.Context(), "sh", "-c", once, "once.sh", c.boot, filepath.Join(folder, c.pod), c.script).CombinedOutput()
		if (err != nil) != c.fails || !strings.Contains(string(output), c.want) || strings.Count(string(output), "\n") != 1 {
			t.Errorf("%+v prints %q: %v", c, output, err)
		}
	}
}

func TestTheKubeletIsKeptFromRewritingAScript(t *testing.T) {
	command := Task{Action: Action{Run: "echo $(HOME) $$"}, Step: Script}.pod(Config{Namespace: "actions", Image: "image"}).Spec.Containers[0].Command
	if got := command[len(command)-1]; got != "echo $$(HOME) $$$$" {
		t.Errorf("the script is sent as %q", got)
	}
}

func TestWhatAPodsStatusSays(t *testing.T) {
	exited := func(code int32, message string) []corev1.ContainerStatus {
		return []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: message}}}}
	}
	pulling := []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "not found"}}}}
	const failed = corev1.PodFailed
	for want, status := range map[Status]corev1.PodStatus{
		{Phase: corev1.PodPending}:                                    {},
		{Phase: corev1.PodPending, Cause: "ErrImagePull: not found."}: {ContainerStatuses: pulling},
		{Phase: corev1.PodSucceeded}:                                  {Phase: corev1.PodSucceeded, ContainerStatuses: exited(0, "")},
		{Phase: failed, Cause: "It exited with code 255."}:            {Phase: failed, ContainerStatuses: exited(255, "")},
		{Phase: failed, Cause: "It ran out of time."}:                 {Phase: failed, Reason: "DeadlineExceeded", ContainerStatuses: exited(143, "")},
		{Phase: failed, Cause: "Terminated: Node shutdown."}:          {Phase: failed, Reason: "Terminated", Message: "Node shutdown.", ContainerStatuses: exited(143, "")},

		{Phase: failed, Cause: "It exited with code 128: no nsenter.", NeverRan: true}: {Phase: failed, ContainerStatuses: exited(128, "no nsenter")},
		{Phase: failed, Cause: "Evicted: DiskPressure.", NeverRan: true}:               {Phase: failed, Reason: "Evicted", Message: "DiskPressure"},
	} {
		if got := statusOf(&corev1.Pod{Status: status}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestOutputIsPlainTextAndBounded(t *testing.T) {
	if got := lastOutput("\x1b[1;32mok\x1b[0m\r\n10%\r20%\x00\xff\tdone"); got != "ok\n10%\n20%\tdone" {
		t.Errorf("got %q", got)
	}
	got := lastOutput(strings.Repeat("ü", MaxOutputBytes) + "the end")
	if len(got) > MaxOutputBytes || !utf8.ValidString(got) || !strings.HasPrefix(got, "… earlier output is left out") || !strings.HasSuffix(got, "the end") {
		t.Errorf("got %d bytes: %.40q", len(got), got)
	}
}
