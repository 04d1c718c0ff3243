package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// monitoring is a real Prometheus that scrapes one target, and keeps no data across a restart.
type monitoring struct {
	t               *testing.T
	address, config string
	exposed         atomic.Value
	process         *lab.Process
}

func newMonitoring(t *testing.T, rules string) *monitoring {
	m := &monitoring{t: t, address: harness.FreeAddress(t)}
	m.expose()
	target := listenWith(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = fmt.Fprintln(w, m.exposed.Load())
	})
	file := harness.WriteFile(t, "rules.yml", `{groups: [{name: all, rules: [`+rules+`]}]}`)
	m.config = harness.WriteFile(t, "prometheus.yml", fmt.Sprintf(`{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q],
		scrape_configs: [{job_name: target, static_configs: [{targets: [%q]}]}]}`, file, target.Listener.Addr()))
	return m
}

func (m *monitoring) flag() string { return "--prometheus-url=http://" + m.address }

func (m *monitoring) expose(samples ...string) { m.exposed.Store(strings.Join(samples, "\n")) }

func (m *monitoring) start() { m.process = startPrometheus(m.t, m.config, m.address) }

func (m *monitoring) await(query string) {
	m.t.Helper()
	labtest.Eventually(m.t, "Prometheus has "+query, func() bool {
		return strings.Contains(harness.Client{T: m.t, Base: "http://" + m.address}.Get("/api/v1/query?query="+url.QueryEscape(query)).Body, `"value"`)
	})
}

func startPrometheus(t *testing.T, config, address string) *lab.Process {
	t.Helper()
	folder := t.TempDir()
	command := exec.Command(harness.FindProgram(t, "prometheus"), "--config.file", config, "--storage.tsdb.path", folder, "--web.listen-address", address)
	process, err := lab.StartProcess(command, filepath.Join(folder, "log"))
	labtest.Must(t, err)
	t.Cleanup(process.Kill)
	awaitListening(t, address)
	return process
}

const alertRules = `{alert: Broken, expr: broken, for: 4s, labels: {severity: critical}},
	{alert: Always, expr: vector(1), labels: {severity: critical}}, {alert: Mild, expr: vector(1), labels: {severity: warning}}`

func TestTheAlertGateFollowsARealPrometheusThatLosesItsData(t *testing.T) {
	pool, first := harness.NewPool(t, labtest.Bare)
	second := pool.Node()
	prometheus := newMonitoring(t, alertRules)
	omar := harness.Serve(t, pool.Kubeconfig, prometheus.flag()).As(harness.Operator)
	omar.Post("/api/v1/maintenances?dryRun=true", "{"+selecting(pool)+"}").Is(http.StatusOK, `"alertGate":true`, "Prometheus gives no answer")
	prometheus.expose(`broken{pod="pg-0",node="` + first + `"} 1`)
	prometheus.start()
	prometheus.await(`ALERTS{alertname="Broken",alertstate="firing"}`)
	labtest.Eventually(t, "the preview lists what would hold it", func() bool {
		preview := harness.Decoded[api.MaintenancePreview](omar.Post("/api/v1/maintenances?dryRun=true", "{"+selecting(pool)+"}"))
		return fmt.Sprint(preview.Alerts) == "[Always Broken]" && preview.ExpectedEnd == nil
	})

	r := omar.Maintain(selecting(pool) + `,"ignoreAlerts":["Always"]`)
	r.Await("running: queued queued", `"code":"alerts"`, "Alerts are firing: Broken.")
	nodes := pool.WatchNodes()
	prometheus.process.Kill()
	r.Await("running: queued queued", "Prometheus gives no answer")
	prometheus.start()
	prometheus.await(`ALERTS{alertname="Broken",alertstate="firing"}`)
	r.Await("running: queued queued", "Alerts are firing: Broken.")
	if most, _ := nodes.Seen(); most > 0 {
		t.Error("the gate opened while Prometheus was empty")
	}

	prometheus.expose()
	r.Await("running: waiting queued", `"code":"confirmation"`)
	// As if the drain had moved Prometheus.
	prometheus.process.Kill()
	r.Command("nodes", first, "confirm")
	r.Await("running: done queued", "Prometheus gives no answer")
	prometheus.start()
	r.Await("running: done waiting")
	r.Command("nodes", second, "confirm")
	r.Await("succeeded: done done")
}

func TestAPrometheusThatCannotVouchIsRefusedBeforeTheNight(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	request := `{"nodes":["` + node + `"],"afterDrain":"none"`
	refuses := func(prometheus *monitoring, cause string) harness.Client {
		omar := harness.Serve(t, pool.Kubeconfig, prometheus.flag()).As(harness.Operator)
		for _, path := range []string{"/api/v1/maintenances?dryRun=true", "/api/v1/maintenances"} {
			omar.Post(path, request+"}").IsProblem(http.StatusBadRequest, "bad-maintenance", cause, "alertGate: false")
		}
		return omar
	}
	withoutRules, elsewhere := newMonitoring(t, ""), newMonitoring(t, alertRules)
	elsewhere.expose(`kube_node_info{node="of-another-cluster"} 1`)
	withoutRules.start()
	elsewhere.start()
	withoutRules.await("vector(1)")
	elsewhere.await("kube_node_info")

	refuses(elsewhere, "none of this cluster's nodes")
	refuses(withoutRules, "no alerting rules").Maintain(request[1:] + `,"alertGate":false`).Await("succeeded: done")
}

func TestTheFormAcceptsAnAlertByNameAndALinkDoesNot(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	prometheus := newMonitoring(t, `{alert: Always, expr: vector(1), labels: {severity: critical}}`)
	prometheus.start()
	prometheus.await("ALERTS")
	s := harness.Serve(t, pool.Kubeconfig, prometheus.flag())
	b := harness.OpenBrowser(t)
	b.SignIn(s.URL, harness.Operator)
	b.Visit(s.URL + "/maintenances/new?" + url.Values{"node": {node}, "afterDrain": {"none"}, "alertGate": {"false"}, "ignoreAlert": {"Always"}}.Encode())
	b.Sees("#outlook", "Alerts are firing: Always.")
	b.Sees("#needs-person", "The alert gate is closed now")
	b.Click("[name=ignoreAlert]")
	b.Click("#start-maintenance")
	b.Sees("#maintenance-state", "Succeeded")
	b.Sees("#maintenance-settings", "Always")
}
