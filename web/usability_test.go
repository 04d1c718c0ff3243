package web_test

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
)

func cloudName(i int) string {
	return fmt.Sprintf("ip-10-123-234-%d.eu-west-1.compute.internal", 100+i)
}

// cloudCluster has 30 nodes with long names, in the pools of two providers.
func cloudCluster(t *testing.T) *server {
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
	return serve(t, l.Kubeconfig, "--disk-stats")
}

func TestTheListFitsALaptopAndKeepsTicksScrollAndView(t *testing.T) {
	s, b := cloudCluster(t), openBrowser(t)
	s.as(admin).addHost("nas", "")
	b.resize(1280, 800)
	b.signIn(s.URL+"/?q=ip", admin)
	b.sees("#connection", "live")
	b.sees("#nodes tbody", "used")
	b.sees("#nodes tbody", "root")
	for what, holds := range map[string]string{
		"14 nodes are in sight":          `document.querySelectorAll('#nodes tbody tr')[13].getBoundingClientRect().bottom <= innerHeight`,
		"each name is whole":             `[...document.querySelectorAll('.name-cell a')].every(a => a.getBoundingClientRect().bottom <= a.parentElement.getBoundingClientRect().bottom + 1)`,
		"the filters are on one line":    `document.querySelector('#filters').offsetHeight < 40`,
		"the navigation is on one line":  `document.querySelector('.top').offsetHeight < 60`,
		"no column is under the buttons": `[...document.querySelectorAll('html, #nodes .table > div')].every(e => e.scrollWidth <= e.clientWidth)`,
		"the legend is above the bars":   `document.querySelector('#nodes .legend').getBoundingClientRect().bottom < document.querySelector('#nodes table').getBoundingClientRect().top`,
	} {
		if !evaluate[bool](b, holds) {
			t.Errorf("it is not so that %s", what)
		}
	}

	row := func(i int) string { return fmt.Sprintf("[id='node-%s']", cloudName(i)) }
	b.click(row(3) + " .pick input")
	b.click("thead a[href*='sort=zone']")
	b.until(fmt.Sprintf("location.search.includes('sort=zone') && document.querySelector(%q).checked", row(3)+" .pick input"))
	b.click(row(20) + " [popovertarget]")
	b.fill(":popover-open [name=reason]", "new disk\r")
	b.sees(row(20), "new disk")
	b.until(fmt.Sprintf("scrollY > 0 && document.querySelector(%q).checked", row(3)+" .pick input"))

	b.click(row(1) + " [popovertarget]")
	b.fill(":popover-open [name=reason]", "my own reason")
	s.as(operator).post("/api/v1/nodes/"+cloudName(1)+"/cordon", `{"reason":"got there first"}`).is(http.StatusOK)
	b.sees("#outdated-dialog", "This has changed")
	b.click("#outdated-dialog .primary")
	b.until(fmt.Sprintf("document.querySelector(%q).textContent.match(/got there first.*my own reason|my own reason.*got there first/s) && !document.querySelector('#outdated-dialog')", row(1)+" [data-label=Status]"))
	s.as(admin).get("/edit?action=uncordon&node="+cloudName(1)+"&node="+cloudName(20)).says("#edit", "got there first", "my own reason", "new disk")

	b.visit(s.URL + "/?view=map&groupBy=pool&pool=system&sort=kernel")
	b.until("document.querySelectorAll('.tile').length === 3")
	b.click("#clear")
	b.until("[...document.querySelectorAll('#nodes h2')].map(h => h.textContent).join() === 'burst,system'")
}

func TestTheSearchBoxJumpsToANodeAWorkloadAPoolOrAPage(t *testing.T) {
	s, b := cloudCluster(t), openBrowser(t)
	b.signIn(s.URL+"/drains", admin)
	open := func() {
		b.sees("#connection", "live")
		b.do(chromedp.KeyEvent("/"))
		// The driver types the character whatever the page says, so select it away.
		b.until("document.activeElement.matches('#search input') && !document.activeElement.select()")
	}
	for _, jump := range []struct{ typed, address string }{
		{"234-117", "/nodes/" + cloudName(17)}, {"web-1", "/workloads/default/ReplicaSet/web-1"}, {"burst", "/?pool=burst"}, {"audit", "/audit"},
	} {
		open()
		b.do(chromedp.KeyEvent(jump.typed + "\r"))
		b.until(fmt.Sprintf("location.href === %q", s.URL+jump.address))
	}
	open()
	b.do(chromedp.KeyEvent("234-12"))
	b.sees("#search-results", "All 10 nodes")
	b.do(chromedp.KeyEvent(kb.ArrowDown + kb.ArrowDown + "\r"))
	b.sees("h1", cloudName(21))
	open()
	b.do(chromedp.KeyEvent(kb.Escape))
	b.until("!document.querySelector('#search').checkVisibility()")

	vera := s.as(viewer)
	vera.get("/search?q="+url.QueryEscape("<b>x")).is(http.StatusOK).says("#found", "Nothing matches <b>x")
	vera.get("/search?q=a%3D%28").is(http.StatusBadRequest).says("#found", "is not valid")
	vera.get("/search?q=embeds").says("#found", "Nothing matches")
	vera.get("/readiness?labelSelector=burst").is(http.StatusOK, `value="karpenter.sh/nodepool=burst"`)
	vera.get("/timeline?pool=burst").says("[name=pool] [selected]", "burst")
	vera.get("/").says("#more", "Hosts")
	s.as(admin).addHost("nas", `,"roles":["storage"],"labels":{"rack":"East"}`)
	vera.awaitText("/", "nav > a", "Hosts")
	vera.get("/hosts?q=storage+east").says("#hosts", "nas")
}

func TestANodesPageOpensOnWhatMattersAndItsChartsGiveValues(t *testing.T) {
	s, b := cloudCluster(t), openBrowser(t)
	b.resize(1280, 800)
	b.signIn(s.URL+"/nodes/"+cloudName(1), viewer)
	b.sees("#health", "Ready")
	b.until("document.querySelector('#pods tbody tr').getBoundingClientRect().bottom < innerHeight && !document.querySelector('#labels').checkVisibility()")
	b.click("#node-parts [href='#metadata']")
	b.sees("#labels", "nodepool=burst")
	b.click("#node-parts [href='#charts']")
	b.sees("#chart-cpu .axis", "10")
	const shown = "[...document.querySelectorAll('#chart-cpu .readouts span')].some(s => getComputedStyle(s).opacity === '1' && s.textContent.includes('allocatable'))"
	const column = "document.querySelector('#chart-cpu .readouts label:last-of-type')"
	at := evaluate[[]float64](b, "(({x, y}) => [x + 2, y + 2])("+column+".getBoundingClientRect())")
	b.do(chromedp.MouseEvent("mouseMoved", at[0], at[1]))
	b.until(shown)
	b.do(chromedp.MouseEvent("mouseMoved", 0, 0))
	b.until("!" + shown)
	b.do(chromedp.Focus(chromedp.CSS("#chart-cpu .readouts label:last-of-type input")))
	b.until(shown)

	b.visit(s.URL + "/capacity?wasteBy=workload")
	b.until("document.querySelector('[name=lose]').list.options[1].value === 'eks.amazonaws.com/nodegroup=system'")
	b.fill("[name=lose]", "eks.amazonaws.com/nodegroup=system\r")
	b.sees("#loss", "Without 3 nodes")
	b.fill("[name=cpu]", "1\r")
	b.sees("#room", "more pods")
	b.sees("#loss", "Without 3 nodes")
	b.until("document.querySelector('#room').getBoundingClientRect().bottom <= innerHeight && location.search.includes('wasteBy=workload')")

	b.visit(s.URL + "/nodes/" + cloudName(1) + "/drain")
	b.fill("[name=maxParallel]", "3")
	b.do(chromedp.Reload())
	b.until("document.querySelector('[name=maxParallel]').getAttribute('value') === '3'")
}

func TestWorkloadsAndTheAuditLogFindWhatIsLookedFor(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	for i := range 110 {
		pod := labtest.Managed(pool.App("web"), node)
		pod.Name = fmt.Sprintf("web-%03d", i)
		pool.Make(pod)
	}
	empty := pool.Node()
	s := serve(t, pool.Kubeconfig)
	ana := s.as(admin)
	ana.get("/workloads").says("#namespace-"+pool.Name, "110")
	ana.get("/workloads?q=web-109&namespace="+pool.Name).says("#workloads tbody tr:first-child", "web-109")

	ana.awaitEnd(s.as(operator).drain(empty, "").ID, drain.Succeeded)
	ana.get("/audit?q=omar&since=1h").says("#audit", "drain-ended")
	ana.get("/audit?q=omar&until=1h").says("#audit", "No entry")
	ana.get("/audit?since=yesterday").is(http.StatusBadRequest).says(".notice", "“Since” must be a time")
	ana.get("/api/v1/audit?until=soon").isProblem(http.StatusBadRequest, "bad-parameter", "until")

	for _, view := range []string{"nodes", "map", "totals", "devices", "drains"} {
		_, address := s.embed(`"view":"` + view + `","labelSelector":"pool=mistyped"`)
		client{t: t, base: s.URL}.get(address).says("#embedded", "No node matches this view's label selector")
	}
}
