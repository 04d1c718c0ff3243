package web_test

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
	"github.com/nodeyard/nodeyard/services/nodes"
)

func taintsOf(node *corev1.Node) string {
	return nodes.Edit{AddTaints: node.Spec.Taints}.String()
}

func TestReplacingLabelsAndTaintsKeepsWhatTheSystemOwns(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Bare(t))
	node := pool.Machine(lab.Machine{
		Labels: labels.Set{"node-role.kubernetes.io/old": "", "karpenter.sh/nodepool": "default", "gone": "soon"},
		Taints: []corev1.Taint{{Key: corev1.TaintNodeDiskPressure, Effect: "NoSchedule"}, {Key: "old", Effect: "NoSchedule"}},
	})
	s := serve(t, pool.Kubeconfig)
	ana, at := s.as(admin), "/api/v1/nodes/"+node

	if got := decoded[labels.Set](ana.do(http.MethodPatch, at+"/labels", `{"tier":"gold","gone":null}`).is(http.StatusOK)); got["tier"] != "gold" || got.Has("gone") {
		t.Errorf("after the patch: %v", got)
	}
	ana.do(http.MethodPut, at+"/labels", ana.get(at+"/labels").body).is(http.StatusOK, "tier")
	ana.do(http.MethodPut, at+"/labels", `{"node-role.kubernetes.io/new":""}`).is(http.StatusOK)
	ana.do(http.MethodPut, at+"/taints", ana.get(at+"/taints").body).is(http.StatusOK, "old")
	ana.do(http.MethodPut, at+"/taints", `[{"key":"gpu","value":"a","effect":"NoSchedule"}]`).is(http.StatusOK)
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
		ana.do(bad[0], at+bad[1], bad[2]).is(http.StatusBadRequest, bad[3])
	}
	s.as(operator).do(http.MethodPatch, at+"/labels", `{"a":"b"}`).is(http.StatusForbidden)

	got := pool.ReadNode(node)
	want := "karpenter.sh/nodepool=default,kubernetes.io/arch=amd64,kubernetes.io/hostname=" + node + ",kubernetes.io/os=linux,node-role.kubernetes.io/new="
	if labels.Set(got.Labels).String() != want || taintsOf(got) != "node.kubernetes.io/disk-pressure:NoSchedule gpu=a:NoSchedule" {
		t.Errorf("the node has %v and %s", got.Labels, taintsOf(got))
	}
	ana.get("/audit?q=gone-").says("#audit", "edit-node", "gone- tier=gold")
}

func TestEditsMadeAtOnceLoseNothing(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	var meddle sync.Once
	s := serve(t, labtest.Kubeconfig(t, labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPatch {
			meddle.Do(func() { pool.Kubectl("taint", "node", node, "example.com/controller:NoSchedule") })
		}
		server.ServeHTTP(w, r)
	})))

	s.as(admin).do(http.MethodPut, "/api/v1/nodes/"+node+"/taints", `[{"key":"mine","effect":"NoSchedule"}]`).is(http.StatusOK, "mine", "example.com/controller")
	var admins sync.WaitGroup
	for i := range 8 {
		admins.Go(func() {
			s.as(admin).submit("/edit", url.Values{"node": {node}, "labels": {fmt.Sprint("l", i, "=x")}, "taints": {fmt.Sprint("t", i, ":NoSchedule")}})
		})
	}
	admins.Wait()
	if got := pool.ReadNode(node); len(got.Spec.Taints) != 10 || len(got.Labels) != 12 {
		t.Errorf("the node has %v and %s", got.Labels, taintsOf(got))
	}
}

func TestANoExecuteTaintShowsItsPodsFirstAndKubernetesAgrees(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	guarded(pool)
	pool.Run(pool.App("tolerant").With(lab.TolerateAll).Deployment(1))
	ana, witness := serve(t, pool.Kubeconfig).as(admin), pool.Witness()
	form := url.Values{"node": {node}, "taints": {"evacuate=now:NoExecute"}}

	form = ana.submit("/edit", form).is(http.StatusUnprocessableEntity).says("#victims", "delete 1 pod", "db-0", "PodDisruptionBudget db").form("#edit", "deletePods")
	ana.do(http.MethodPut, "/api/v1/nodes/"+node+"/taints?dryRun=true", `[{"key":"evacuate","effect":"NoExecute"}]`).is(http.StatusOK, `"name":"db-0"`, `"total":1`)
	pool.Run(pool.App("late").Pod())
	ana.awaitText("/nodes/"+node, "#pods", "late")
	again := ana.submit("/edit", form).is(http.StatusUnprocessableEntity, "tick it again").says("#victims", "delete 2 pods", "late")
	if taints := taintsOf(pool.ReadNode(node)); taints != "" || again.form("#edit").Has("deletePods") {
		t.Fatalf("a preview set %q, or kept its tick", taints)
	}
	ana.submit("/edit", again.form("#edit", "deletePods")).is(http.StatusSeeOther)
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
	ana := serve(t, pool.Kubeconfig).as(admin)

	asked := ana.submit("/edit", url.Values{"node": {node}, "labels": {"logs-"}}).is(http.StatusUnprocessableEntity).
		says("#victims", "delete 1 pod", "DaemonSet logs no longer selects the node")
	ana.post("/api/v1/bulk?dryRun=true", `{"action":"edit","nodes":["`+node+`"],"labels":{"logs":null}}`).is(http.StatusOK, `"daemonSet":"logs"`, `"total":1`)
	ana.submit("/edit", asked.form("#edit", "deletePods")).is(http.StatusSeeOther)
	labtest.Eventually(t, "only the listed pod has gone", func() bool { return len(pool.Pods("logs")) == 0 && len(pool.Pods("exporter")) == 1 })
}

func TestChangeReplacesAndRemovingWhatIsAbsentSaysSo(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Bare(t))
	node := pool.Machine(lab.Machine{Labels: labels.Set{"tier": "gold"}, Taints: []corev1.Taint{{Key: "evac", Effect: "NoSchedule"}}})
	other := pool.Node()
	ana := serve(t, pool.Kubeconfig).as(admin)

	ana.submit("/edit", url.Values{"node": {node, other}, "labels": {"teir-"}, "taints": {"evak-"}}).
		says("#results", node+" Unchanged Not found: label teir, taint evak.")
	for field, texts := range map[string][2]string{"labels": {"tier=gold", "class=gold"}, "taints": {"evac:NoSchedule", "evac:PreferNoSchedule"}} {
		change := ana.get("/nodes/"+node).page().Find(fmt.Sprintf("#%s a:contains(%q)", field, texts[0])).AttrOr("href", "")
		form := ana.get(change).says("#replaces", texts[0]).form("#edit")
		form.Set(field, texts[1])
		ana.submit("/edit", form).is(http.StatusSeeOther)
	}
	got := pool.ReadNode(node)
	if set := labels.Set(got.Labels); set.Has("tier") || set["class"] != "gold" || taintsOf(got) != "evac:PreferNoSchedule" {
		t.Errorf("the node has %v and %s", got.Labels, taintsOf(got))
	}

	ana.submit("/edit", url.Values{"node": {node, other}, "labels": {"class-"}}).says("#results", node+" Done", other+" Unchanged Not found: label class.")
	ana.do(http.MethodPatch, "/api/v1/nodes/"+node+"/labels", `{"class":null}`).is(http.StatusOK)
	ana.post("/api/v1/bulk", `{"action":"edit","nodes":["`+node+`"],"removeTaints":[{"key":"evak"}]}`).is(http.StatusOK, `"ok":true`, `"notFound":["taint evak"]`)
}

func TestABulkActionReportsEachNode(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	omar := serve(t, pool.Kubeconfig).as(operator)

	got := decoded[api.List[api.BulkResult]](omar.post("/api/v1/bulk", `{"action":"cordon","nodes":["missing","`+node+`"],"reason":"rack move"}`).is(http.StatusOK)).Items
	if len(got) != 2 || got[0].OK || *got[0].Code != "node-not-found" || !got[1].OK || omar.node(node).Cordon.Reason != "rack move" {
		t.Errorf("got %+v", got)
	}
	omar.post("/api/v1/bulk", `{"action":"edit","nodes":["`+node+`"],"labels":{"a":"b"}}`).isProblem(http.StatusForbidden, "forbidden")
	omar.post("/api/v1/bulk", `{"action":"delete","nodes":["`+node+`"]}`).isProblem(http.StatusBadRequest, "bad-action")
	omar.post("/api/v1/bulk", `{"action":"cordon"}`).isProblem(http.StatusBadRequest, "no-nodes")
	omar.submit("/edit", url.Values{"action": {"uncordon"}, "node": {node, "missing"}}).says("#results", node+" Done", "missing Failed", "no node named")
}

func TestLabelsTaintsAndColumnsInTheBrowser(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	other := pool.Node()
	s, b := serve(t, pool.Kubeconfig), openBrowser(t)

	b.signIn(s.URL+"/nodes/"+node, admin)
	b.click("#metadata-fold summary")
	b.fill("#taints [name=taints]", "gpu=true\r")
	b.sees("#taints-problem", "lacks an effect")
	b.until("document.querySelector('[name=taints]').value === 'gpu=true'")
	b.fill("[name=taints]", ":NoSchedule\r")
	b.sees("#taints", "gpu=true:NoSchedule")
	b.click("#taints .remove")
	b.click("#apply")
	b.sees("#taints", "none")

	b.visit(s.URL + "/?q=" + pool.Selector())
	b.click("[data-ticks-all]")
	b.click("#edit-ticked")
	b.fill("[name=labels]", `"rack=r7", tier=gold`+"\r")
	b.sees("#results", other)
	b.visit(s.URL + "/")
	b.sees("#connection", "live")
	b.fill("#filters [name=q]", "tier=gold,"+pool.Selector()+"\r")
	b.until("document.querySelectorAll('#nodes tbody tr').length === 2 && location.search.startsWith('?q=tier')")
	b.click("#pick-columns")
	b.click("[value=kernel]")
	b.fill("#column-picker .field input", "rack\r")
	b.sees("#node-"+other, "r7")
	b.sees("#node-"+other, "6.1.0")
}
