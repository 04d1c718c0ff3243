package e2e_test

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
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func grantGroup(pool *labtest.Pool, group, namespace string, rules ...rbacv1.PolicyRule) (revoke func()) {
	pool.T.Helper()
	return pool.Grant(rbacv1.GroupKind, pool.Name+"-group:"+group, namespace, rules...)
}

// twoTenants runs the pod own in the pool's namespace, and theirs in another, on one node.
func twoTenants(t *testing.T) (pool, others *labtest.Pool, node string) {
	pool, node = harness.NewPool(t, labtest.Bare)
	others = labtest.NewPool(t, pool.Lab)
	pool.Run(labtest.Managed(pool.Sized("own", "100m", "100Mi"), node))
	others.Run(labtest.Managed(lab.NewApp(others.Name, "theirs", "300m", "300Mi"), node))
	return pool, others, node
}

func TestATenantSeesTheirOwnPodsAndTheRestAsOneRow(t *testing.T) {
	pool, _, node := twoTenants(t)
	revoke := grantGroup(pool, "shop", pool.Name, harness.ListPods)
	s := harness.ServeTenants(pool, pool.Kubeconfig, "--anonymous=viewer", "--read-only")
	labtest.Must(t, os.WriteFile(s.TokensFile, []byte(harness.Tokens+"member,mia,viewer,staff shop\n"), 0o600))
	mia := s.As("member")
	mia.AwaitText("/", ".who", "mia")

	own, whole := mia.Node(node), s.As(harness.Admin).Node(node)
	if len(own.Pods) != 1 || own.Pods[0].Name != "own" || len(whole.Pods) != 2 || own.PodCount != 2 || !reflect.DeepEqual(own.Resources, whole.Resources) {
		t.Errorf("a tenant gets %+v, and an admin %+v", own, whole)
	}
	if rows := own.Namespaces; len(rows) != 2 || rows[1].Name != "other tenants" || rows[1].Requests["cpu"] != 300 || rows[1].PodCount != 1 {
		t.Errorf("the namespaces are %+v", rows)
	}
	mia.Get("/nodes/"+node).Says("#pods", "own").Says("#other-tenants", "1 pod of other tenants", "300m")
	mia.Post("/api/v1/plans", `{"nodes":["`+node+`"]}`).Is(http.StatusOK, `"otherPods":1`, `"name":"own"`)
	for _, stranger := range []harness.Client{s.As(harness.Viewer), s.As("")} {
		stranger.Get("/nodes/"+node).Says("#other-tenants", "2 pods of other tenants", "400m")
		stranger.Get("/workloads").Says("#workloads", "in no namespace")
	}

	live := mia.Socket("/api/v1/live")
	revoke()
	closesAsUnwelcome(t, live)
	if pods := mia.Node(node).Pods; len(pods) > 0 {
		t.Errorf("without the right, a tenant gets %+v", pods)
	}
}

func TestAChangeTakesTheRightsThatKubectlWouldNeed(t *testing.T) {
	pool, others, node := twoTenants(t)
	second := pool.Node()
	harness.GrantUser(pool, "omar", pool.Name, harness.ListPods)
	harness.GrantUser(pool, "vera", "", labtest.Allow("*", "*"))
	s := harness.ServeTenants(pool, pool.Kubeconfig)
	omar, drainAll := s.As(harness.Operator), `{"node":"`+node+`"}`
	denied := func(path, body, right string) {
		t.Helper()
		omar.Post("/api/v1"+path, body).IsProblem(http.StatusForbidden, "rbac-denied", pool.Name+":omar", right)
	}

	s.As(harness.Viewer).Post("/api/v1/nodes/"+node+"/cordon", "").IsProblem(http.StatusForbidden, "forbidden", "role operator")
	denied("/nodes/"+node+"/cordon", "", "patch nodes")
	denied("/bulk", `{"action":"cordon","nodes":["`+node+`"]}`, "patch nodes")
	denied("/drains", drainAll, "patch nodes")
	denied("/nodes/"+node+"/evict", `{"namespace":"`+pool.Name+`","name":"own"}`, "create pods/eviction")
	omar.Post("/api/v1/nodes/"+node+"/evict", `{"namespace":"`+others.Name+`","name":"theirs"}`).IsProblem(http.StatusNotFound, "pod-not-found")
	if buttons := omar.Get("/nodes/" + node).Text("#node-heading"); strings.Contains(buttons, "Cordon") {
		t.Errorf("the page offers %q", buttons)
	}

	oneNode := harness.PatchNodes
	oneNode.ResourceNames = []string{node}
	harness.GrantUser(pool, "omar", "", oneNode)
	harness.GrantUser(pool, "omar", pool.Name, harness.EvictPods)
	denied("/nodes/"+second+"/cordon", "", "patch nodes")
	denied("/maintenances", `{"nodes":["`+node+`"]}`, "patch nodes")
	denied("/drains", drainAll, "create pods/eviction for every pod")
	harness.LeftClean(pool)

	// The selector matches both pods.
	partial := omar.AwaitEnd(omar.Drain(node, `"podSelector":"app"`).ID, drain.Succeeded)
	if len(pool.Pods("own")) != 0 || len(others.Pods("theirs")) != 1 || partial.OtherPods != 1 || !strings.HasPrefix(*partial.Headline, "Not drained") {
		t.Errorf("the drain with a selector is %+v", partial)
	}
	harness.GrantUser(pool, "omar", others.Name, harness.EvictPods)
	if whole := omar.AwaitEnd(omar.Drain(node, "").ID, drain.Succeeded); len(whole.Pods) != 0 || len(others.Pods("theirs")) != 0 {
		t.Errorf("the whole drain is %+v", whole)
	}
	s.As(harness.Admin).Get("/audit?q=omar+refused").Says("#audit", "patch nodes")
}

func TestADrainLeavesAPodThatArrivesFromAnotherTenant(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	others := labtest.NewPool(t, pool.Lab)
	pool.Run(labtest.Managed(pool.App("slow").Annotated(lab.StopAfter, "1h"), node))
	harness.GrantUser(pool, "omar", "", harness.PatchNodes)
	harness.GrantUser(pool, "omar", pool.Name, harness.ListPods, harness.EvictPods)
	s := harness.ServeTenants(pool, pool.Kubeconfig)

	id := s.As(harness.Operator).Drain(node, `"gracePeriodSeconds":3600`).ID
	others.Run(labtest.Managed(lab.NewApp(others.Name, "late", "1m", ""), node))
	s.As(harness.Admin).AwaitText("/drains/"+id, "#drain-pods", "create pods/eviction in namespace "+others.Name)
	pool.DeletePod("slow")
	if d := s.As(harness.Operator).AwaitEnd(id, drain.Failed); !strings.HasSuffix(d.Message, "1 pod left on the node. "+node+" stays cordoned.") || others.Pod("late").DeletionTimestamp != nil {
		t.Errorf("the drain is %+v", d)
	}
}

func TestAMaintenanceAsksAgainBeforeEachNodeEvenAfterARestart(t *testing.T) {
	pool, first := harness.NewPool(t, labtest.Bare)
	second := pool.Node()
	labtest.NewPool(t, pool.Lab).Node()
	pool.Run(pool.App("bare").With(lab.BoundTo(second)).Pod())
	grantGroup(pool, "on-call", "", harness.PatchNodes, harness.ListPods)
	revoke := grantGroup(pool, "on-call", pool.Name, harness.EvictPods)
	harness.GrantUser(pool, "omar", "", harness.PatchNodes)
	s := harness.ServeTenants(pool, pool.Kubeconfig)
	labtest.Must(t, os.WriteFile(s.TokensFile, []byte(harness.Tokens+"member,mia,operator,on-call\n"), 0o600))
	mia := s.As("member")
	mia.AwaitText("/", ".who", "mia")

	r := mia.Maintain(selecting(pool) + `,"options":{"force":true}`)
	r.Await("running: waiting queued")
	s.Kill()
	revoke()
	s.Start()
	r.Command("nodes", first, "confirm")
	r.Await("paused: done failed", pool.Name+":mia", "create pods/eviction")
	s.As(harness.Operator).Post(r.Path+"/resume", "").IsProblem(http.StatusForbidden, "rbac-denied", pool.Name+":omar")
	s.As(harness.Operator).Post(r.Path+"/nodes/"+second+"/skip", "").IsProblem(http.StatusForbidden, "rbac-denied", pool.Name+":omar")
	s.As(harness.Operator).Get(r.Path).Is(http.StatusOK, "create pods/eviction")
	if pool.ReadNode(second).Spec.Unschedulable || len(pool.Pods("bare")) != 1 {
		t.Error("the second node was touched")
	}

	grantGroup(pool, "on-call", pool.Name, harness.EvictPods)
	r.Command("resume")
	r.Await("running: done waiting")
}

func TestRestoredWorkIsResumedOnlyByWhoCouldStartIt(t *testing.T) {
	pool, drained := harness.NewPool(t, labtest.Bare)
	downed := pool.Node()
	pool.Node()
	for _, node := range []string{drained, downed} {
		pool.Run(labtest.Managed(pool.App("slow-"+node).Annotated(lab.StopAfter, "1h"), node))
	}
	before := harness.ServeTenants(pool, pool.Kubeconfig)
	id := before.As(harness.Admin).Drain(drained, `"gracePeriodSeconds":3600`).ID
	before.As(harness.Admin).AddHost(downed, "")
	before.As(harness.Admin).Post("/api/v1/hosts/"+downed+"/down", `{"options":{"gracePeriodSeconds":3600}}`).Is(http.StatusAccepted)
	folder := restoreOf(t, before)
	before.Kill()
	pool.Run(labtest.Managed(pool.App("late"), drained))

	harness.GrantUser(pool, "tess", "", harness.PatchNodes, harness.ListPods)
	s := harness.ServeTenants(pool, pool.Kubeconfig, folder, "--tokens-file", harness.WriteFile(t, "tokens", harness.Tokens+"second-admin,tess,admin\n"))
	s.As(harness.Admin).AwaitDrain(id, "it waits", func(d api.Drain) bool { return d.Restored })
	s.As("second-admin").Post("/api/v1/drains/"+id+"/resume", "").IsProblem(http.StatusForbidden, "rbac-denied", "create pods/eviction")
	s.As("second-admin").Post("/api/v1/hosts/"+downed+"/resume", "").IsProblem(http.StatusForbidden, "rbac-denied")
	s.As(harness.Admin).Post("/api/v1/drains/"+id+"/resume", "").Is(http.StatusOK)
	s.As(harness.Admin).Post("/api/v1/hosts/"+downed+"/resume", "").Is(http.StatusOK)
}

func TestATenantIsToldWhenAnotherLosesWork(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	pool.Run(pool.App("bare").With(lab.BoundTo(node)).Pod())
	s := harness.ServeTenants(pool, pool.Kubeconfig)
	s.As(harness.Viewer).Post("/api/v1/plans", `{"nodes":["`+node+`"],"options":{"force":true}}`).Is(http.StatusOK, "A pod of another tenant would lose its work.")
	s.As(harness.Viewer).Get("/nodes/"+node+"/drain").Says("main", "Needs consent", "A pod of another tenant blocks the drain.")
}

func TestWithoutReviewsNothingIsShownOrChangedAndNobodyIsImpersonated(t *testing.T) {
	pool, _, node := twoTenants(t)
	var broken atomic.Bool
	s := harness.ServeTenants(pool, labtest.Kubeconfig(t, labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("Impersonate-User")+r.Header.Get("Impersonate-Group") != "" {
			t.Errorf("%s impersonates", r.URL)
		}
		if broken.Load() && strings.HasSuffix(r.URL.Path, "/subjectaccessreviews") {
			http.Error(w, "broken", http.StatusInternalServerError)
			return
		}
		server.ServeHTTP(w, r)
	})))

	s.As(harness.Admin).Post("/api/v1/nodes/"+node+"/uncordon", "").Is(http.StatusOK)
	broken.Store(true)
	s.As(harness.Admin).Post("/api/v1/nodes/"+node+"/cordon", "").IsProblem(http.StatusServiceUnavailable, "authorization-unavailable")
	s.As(harness.Viewer).Get("/nodes/"+node).Is(http.StatusServiceUnavailable, "nothing is shown")
	harness.LeftClean(pool)
	broken.Store(false)
	s.As(harness.Viewer).AwaitText("/nodes/"+node, "#other-tenants", "2 pods")

	_, account := pool.Account(labtest.Allow("get list watch", "nodes", "pods", "namespaces"))
	refused := harness.Launch(t, nil, "--kubeconfig", labtest.Kubeconfig(t, account), "--listen=127.0.0.1:0", "--data-dir", t.TempDir(), "--authorization=kubernetes")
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
	harness.GrantUser(pool, "vera", pool.Name, harness.ListPods)
	s := harness.ServeTenants(pool, pool.Kubeconfig)
	vera, page := s.As(harness.Viewer), "/workloads/"+pool.Name+"/Deployment/web"

	vera.Get("/workloads").Says("h1", "Your workloads").Says("#workloads", "Deployment/web", "StatefulSet/single")
	for _, query := range []url.Values{{"podSelector": {"app=web"}}, {"q": {"app in (web)"}}} {
		if found := harness.Decoded[api.List[api.Workload]](vera.Get("/api/v1/workloads?" + query.Encode())); found.Total != 1 || found.Items[0].Name != "Deployment/web" {
			t.Errorf("%s finds %+v", query.Encode(), found)
		}
	}
	vera.Get("/workloads?podSelector=a+in+b").Is(http.StatusBadRequest, "is not valid", `value="a in b"`)
	vera.AwaitText(page, ".use-cpu", "Requests 400m, and uses").Says("#workload", "2 of 2 Ready").Says(".spread", "All on one node", "2 in east").
		Says(".restarts", "3 restarts", "OOMKilled").Says(".survival", "Has an outage", first, "no PodDisruptionBudget").Says(".next-affected", "No maintenance")

	pool.Run(web.Budget(1))
	s.As(harness.Admin).Maintain(`"nodes":["` + first + `"],"notBefore":"` + time.Now().Add(time.Hour).Format(time.RFC3339) + `"`)
	vera.AwaitText(page, ".survival", "Survives").Says(".next-affected", "A maintenance takes "+first, "2 pods")
	detail := harness.Decoded[api.WorkloadDetail](vera.Get("/api/v1" + page).Is(http.StatusOK))
	if detail.ReadyPods != 2 || detail.Restarts.Count != 3 || detail.Usage.Pods != 2 || detail.IfDrained.Effect != plan.EffectSurvives || detail.NextMaintenance.Node != first {
		t.Errorf("the API says %+v", detail)
	}
	s.As(harness.Operator).Get("/api/v1"+page).IsProblem(http.StatusNotFound, "workload-not-found")
}

func TestNoActionPodIsTriedForACallerWhomKubernetesRefuses(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	var tried atomic.Bool
	kubeconfig := labtest.Kubeconfig(t, labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pods") {
			tried.Store(true)
		}
		server.ServeHTTP(w, r)
	}))
	harness.GrantUser(pool, "tess", "", harness.PatchNodes, harness.ListPods)
	s := harness.ServeTenants(pool, kubeconfig, "--action-namespace="+pool.Name, "--action-image=nodeyard", "--tokens-file", harness.WriteFile(t, "tokens", harness.Tokens+"second-admin,tess,admin\n"))
	body := `{` + naming(node) + `,"afterDrain":"action","action":"reboot","notBefore":"` + time.Now().Add(time.Hour).Format(time.RFC3339) + `"}`
	s.As("second-admin").Post("/api/v1/maintenances", body).IsProblem(http.StatusForbidden, "rbac-denied", "create pods")
	if tried.Load() {
		t.Error("a privileged pod was tried for a caller who may not create one")
	}
	if s.As(harness.Admin).Post("/api/v1/maintenances", body).Is(http.StatusAccepted); !tried.Load() {
		t.Error("no pod was tried for a caller who may")
	}
}
