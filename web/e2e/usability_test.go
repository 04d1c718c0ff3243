package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func cloudName(i int) string {
	return fmt.Sprintf("ip-10-123-234-%d.eu-west-1.compute.internal", 100+i)
}

// cloudCluster has 30 nodes with long names, in the pools of two providers.
func cloudCluster(t *testing.T) *harness.Server {
	t.Parallel()
	l := labtest.Own(t, lab.Options{Name: "production-eu-west-1", APIServerOnly: true, Metrics: true})
	for i := range 30 {
		set := labels.Set{corev1.LabelTopologyZone: "eu-west-1a", "karpenter.sh/nodepool": "burst", "karpenter.sh/capacity-type": "spot"}
		if i%10 == 0 {
			set = labels.Set{corev1.LabelTopologyZone: "eu-west-1b", "eks.amazonaws.com/nodegroup": "system"}
		}
		labtest.Must(t, l.AddNode(t.Context(), lab.Machine{Name: cloudName(i), CPU: "15890m", Memory: "61234Mi", Labels: set}.Node()))
		labtest.Must(t, l.Create(t.Context(), labtest.Managed(lab.NewApp("default", fmt.Sprint("web-", i), "12345m", "45678Mi"), cloudName(i))))
	}
	return harness.Serve(t, l.Kubeconfig, "--disk-stats")
}

func TestTheListFitsALaptopAndKeepsTicksScrollAndView(t *testing.T) {
	s, b := cloudCluster(t), harness.OpenBrowser(t)
	s.As(harness.Admin).AddHost("nas", "")
	b.Resize(1280, 800)
	b.SignIn(s.URL+"/?q=ip", harness.Admin)
	b.Sees("#connection", "live")
	b.Sees("#nodes tbody", "used")
	b.Sees("#nodes tbody", "root")
	for what, holds := range map[string]string{
		"14 nodes are in sight":          `document.querySelectorAll('#nodes tbody tr')[13].getBoundingClientRect().bottom <= innerHeight`,
		"each name is whole":             `[...document.querySelectorAll('.name-cell a')].every(a => a.getBoundingClientRect().bottom <= a.parentElement.getBoundingClientRect().bottom + 1)`,
		"the filters are on one line":    `document.querySelector('#filters').offsetHeight < 40`,
		"the navigation is on one line":  `document.querySelector('.top').offsetHeight < 60`,
		"no column is under the buttons": `[...document.querySelectorAll('html, #nodes .table > div')].every(e => e.scrollWidth <= e.clientWidth)`,
		"no button acts on no node":      `!document.querySelector('#plan-button').checkVisibility()`,
		"there are six entries at most":  `document.querySelectorAll('.top nav > *').length <= 6`,
		"the legend is above the bars":   `document.querySelector('#nodes .legend').getBoundingClientRect().bottom < document.querySelector('#nodes table').getBoundingClientRect().top`,
	} {
		if !harness.Evaluate[bool](b, holds) {
			t.Errorf("it is not so that %s", what)
		}
	}

	row := func(i int) string { return fmt.Sprintf("[id='node-%s']", cloudName(i)) }
	b.Click(row(3) + " .pick input")
	b.Click("thead a[href*='sort=zone']")
	b.Until(fmt.Sprintf("location.search.includes('sort=zone') && document.querySelector(%q).checked", row(3)+" .pick input"))
	b.Fill("[name=q]", "-10-123-234-11\r")
	b.Sees("#ticked", cloudName(3))
	b.Click("#clear")
	b.Until(fmt.Sprintf("document.querySelector(%q).checked && document.querySelector('#ticked').hidden", row(3)+" .pick input"))
	b.Click(row(20) + " [popovertarget]")
	b.Fill(":popover-open [name=reason]", "new disk\r")
	b.Sees(row(20), "new disk")
	b.Until(fmt.Sprintf("scrollY > 0 && document.querySelector(%q).checked", row(3)+" .pick input"))

	b.Click(row(1) + " [popovertarget]")
	b.Fill(":popover-open [name=reason]", "my own reason")
	s.As(harness.Operator).Post("/api/v1/nodes/"+cloudName(1)+"/cordon", `{"reason":"got there first"}`).Is(http.StatusOK)
	b.Sees("#outdated-dialog", "This has changed")
	b.Click("#outdated-dialog .primary")
	b.Until(fmt.Sprintf("document.querySelector(%q).textContent.match(/got there first.*my own reason|my own reason.*got there first/s) && !document.querySelector('#outdated-dialog')", row(1)+" [data-label=Status]"))
	s.As(harness.Admin).Get("/edit?action=uncordon&node="+cloudName(1)+"&node="+cloudName(20)).Says("#edit", "got there first", "my own reason", "new disk")

	b.Visit(s.URL + "/?view=map&groupBy=pool&pool=system&sort=kernel")
	b.Until("document.querySelectorAll('.tile').length === 3")
	b.Click("#clear")
	b.Until("[...document.querySelectorAll('#nodes h2')].map(h => h.textContent).join() === 'burst,system'")
}

func TestTheSearchBoxJumpsToANodeAWorkloadAPoolOrAPage(t *testing.T) {
	s, b := cloudCluster(t), harness.OpenBrowser(t)
	b.SignIn(s.URL+"/drains", harness.Admin)
	open := func() {
		b.Sees("#connection", "live")
		b.Do(chromedp.KeyEvent("/"))
		// The driver types the character whatever the page says, so select it away.
		b.Until("document.activeElement.matches('#search input') && !document.activeElement.select()")
	}
	for _, jump := range []struct{ typed, address string }{
		{"234-117", "/nodes/" + cloudName(17)}, {"web-1", "/workloads/default/ReplicaSet/web-1"}, {"burst", "/?pool=burst"}, {"audit", "/audit"},
	} {
		open()
		b.Do(chromedp.KeyEvent(jump.typed + "\r"))
		b.Until(fmt.Sprintf("location.href === %q", s.URL+jump.address))
	}
	open()
	b.Do(chromedp.KeyEvent("234-12"))
	b.Sees("#search-results", "All 10 nodes")
	b.Do(chromedp.KeyEvent(kb.ArrowDown + kb.ArrowDown + "\r"))
	b.Sees("h1", cloudName(21))
	open()
	b.Do(chromedp.KeyEvent(kb.Escape))
	b.Until("!document.querySelector('#search').checkVisibility()")

	vera := s.As(harness.Viewer)
	vera.Get("/search?q="+url.QueryEscape("<b>x")).Is(http.StatusOK).Says("#found", "Nothing matches <b>x")
	vera.Get("/search?q=a%3D%28").Is(http.StatusBadRequest).Says("#found", "is not valid")
	vera.Get("/search?q=embeds").Says("#found", "Nothing matches")
	vera.Get("/readiness?labelSelector=burst").Is(http.StatusOK, `value="karpenter.sh/nodepool=burst"`)
	vera.Get("/timeline?pool=burst").Says("[name=pool] [selected]", "burst")
	vera.Get("/").Says("#more", "Hosts")
	s.As(harness.Admin).AddHost("nas", `,"roles":["storage"],"labels":{"rack":"East"}`)
	vera.AwaitText("/hosts?q=storage+east", "#hosts", "nas")
}

func TestANodesPageOpensOnWhatMattersAndItsChartsGiveValues(t *testing.T) {
	s, b := cloudCluster(t), harness.OpenBrowser(t)
	b.Resize(1280, 800)
	b.SignIn(s.URL+"/nodes/"+cloudName(1), harness.Viewer)
	b.Sees("#health", "Ready")
	b.Until("document.querySelector('#chart-cpu').getBoundingClientRect().bottom < innerHeight && !document.querySelector('#labels')")
	b.Click("#node-tabs [href$='tab=labels']")
	b.Sees("#labels", "nodepool=burst")
	b.Click("#node-tabs a")
	b.Sees("#chart-cpu .axis", "10")
	const shown = "[...document.querySelectorAll('#chart-cpu .readouts span')].some(s => getComputedStyle(s).opacity === '1' && s.textContent.includes('allocatable'))"
	const column = "document.querySelector('#chart-cpu .readouts label:last-of-type')"
	at := harness.Evaluate[[]float64](b, "(({x, y}) => [x + 2, y + 2])("+column+".getBoundingClientRect())")
	b.Do(chromedp.MouseEvent("mouseMoved", at[0], at[1]))
	b.Until(shown)
	b.Do(chromedp.MouseEvent("mouseMoved", 0, 0))
	b.Until("!" + shown)
	b.Do(chromedp.Focus(chromedp.CSS("#chart-cpu .readouts label:last-of-type input")))
	b.Until(shown)

	b.Visit(s.URL + "/capacity?wasteBy=workload")
	b.Until("document.querySelector('[name=lose]').list.options[1].value === 'eks.amazonaws.com/nodegroup=system'")
	b.Fill("[name=lose]", "eks.amazonaws.com/nodegroup=system\r")
	b.Sees("#loss", "Without 3 nodes")
	b.Fill("[name=cpu]", "1\r")
	b.Sees("#room", "more pods")
	b.Sees("#loss", "Without 3 nodes")
	b.Until("document.querySelector('#room').getBoundingClientRect().bottom <= innerHeight && location.search.includes('wasteBy=workload')")

	b.Visit(s.URL + "/nodes/" + cloudName(1) + "/drain")
	b.Fill("[name=maxParallel]", "3")
	b.Do(chromedp.Reload())
	b.Until("document.querySelector('[name=maxParallel]').getAttribute('value') === '3'")
}

func TestWorkloadsAndTheAuditLogFindWhatIsLookedFor(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	for i := range 110 {
		pod := labtest.Managed(pool.App("web"), node)
		pod.Name = fmt.Sprintf("web-%03d", i)
		pool.Make(pod)
	}
	empty := pool.Node()
	s := harness.Serve(t, pool.Kubeconfig)
	ana := s.As(harness.Admin)
	ana.Get("/workloads").Says("#namespace-"+pool.Name, "110")
	ana.Get("/workloads?q=web-109&namespace="+pool.Name).Says("#workloads tbody tr:first-child", "web-109")

	ana.AwaitEnd(s.As(harness.Operator).Drain(empty, "").ID, drain.Succeeded)
	ana.Get("/audit?q=omar&since=1h").Says("#audit", "drain-ended")
	ana.Get("/audit?q=omar&until=1h").Says("#audit", "No entry")
	ana.Get("/audit?since=yesterday").Is(http.StatusBadRequest).Says(".notice", "“Since” must be a time")
	ana.Get("/api/v1/audit?until=soon").IsProblem(http.StatusBadRequest, "bad-parameter", "until")

	for _, view := range []string{"nodes", "map", "totals", "devices", "drains"} {
		_, address := s.Embed(`"view":"` + view + `","labelSelector":"pool=mistyped"`)
		harness.Client{T: t, Base: s.URL}.Get(address).Says("#embedded", "No node matches this view's label selector")
	}
}
