package e2e_test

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
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// cordonAndStartDrain does the same clicks with or without JavaScript.
func cordonAndStartDrain(b *harness.Browser, s *harness.Server, pool *labtest.Pool, node string) {
	b.SignIn(s.URL+"/?q="+pool.Selector(), harness.Admin)
	b.Click("#node-" + node + " [popovertarget]")
	b.Sees("#cordon-"+node, "Cordon "+node+" in full-lab")
	b.Fill("#cordon-"+node+" [name=reason]", "kernel upgrade")
	b.Click("#cordon-" + node + " .primary")
	b.Sees("#node-"+node, "by ana: kernel upgrade")

	b.Click("#node-" + node + " th a")
	b.Sees("#pods", "db-0")
	b.Click("#node-heading a.primary")
	b.Sees("#planned-pods", "Needs consent")
	b.Sees("#verdict", "already cordoned by ana")
	b.Click("[name=force]")
	b.Click("#start-drain")
	b.Sees("h1", "Drain of "+node+" in full-lab")
}

func drainablePool(t *testing.T) (*labtest.Pool, string, *harness.Server) {
	pool, node := harness.NewPool(t, labtest.Full)
	harness.Guarded(pool)
	pool.Run(pool.App("bare").Pod())
	pool.Node()
	return pool, node, harness.Serve(t, pool.Kubeconfig)
}

func TestAnAdminCordonsAndDrainsAndSeesRowsChangeWithoutAReload(t *testing.T) {
	pool, node, s := drainablePool(t)
	b, row := harness.OpenBrowser(t), "#pod-"+string(pool.Pod("db-0").UID)
	cordonAndStartDrain(b, s, pool, node)
	b.Sees(row, "Held up")
	b.Until("window.sameDocument = true")

	pool.DeleteBudget("db")
	b.Sees(row, "Gone")
	b.Sees(row, "Ready on "+pool.Nodes[1])
	b.Sees("#drain-state", "Drained")
	b.Until("window.sameDocument")

	b.Click("#drain-heading [popovertarget]")
	b.Click("#uncordon-" + node + " .primary")
	b.Sees("#since-changed", "since been uncordoned")
}

func TestTheSameWorksWithJavaScriptOff(t *testing.T) {
	pool, node, s := drainablePool(t)
	b := harness.OpenBrowser(t)
	_, err := chromedp.Call(b.Ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	labtest.Must(t, err)
	cordonAndStartDrain(b, s, pool, node)
	b.Until("document.getElementById('connection').innerText === ''")

	b.Click("#cancel button")
	b.Sees("#drain-state", "Cancelled")
	pool.DeleteBudget("db")
	labtest.Eventually(t, "the bare pod is gone", func() bool { return len(s.As(harness.Admin).Node(node).Pods) <= 1 })
	b.Click("#retry")
	b.Click("#start-drain")
	b.Sees("h1", "Drain of")
	labtest.Eventually(t, "a reload shows the success", func() bool {
		b.Do(chromedp.Reload())
		state, _ := chromedp.Run(b.Ctx, chromedp.Text(chromedp.CSS("#drain-state")))
		return strings.Contains(state, "Drained")
	})
	b.Click("h1 a")
	b.Click("#node-heading [popovertarget]")
	b.Click("#uncordon-" + node + " .primary")
	b.Sees("#node-heading", "Ready")
}

func TestLiveUpdatesKeepWhatThePersonIsDoingAndSayWhenTheyStop(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	other := pool.Node()
	s, b := harness.Serve(t, pool.Kubeconfig), harness.OpenBrowser(t)
	b.SignIn(s.URL+"/?sort=-cpu&q="+pool.Selector(), harness.Admin)
	b.Sees("#connection", "live")
	b.Click("#node-" + other + " [type=checkbox]")
	b.Click("#node-" + other + " [popovertarget]")
	b.Fill("#cordon-"+other+" [name=reason]", "half typed")

	// The row that is being worked on changes, and moves to the top.
	pool.Run(labtest.Managed(pool.Sized("web", "4", ""), other))
	b.Sees("#nodes tbody tr", "4 of 8")
	b.Until("document.activeElement.value === 'half typed' && document.querySelector(':popover-open') && document.querySelector('[name=node]:checked')")
	labtest.Must(t, pool.RemoveNode(t.Context(), node))
	b.Until("document.querySelectorAll('#nodes tbody tr').length === 1")

	s.Kill()
	b.Sees("#connection", "offline")
	b.Until("!document.getElementById('connection-lost').hidden")
	added := pool.Node()
	s.Start()
	b.Sees("#nodes", added)
	b.Sees("#connection", "live")
}

func TestOnePodIsEvictedAndADeadNodeIsMarkedFromTheNodePage(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Run(labtest.Managed(pool.App("cache").With(lab.EmptyDir), node))
	s, b := harness.Serve(t, pool.Kubeconfig), harness.OpenBrowser(t)
	b.SignIn(s.URL+"/nodes/"+node, harness.Admin)
	b.Click("#pods summary")
	b.Sees("#pods", "example.com/cache:1.0")
	b.Click("#pods .actions a")
	b.Click("[name=deleteEmptyDirData]")
	b.Click("button.danger")
	b.Sees("#pods", "No pod is on this node")

	labtest.Must(t, pool.PowerOff(t.Context(), node, pool.ReadNode(node).CreationTimestamp.AddDate(0, 0, -2)))
	b.Sees("#dead-node", "2d ago")
	b.Click("#dead-node [popovertarget]")
	b.Fill("[name=confirm]", node)
	b.Click("#mark-out-of-service .danger")
	b.Sees("#out-of-service", "is marked out of service")
	labtest.Must(t, pool.PowerOn(t.Context(), node))
	b.Sees("#out-of-service", "is back")
	b.Click("#out-of-service [popovertarget]")
	b.Click("#return-to-service .primary")
	b.Until("document.getElementById('pods') && !document.getElementById('out-of-service')")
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
	s, b := harness.Serve(t, pool.Kubeconfig, "--cluster-name", hostile), harness.OpenBrowser(t)
	reason := fmt.Sprintf("%q", hostile+"\n{\"level\":\"forged\"}")
	d := harness.Decoded[api.Drain](s.As(harness.Admin).Post("/api/v1/drains", `{"node":"`+node+`","reason":`+reason+`}`).Is(http.StatusAccepted))
	s.As(harness.Admin).Post("/api/v1/embeds", `{"view":"nodes"}`).Is(http.StatusCreated)
	s.As(harness.Admin).Post("/api/v1/hosts", `{"name":"`+node+`","roles":["compute"]}`).Is(http.StatusCreated)
	other := pool.Node()
	pool.Node()
	labtest.Eventually(t, "the node is known", func() bool { return s.As(harness.Admin).Get("/nodes/"+other).Status == http.StatusOK })
	m := harness.Decoded[api.Maintenance](s.As(harness.Admin).Post("/api/v1/maintenances", `{"nodes":["`+other+`"],"reason":`+reason+`}`).Is(http.StatusAccepted))

	b.SignIn(s.URL, harness.Admin)
	b.Do(chromedp.EmulateViewport(390, 800))
	for _, path := range []string{
		"/?q=" + pool.Selector(), "/?view=map", "/nodes/" + node, "/nodes/" + node + "/drain", "/plan?node=" + node, "/drains", "/drains/" + d.ID,
		"/capacity?cpu=1&lose=" + pool.Selector(), "/workloads?namespace=" + pool.Name, "/audit", "/embeds?labelSelector=" + pool.Selector(), "/nodes/%3Cimg%20id=injected%3E",
		"/edit?node=" + node, "/maintenances", "/maintenances/" + m.ID, "/maintenances/new?node=" + node,
		"/hosts", "/hosts/import", "/new-host", "/hosts/" + node, "/hosts/" + node + "/down", "/hosts/" + node + "/onboard",
	} {
		b.Visit(s.URL + path)
		b.Sees(".cluster", "<img id=injected")
		b.Until("!document.getElementById('injected') && document.scripts.length === 1 && document.documentElement.scrollWidth <= 390")
	}
	if strings.Contains(s.Output(), "\n{\"level\":\"forged\"}") || !strings.Contains(s.Output(), `"msg":"audit","actor":"ana","action":"drain"`) || !strings.Contains(s.Output(), `"outcome":"accepted"`) {
		t.Error("the log lacks the drain, or has a forged line")
	}
}
