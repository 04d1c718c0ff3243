package harness

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func RunToEnd(t *testing.T, code int, says string, args ...string) {
	t.Helper()
	if process := Launch(t, nil, args...); process.ExitCode() != code || !strings.Contains(process.Output(), says) {
		t.Fatalf("%v exited with %d and said %s", args, process.ExitCode(), process.Output())
	}
}

// ApplyChart renders the chart with real Helm, applies it, and returns its pod's template.
func ApplyChart(pool *labtest.Pool, values ...string) corev1.PodSpec {
	t := pool.T
	rendered, err := RenderChart(t, pool.Name, append([]string{"image=registry.example.com/nodeyard:1"}, values...)...)
	labtest.Must(t, err)
	pool.Kubectl("label", "--overwrite", "namespace", pool.Name, "pod-security.kubernetes.io/warn=restricted")
	pool.Kubectl("apply", "--warnings-as-errors", "-f", WriteFile(t, "chart.yaml", rendered))

	deployment, err := pool.Client.AppsV1().Deployments(pool.Name).Get(t.Context(), pool.Name+"-nodeyard", metav1.GetOptions{})
	labtest.Must(t, err)
	return deployment.Spec.Template.Spec
}

// RenderChart returns the manifests. Each of the values is a file, or as for --set.
func RenderChart(t testing.TB, release string, values ...string) (string, error) {
	args := []string{"template", release, InProject("deploy/nodeyard"), "--namespace", release}
	for _, value := range values {
		args = append(args, lo.Ternary(strings.HasSuffix(value, ".yaml"), "--values", "--set"), value)
	}
	return Helm(t, args...)
}

// Helm returns what it prints, or its error with its output.
func Helm(t testing.TB, args ...string) (string, error) {
	rendered, err := exec.CommandContext(t.Context(), FindProgram(t, "helm", InProject(".tools/helm/bin/helm")), args...).Output()
	if refusal, refused := errors.AsType[*exec.ExitError](err); refused {
		err = fmt.Errorf("%w: %s", err, refusal.Stderr)
	}
	return string(rendered), err
}
