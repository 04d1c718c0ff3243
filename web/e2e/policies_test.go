package e2e_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// withCheckedAction returns the flags for an action "patch" that has a check, and no reboot.
func withCheckedAction(pool *labtest.Pool, check, script string) []string {
	file := harness.WriteFile(pool.T, "patch.yaml", fmt.Sprintf("name: patch\ncheck: %q\nrun: %q\n", check, script))
	return []string{"--action-namespace=" + pool.Name, "--action-image=nodeyard", "--actions-dir=" + filepath.Dir(file)}
}

func policyBody(pool *labtest.Pool, window string) string {
	return `{"name":"nightly","maintenance":{` + selecting(pool) + "," + window + runsPatch + `}}`
}

func dueNodes(p api.Policy) string {
	return strings.Join(lo.Map(p.Due, func(n api.DueNode, _ int) string { return n.Node }), " ")
}

func TestAPolicyFromAFileRebootsTheNodesThatNeedItOnceThroughAChangeOfLeader(t *testing.T) {
	pool, blocked := harness.NewPool(t, labtest.Full)
	harness.Guarded(pool)
	due := pool.Node()
	pool.Kubectl("label", "namespace", pool.Name, "team=sales")
	pool.Run(pool.App("web").With(harness.Preferring(due)).Annotated(lab.StartAfter, "2s").Deployment(1))
	fine := pool.Node()
	pool.RequireReboot(blocked)
	pool.RequireReboot(due)
	opens := time.Now().UTC().Add(-time.Hour)
	text := fmt.Sprintf("name: nightly\nmaintenance:\n  labelSelector: %s\n  afterDrain: action\n  action: reboot\n  window: {start: %q, end: %q, timeZone: UTC}\n",
		pool.Selector(), opens.Format("15:04"), opens.Add(6*time.Hour).Format("15:04"))
	file, chat := harness.WriteFile(t, "nightly.yaml", text), listen(t, func(*http.Request) int { return http.StatusOK })
	leader, follower := harness.Replicas(t, pool.Kubeconfig,
		"--action-namespace="+pool.Name, "--action-image=nodeyard", "--policies-dir="+filepath.Dir(file), "--notify-url="+chat.URL)
	ana, vera := follower.As(harness.Admin), follower.As(harness.Viewer)

	labtest.Eventually(t, "a node reboots", func() bool { return pool.Reboots(due) > 0 })
	leader.Signal(syscall.SIGTERM)
	r := ana.AwaitMaintenanceOf("nightly")
	r.Await("succeeded: done skipped", `"policy":"nightly"`, `"by":"policy nightly"`, `"passedOver":true`)
	p := vera.AwaitPolicy("nightly", "only the blocked node stays due", func(p api.Policy) bool { return dueNodes(p) == blocked && len(p.Unchecked) == 0 })
	if reboots := fmt.Sprint(pool.Reboots(blocked), pool.Reboots(due), pool.Reboots(fine)); reboots != "0 1 0" || p.Source != "file" || time.Until(*p.NextWindow) < 22*time.Hour {
		t.Errorf("the reboots are %s, and the policy is %+v", reboots, p)
	}
	chat.await(t, blocked)
	harness.AwaitNoActionPods(pool, pool.Name)
	harness.LeftClean(pool)

	vera.Get("/patching").Says("#due", blocked).Says("#patched", due, "6.1.0-28").Says("#not-patched", blocked, "Budget db").Says("#costs", "sales")
	report := harness.Decoded[api.Patching](vera.Get("/api/v1/patching").Is(http.StatusOK))
	if len(report.Teams) != 1 || report.Teams[0].Evictions != 1 || report.Teams[0].OutageSeconds == 0 {
		t.Errorf("it has cost %+v", report.Teams)
	}
	rows, err := csv.NewReader(strings.NewReader(vera.Get("/api/v1/patching.csv").Is(http.StatusOK).Body)).ReadAll()
	kinds := lo.Map(rows, func(row []string, _ int) string { return row[0] + " " + row[1] })
	if err != nil || len(kinds) != 5 || !lo.Every(kinds, []string{"due " + blocked, "patched " + due, "passedOver " + blocked, "team "}) {
		t.Errorf("the CSV has %q: %v", kinds, err)
	}
	day := report.Turns[0].Time.Format(time.DateOnly)
	vera.Get("/api/v1/patching?since="+day+"&until="+day).Is(http.StatusOK, `"outcome"`)
	for _, query := range []string{"pool=other", "until=2026-01-01"} {
		vera.Get("/api/v1/patching?"+query).Is(http.StatusOK, `"turns":[]`, `"teams":[]`)
	}

	for _, method := range []string{http.MethodPut, http.MethodDelete} {
		ana.Do(method, "/api/v1/policies/nightly", "{}").IsProblem(http.StatusConflict, "policy-from-file", "nightly.yaml")
	}
	labtest.Must(t, os.WriteFile(file, []byte(text+"  options: {force: true}\n"), 0o600))
	chat.await(t, "nightly.yaml can't be used: line 7")
	ana.AwaitText("/policies", ".file-problem", "line 7").Says("#policy-nightly", "1 of 3 due")
	follower.Kill()
	follower.Start()
	vera.AwaitPolicy("nightly", "its last good version has run just once", func(p api.Policy) bool { return len(p.Maintenances) == 1 })
	labtest.Must(t, os.Remove(file))
	ana.AwaitText("/policies", "#policies", "No policy so far")
	vera.Get("/patching").Says("#patched", due)
	labtest.Must(t, os.WriteFile(file, []byte(text), 0o600))
	vera.AwaitPolicy("nightly", "it is back with its past", func(p api.Policy) bool { return len(p.Maintenances) == 1 && time.Until(*p.NextWindow) > 22*time.Hour })
}

func TestWorkThatLeavesANodeDueHoldsThePolicyUntilAnAdminResumesIt(t *testing.T) {
	pool, first := harness.NewPool(t, labtest.Full)
	pool.Node()
	s := harness.Serve(t, pool.Kubeconfig, withCheckedAction(pool, "echo due", "echo Nothing to do")...)
	ana, omar := s.As(harness.Admin), s.As(harness.Operator)
	isHeldFor := func(words string) func(api.Policy) bool {
		return func(p api.Policy) bool { return strings.Contains(lo.FromPtr(p.HeldBy), words) }
	}

	ana.Post("/api/v1/policies", policyBody(pool, harness.OpenWindow())).Is(http.StatusCreated, `"editedBy":"ana"`, `"when":"check"`, `"minIntervalSeconds":86400`)
	ana.Post("/api/v1/policies", policyBody(pool, harness.OpenWindow())).IsProblem(http.StatusConflict, "policy-exists")
	r := omar.AwaitMaintenanceOf("nightly")
	r.Await("paused: failed queued", "its check says that it is still due")
	omar.AwaitPolicy("nightly", "it waits for that maintenance", isHeldFor("is paused"))
	ana.Post("/api/v1/policies/nightly/resume", "").IsProblem(http.StatusConflict, "policy-state")
	r.Command("cancel")
	omar.AwaitPolicy("nightly", "it is held", isHeldFor("waits for an admin"))
	omar.Get("/patching").Says("#not-patched", first, "Failed", pool.Nodes[1], "Passed over")

	omar.Post("/api/v1/policies/nightly/resume", "").Is(http.StatusForbidden)
	ana.Post("/api/v1/policies/nightly/resume", "").Is(http.StatusOK, `"heldBy":null`)

	folder := restoreOf(t, s)
	s.Kill()
	restored := harness.Serve(t, pool.Kubeconfig, append(withCheckedAction(pool, "echo due", "true"), folder)...).As(harness.Admin)
	restored.Get("/policies/nightly").Says("#held-by", "from a backup").Says("#resume", "Resume")
}

func TestABrokenCheckIsReportedAndItsOutputIsForAdmins(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	chat := listen(t, func(*http.Request) int { return http.StatusOK })
	s := harness.Serve(t, pool.Kubeconfig, append(withCheckedAction(pool, "echo not-due\necho rpmdb is locked\nexit 3", "true"), "--notify-url="+chat.URL)...)

	s.As(harness.Admin).Post("/api/v1/policies", policyBody(pool, harness.OpenWindow())).Is(http.StatusCreated)
	chat.await(t, "their check gives no verdict: "+node)
	s.As(harness.Admin).Get("/policies/nightly").Says("#unknown", node, "It exited with code 3. rpmdb is locked")
	s.As(harness.Operator).Get("/api/v1/patching").Is(http.StatusOK, `"due":[]`, `"node":"`+node+`"`, `"cause":null`)
	harness.AwaitNoActionPods(pool, pool.Name)
}

func TestTheMaintenanceFormLeadsToAPolicyAndItsPreviewRunsNoCheck(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	pool.Run(pool.App("kured").DaemonSet())
	pool.RequireReboot(node)
	s, b := harness.Serve(t, pool.Kubeconfig, "--action-namespace="+pool.Name, "--action-image=nodeyard"), harness.OpenBrowser(t)
	witness, opens := pool.Witness(), time.Now().UTC().Add(3*time.Hour)

	b.SignIn(s.URL, harness.Admin)
	b.Visit(fmt.Sprintf("%s/maintenances/new?labelSelector=%s&afterDrain=action:reboot&windowStart=%s&windowEnd=%s&timeZone=UTC",
		s.URL, pool.Selector(), opens.Format("15:04"), opens.Add(time.Hour).Format("15:04")))
	b.Click("#as-policy")
	b.Fill("#policy-form [name=name]", "nightly")
	b.Click("[name=standingEmptyDir]")
	b.Click("#policy-form [formnovalidate]")
	b.Sees("#standing-consent", "every pod")
	b.Sees(".policy-warning", "kured runs on "+node)
	b.Sees("#unchecked", node)
	b.Sees("#yaml", "deleteEmptyDirData: true")
	if len(pool.Pods("")) > 1 || len(witness.Gone()) > 0 {
		t.Error("the preview has made a pod")
	}
	b.Click("#save-policy")
	b.Sees("#policy-status", "last edited by ana")
	b.Sees("#due table", node)

	// The form keeps what it doesn't show.
	ana := s.As(harness.Admin)
	unshown := `{"maintenance":{` + selecting(pool) + `,"afterDrain":"action","action":"reboot","alertGate":false,"ignoreAlerts":["A"],"options":{"protectedPods":"refuse"},` + harness.WindowFrom(3*time.Hour) + `}}`
	before := harness.Decoded[api.Policy](ana.Do(http.MethodPut, "/api/v1/policies/nightly", unshown).Is(http.StatusOK))
	b.Visit(s.URL + "/policies/nightly/edit")
	b.Click("#save-policy")
	if after := ana.AwaitPolicy("nightly", "it is saved", func(p api.Policy) bool { return p.Edited.After(before.Edited) }); after.YAML != before.YAML {
		t.Errorf("the form has turned\n%s\ninto\n%s", before.YAML, after.YAML)
	}

	// An edit sends back what was read.
	disabled := strings.Replace(ana.Get("/api/v1/policies/nightly").Body, `"enabled":true`, `"enabled":false`, 1)
	ana.Do(http.MethodPut, "/api/v1/policies/nightly", disabled).Is(http.StatusOK, `"nextWindow":null`, `"maintenances":[]`)
	b.Sees("#policy-status", "Disabled")
}
