package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

const anImage = "image=registry.example.com/nodeyard:1"

// defineKinds stands in for the Prometheus Operator, whose kinds it adds with no schema.
func defineKinds(pool *labtest.Pool, group string, kinds ...string) {
	for _, kind := range kinds {
		plural := strings.ToLower(kind) + "s"
		definition := fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.%s},
  spec: {group: %[2]s, scope: Namespaced, names: {kind: %[3]s, plural: %[1]s},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, plural, group, kind)
		pool.Kubectl("apply", "-f", harness.WriteFile(pool.T, "kind.yaml", "---\n"+definition))
		pool.Kubectl("wait", "--for=condition=Established", "crd/"+plural+"."+group)
	}
}

func TestTheProductionExampleInstallsAndServes(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "production"}))
	node := pool.Node()
	defineKinds(pool, "monitoring.coreos.com", "ServiceMonitor", "PrometheusRule")
	nowhere := "http://" + harness.FreeAddress(t)
	s, _ := install(pool, harness.InProject("deploy/production.yaml"), "nodeSelector.none=such", "prometheus.url="+nowhere, "oidc.issuer="+nowhere)
	pool.Grant("User", "vera", "", harness.ListPods)
	vera := s.As(harness.Viewer)

	vera.AwaitPolicy("weeknights", "it picks the node", func(p api.Policy) bool { return p.Picked == 1 && p.HeldBy == nil })
	vera.Get("/api/v1/actions").Is(http.StatusOK, `"name":"patch"`)
	s.As("").Get("/login").Is(http.StatusOK, "/login/oidc")
	monitoring := &labtest.Pool{Lab: pool.Lab, T: t, Name: "monitoring"}
	pool.Kubectl("create", "namespace", monitoring.Name)
	s.As(accountToken(monitoring, "prometheus", "nodeyard")).Get("/metrics").Is(http.StatusOK, `node="`+node+`"`)

	var shipped, installed unstructured.Unstructured
	text, err := os.ReadFile(harness.InProject("deploy/nodeyard/alerts.yaml"))
	labtest.Must(t, err)
	labtest.Must(t, yaml.Unmarshal(text, &shipped.Object))
	labtest.Must(t, yaml.Unmarshal([]byte(pool.Kubectl("get", "prometheusrules", "-n", pool.Name, "-o", "jsonpath={.items[0].spec}")), &installed.Object))
	if diff := cmp.Diff(shipped.Object, installed.Object); diff != "" {
		t.Error(diff)
	}
	const endpoint = "jsonpath={.items[0].spec.endpoints[0]['port','path','bearerTokenFile']}"
	if got := pool.Kubectl("get", "servicemonitors", "-n", pool.Name, "-o", endpoint); got != "http /metrics /var/run/secrets/nodeyard/token" {
		t.Errorf("the ServiceMonitor scrapes %s", got)
	}
}

func TestTheChartRendersTheSameTwice(t *testing.T) {
	t.Parallel()
	render := func() string {
		rendered, err := harness.RenderChart(t, "nodeyard", harness.InProject("deploy/production.yaml"), anImage,
			"publicURL=https://example.com/tools/nodes", "httpRoute.parentRefs[0].name=gateway", "podLabels.a=1a,podLabels.b=b,podLabels.c=c")
		labtest.Must(t, err)
		return rendered
	}
	first := render()
	if diff := cmp.Diff(first, render()); diff != "" {
		t.Error(diff)
	}
	for _, line := range []string{`hostnames: ["example.com"]`, `value: "/tools/nodes"`, `path: "/tools/nodes/metrics"`} {
		if !strings.Contains(first, line) {
			t.Errorf("it lacks %s", line)
		}
	}
}

func TestTheChartPassesOnWhatItIsToldAboutItsPod(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Bare(t))
	pod := harness.ApplyChart(pool, harness.WriteFile(t, "values.yaml", `
affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: tier, operator: Exists}]}]}}}
priorityClassName: system-cluster-critical
podLabels: {team: platform, app.kubernetes.io/name: other}
podAnnotations: {note: "a: b"}
prometheus: {url: "http://prometheus", tokenSecret: prometheus}
chat: {secret: chat, format: teams}
`))
	metadata := pool.Kubectl("get", "deployments", "-n", pool.Name, "-o", "jsonpath={.items[0].spec.template.metadata}")
	got := fmt.Sprint(metadata, pod.Affinity, pod.PriorityClassName, pod.Containers[0], pod.Volumes)
	for _, want := range []string{
		`"team":"platform"`, `"app.kubernetes.io/name":"nodeyard"`, `"note":"a: b"`, "Key:tier", "system-cluster-critical",
		"--prometheus-token-file=/etc/nodeyard/prometheus/token", "SecretName:prometheus", "--notify-format=teams", "NODEYARD_NOTIFY_URL",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the pod lacks %s: %s", want, got)
		}
	}
}
