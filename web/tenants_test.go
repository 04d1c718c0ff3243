package web_test

import (
	"net/http"
	"net/url"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
)

var (
	listPods   = labtest.Allow("list", "pods")
	patchNodes = labtest.Allow("patch", "nodes")
	evictPods  = labtest.Allow("create", "pods/eviction")
)

// serveTenants lets the admin do everything. The operator and the viewer have only what the test grants them.
// Users and groups get the pool's name as their prefix, so that tests can share a lab.
func serveTenants(pool *labtest.Pool, kubeconfig string, args ...string) *server {
	pool.T.Helper()
	grantUser(pool, "ana", "", labtest.Allow("*", "*"))
	return serve(pool.T, kubeconfig, append(args, "--authorization=kubernetes", "--rbac-user-prefix="+pool.Name+":", "--rbac-groups-prefix="+pool.Name+"-group:")...)
}

func grantUser(pool *labtest.Pool, user, namespace string, rules ...rbacv1.PolicyRule) (revoke func()) {
	pool.T.Helper()
	return pool.Grant(rbacv1.UserKind, pool.Name+":"+user, namespace, rules...)
}

func grantGroup(pool *labtest.Pool, group, namespace string, rules ...rbacv1.PolicyRule) (revoke func()) {
	pool.T.Helper()
	return pool.Grant(rbacv1.GroupKind, pool.Name+"-group:"+group, namespace, rules...)
}

// twoTenants runs the pod own in the pool's namespace, and theirs in another, on one node.
func twoTenants(t *testing.T) (pool, others *labtest.Pool, node string) {
	pool, node = newPool(t, labtest.Bare)
	others = labtest.NewPool(t, pool.Lab)
	pool.Run(labtest.Managed(pool.Sized("own", "100m", "100Mi"), node))
	others.Run(labtest.Managed(lab.NewApp(others.Name, "theirs", "300m", "300Mi"), node))
	return pool, others, node
}

func TestATenantSeesTheirOwnPodsAndTheRestAsOneRow(t *testing.T) {
	pool, _, node := twoTenants(t)
	revoke := grantGroup(pool, "shop", pool.Name, listPods)
	s := serveTenants(pool, pool.Kubeconfig, "--anonymous=viewer", "--read-only")
	labtest.Must(t, os.WriteFile(s.TokensFile, []byte(tokens+"member,mia,viewer,staff shop\n"), 0o600))
	mia := s.as("member")
	mia.awaitText("/", ".who", "mia")

	own, whole := mia.node(node), s.as(admin).node(node)
	if len(own.Pods) != 1 || own.Pods[0].Name != "own" || len(whole.Pods) != 2 || own.PodCount != 2 || !reflect.DeepEqual(own.Resources, whole.Resources) {
		t.Errorf("a tenant gets %+v, and an admin %+v", own, whole)
	}
	if rows := own.Namespaces; len(rows) != 2 || rows[1].Name != "other tenants" || rows[1].Requests["cpu"] != 300 || rows[1].PodCount != 1 {
		t.Errorf("the namespaces are %+v", rows)
	}
	mia.get("/nodes/"+node).says("#pods", "own").says("#other-tenants", "1 pod of other tenants", "300m")
	mia.post("/api/v1/plans", `{"nodes":["`+node+`"]}`).is(http.StatusOK, `"otherPods":1`, `"name":"own"`)
	for _, stranger := range []client{s.as(viewer), s.as("")} {
		stranger.get("/nodes/"+node).says("#other-tenants", "2 pods of other tenants", "400m")
		stranger.get("/workloads").says("#workloads", "in no namespace")
	}

	live := mia.socket("/api/v1/live")
	revoke()
	closesAsUnwelcome(t, live)
	if pods := mia.node(node).Pods; len(pods) > 0 {
		t.Errorf("without the right, a tenant gets %+v", pods)
	}
}

func TestAChangeTakesTheRightsThatKubectlWouldNeed(t *testing.T) {
	pool, others, node := twoTenants(t)
	second := pool.Node()
	grantUser(pool, "omar", pool.Name, listPods)
	grantUser(pool, "vera", "", labtest.Allow("*", "*"))
	s := serveTenants(pool, pool.Kubeconfig)
	omar, drainAll := s.as(operator), `{"node":"`+node+`"}`
	denied := func(path, body, right string) {
		t.Helper()
		omar.post("/api/v1"+path, body).isProblem(http.StatusForbidden, "rbac-denied", pool.Name+":omar", right)
	}

	s.as(viewer).post("/api/v1/nodes/"+node+"/cordon", "").isProblem(http.StatusForbidden, "forbidden", "role operator")
	denied("/nodes/"+node+"/cordon", "", "patch nodes")
	denied("/bulk", `{"action":"cordon","nodes":["`+node+`"]}`, "patch nodes")
	denied("/drains", drainAll, "patch nodes")
	denied("/nodes/"+node+"/evict", `{"namespace":"`+pool.Name+`","name":"own"}`, "create pods/eviction")
	omar.post("/api/v1/nodes/"+node+"/evict", `{"namespace":"`+others.Name+`","name":"theirs"}`).isProblem(http.StatusNotFound, "pod-not-found")
	if buttons := omar.get("/nodes/" + node).text("#node-heading"); strings.Contains(buttons, "Cordon") {
		t.Errorf("the page offers %q", buttons)
	}

	oneNode := patchNodes
	oneNode.ResourceNames = []string{node}
	grantUser(pool, "omar", "", oneNode)
	grantUser(pool, "omar", pool.Name, evictPods)
	denied("/nodes/"+second+"/cordon", "", "patch nodes")
	denied("/maintenances", `{"nodes":["`+node+`"]}`, "patch nodes")
	denied("/drains", drainAll, "create pods/eviction for every pod")
	leftClean(pool)

	// The selector matches both pods.
	partial := omar.awaitEnd(omar.drain(node, `"podSelector":"app"`).ID, drain.Succeeded)
	if len(pool.Pods("own")) != 0 || len(others.Pods("theirs")) != 1 || partial.OtherPods != 1 || !strings.HasPrefix(*partial.Headline, "Not drained") {
		t.Errorf("the drain with a selector is %+v", partial)
	}
	grantUser(pool, "omar", others.Name, evictPods)
	if whole := omar.awaitEnd(omar.drain(node, "").ID, drain.Succeeded); len(whole.Pods) != 0 || len(others.Pods("theirs")) != 0 {
		t.Errorf("the whole drain is %+v", whole)
	}
	s.as(admin).get("/audit?q=omar+refused").says("#audit", "patch nodes")
}

func TestADrainLeavesAPodThatArrivesFromAnotherTenant(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	others := labtest.NewPool(t, pool.Lab)
	pool.Run(labtest.Managed(pool.App("slow").Annotated(lab.StopAfter, "1h"), node))
	grantUser(pool, "omar", "", patchNodes)
	grantUser(pool, "omar", pool.Name, listPods, evictPods)
	s := serveTenants(pool, pool.Kubeconfig)

	id := s.as(operator).drain(node, `"gracePeriodSeconds":3600`).ID
	others.Run(labtest.Managed(lab.NewApp(others.Name, "late", "1m", ""), node))
	s.as(admin).awaitText("/drains/"+id, "#drain-pods", "create pods/eviction in namespace "+others.Name)
	pool.DeletePod("slow")
	if d := s.as(operator).awaitEnd(id, drain.Failed); !strings.HasSuffix(d.Message, "1 pod left on the node.") || others.Pod("late").DeletionTimestamp != nil {
		t.Errorf("the drain is %+v", d)
	}
}

func TestAMaintenanceAsksAgainBeforeEachNodeEvenAfterARestart(t *testing.T) {
	pool, first := newPool(t, labtest.Bare)
	second := pool.Node()
	labtest.NewPool(t, pool.Lab).Node()
	pool.Run(pool.App("bare").With(lab.BoundTo(second)).Pod())
	grantGroup(pool, "on-call", "", patchNodes, listPods)
	revoke := grantGroup(pool, "on-call", pool.Name, evictPods)
	grantUser(pool, "omar", "", patchNodes)
	s := serveTenants(pool, pool.Kubeconfig)
	labtest.Must(t, os.WriteFile(s.TokensFile, []byte(tokens+"member,mia,operator,on-call\n"), 0o600))
	mia := s.as("member")
	mia.awaitText("/", ".who", "mia")

	r := mia.maintain(selecting(pool) + `,"options":{"force":true}`)
	r.await("running: waiting queued")
	s.Kill()
	revoke()
	s.start()
	r.command("nodes", first, "confirm")
	r.await("paused: done failed", pool.Name+":mia", "create pods/eviction")
	s.as(operator).post(r.path+"/resume", "").isProblem(http.StatusForbidden, "rbac-denied", pool.Name+":omar")
	s.as(operator).post(r.path+"/nodes/"+second+"/skip", "").isProblem(http.StatusForbidden, "rbac-denied", pool.Name+":omar")
	s.as(operator).get(r.path).is(http.StatusOK, "create pods/eviction")
	if pool.ReadNode(second).Spec.Unschedulable || len(pool.Pods("bare")) != 1 {
		t.Error("the second node was touched")
	}

	grantGroup(pool, "on-call", pool.Name, evictPods)
	r.command("resume")
	r.await("running: done waiting")
}

func TestRestoredWorkIsResumedOnlyByWhoCouldStartIt(t *testing.T) {
	pool, drained := newPool(t, labtest.Bare)
	downed := pool.Node()
	pool.Node()
	for _, node := range []string{drained, downed} {
		pool.Run(labtest.Managed(pool.App("slow-"+node).Annotated(lab.StopAfter, "1h"), node))
	}
	before := serveTenants(pool, pool.Kubeconfig)
	id := before.as(admin).drain(drained, `"gracePeriodSeconds":3600`).ID
	before.as(admin).addHost(downed, "")
	before.as(admin).post("/api/v1/hosts/"+downed+"/down", `{"options":{"gracePeriodSeconds":3600}}`).is(http.StatusAccepted)
	folder := restoreOf(t, before)
	before.Kill()
	pool.Run(labtest.Managed(pool.App("late"), drained))

	grantUser(pool, "tess", "", patchNodes, listPods)
	s := serveTenants(pool, pool.Kubeconfig, folder, "--tokens-file", writeFile(t, "tokens", tokens+"second-admin,tess,admin\n"))
	s.as(admin).awaitDrain(id, "it waits", func(d api.Drain) bool { return d.Restored })
	s.as("second-admin").post("/api/v1/drains/"+id+"/resume", "").isProblem(http.StatusForbidden, "rbac-denied", "create pods/eviction")
	s.as("second-admin").post("/api/v1/hosts/"+downed+"/resume", "").isProblem(http.StatusForbidden, "rbac-denied")
	s.as(admin).post("/api/v1/drains/"+id+"/resume", "").is(http.StatusOK)
	s.as(admin).post("/api/v1/hosts/"+downed+"/resume", "").is(http.StatusOK)
}

func TestATenantIsToldWhenAnotherLosesWork(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Node()
	pool.Run(pool.App("bare").With(lab.BoundTo(node)).Pod())
	s := serveTenants(pool, pool.Kubeconfig)
	s.as(viewer).post("/api/v1/plans", `{"nodes":["`+node+`"],"options":{"force":true}}`).is(http.StatusOK, "A pod of another tenant would lose its work.")
	s.as(viewer).get("/nodes/"+node+"/drain").says("main", "Needs consent", "A pod of another tenant blocks the drain.")
}

func TestWithoutReviewsNothingIsShownOrChangedAndNobodyIsImpersonated(t *testing.T) {
	pool, _, node := twoTenants(t)
	var broken atomic.Bool
	s := serveTenants(pool, labtest.Kubeconfig(t, labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("Impersonate-User")+r.Header.Get("Impersonate-Group") != "" {
			t.Errorf("%s impersonates", r.URL)
		}
		if broken.Load() && strings.HasSuffix(r.URL.Path, "/subjectaccessreviews") {
			http.Error(w, "broken", http.StatusInternalServerError)
			return
		}
		server.ServeHTTP(w, r)
	})))

	s.as(admin).post("/api/v1/nodes/"+node+"/uncordon", "").is(http.StatusOK)
	broken.Store(true)
	s.as(admin).post("/api/v1/nodes/"+node+"/cordon", "").isProblem(http.StatusServiceUnavailable, "authorization-unavailable")
	s.as(viewer).get("/nodes/"+node).is(http.StatusServiceUnavailable, "nothing is shown")
	leftClean(pool)
	broken.Store(false)
	s.as(viewer).awaitText("/nodes/"+node, "#other-tenants", "2 pods")

	_, account := pool.Account(labtest.Allow("get list watch", "nodes", "pods", "namespaces"))
	refused := launch(t, nil, "--kubeconfig", labtest.Kubeconfig(t, account), "--listen=127.0.0.1:0", "--data-dir", t.TempDir(), "--authorization=kubernetes")
	if code := refused.ExitCode(); code != 1 || !strings.Contains(refused.Output(), "may not create subjectaccessreviews") {
		t.Errorf("without the permission it exits with %d: %s", code, refused.Output())
	}
}

func TestATenantsWorkloadsAndHowEachIsDoing(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	first := pool.Machine(lab.Machine{Labels: labels.Set{corev1.LabelTopologyZone: "east"}})
	web := pool.Sized("web", "200m", "100Mi")
	pool.Run(web.Deployment(2), pool.App("single").StatefulSet(1))
	pool.Machine(lab.Machine{Labels: labels.Set{corev1.LabelTopologyZone: "west"}})
	restarted := `{"status":{"containerStatuses":[{"name":"web","restartCount":3,"lastState":{"terminated":{"exitCode":137,"reason":"OOMKilled","finishedAt":"2026-01-02T03:00:00Z"}}}]}}`
	pool.Kubectl("patch", "pod", "-n", pool.Name, pool.Pods("web")[0].Name, "--subresource=status", "--type=merge", "-p", restarted)
	grantUser(pool, "vera", pool.Name, listPods)
	s := serveTenants(pool, pool.Kubeconfig)
	vera, page := s.as(viewer), "/workloads/"+pool.Name+"/Deployment/web"

	vera.get("/workloads").says("h1", "Your workloads").says("#workloads", "Deployment/web", "StatefulSet/single")
	for _, query := range []url.Values{{"podSelector": {"app=web"}}, {"q": {"app in (web)"}}} {
		if found := decoded[api.List[api.Workload]](vera.get("/api/v1/workloads?" + query.Encode())); found.Total != 1 || found.Items[0].Name != "Deployment/web" {
			t.Errorf("%s finds %+v", query.Encode(), found)
		}
	}
	vera.get("/workloads?podSelector=a+in+b").is(http.StatusBadRequest, "is not valid", `value="a in b"`)
	vera.awaitText(page, ".use-cpu", "Requests 400m, and uses").says("#workload", "2 of 2 Ready").says(".spread", "All on one node", "2 in east").
		says(".restarts", "3 restarts", "OOMKilled").says(".survival", "Has an outage", first, "no PodDisruptionBudget").says(".next-affected", "No maintenance")

	pool.Run(web.Budget(1))
	s.as(admin).maintain(`"nodes":["` + first + `"],"notBefore":"` + time.Now().Add(time.Hour).Format(time.RFC3339) + `"`)
	vera.awaitText(page, ".survival", "Survives").says(".next-affected", "A maintenance takes "+first, "2 pods")
	detail := decoded[api.WorkloadDetail](vera.get("/api/v1" + page).is(http.StatusOK))
	if detail.ReadyPods != 2 || detail.Restarts.Count != 3 || detail.Usage.Pods != 2 || detail.IfDrained.Effect != plan.EffectSurvives || detail.NextMaintenance.Node != first {
		t.Errorf("the API says %+v", detail)
	}
	s.as(operator).get("/api/v1"+page).isProblem(http.StatusNotFound, "workload-not-found")
}

func TestNoActionPodIsTriedForACallerWhomKubernetesRefuses(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Node()
	var tried atomic.Bool
	kubeconfig := labtest.Kubeconfig(t, labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pods") {
			tried.Store(true)
		}
		server.ServeHTTP(w, r)
	}))
	grantUser(pool, "tess", "", patchNodes, listPods)
	s := serveTenants(pool, kubeconfig, "--action-namespace="+pool.Name, "--action-image=nodeyard", "--tokens-file", writeFile(t, "tokens", tokens+"second-admin,tess,admin\n"))
	body := `{` + naming(node) + `,"afterDrain":"action","action":"reboot","notBefore":"` + time.Now().Add(time.Hour).Format(time.RFC3339) + `"}`
	s.as("second-admin").post("/api/v1/maintenances", body).isProblem(http.StatusForbidden, "rbac-denied", "create pods")
	if tried.Load() {
		t.Error("a privileged pod was tried for a caller who may not create one")
	}
	if s.as(admin).post("/api/v1/maintenances", body).is(http.StatusAccepted); !tried.Load() {
		t.Error("no pod was tried for a caller who may")
	}
}
