package e2e_test

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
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
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	agrees := func() {
		t.Helper()
		if text := ana.Get("/hosts/box").Text("#label-difference"); text != "" {
			t.Fatalf("the page says %q", text)
		}
	}
	mend := func(difference string) {
		t.Helper()
		link := ana.AwaitText("/hosts/box", "#label-difference", difference).Page().Find("#label-difference a").AttrOr("href", "")
		ana.Get("/api/v1/hosts/box").Is(http.StatusOK, `"labelsNotOnNode":{"rack":"r7"}`)
		ana.Submit("/edit", ana.Get(link).Form("#edit")).Is(http.StatusSeeOther)
		agrees()
	}
	ana.Post("/api/v1/hosts", `{"name":"box","internalIP":"198.51.100.71","roles":[],"labels":{"rack":"r7"}}`).Is(http.StatusCreated)
	agrees()

	ana.Do(http.MethodPatch, "/api/v1/hosts/box", `{"internalIP":"198.51.100.72"}`).Is(http.StatusOK)
	mend("Node " + right + " differs:")
	pool.Kubectl("label", "node", right, "rack=r9", "--overwrite")
	mend("It has rack=r9, not r7.")
	labtest.Must(t, pool.RemoveNode(t.Context(), right))
	pool.Node(at("198.51.100.72"))
	mend("It lacks rack=r7.")
}

func TestAHostsFormListsThePodsThatItsLabelsWouldRemove(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	ana.AddHost(node, `,"labels":{"logs":"on"}`)
	pool.Run(pool.App("logs").With(func(spec *corev1.PodSpec) { spec.NodeSelector["logs"] = "on" }).DaemonSet())
	pool.AwaitStarted("logs", 1)
	pod := pool.Pods("logs")[0].Name
	ana.AwaitText("/nodes/"+node, "#pods", pod)

	path := "/hosts/" + node + "/edit"
	form := ana.Get(path).Form("form.card")
	form.Set("labels", "rack=r7")
	asked := ana.Submit(path, form).Is(http.StatusUnprocessableEntity).Says("#victims", pod, "DaemonSet logs no longer selects the node")
	if pool.ReadNode(node).Labels["logs"] != "on" {
		t.Fatal("the label was removed without the tick")
	}
	ana.Submit(path, asked.Form("form.card", "deletePods")).Is(http.StatusSeeOther)
	labtest.Eventually(t, "the DaemonSet has removed its pod", func() bool { return len(pool.Pods("logs")) == 0 })
}
