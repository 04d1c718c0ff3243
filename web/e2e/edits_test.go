package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestReplacingLabelsAndTaintsKeepsWhatTheSystemOwns(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Bare(t))
	node := pool.Machine(lab.Machine{
		Labels: labels.Set{"node-role.kubernetes.io/old": "", "karpenter.sh/nodepool": "default", "gone": "soon"},
		Taints: []corev1.Taint{{Key: corev1.TaintNodeDiskPressure, Effect: "NoSchedule"}, {Key: "old", Effect: "NoSchedule"}},
	})
	s := harness.Serve(t, pool.Kubeconfig)
	ana, at := s.As(harness.Admin), "/api/v1/nodes/"+node

	if got := harness.Decoded[labels.Set](ana.Do(http.MethodPatch, at+"/labels", `{"tier":"gold","gone":null}`).Is(http.StatusOK)); got["tier"] != "gold" || got.Has("gone") {
		t.Errorf("after the patch: %v", got)
	}
	ana.Do(http.MethodPut, at+"/labels", ana.Get(at+"/labels").Body).Is(http.StatusOK, "tier")
	ana.Do(http.MethodPut, at+"/labels", `{"node-role.kubernetes.io/new":""}`).Is(http.StatusOK)
	ana.Do(http.MethodPut, at+"/taints", ana.Get(at+"/taints").Body).Is(http.StatusOK, "old")
	ana.Do(http.MethodPut, at+"/taints", `[{"key":"gpu","value":"a","effect":"NoSchedule"}]`).Is(http.StatusOK)
	for _, bad := range [][4]string{
		{http.MethodPatch, "/labels", `{"ok":"1","a b":"c"}`, `key \"a b\"`},
		{http.MethodPatch, "/labels", `{"a":"-b"}`, "value"},
		{http.MethodPatch, "/labels", `{"a":1}`, "text"},
		{http.MethodPut, "/labels", ``, "{} removes them all"},
		{http.MethodPut, "/labels", `{"kubernetes.io/hostname":"other"}`, "belongs to the kubelet"},
		{http.MethodPut, "/taints", `null`, "[] removes them all"},
		{http.MethodPut, "/taints", `[{"key":"a","effect":"Never"}]`, "NoExecute"},
		{http.MethodPut, "/taints", `[{"key":"a","effect":"NoSchedule"},{"key":"a","value":"b","effect":"NoSchedule"}]`, "twice"},
		{http.MethodPut, "/taints", `[{"key":"node.kubernetes.io/out-of-service","effect":"NoExecute"}]`, "belongs to Kubernetes"},
		{http.MethodPut, "/taints?dryRun=yes", `[]`, "true or false"},
	} {
		ana.Do(bad[0], at+bad[1], bad[2]).Is(http.StatusBadRequest, bad[3])
	}
	s.As(harness.Operator).Do(http.MethodPatch, at+"/labels", `{"a":"b"}`).Is(http.StatusForbidden)

	got := pool.ReadNode(node)
	want := "karpenter.sh/nodepool=default,kubernetes.io/arch=amd64,kubernetes.io/hostname=" + node + ",kubernetes.io/os=linux,node-role.kubernetes.io/new="
	if labels.Set(got.Labels).String() != want || harness.TaintsOf(got) != "node.kubernetes.io/disk-pressure:NoSchedule gpu=a:NoSchedule" {
		t.Errorf("the node has %v and %s", got.Labels, harness.TaintsOf(got))
	}
	ana.Get("/audit?q=gone-").Says("#audit", "edit-node", "gone- tier=gold")
}

func TestEditsMadeAtOnceLoseNothing(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	var meddle sync.Once
	s := harness.Serve(t, labtest.Kubeconfig(t, labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPatch {
			meddle.Do(func() { pool.Kubectl("taint", "node", node, "example.com/controller:NoSchedule") })
		}
		server.ServeHTTP(w, r)
	})))

	s.As(harness.Admin).Do(http.MethodPut, "/api/v1/nodes/"+node+"/taints", `[{"key":"mine","effect":"NoSchedule"}]`).Is(http.StatusOK, "mine", "example.com/controller")
	var admins sync.WaitGroup
	for i := range 8 {
		admins.Go(func() {
			s.As(harness.Admin).Submit("/edit", url.Values{"node": {node}, "labels": {fmt.Sprint("l", i, "=x")}, "taints": {fmt.Sprint("t", i, ":NoSchedule")}})
		})
	}
	admins.Wait()
	if got := pool.ReadNode(node); len(got.Spec.Taints) != 10 || len(got.Labels) != 12 {
		t.Errorf("the node has %v and %s", got.Labels, harness.TaintsOf(got))
	}
}

func TestANoExecuteTaintShowsItsPodsFirstAndKubernetesAgrees(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	harness.Guarded(pool)
	pool.Run(pool.App("tolerant").With(lab.TolerateAll).Deployment(1))
	ana, witness := harness.Serve(t, pool.Kubeconfig).As(harness.Admin), pool.Witness()
	form := url.Values{"node": {node}, "taints": {"evacuate=now:NoExecute"}}

	form = ana.Submit("/edit", form).Is(http.StatusUnprocessableEntity).Says("#victims", "delete 1 pod", "db-0", "PodDisruptionBudget db").Form("#edit", "deletePods")
	ana.Do(http.MethodPut, "/api/v1/nodes/"+node+"/taints?dryRun=true", `[{"key":"evacuate","effect":"NoExecute"}]`).Is(http.StatusOK, `"name":"db-0"`, `"total":1`)
	pool.Run(pool.App("late").Pod())
	ana.AwaitText("/nodes/"+node, "#pods", "late")
	again := ana.Submit("/edit", form).Is(http.StatusUnprocessableEntity, "tick it again").Says("#victims", "delete 2 pods", "late")
	if taints := harness.TaintsOf(pool.ReadNode(node)); taints != "" || again.Form("#edit").Has("deletePods") {
		t.Fatalf("a preview set %q, or kept its tick", taints)
	}
	ana.Submit("/edit", again.Form("#edit", "deletePods")).Is(http.StatusSeeOther)
	labtest.Eventually(t, "one pod is left", func() bool { return len(pool.PodsOn(node)) == 1 })
	if removed := witness.Removed(); len(removed) != 2 || pool.PodsOn(node)[0].Labels["app"] != "tolerant" {
		t.Errorf("Kubernetes removed %v", removed)
	}
}

func TestRemovingALabelShowsTheDaemonSetPodsFirstAndKubernetesAgrees(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	node := pool.Machine(lab.Machine{Labels: labels.Set{"logs": "on"}})
	pool.Run(pool.App("logs").With(func(spec *corev1.PodSpec) { spec.NodeSelector["logs"] = "on" }).DaemonSet(), pool.App("exporter").DaemonSet())
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)

	asked := ana.Submit("/edit", url.Values{"node": {node}, "labels": {"logs-"}}).Is(http.StatusUnprocessableEntity).
		Says("#victims", "delete 1 pod", "DaemonSet logs no longer selects the node")
	ana.Post("/api/v1/bulk?dryRun=true", `{"action":"edit","nodes":["`+node+`"],"labels":{"logs":null}}`).Is(http.StatusOK, `"daemonSet":"logs"`, `"total":1`)
	ana.Submit("/edit", asked.Form("#edit", "deletePods")).Is(http.StatusSeeOther)
	labtest.Eventually(t, "only the listed pod has gone", func() bool { return len(pool.Pods("logs")) == 0 && len(pool.Pods("exporter")) == 1 })
}

func TestChangeReplacesAndRemovingWhatIsAbsentSaysSo(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Bare(t))
	node := pool.Machine(lab.Machine{Labels: labels.Set{"tier": "gold"}, Taints: []corev1.Taint{{Key: "evac", Effect: "NoSchedule"}}})
	other := pool.Node()
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)

	ana.Submit("/edit", url.Values{"node": {node, other}, "labels": {"teir-"}, "taints": {"evak-"}}).
		Says("#results", node+" Unchanged Not found: label teir, taint evak.")
	for field, texts := range map[string][2]string{"labels": {"tier=gold", "class=gold"}, "taints": {"evac:NoSchedule", "evac:PreferNoSchedule"}} {
		change := ana.Get("/nodes/"+node+"?tab=labels").Page().Find(fmt.Sprintf("#%s a:contains(%q)", field, texts[0])).AttrOr("href", "")
		form := ana.Get(change).Says("#replaces", texts[0]).Form("#edit")
		form.Set(field, texts[1])
		ana.Submit("/edit", form).Is(http.StatusSeeOther)
	}
	got := pool.ReadNode(node)
	if set := labels.Set(got.Labels); set.Has("tier") || set["class"] != "gold" || harness.TaintsOf(got) != "evac:PreferNoSchedule" {
		t.Errorf("the node has %v and %s", got.Labels, harness.TaintsOf(got))
	}

	ana.Submit("/edit", url.Values{"node": {node, other}, "labels": {"class-"}}).Says("#results", node+" Done", other+" Unchanged Not found: label class.")
	ana.Do(http.MethodPatch, "/api/v1/nodes/"+node+"/labels", `{"class":null}`).Is(http.StatusOK)
	ana.Post("/api/v1/bulk", `{"action":"edit","nodes":["`+node+`"],"removeTaints":[{"key":"evak"}]}`).Is(http.StatusOK, `"ok":true`, `"notFound":["taint evak"]`)
}

func TestABulkActionReportsEachNode(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	omar := harness.Serve(t, pool.Kubeconfig).As(harness.Operator)

	got := harness.Decoded[api.List[api.BulkResult]](omar.Post("/api/v1/bulk", `{"action":"cordon","nodes":["missing","`+node+`"],"reason":"rack move"}`).Is(http.StatusOK)).Items
	if len(got) != 2 || got[0].OK || *got[0].Code != "node-not-found" || !got[1].OK || omar.Node(node).Cordon.Reason != "rack move" {
		t.Errorf("got %+v", got)
	}
	omar.Post("/api/v1/bulk", `{"action":"edit","nodes":["`+node+`"],"labels":{"a":"b"}}`).IsProblem(http.StatusForbidden, "forbidden")
	omar.Post("/api/v1/bulk", `{"action":"delete","nodes":["`+node+`"]}`).IsProblem(http.StatusBadRequest, "bad-action")
	omar.Post("/api/v1/bulk", `{"action":"cordon"}`).IsProblem(http.StatusBadRequest, "no-nodes")
	omar.Submit("/edit", url.Values{"action": {"uncordon"}, "node": {node, "missing"}}).Says("#results", node+" Done", "missing Failed", "no node named")
}

func TestLabelsTaintsAndColumnsInTheBrowser(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	other := pool.Node()
	s, b := harness.Serve(t, pool.Kubeconfig), harness.OpenBrowser(t)

	b.SignIn(s.URL+"/nodes/"+node, harness.Admin)
	b.Click("#node-tabs [href$='tab=labels']")
	b.Fill("#taints [name=taints]", "gpu=true\r")
	b.Sees("#taints-problem", "lacks an effect")
	b.Until("document.querySelector('[name=taints]').value === 'gpu=true'")
	b.Fill("[name=taints]", ":NoSchedule\r")
	b.Sees("#taints", "gpu=true:NoSchedule")
	b.Click("#taints .remove")
	b.Click("#apply")
	b.Sees("#taints", "none")

	b.Visit(s.URL + "/?q=" + pool.Selector())
	b.Click("[data-ticks-all]")
	b.Click("#edit-ticked")
	b.Fill("[name=labels]", `"rack=r7", tier=gold`+"\r")
	b.Sees("#results", other)
	b.Visit(s.URL + "/")
	b.Sees("#connection", "live")
	b.Fill("#filters [name=q]", "tier=gold,"+pool.Selector()+"\r")
	b.Until("document.querySelectorAll('#nodes tbody tr').length === 2 && location.search.startsWith('?q=tier')")
	b.Click("#pick-columns")
	b.Click("[value=kernel]")
	b.Fill("#column-picker .field input", "rack\r")
	b.Sees("#node-"+other, "r7")
	b.Sees("#node-"+other, "6.1.0")
}
