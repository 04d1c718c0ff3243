package e2e_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// withAction returns the flags for an action "patch", whose pods run in the pool's namespace.
func withAction(pool *labtest.Pool, script string, reboot bool) []string {
	file := harness.WriteFile(pool.T, "patch.yaml", fmt.Sprintf("name: patch\ndescription: Patch it.\nrun: %q\nreboot: %t\n", script, reboot))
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
	s := harness.Serve(t, harness.Killable(pool), append(withAction(pool, "echo <b>Unpacking</b>\napt-get install linux-image-6.2", true), "--node-conditions", "--notify-url="+chat.URL)...)
	nodes := pool.WatchNodes()

	r := s.As(harness.Admin).Maintain(`"match":{"pool":"general"},"reason":"=CVE","maxUnavailable":2,"expect":{"kernelVersion":"6.2"},` + harness.OpenWindow() + runsPatch)
	labtest.Eventually(t, "the first node reboots", func() bool { return pool.Reboots(first) > 0 })
	s.Kill()
	labtest.Eventually(t, "it is back", func() bool { return pool.ReadNode(first).Status.NodeInfo.KernelVersion == "6.2" })
	s.Start()
	r.Await("succeeded: done done skipped", "2 nodes done, 1 already as expected.")

	if most, _ := nodes.Seen(); most != 1 || fmt.Sprint(pool.Reboots(first), pool.Reboots(second), pool.Reboots(patched), pool.Reboots(outside)) != "1 1 0 0" {
		t.Errorf("%d nodes were out at once, and the first two rebooted %d and %d times", most, pool.Reboots(first), pool.Reboots(second))
	}
	if n := r.Now().Nodes[0]; n.Before.KernelVersion != "6.1.0-28" || n.After.KernelVersion != "6.2" || n.Before.BootID == n.After.BootID || !strings.HasPrefix(*n.Log, "<b>Unpacking</b>\n") {
		t.Errorf("it reports %+v, %+v and %q", n.Before, n.After, *n.Log)
	}
	rows, err := csv.NewReader(strings.NewReader(s.As(harness.Viewer).Get(r.Path + "/report.csv").Is(http.StatusOK).Body)).ReadAll()
	if err != nil || len(rows) != 4 || strings.Join(rows[1][5:9], " ") != "true true 6.1.0-28 6.2" || strings.Join(rows[3][5:9], " ") != "true  6.2 " {
		t.Errorf("the report is %q: %v", rows, err)
	}
	page := strings.TrimPrefix(r.Path, "/api/v1")
	r.Get(page).Says("#result-"+first, "As expected", "6.1.0-28 → 6.2", "Yes").Says("#result-"+patched, "Already as expected")
	r.Get(page+"/nodes/"+first+"/output").Says("#output", "<b>Unpacking</b>")
	s.As(harness.Operator).Get(page + "/nodes/" + first + "/output").Is(http.StatusForbidden)
	if body := s.As(harness.Operator).Get(r.Path).Body; strings.Contains(body, "Unpacking") {
		t.Errorf("an operator reads the output: %s", body)
	}
	harness.AwaitNoActionPods(pool, pool.Name)
	harness.AwaitConditions(pool, first, "")
	harness.LeftClean(pool)

	// The first message was written before the kill, and no later one may pass it.
	s.Kill()
	chatIsUp.Store(true)
	s.Start()
	chat.await(t, "ended as succeeded")
	if heard := strings.Split(strings.TrimSpace(chat.all()), "\n"); !strings.Contains(heard[len(heard)-2], "has started, for the action patch on 2 nodes") {
		t.Errorf("the chat heard %q", heard)
	}
}

func TestABadPatchStopsAtTheFirstNode(t *testing.T) {
	pool, first := harness.NewPool(t, labtest.Full)
	second := pool.Node()
	pool.Node()
	s := harness.Serve(t, pool.Kubeconfig, withAction(pool, "echo No space left\nexit 100", true)...)
	ana, omar := s.As(harness.Admin), s.As(harness.Operator)
	request := `"nodes":["` + first + `","` + second + `"],"maxUnavailable":2,"expect":{"kernelVersion":"6.2"}` + runsPatch

	omar.Post("/api/v1/maintenances", "{"+request+"}").IsProblem(http.StatusForbidden, "forbidden", "run actions")
	omar.Get("/api/v1/actions").Is(http.StatusOK, `"name":"reboot"`, `"description":"Patch it.","run":null`)
	ana.Get("/api/v1/actions").Is(http.StatusOK, "exit 100")
	r := ana.Maintain(request)
	r.Await("paused: failed queued", "The script failed. It exited with code 100.", "No space left")
	ana.Get(strings.TrimPrefix(r.Path, "/api/v1")).Says("#output-"+first, "No space left")
	harness.AwaitNoActionPods(pool, pool.Name)

	for _, command := range []string{"/resume", "/nodes/" + first + "/retry", "/nodes/" + first + "/proceed"} {
		omar.Post(r.Path+command, "").IsProblem(http.StatusForbidden, "forbidden")
	}
	omar.Post(r.Path+"/nodes/"+first+"/confirm", "").IsProblem(http.StatusConflict, "maintenance-state")
	for _, command := range []string{"/resume", "/nodes/" + first + "/skip"} {
		ana.Post(r.Path+command, "").IsProblem(http.StatusUnprocessableEntity, "needs-consent", r.Now().Nodes[0].FailedAt.Format(time.RFC3339Nano))
	}
	omar.Post(r.Path+"/cancel", "").Is(http.StatusOK)
	r.Await("cancelled: skipped skipped", `"headline":"The work failed on `+first, "Still cordoned: "+first)
	omar.Get(r.Path+"/report.csv").Is(http.StatusOK, "work failed. The script failed. It exited with code 100.")
	omar.Get("/maintenances").Says("#maintenances", "The work failed on "+first)
	if pool.Reboots(first) > 0 {
		t.Error("it was rebooted after its script had failed")
	}
}

func TestARunningActionStreamsItsOutputAndACancelRemovesItsPod(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "streamed"}))
	node := pool.Node()
	pool.Node()
	s := harness.Serve(t, pool.Kubeconfig, append(withAction(pool, "echo Downloading\nsleep 600", false), "--node-conditions")...)
	b := harness.OpenBrowser(t)
	b.SignIn(s.URL, harness.Admin)
	b.Visit(s.URL + "/maintenances/new?" + url.Values{"node": {node}, "afterDrain": {"action:patch"}}.Encode())
	b.Sees("#action", "The action patch runs as root on 1 node.")
	b.Sees("#outlook", "It starts at once.")
	b.Click("#start-maintenance")
	b.Sees("#output-"+node, "Downloading")

	harness.AwaitConditions(pool, node, "MaintenanceInProgress Drained")
	// The maintenance blocks another drain, and its action's pod doesn't.
	planned := s.As(harness.Viewer).Post("/api/v1/plans", `{"nodes":["`+node+`"]}`).Is(http.StatusOK, `"nodeTaken"`, `"runsAction"`)
	if obstacles := strings.Count(planned.Body, `"blocks":true`); obstacles != 1 {
		t.Errorf("the plan has %d obstacles: %s", obstacles, planned.Body)
	}
	b.Click("#cancel")
	b.Sees("#cancel-maintenance", "stopped midway")
	b.Click("#cancel-maintenance .danger")
	b.Sees("#maintenance-state", "Cancelled")
	harness.AwaitNoActionPods(pool, pool.Name)
	harness.AwaitConditions(pool, node, "Drained")
	s.As(harness.Admin).Post("/api/v1/nodes/"+node+"/uncordon", "").Is(http.StatusOK)
	harness.AwaitConditions(pool, node, "")
}

func TestAScheduledMaintenanceSaysWhenAndTouchesNothingUntilThen(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	pool.Run(pool.App("web").Deployment(2))
	pool.Node()
	chat := listen(t, func(*http.Request) int { return http.StatusOK })
	s := harness.Serve(t, pool.Kubeconfig, "--notify-url="+chat.URL)
	omar, vera := s.As(harness.Operator), s.As(harness.Viewer)
	own := `"nodes":["` + node + `"],"afterDrain":"none",`

	preview := harness.Decoded[api.MaintenancePreview](vera.Post("/api/v1/maintenances?dryRun=true", "{"+own+harness.WindowFrom(3*time.Hour)+"}").Is(http.StatusOK))
	opens := *preview.WaitingFor.Until
	if preview.WaitingFor.Code != maintenance.WaitWindow || time.Until(opens).Round(time.Hour) != 3*time.Hour || !preview.ExpectedEnd.After(opens) {
		t.Errorf("the preview waits for %+v, and ends at %s", preview.WaitingFor, preview.ExpectedEnd)
	}
	r := omar.Maintain(own + harness.WindowFrom(3*time.Hour))
	r.Await("running: queued", `"code":"window"`)
	chat.await(t, "is scheduled, for 1 node. It waits for the window that opens on")
	vera.Get(strings.TrimPrefix(r.Path, "/api/v1")).Says("#maintenance-status", "Scheduled", "window that opens on", "UTC+5:30", "should end about")
	vera.Get("/workloads?namespace="+pool.Name).Says(".next-maintenance", "A maintenance takes "+node+", with 2 pods of it, about")
	vera.Get("/api/v1/workloads?namespace="+pool.Name).Is(http.StatusOK, `"node":"`+node+`","expectedStart":"`+r.Now().WaitingFor.Until.Format(time.RFC3339))
	harness.LeftClean(pool)
	r.Command("cancel")

	notBefore := time.Now().Add(3 * time.Second).Truncate(time.Second)
	r = omar.Maintain(own + `"notBefore":"` + notBefore.Format(time.RFC3339) + `"`)
	r.Await("succeeded: done")
	if d := omar.AwaitEnd(*r.Now().Nodes[0].Drain, drain.Succeeded); d.Started.Before(notBefore) {
		t.Errorf("its drain started at %s, before %s", d.Started, notBefore)
	}
}

func TestTheFormSendsItsScheduleInItsTimeZone(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node(withKernel(pool.Name))
	ana := harness.Serve(t, pool.Kubeconfig).SignedIn(harness.Admin)
	start := time.Now().UTC().AddDate(0, 0, 2).Format("2006-01-02")
	ana.Get("/maintenances/new?kernelVersion="+pool.Name).Says("#steps", pool.Nodes[1]).Says("[name=kernelVersion]", pool.Name+" (1)")
	form := url.Values{
		"node": {node}, "windowStart": {"22:00"}, "windowEnd": {"05:00"}, "day": {"sat", "sun"}, "timeZone": {"Tokyo"}, "notBefore": {start + "T21:00"},
		"deferBlocked": {"true"}, "expectKernelVersion": {"6.2"},
	}

	refused := ana.Submit("/maintenances/new", form).Is(http.StatusBadRequest).Says("#steps", `such as Europe/Berlin or UTC, not "Tokyo"`)
	form = refused.Form("#maintenance-form")
	form.Set("timeZone", "Asia/Tokyo")
	page := ana.Submit("/maintenances/new", form).Is(http.StatusSeeOther).Header.Get("Location")
	ana.Get("/api/v1"+page).Is(http.StatusOK, `"notBefore":"`+start+`T12:00:00Z"`, `"onBlocked":"defer"`, `"expect":{"kernelVersion":"6.2"}`,
		`"window":{"days":["sat","sun"],"start":"22:00","end":"05:00","timeZone":"Asia/Tokyo"}`)
}

func TestABadOvernightRequestIsRefusedByName(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	plain := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	for field, words := range map[string]string{
		`"notBefore":"tonight"`:                                     `RFC 3339, such as`,
		`"notBefore":"2999-01-01T00:00:00Z"`:                        "at most 90 days ahead",
		`"notBefore":"2026-01-01T00:00:00Z"`:                        "Thu 2026-01-01 00:00 UTC, has passed",
		`"onBlocked":"skip"`:                                        "pause or defer",
		`"alertGate":true`:                                          "--prometheus-url",
		`"action":"reboot"`:                                         "needs afterDrain to be action",
		`"match":{"pool":"a"}`:                                      "nodes or a match",
		`"afterDrain":"action","action":"reboot"`:                   "--action-namespace",
		`"expect":{"osImage":"` + strings.Repeat("x", 257) + `"}`:   "at most 256 characters",
		`"window":{"start":"22:00","end":"22:05","timeZone":"UTC"}`: "is likely to take 12m0s, and the window is never open for so long",
	} {
		plain.Post("/api/v1/maintenances", `{"nodes":["`+node+`"],`+field+`}`).IsProblem(http.StatusBadRequest, "bad-maintenance", words)
	}
	plain.Post("/api/v1/maintenances", `{"nodes":["`+node+`"],"window":{}}`).IsProblem(http.StatusBadRequest, "bad-window", "start must be")
	plain.Get("/api/v1/actions").Is(http.StatusOK, `"total":0`)

	talos := pool.Node(func(node *corev1.Node) { node.Status.NodeInfo.OSImage = "Talos (v1.11.2)" })
	pool.Kubectl("label", "namespace", pool.Name, "pod-security.kubernetes.io/enforce=baseline")
	pool.Kubectl("create", "serviceaccount", "default", "--namespace", pool.Name)
	withActions := harness.Serve(t, pool.Kubeconfig, withAction(pool, "true", false)...).As(harness.Admin)
	withActions.Post("/api/v1/maintenances", `{"nodes":["`+node+`"],"afterDrain":"action","action":"rm -rf /"}`).IsProblem(http.StatusBadRequest, "bad-maintenance", "one of reboot, patch")
	withActions.Post("/api/v1/maintenances", `{"nodes":["`+node+`"]`+runsPatch+`}`).IsProblem(http.StatusConflict, "cluster-refused", "violates PodSecurity")
	for _, path := range []string{"/api/v1/maintenances", "/api/v1/maintenances?dryRun=true"} {
		withActions.Post(path, `{"nodes":["`+talos+`"],"afterDrain":"action","action":"reboot"}`).IsProblem(http.StatusBadRequest, "bad-maintenance", talos+" runs Talos")
	}
	harness.LeftClean(pool)
}

func TestBlockedAndBusyNodesGoLastAndOnlyThenAskForAPerson(t *testing.T) {
	pool, blocked := harness.NewPool(t, labtest.Full)
	harness.Guarded(pool)
	busy := pool.Node()
	pool.Run(pool.App("batch").With(lab.BoundTo(busy)).Job(0))
	free := pool.Node()
	r := harness.Serve(t, pool.Kubeconfig).As(harness.Operator).Maintain(selecting(pool) + `,"afterDrain":"none","onBlocked":"defer","options":{"protectedPods":"wait"}`)

	r.Await("running: done draining queued", `"code":"protectedPods"`, "Moved to the back of the queue. Its plan is blocked.")
	if nodes := r.Now().Nodes; nodes[0].Name != free || nodes[1].Name != busy || nodes[2].Name != blocked {
		t.Errorf("the order is %+v", nodes)
	}
	pool.Script(pool.Pods("batch")[0].Name, lab.Behaviour, lab.Completes)
	r.Await("paused: done done failed", "Budget db")
}

func TestAPodThatFitsNowhereWaitsForTheAutoscalersNode(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	pool.Run(pool.Sized("large", "6", "1Gi").Deployment(1))
	pool.Machine(lab.Machine{CPU: "2"})
	omar := harness.Serve(t, pool.Kubeconfig).As(harness.Operator)
	request := `"nodes":["` + node + `"],"afterDrain":"none"`

	omar.Post("/api/v1/maintenances?dryRun=true", "{"+request+"}").Is(http.StatusOK, `"verdict":"blocked"`)
	request += `,"options":{"waitForNewNodes":true}`
	omar.Post("/api/v1/maintenances?dryRun=true", "{"+request+"}").Is(http.StatusOK, `"verdict":"waits"`, `"needsNewNode"`)
	r := omar.Maintain(request)
	r.Await("running: draining")
	omar.AwaitDrain(*r.Now().Nodes[0].Drain, "it waits for a node", func(d api.Drain) bool { return strings.Contains(d.Message, "may need a new node") })
	added := pool.Node()
	r.Await("succeeded: done")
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
	ana := harness.Serve(t, pool.Kubeconfig, "--node-conditions").As(harness.Admin)
	ana.Get("/?q="+foreign).Says("#nodes", "Maintenance planned")
	ana.Get("/api/v1/nodes/"+foreign).Is(http.StatusOK, `"code":"MaintenancePlanned","message":"BIOS on Friday"`)

	r := ana.Maintain(selecting(pool))
	harness.AwaitConditions(pool, first, "MaintenanceInProgress DrainInProgress")
	harness.AwaitConditions(pool, second, "MaintenancePlanned")
	r.Command("cancel")
	harness.AwaitConditions(pool, first, "")
	harness.AwaitConditions(pool, second, "")
	ana.Get("/nodes/"+foreign+"?tab=system").Says("main", "BIOS on Friday")
}
