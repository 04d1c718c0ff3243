package web_test

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func TestAHostsPageShowsHowItsNodesLabelsDiffer(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Bare(t))
	at := func(address string) func(*corev1.Node) {
		return func(n *corev1.Node) {
			n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}
		}
	}
	pool.Node(at("198.51.100.71"))
	right := pool.Node(at("198.51.100.72"))
	ana := serve(t, pool.Kubeconfig).as(admin)
	agrees := func() {
		t.Helper()
		if text := ana.get("/hosts/box").text("#label-difference"); text != "" {
			t.Fatalf("the page says %q", text)
		}
	}
	mend := func(difference string) {
		t.Helper()
		link := ana.awaitText("/hosts/box", "#label-difference", difference).page().Find("#label-difference a").AttrOr("href", "")
		ana.get("/api/v1/hosts/box").is(http.StatusOK, `"labelsNotOnNode":{"rack":"r7"}`)
		ana.submit("/edit", ana.get(link).form("#edit")).is(http.StatusSeeOther)
		agrees()
	}
	ana.post("/api/v1/hosts", `{"name":"box","internalIP":"198.51.100.71","roles":[],"labels":{"rack":"r7"}}`).is(http.StatusCreated)
	agrees()

	ana.do(http.MethodPatch, "/api/v1/hosts/box", `{"internalIP":"198.51.100.72"}`).is(http.StatusOK)
	mend("Node " + right + " differs:")
	pool.Kubectl("label", "node", right, "rack=r9", "--overwrite")
	mend("It has rack=r9, not r7.")
	labtest.Must(t, pool.RemoveNode(t.Context(), right))
	pool.Node(at("198.51.100.72"))
	mend("It lacks rack=r7.")
}

func TestAHostsFormListsThePodsThatItsLabelsWouldRemove(t *testing.T) {
	pool, node := newPool(t, labtest.Full)
	ana := serve(t, pool.Kubeconfig).as(admin)
	ana.addHost(node, `,"labels":{"logs":"on"}`)
	pool.Run(pool.App("logs").With(func(spec *corev1.PodSpec) { spec.NodeSelector["logs"] = "on" }).DaemonSet())
	pool.AwaitStarted("logs", 1)
	pod := pool.Pods("logs")[0].Name
	ana.awaitText("/nodes/"+node, "#pods", pod)

	path := "/hosts/" + node + "/edit"
	form := ana.get(path).form("form.card")
	form.Set("labels", "rack=r7")
	asked := ana.submit(path, form).is(http.StatusUnprocessableEntity).says("#victims", pod, "DaemonSet logs no longer selects the node")
	if pool.ReadNode(node).Labels["logs"] != "on" {
		t.Fatal("the label was removed without the tick")
	}
	ana.submit(path, asked.form("form.card", "deletePods")).is(http.StatusSeeOther)
	labtest.Eventually(t, "the DaemonSet has removed its pod", func() bool { return len(pool.Pods("logs")) == 0 })
}
