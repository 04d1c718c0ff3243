package web_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/maintenance"
)

// windowFrom is the field of a daily window of six hours, which opens some time from now.
func windowFrom(opensIn time.Duration) string {
	opens := time.Now().Add(opensIn).In(time.FixedZone("Kolkata", 330*60))
	return fmt.Sprintf(`"window":{"start":%q,"end":%q,"timeZone":"Asia/Kolkata"}`, opens.Format("15:04"), opens.Add(6*time.Hour).Format("15:04"))
}

func openWindow() string { return windowFrom(-time.Hour) }

// awaitConditions waits until just these lifecycle conditions are on the node.
func awaitConditions(pool *labtest.Pool, node, want string) {
	pool.T.Helper()
	var got []string
	if !labtest.Soon(func() bool {
		got = nil
		present := pool.ReadNode(node).Status.Conditions
		for _, lifecycle := range cluster.LifecycleConditions {
			if slices.ContainsFunc(present, func(c corev1.NodeCondition) bool { return c.Type == lifecycle.Type }) {
				got = append(got, string(lifecycle.Type))
			}
		}
		return strings.Join(got, " ") == want
	}) {
		pool.T.Fatalf("%s has the conditions %v, want %s", node, got, want)
	}
}

func awaitNoActionPods(pool *labtest.Pool, namespace string) {
	pool.T.Helper()
	labtest.Eventually(pool.T, "the action's pods are gone", func() bool {
		pods, err := pool.Client.CoreV1().Pods(namespace).List(pool.T.Context(), metav1.ListOptions{LabelSelector: cluster.ActionLabel})
		return err == nil && len(pods.Items) == 0
	})
}

// withAction returns the flags for an action "patch", whose pods run in the pool's namespace.
func withAction(pool *labtest.Pool, script string, reboot bool) []string {
	file := writeFile(pool.T, "patch.yaml", fmt.Sprintf("name: patch\ndescription: Patch it.\nrun: %q\nreboot: %t\n", script, reboot))
	return []string{"--action-namespace=" + pool.Name, "--action-image=nodeyard", "--actions-dir=" + filepath.Dir(file)}
}

const runsPatch = `,"afterDrain":"action","action":"patch"`

func withKernel(version string) func(*corev1.Node) {
	return func(node *corev1.Node) { node.Status.NodeInfo.KernelVersion = version }
}

func TestAPoolIsPatchedOnceThroughAKillAndEndsWithAReport(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "patched"}))
	inPool := func(node *corev1.Node) { node.Labels["karpenter.sh/nodepool"] = "general" }
	first, second, patched := pool.Node(inPool), pool.Node(inPool), pool.Node(inPool, withKernel("6.2"))
	outside := pool.Node()
	web := pool.App("web")
	pool.Run(web.Deployment(4), web.Budget(1))
	var chatIsUp atomic.Bool
	chat := listen(t, func(*http.Request) int {
		return map[bool]int{false: http.StatusBadGateway, true: http.StatusOK}[chatIsUp.Load()]
	})
	s := serve(t, killable(pool), append(withAction(pool, "echo <b>Unpacking</b>\napt-get install linux-image-6.2", true), "--node-conditions", "--notify-url="+chat.URL)...)
	nodes := pool.WatchNodes()

	r := s.as(admin).maintain(`"match":{"pool":"general"},"reason":"=CVE","maxUnavailable":2,"expect":{"kernelVersion":"6.2"},` + openWindow() + runsPatch)
	labtest.Eventually(t, "the first node reboots", func() bool { return pool.Reboots(first) > 0 })
	s.Kill()
	labtest.Eventually(t, "it is back", func() bool { return pool.ReadNode(first).Status.NodeInfo.KernelVersion == "6.2" })
	s.start()
	r.await("succeeded: done done skipped", "2 nodes done, 1 already as expected.")

	if most, _ := nodes.Seen(); most != 1 || fmt.Sprint(pool.Reboots(first), pool.Reboots(second), pool.Reboots(patched), pool.Reboots(outside)) != "1 1 0 0" {
		t.Errorf("%d nodes were out at once, and the first two rebooted %d and %d times", most, pool.Reboots(first), pool.Reboots(second))
	}
	if n := r.now().Nodes[0]; n.Before.KernelVersion != "6.1.0-28" || n.After.KernelVersion != "6.2" || n.Before.BootID == n.After.BootID || !strings.HasPrefix(*n.Log, "<b>Unpacking</b>\n") {
		t.Errorf("it reports %+v, %+v and %q", n.Before, n.After, *n.Log)
	}
	rows, err := csv.NewReader(strings.NewReader(s.as(viewer).get(r.path + "/report.csv").is(http.StatusOK).body)).ReadAll()
	if err != nil || len(rows) != 4 || strings.Join(rows[1][5:9], " ") != "true true 6.1.0-28 6.2" || strings.Join(rows[3][5:9], " ") != "true  6.2 " {
		t.Errorf("the report is %q: %v", rows, err)
	}
	page := strings.TrimPrefix(r.path, "/api/v1")
	r.get(page).says("#result-"+first, "As expected", "6.1.0-28 → 6.2", "Yes").says("#result-"+patched, "Already as expected")
	r.get(page+"/nodes/"+first+"/output").says("#output", "<b>Unpacking</b>")
	s.as(operator).get(page + "/nodes/" + first + "/output").is(http.StatusForbidden)
	if body := s.as(operator).get(r.path).body; strings.Contains(body, "Unpacking") {
		t.Errorf("an operator reads the output: %s", body)
	}
	awaitNoActionPods(pool, pool.Name)
	awaitConditions(pool, first, "")
	leftClean(pool)

	// The first message was written before the kill, and no later one may pass it.
	s.Kill()
	chatIsUp.Store(true)
	s.start()
	chat.await(t, "ended as succeeded")
	if heard := strings.Split(strings.TrimSpace(chat.all()), "\n"); !strings.Contains(heard[len(heard)-2], "has started, for the action patch on 2 nodes") {
		t.Errorf("the chat heard %q", heard)
	}
}

func TestABadPatchStopsAtTheFirstNode(t *testing.T) {
	pool, first := newPool(t, labtest.Full)
	second := pool.Node()
	pool.Node()
	s := serve(t, pool.Kubeconfig, withAction(pool, "echo No space left\nexit 100", true)...)
	ana, omar := s.as(admin), s.as(operator)
	request := `"nodes":["` + first + `","` + second + `"],"maxUnavailable":2,"expect":{"kernelVersion":"6.2"}` + runsPatch

	omar.post("/api/v1/maintenances", "{"+request+"}").isProblem(http.StatusForbidden, "forbidden", "run actions")
	omar.get("/api/v1/actions").is(http.StatusOK, `"name":"reboot"`, `"description":"Patch it.","run":null`)
	ana.get("/api/v1/actions").is(http.StatusOK, "exit 100")
	r := ana.maintain(request)
	r.await("paused: failed queued", "The script failed. It exited with code 100.", "No space left")
	ana.get(strings.TrimPrefix(r.path, "/api/v1")).says("#output-"+first, "No space left")
	awaitNoActionPods(pool, pool.Name)

	for _, command := range []string{"/resume", "/nodes/" + first + "/retry", "/nodes/" + first + "/proceed"} {
		omar.post(r.path+command, "").isProblem(http.StatusForbidden, "forbidden")
	}
	omar.post(r.path+"/nodes/"+first+"/confirm", "").isProblem(http.StatusConflict, "maintenance-state")
	omar.post(r.path+"/cancel", "").is(http.StatusOK)
	r.await("cancelled: skipped skipped", "Still cordoned: "+first)
	if pool.Reboots(first) > 0 {
		t.Error("it was rebooted after its script had failed")
	}
}

func TestARunningActionStreamsItsOutputAndACancelRemovesItsPod(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "streamed"}))
	node := pool.Node()
	pool.Node()
	s := serve(t, pool.Kubeconfig, append(withAction(pool, "echo Downloading\nsleep 600", false), "--node-conditions")...)
	b := openBrowser(t)
	b.signIn(s.URL, admin)
	b.visit(s.URL + "/maintenances/new?" + url.Values{"node": {node}, "afterDrain": {"action:patch"}}.Encode())
	b.sees("#action", "The action patch runs as root on 1 node.")
	b.sees("#outlook", "It starts at once.")
	b.click("#start-maintenance")
	b.sees("#output-"+node, "Downloading")

	awaitConditions(pool, node, "MaintenanceInProgress Drained")
	s.as(viewer).post("/api/v1/plans", `{"nodes":["`+node+`"]}`).is(http.StatusOK, `"verdict":"ready"`, `"runsAction"`)
	b.click("#cancel")
	b.sees("#cancel-maintenance", "stopped midway")
	b.click("#cancel-maintenance .danger")
	b.sees("#maintenance-state", "Cancelled")
	awaitNoActionPods(pool, pool.Name)
	awaitConditions(pool, node, "Drained")
	s.as(admin).post("/api/v1/nodes/"+node+"/uncordon", "").is(http.StatusOK)
	awaitConditions(pool, node, "")
}

func TestAScheduledMaintenanceSaysWhenAndTouchesNothingUntilThen(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	pool.Run(pool.App("web").Deployment(2))
	pool.Node()
	chat := listen(t, func(*http.Request) int { return http.StatusOK })
	s := serve(t, pool.Kubeconfig, "--notify-url="+chat.URL)
	omar, vera := s.as(operator), s.as(viewer)
	own := `"nodes":["` + node + `"],"afterDrain":"none",`

	preview := decoded[api.MaintenancePreview](vera.post("/api/v1/maintenances?dryRun=true", "{"+own+windowFrom(3*time.Hour)+"}").is(http.StatusOK))
	opens := *preview.WaitingFor.Until
	if preview.WaitingFor.Code != maintenance.WaitWindow || time.Until(opens).Round(time.Hour) != 3*time.Hour || !preview.ExpectedEnd.After(opens) {
		t.Errorf("the preview waits for %+v, and ends at %s", preview.WaitingFor, preview.ExpectedEnd)
	}
	r := omar.maintain(own + windowFrom(3*time.Hour))
	r.await("running: queued", `"code":"window"`)
	chat.await(t, "is scheduled, for 1 node. It waits for the window that opens on")
	vera.get(strings.TrimPrefix(r.path, "/api/v1")).says("#maintenance-status", "Scheduled", "window that opens on", "IST", "should end about")
	vera.get("/workloads?namespace="+pool.Name).says(".next-maintenance", "A maintenance takes "+node+", with 2 pods of it, about")
	vera.get("/api/v1/workloads?namespace="+pool.Name).is(http.StatusOK, `"node":"`+node+`","expectedStart":"`+r.now().WaitingFor.Until.Format(time.RFC3339))
	leftClean(pool)
	r.command("cancel")

	notBefore := time.Now().Add(3 * time.Second).Truncate(time.Second)
	r = omar.maintain(own + `"notBefore":"` + notBefore.Format(time.RFC3339) + `"`)
	r.await("succeeded: done")
	if d := omar.awaitEnd(*r.now().Nodes[0].Drain, drain.Succeeded); d.Started.Before(notBefore) {
		t.Errorf("its drain started at %s, before %s", d.Started, notBefore)
	}
}

func TestTheFormSendsItsScheduleInItsTimeZone(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Node(withKernel(pool.Name))
	ana := serve(t, pool.Kubeconfig).signedIn(admin)
	start := time.Now().UTC().AddDate(0, 0, 2).Format("2006-01-02")
	ana.get("/maintenances/new?kernelVersion="+pool.Name).says("#steps", pool.Nodes[1]).says("[name=kernelVersion]", pool.Name+" (1)")
	form := url.Values{
		"node": {node}, "windowStart": {"22:00"}, "windowEnd": {"05:00"}, "day": {"sat", "sun"}, "timeZone": {"Tokyo"}, "notBefore": {start + "T21:00"},
		"deferBlocked": {"true"}, "expectKernelVersion": {"6.2"},
	}

	refused := ana.submit("/maintenances/new", form).is(http.StatusBadRequest).says("#steps", `such as Europe/Berlin or UTC, not "Tokyo"`)
	form = refused.form("#maintenance-form")
	form.Set("timeZone", "Asia/Tokyo")
	page := ana.submit("/maintenances/new", form).is(http.StatusSeeOther).header.Get("Location")
	ana.get("/api/v1"+page).is(http.StatusOK, `"notBefore":"`+start+`T12:00:00Z"`, `"onBlocked":"defer"`, `"expect":{"kernelVersion":"6.2"}`,
		`"window":{"days":["sat","sun"],"start":"22:00","end":"05:00","timeZone":"Asia/Tokyo"}`)
}

func TestABadOvernightRequestIsRefusedByName(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Node()
	plain := serve(t, pool.Kubeconfig).as(admin)
	for field, words := range map[string]string{
		`"notBefore":"tonight"`:                                     `RFC 3339, such as`,
		`"notBefore":"2999-01-01T00:00:00Z"`:                        "at most 90 days ahead",
		`"onBlocked":"skip"`:                                        "pause or defer",
		`"alertGate":true`:                                          "--prometheus-url",
		`"action":"reboot"`:                                         "needs afterDrain to be action",
		`"match":{"pool":"a"}`:                                      "nodes or a match",
		`"afterDrain":"action","action":"reboot"`:                   "--action-namespace",
		`"expect":{"osImage":"` + strings.Repeat("x", 257) + `"}`:   "at most 256 characters",
		`"window":{"start":"22:00","end":"22:05","timeZone":"UTC"}`: "is likely to take 12m0s, and the window is never open for so long",
	} {
		plain.post("/api/v1/maintenances", `{"nodes":["`+node+`"],`+field+`}`).isProblem(http.StatusBadRequest, "bad-maintenance", words)
	}
	plain.post("/api/v1/maintenances", `{"nodes":["`+node+`"],"window":{}}`).isProblem(http.StatusBadRequest, "bad-window", "start must be")
	plain.get("/api/v1/actions").is(http.StatusOK, `"total":0`)

	pool.Kubectl("label", "namespace", pool.Name, "pod-security.kubernetes.io/enforce=baseline")
	pool.Kubectl("create", "serviceaccount", "default", "--namespace", pool.Name)
	withActions := serve(t, pool.Kubeconfig, withAction(pool, "true", false)...).as(admin)
	withActions.post("/api/v1/maintenances", `{"nodes":["`+node+`"],"afterDrain":"action","action":"rm -rf /"}`).isProblem(http.StatusBadRequest, "bad-maintenance", "one of reboot, patch")
	withActions.post("/api/v1/maintenances", `{"nodes":["`+node+`"]`+runsPatch+`}`).isProblem(http.StatusConflict, "cluster-refused", "violates PodSecurity")
	leftClean(pool)
}

func TestTheAlertGateFollowsARealPrometheus(t *testing.T) {
	pool, first := newPool(t, labtest.Bare)
	second := pool.Node()
	var exposed atomic.Value
	expose := func(labels string) { exposed.Store("broken{" + labels + "} 1\n") }
	expose(`severity="critical",service="checkout"`)
	target := listenWith(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = fmt.Fprint(w, exposed.Load(), `broken{severity="warning"} 1`, "\n")
	})
	rules := writeFile(t, "rules.yml", `{groups: [{name: all, rules: [{alert: Broken, expr: broken}]}]}`)
	config := writeFile(t, "prometheus.yml", fmt.Sprintf(`{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q],
		scrape_configs: [{job_name: target, static_configs: [{targets: [%q]}]}]}`, rules, target.Listener.Addr()))
	address := freeAddress(t)
	r := serve(t, pool.Kubeconfig, "--prometheus-url=http://"+address).as(operator).maintain(selecting(pool) + `,"alertGate":true`)

	r.await("running: queued queued", `"code":"alerts"`, "Prometheus gives no answer")
	r.command("pause")
	prometheus := startPrometheus(t, config, address)
	labtest.Eventually(t, "the alert fires", func() bool {
		return strings.Contains(client{t: t, base: "http://" + address}.get("/api/v1/query?query=ALERTS").body, "checkout")
	})
	r.command("resume")
	r.await("running: queued queued", "Alerts are firing: Broken.")

	expose(`severity="critical",node="` + first + `"`)
	r.await("running: waiting queued", `"waitingFor":null`)
	prometheus.Kill()
	r.command("nodes", first, "confirm")
	r.await("running: done queued", "Prometheus gives no answer")
	if pool.ReadNode(first).Spec.Unschedulable || pool.ReadNode(second).Spec.Unschedulable {
		t.Error("a node is cordoned")
	}
}

func startPrometheus(t *testing.T, config, address string) *lab.Process {
	t.Helper()
	folder := t.TempDir()
	command := exec.Command(findProgram(t, "prometheus"), "--config.file", config, "--storage.tsdb.path", folder, "--web.listen-address", address)
	process, err := lab.StartProcess(command, filepath.Join(folder, "log"))
	labtest.Must(t, err)
	t.Cleanup(process.Kill)
	awaitListening(t, address)
	return process
}

func TestBlockedAndBusyNodesGoLastAndOnlyThenAskForAPerson(t *testing.T) {
	pool, blocked := newPool(t, labtest.Full)
	guarded(pool)
	busy := pool.Node()
	pool.Run(pool.App("batch").With(lab.BoundTo(busy)).Job(0))
	free := pool.Node()
	r := serve(t, pool.Kubeconfig).as(operator).maintain(selecting(pool) + `,"afterDrain":"none","onBlocked":"defer","options":{"protectedPods":"wait"}`)

	r.await("running: done draining queued", `"code":"protectedPods"`, "Moved to the back of the queue. Its plan is blocked.")
	if nodes := r.now().Nodes; nodes[0].Name != free || nodes[1].Name != busy || nodes[2].Name != blocked {
		t.Errorf("the order is %+v", nodes)
	}
	pool.Script(pool.Pods("batch")[0].Name, lab.Behaviour, lab.Completes)
	r.await("paused: done done failed", "Budget db")
}

func TestAPodThatFitsNowhereWaitsForTheAutoscalersNode(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	pool.Run(pool.Sized("large", "6", "1Gi").Deployment(1))
	pool.Machine(lab.Machine{CPU: "2"})
	omar := serve(t, pool.Kubeconfig).as(operator)
	request := `"nodes":["` + node + `"],"afterDrain":"none"`

	omar.post("/api/v1/maintenances?dryRun=true", "{"+request+"}").is(http.StatusOK, `"verdict":"blocked"`)
	request += `,"options":{"waitForNewNodes":true}`
	omar.post("/api/v1/maintenances?dryRun=true", "{"+request+"}").is(http.StatusOK, `"verdict":"waits"`, `"needsNewNode"`)
	r := omar.maintain(request)
	r.await("running: draining")
	omar.awaitDrain(*r.now().Nodes[0].Drain, "it waits for a node", func(d api.Drain) bool { return strings.Contains(d.Message, "may need a new node") })
	added := pool.Node()
	r.await("succeeded: done")
	if pods := pool.PodsOn(added); len(pods) != 1 {
		t.Errorf("the new node has %d pods", len(pods))
	}
}

func TestConditionsFollowTheWorkAndLeaveAnotherToolsAlone(t *testing.T) {
	t.Parallel()
	// Its own lab, since a server clears the conditions of work that it doesn't know.
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "conditions", APIServerOnly: true}))
	first, second := pool.Node(), pool.Node()
	foreign := pool.Node(func(node *corev1.Node) {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeMaintenancePlanned, Status: corev1.ConditionTrue, Reason: "Firmware", Message: "BIOS on Friday"})
	})
	pool.Run(labtest.Managed(pool.App("slow").Annotated(lab.StopAfter, "1h"), first))
	ana := serve(t, pool.Kubeconfig, "--node-conditions").as(admin)
	ana.get("/?q="+foreign).says("#nodes", "Maintenance planned")
	ana.get("/api/v1/nodes/"+foreign).is(http.StatusOK, `"code":"MaintenancePlanned","message":"BIOS on Friday"`)

	r := ana.maintain(selecting(pool))
	awaitConditions(pool, first, "MaintenanceInProgress DrainInProgress")
	awaitConditions(pool, second, "MaintenancePlanned")
	r.command("cancel")
	awaitConditions(pool, first, "")
	awaitConditions(pool, second, "")
	ana.get("/nodes/"+foreign).says("main", "BIOS on Friday")
}
