package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

// cordonAndStartDrain does the same clicks with or without JavaScript.
func cordonAndStartDrain(b *browser, s *server, pool *labtest.Pool, node string) {
	b.signIn(s.URL+"/?q="+pool.Selector(), admin)
	b.click("#node-" + node + " [popovertarget]")
	b.sees("#cordon-"+node, "Cordon "+node+" in full-lab")
	b.fill("#cordon-"+node+" [name=reason]", "kernel upgrade")
	b.click("#cordon-" + node + " .primary")
	b.sees("#node-"+node, "by ana: kernel upgrade")

	b.click("#node-" + node + " th a")
	b.sees("#pods", "db-0")
	b.click("#node-heading a.primary")
	b.sees("#planned-pods", "Needs consent")
	b.sees("#verdict", "already cordoned by ana")
	b.click("[name=force]")
	b.click("#start-drain")
	b.sees("h1", "Drain of "+node+" in full-lab")
}

func drainablePool(t *testing.T) (*labtest.Pool, string, *server) {
	pool, node := newPool(t, labtest.Full)
	guarded(pool)
	pool.Run(pool.App("bare").Pod())
	pool.Node()
	return pool, node, serve(t, pool.Kubeconfig)
}

func TestAnAdminCordonsAndDrainsAndSeesRowsChangeWithoutAReload(t *testing.T) {
	pool, node, s := drainablePool(t)
	b, row := openBrowser(t), "#pod-"+string(pool.Pod("db-0").UID)
	cordonAndStartDrain(b, s, pool, node)
	b.sees(row, "Held up")
	b.until("window.sameDocument = true")

	pool.DeleteBudget("db")
	b.sees(row, "Gone")
	b.sees(row, "Ready on "+pool.Nodes[1])
	b.sees("#drain-state", "Drained")
	b.until("window.sameDocument")

	b.click("#drain-heading [popovertarget]")
	b.click("#uncordon-" + node + " .primary")
	b.sees("#since-changed", "since been uncordoned")
}

func TestTheSameWorksWithJavaScriptOff(t *testing.T) {
	pool, node, s := drainablePool(t)
	b := openBrowser(t)
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	labtest.Must(t, err)
	cordonAndStartDrain(b, s, pool, node)
	b.until("document.getElementById('connection').innerText === ''")

	b.click("#cancel button")
	b.sees("#drain-state", "Cancelled")
	pool.DeleteBudget("db")
	labtest.Eventually(t, "the bare pod is gone", func() bool { return len(s.as(admin).node(node).Pods) <= 1 })
	b.click("#retry")
	b.click("#start-drain")
	b.sees("h1", "Drain of")
	labtest.Eventually(t, "a reload shows the success", func() bool {
		b.do(chromedp.Reload())
		state, _ := chromedp.Run(b.ctx, chromedp.Text(chromedp.CSS("#drain-state")))
		return strings.Contains(state, "Drained")
	})
	b.click("h1 a")
	b.click("#node-heading [popovertarget]")
	b.click("#uncordon-" + node + " .primary")
	b.sees("#node-heading", "Ready")
}

func TestLiveUpdatesKeepWhatThePersonIsDoingAndSayWhenTheyStop(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	other := pool.Node()
	s, b := serve(t, pool.Kubeconfig), openBrowser(t)
	b.signIn(s.URL+"/?sort=-cpu&q="+pool.Selector(), admin)
	b.sees("#connection", "live")
	b.click("#node-" + other + " [type=checkbox]")
	b.click("#node-" + other + " [popovertarget]")
	b.fill("#cordon-"+other+" [name=reason]", "half typed")

	// The row that is being worked on changes, and moves to the top.
	pool.Run(labtest.Managed(pool.Sized("web", "4", ""), other))
	b.sees("#nodes tbody tr", "4 of 8")
	b.until("document.activeElement.value === 'half typed' && document.querySelector(':popover-open') && document.querySelector('[name=node]:checked')")
	labtest.Must(t, pool.RemoveNode(t.Context(), node))
	b.until("document.querySelectorAll('#nodes tbody tr').length === 1")

	s.Kill()
	b.sees("#connection", "offline")
	b.until("!document.getElementById('connection-lost').hidden")
	added := pool.Node()
	s.start()
	b.sees("#nodes", added)
	b.sees("#connection", "live")
}

func TestOnePodIsEvictedAndADeadNodeIsMarkedFromTheNodePage(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Run(labtest.Managed(pool.App("cache").With(lab.EmptyDir), node))
	s, b := serve(t, pool.Kubeconfig), openBrowser(t)
	b.signIn(s.URL+"/nodes/"+node, admin)
	b.click("#pods summary")
	b.sees("#pods", "example.com/cache:1.0")
	b.click("#pods .actions a")
	b.click("[name=deleteEmptyDirData]")
	b.click("button.danger")
	b.sees("#pods", "No pod is on this node")

	labtest.Must(t, pool.PowerOff(t.Context(), node, pool.ReadNode(node).CreationTimestamp.AddDate(0, 0, -2)))
	b.sees("#dead-node", "2d ago")
	b.click("#dead-node [popovertarget]")
	b.fill("[name=confirm]", node)
	b.click("#mark-out-of-service .danger")
	b.sees("#out-of-service", "is marked out of service")
	labtest.Must(t, pool.PowerOn(t.Context(), node))
	b.sees("#out-of-service", "is back")
	b.click("#out-of-service [popovertarget]")
	b.click("#return-to-service .primary")
	b.until("document.getElementById('pods') && !document.getElementById('out-of-service')")
	if taints := pool.ReadNode(node).Spec.Taints; len(taints) > 0 {
		t.Errorf("the node has %v", taints)
	}
}

func TestUsersTextStaysTextAndEveryPageFitsAPhone(t *testing.T) {
	t.Parallel()
	const hostile = `<img id=injected src=x>"'</title><script>alert(1)</script>`
	pool := labtest.NewPool(t, labtest.Bare(t))
	node := pool.Node(func(n *corev1.Node) {
		n.Annotations = map[string]string{"note": hostile + strings.Repeat("x", 300)}
		n.Status.Conditions[0].Message = hostile
	})
	pool.Run(labtest.Managed(pool.App("a-pod-with-quite-a-long-name-as-real-ones-have").Annotated(lab.StopAfter, "1h"), node))
	s, b := serve(t, pool.Kubeconfig, "--cluster-name", hostile), openBrowser(t)
	reason := fmt.Sprintf("%q", hostile+"\n{\"level\":\"forged\"}")
	d := decoded[api.Drain](s.as(admin).post("/api/v1/drains", `{"node":"`+node+`","reason":`+reason+`}`).is(http.StatusAccepted))
	s.as(admin).post("/api/v1/embeds", `{"view":"nodes"}`).is(http.StatusCreated)
	s.as(admin).post("/api/v1/hosts", `{"name":"`+node+`","roles":["compute"]}`).is(http.StatusCreated)
	other := pool.Node()
	pool.Node()
	labtest.Eventually(t, "the node is known", func() bool { return s.as(admin).get("/nodes/"+other).status == http.StatusOK })
	m := decoded[api.Maintenance](s.as(admin).post("/api/v1/maintenances", `{"nodes":["`+other+`"],"reason":`+reason+`}`).is(http.StatusAccepted))

	b.signIn(s.URL, admin)
	b.do(chromedp.EmulateViewport(390, 800))
	for _, path := range []string{
		"/?q=" + pool.Selector(), "/?view=map", "/nodes/" + node, "/nodes/" + node + "/drain", "/plan?node=" + node, "/drains", "/drains/" + d.ID,
		"/capacity?cpu=1&lose=" + pool.Selector(), "/workloads?namespace=" + pool.Name, "/audit", "/embeds?labelSelector=" + pool.Selector(), "/nodes/%3Cimg%20id=injected%3E",
		"/edit?node=" + node, "/maintenances", "/maintenances/" + m.ID, "/maintenances/new?node=" + node,
		"/hosts", "/hosts/import", "/new-host", "/hosts/" + node, "/hosts/" + node + "/down", "/hosts/" + node + "/onboard",
	} {
		b.visit(s.URL + path)
		b.sees(".cluster", "<img id=injected")
		b.until("!document.getElementById('injected') && document.scripts.length === 1 && document.documentElement.scrollWidth <= 390")
	}
	if strings.Contains(s.Output(), "\n{\"level\":\"forged\"}") || !strings.Contains(s.Output(), `"msg":"audit","actor":"ana","action":"drain"`) || !strings.Contains(s.Output(), `"outcome":"accepted"`) {
		t.Error("the log lacks the drain, or has a forged line")
	}
}
