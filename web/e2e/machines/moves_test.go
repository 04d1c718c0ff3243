//go:build linux && machines

package machines_test

import (
	"net/http"
	"testing"

	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func testDownAndUp(t *testing.T, r rack) {
	g := r.first
	move := func(direction, body string) {
		t.Helper()
		r.ana.Post("/api/v1/hosts/"+g.Name+"/"+direction, body).Is(http.StatusAccepted)
		r.ana.AwaitMove(g.Name, hosts.TransitionSucceeded)
		t.Logf("%s: %s", direction, r.ana.Host(g.Name).Move.Message)
	}
	// worksAgain runs a pod, because a Node can look Ready without its kubelet.
	worksAgain := func(app string) {
		t.Helper()
		r.awaitSchedulable(g)
		if node := r.ReadNode(g.Name); node.Labels["by-hand"] != "yes" || node.Annotations[harness.AttachDetach] != "true" {
			t.Errorf("%s: the Node has %v and %v", app, node.Labels, node.Annotations)
		}
		r.runOn(g, r.shellApp(app, "trap 'exit 0' TERM", 10))
	}
	r.Kubectl("label", "node", g.Name, "by-hand=yes")

	move("down", "")
	if harness.Exists(r.Pool, g.Name) {
		t.Fatal("the Node is still there")
	}
	move("up", "")
	worksAgain("kubelet-ran")

	move("down", "")
	r.on(g, "systemctl stop kubelet")
	move("up", "")
	if r.ana.Node(g.Name).Ready {
		t.Error("it is Ready with its kubelet stopped")
	}
	r.on(g, "systemctl start kubelet")
	worksAgain("kubelet-was-stopped")

	move("down", "")
	r.on(g, "systemctl restart kubelet")
	labtest.Eventually(t, "the page says that it has registered again", func() bool { return r.ana.Get("/hosts/"+g.Name).Text("#registered-again") != "" })
	move("up", "")
	worksAgain("kubelet-registered")
}
