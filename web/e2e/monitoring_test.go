package e2e_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestTheAlertRulesPassPromtoolsTests(t *testing.T) {
	t.Parallel()
	labtest.Slow(t)
	if output, err := exec.CommandContext(t.Context(), harness.FindProgram(t, "promtool"), "test", "rules", "testdata/alerts_test.yaml").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestPrometheusScrapesWithItsAccountsTokenAndOurAlertsLeaveOurGateOpen(t *testing.T) {
	pool, first := harness.NewPool(t, labtest.Bare)
	second := pool.Node()
	pool.Node()
	prometheus := &monitoring{t: t, address: harness.FreeAddress(t)}
	chat := listen(t, func(*http.Request) int { return http.StatusBadGateway })
	s := harness.Serve(t, pool.Kubeconfig, forAudience, "--oidc-viewer-groups="+accountsOf(pool), prometheus.flag(), "--notify-url="+chat.URL)
	ours, err := filepath.Abs(harness.InProject("deploy/nodeyard/alerts.yaml"))
	labtest.Must(t, err)
	theirs := harness.WriteFile(t, "rules.yml", `{groups: [{name: theirs, rules: [{alert: Down, expr: up == 0, labels: {severity: critical}}]}]}`)
	prometheus.config = harness.WriteFile(t, "prometheus.yml", fmt.Sprintf(`{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q, %q],
		scrape_configs: [{job_name: nodeyard, authorization: {credentials: %q}, static_configs: [{targets: [%q]}]}]}`,
		ours, theirs, accountToken(pool, "prometheus", "nodeyard"), strings.TrimPrefix(s.URL, "http://")))
	prometheus.start()
	ana := s.As(harness.Admin)
	prometheus.await("nodeyard_frozen == 0")

	r := ana.Maintain(naming(first, second))
	r.Await("running: waiting queued")
	prometheus.await(`ALERTS{alertname="NodeyardNodeInMaintenance",alertstate="firing",node="` + first + `"}`)
	for _, alert := range []string{"NodeyardMaintenanceNeedsPerson", "NodeyardNodeOutTooLong", "NodeyardMessagesUndelivered"} {
		prometheus.await(`ALERTS{alertname="` + alert + `"}`)
	}
	r.Command("nodes", first, "confirm")
	r.Await("running: done waiting", `"alertGate":true`)
	r.Command("nodes", second, "confirm")
	prometheus.await(`nodeyard_maintenances{state="succeeded"} == 1 unless on () nodeyard_node_in_maintenance`)

	ana.Post("/api/v1/freezes", `{"reason":"INC-7"}`).Is(http.StatusCreated)
	ana.Post("/api/v1/policies", `{"name":"nightly","when":"always","maintenance":{`+selecting(pool)+`,`+harness.OpenWindow()+`}}`).Is(http.StatusCreated)
	prometheus.await("nodeyard_frozen == 1")
	prometheus.await(`abs(time() - nodeyard_node_due_since_seconds{policy="nightly",node="` + first + `"}) < 300`)
}
