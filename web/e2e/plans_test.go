package e2e_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestThePreviewSeesWhatTheServerDryRunMisses(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	web := pool.App("web")
	pool.Run(pool.Sized("big", "10m", "20Gi").Deployment(1), web.Deployment(5), web.Budget(1))
	small := pool.Machine(lab.Machine{Memory: "4Gi"})
	s := harness.Serve(t, pool.Kubeconfig)
	pool.Kubectl("drain", node, "--dry-run=server")

	p := harness.Decoded[api.Plan](s.As(harness.Viewer).Post("/api/v1/plans", `{"nodes":["`+node+`"]}`).Is(http.StatusOK))
	if big := p.Pods[0]; p.Verdict != plan.Blocked || big.Fit != plan.No || big.Destination != nil || !strings.Contains(big.Reasons[0].Message, "1 too little memory") {
		t.Errorf("got %s, and %+v", p.Verdict, big)
	}
	if pod := p.Pods[1]; pod.Fit != plan.Yes || *pod.Destination != small || pod.Budgets[0] != "web" || pod.Reasons[0].Code != rules.BudgetWaits {
		t.Errorf("got %+v", pod)
	}
	labtest.Eventually(t, "the Drainable column says so", func() bool {
		return strings.Contains(s.As(harness.Viewer).Get("/?drainable=blocked&q="+pool.Selector()).Text("#node-"+node), "Pod fits nowhere")
	})

	ana, path := s.As(harness.Admin), "/nodes/"+node+"/drain"
	ana.Get(path).Is(http.StatusOK).Says("#verdict", "Blocked").Says("#receivers", small, "+5 pods", "→").Says("#consents", "may stay Pending")
	ana.Get("/plan?node="+node+"&node="+small).Is(http.StatusOK).Says("#planned-pods", "Nowhere")
	accepted := ana.Submit(path, nil).Is(http.StatusUnprocessableEntity, "needs consent").Form("#drain-form", "allowUnreplaced")
	ana.Submit(path, url.Values{"allowUnreplaced": accepted["allowUnreplaced"], "disableEviction": {"true"}, "typedName": {"yes"}}).Is(http.StatusUnprocessableEntity, "type the name")
	if pool.ReadNode(node).Spec.Unschedulable {
		t.Fatal("the node was cordoned before the confirmation")
	}
	started := ana.Submit(path, accepted).Is(http.StatusSeeOther).Header.Get("Location")
	ana.AwaitEnd(strings.TrimPrefix(started, "/drains/"), drain.Succeeded)

	vera := s.As(harness.Viewer)
	labtest.Eventually(t, "a developer can see why the pod is Pending", func() bool {
		return strings.Contains(vera.Get("/workloads?q=big&namespace="+pool.Name).Text("#workloads"), "Insufficient memory")
	})
	vera.Get("/workloads?q="+p.Pods[0].Name).Says("#workloads", "Deployment/big", "Pending", "A drain of "+node+" removed "+p.Pods[0].Name)
	vera.Get("/capacity").Says("#pending", pool.Name+"/big-", "Insufficient memory")
	vera.Get("/drains?node="+node).Says("#drains", node, "Drained. 1 pod is Pending.", "6/6")
}

func TestABudgetThatItsOperatorOpensWaitsAndTheEvictionIsSent(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	manager := pool.App("manager")
	manager.Template.Labels["longhorn.io/component"] = "instance-manager"
	budget := manager.Budget(0)
	budget.Spec.Selector.MatchLabels = manager.Template.Labels
	pool.Run(manager.Deployment(1), budget)
	pool.Node()
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)

	ana.Post("/api/v1/plans", `{"nodes":["`+node+`"]}`).Is(http.StatusOK, `"verdict":"waits"`, "Longhorn")
	d := ana.Drain(node, "")
	ana.AwaitFirstPod(d.ID, drain.Blocked)
	ana.Post("/api/v1/drains", `{"node":"`+node+`"}`).IsProblem(http.StatusConflict, "drain-running")
	pool.DeleteBudget("manager")
	ana.AwaitEnd(d.ID, drain.Succeeded)
}

func TestCapacityWarnsOfLosingTheControlPlane(t *testing.T) {
	t.Parallel()
	// In a shared lab, every other test's server would record this member.
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "one-member", APIServerOnly: true}))
	pool.Node(clustertest.ControlPlane)
	vera := harness.Serve(t, pool.Kubeconfig).As(harness.Viewer)
	const query = "/capacity?lose=node-role.kubernetes.io/control-plane"

	vera.Get("/api/v1"+query).Is(http.StatusOK, `"code":"controlPlaneLost"`)
	if page := vera.Get(query).Is(http.StatusOK).Says("#loss", "No Ready control-plane node").Page(); page.Find("#loss .good").Length() > 0 {
		t.Error("the answer is green")
	}
}

func TestCapacityAnswersItsQuestions(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	rack := func(name, cpu string) string {
		return pool.Machine(lab.Machine{CPU: cpu, Labels: labels.Set{pool.Name: name}})
	}
	a := rack("a", "8")
	pool.Run(pool.Sized("fits", "3", "").Deployment(1), pool.Sized("large", "5", "").Deployment(1))
	rack("b", "4")
	rack("b", "2")
	pool.Machine(lab.Machine{Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}})
	vera := harness.Serve(t, pool.Kubeconfig).As(harness.Viewer)
	query := "?" + url.Values{"groupBy": {pool.Name}, "lose": {pool.Name + "=a"}, "cpu": {"1500m"}, "on": {pool.Selector()}}.Encode()

	got := harness.Decoded[api.Capacity](vera.Get("/api/v1/capacity" + query).Is(http.StatusOK))
	if a, b := got.Groups[0], got.Groups[1]; *a.Resources["cpu"].RequestsPercent != 100 || b.Nodes != 2 || *b.Resources["cpu"].Allocatable != 6000 {
		t.Errorf("the groups are %+v and %+v", a, b)
	}
	if got.Loss.Moved != 1 || len(got.Loss.Stranded) != 1 || !strings.HasPrefix(got.Loss.Stranded[0].Name, "large-") || got.Room.Pods != 3 || got.Room.Nodes != 2 || len(got.Room.Warnings) > 0 {
		t.Errorf("the loss is %+v, and the room %+v", got.Loss, got.Room)
	}
	vera.Get("/capacity"+query).Is(http.StatusOK).Says("#loss", "1 pod would move, 1 would find no node").Says("#room", "3 more pods").Says("#demand", pool.Name)
	if stranded := got.Loss.Stranded[0]; stranded.Fit != plan.No || len(got.Loss.Warnings) > 0 {
		t.Errorf("the stranded pod is %+v, with the warnings %v", stranded, got.Loss.Warnings)
	}
	vera.Get("/capacity?lose=no%3Dsuch").Is(http.StatusBadRequest, "No node matches").Says("#groups", "Nodes")
	if tile := vera.Get("/?view=map&groupBy=" + pool.Name + "&q=" + pool.Selector()).Page().Find(".tile").First(); !tile.HasClass("heat-4") || !strings.Contains(tile.Text(), a) {
		t.Errorf("the first tile is %q", tile.Text())
	}
}
