//go:build linux && machines

package machines_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// testPolicy sends Nodeyard no request but those that read.
func testPolicy(t *testing.T, r rack) {
	firstBefore, secondBefore := rebootsOf(r.first), rebootsOf(r.second)
	r.importNodeyard()
	customer := r.serveWithoutAGap()
	stopAsking := labtest.Background(t, customer.run)

	r.on(r.first, "touch /var/run/reboot-required")
	file := filepath.Join(r.policiesDir, "reboot.yaml")
	labtest.Must(t, os.WriteFile(file, []byte(`{"name":"reboot","maintenance":{"labelSelector":"kubernetes.io/os=linux","afterDrain":"action","action":"reboot",`+harness.OpenWindow()+`}}`), 0o600))
	r.ana.AwaitMaintenanceOf("reboot").Await("succeeded: done", `"name":"`+r.first.Name+`"`)
	stopAsking()

	p := r.ana.AwaitPolicy("reboot", "no guest is due", func(p api.Policy) bool { return len(p.Due)+len(p.Unknown)+len(p.Unchecked) == 0 })
	if first, second := rebootsOf(r.first)-firstBefore, rebootsOf(r.second)-secondBefore; first != 1 || second != 0 || p.Picked != 2 || len(p.Maintenances) != 1 {
		t.Errorf("the guests have rebooted %d and %d times, and the policy is %+v", first, second, p)
	}
	if len(customer.lost) > 0 || len(customer.answers) < 3 {
		t.Errorf("the pods answered %v, and these requests were lost: %v", customer.answers, customer.lost)
	}
	t.Logf("the pods answered %v", customer.answers)
	harness.AwaitNoActionPods(r.Pool, actionNamespace)
	labtest.Must(t, os.Remove(file))
	labtest.Eventually(t, "the policy is gone", func() bool { return r.ana.Get("/api/v1/policies/reboot").Status == http.StatusNotFound })
}
