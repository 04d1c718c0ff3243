//go:build linux

package bench_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/static"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

var sizes = flag.String("nodes", "500,5000", "the cluster sizes of the scale benchmark")

// scale is one size's run. Figures are kept for the comparison between sizes.
type scale struct {
	*testing.B
	*lab.Lab
	table
	nodes   int
	s       *harness.Server
	figures []float64
	// getNodes is the time of kubectl get nodes.
	getNodes time.Duration
}

func BenchmarkScale(b *testing.B) {
	var runs []*scale
	for size := range strings.SplitSeq(*sizes, ",") {
		b.Run(size, func(b *testing.B) {
			run := &scale{B: b, Lab: labtest.Own(b, lab.Options{Name: "crowd", APIServerOnly: true, Still: true, Metrics: true})}
			run.nodes, _ = strconv.Atoi(size)
			podBytes, err := run.SeedCrowd(b.Context(), run.nodes, lab.SharedTemplates)
			labtest.Must(b, err)
			defer func() {
				run.print(fmt.Sprintf("%d nodes × %d pods of %.1f KB", run.nodes, lab.CrowdPods, float64(podBytes)/1000), "Baseline", "Nodeyard", "Ratio")
			}()
			run.start()
			run.pages()
			run.live()
			run.memory()
			runs = append(runs, run)
		})
	}
	for i, name := range []string{"start", "nodes page", "node page", "memory"} {
		fmt.Printf("From the first size to the last, %s grows %.1f times.\n", name, runs[len(runs)-1].figures[i]/runs[0].figures[i])
	}
}

// compare keeps the figure, and addRatio only prints it.
func (r *scale) compare(what, baseline string, theirs, ours time.Duration) {
	r.addRatio(what, baseline, theirs, ours)
	r.figures = append(r.figures, ours.Seconds())
}

func (r *scale) addRatio(what, baseline string, theirs, ours time.Duration) {
	ratio := fmt.Sprintf("%.1f times faster", theirs.Seconds()/ours.Seconds())
	if ours > theirs {
		ratio = fmt.Sprintf("%.1f times as long", ours.Seconds()/theirs.Seconds())
	}
	r.add(what, baseline+": "+short(theirs), short(ours), ratio)
}

func (r *scale) kubectl(args ...string) time.Duration {
	return percentile(0.5, 5, func(int) { labtest.Must(r.B, labtest.KubectlCommand(r.B, r.Kubeconfig, args...).Run()) })
}

func (r *scale) start() {
	_, _ = harness.Binary()
	raw := percentile(0.5, 3, func(int) {
		_, err := r.Client.CoreV1().RESTClient().Get().Resource("pods").SetHeader("Accept", "application/vnd.kubernetes.protobuf").DoRaw(r.Context())
		labtest.Must(r.B, err)
	})
	debug.FreeOSMemory()
	r.getNodes = r.kubectl("get", "nodes")
	address, began, listed := harness.FreeAddress(r.B), time.Now(), make(chan time.Duration, 1)
	go func() {
		for r.Context().Err() == nil && fetch(r.Context(), "http://"+address+"/", harness.Admin, "") == 0 {
			time.Sleep(50 * time.Millisecond)
		}
		listed <- time.Since(began)
	}()
	r.compare("Start to ready", "one raw list of the pods", raw, timed(func() { r.s = harness.ServeAt(r.B, address, "", r.Kubeconfig, "--disk-stats") }))
	r.addRatio("Start to a page that lists the nodes", "kubectl get nodes", r.getNodes, <-listed)
	r.add("Peak resident memory until then", "", fmt.Sprintf("%.0f MB", peakMB(r.B, r.s.PID())), "")
	saveProfile(r.s, "heap", "heap?gc=1")
	r.add("Drainable column, first round after ready", "", short(timed(func() {
		labtest.Eventually(r.B, "every node is planned", func() bool { return r.s.As(harness.Viewer).Node(lab.CrowdNode(0)).Drainable != nil })
	})), "")
}

func (r *scale) mustFetch(path string) int64 {
	size := fetch(r.Context(), r.s.URL+path, harness.Admin, "")
	if size == 0 {
		r.Fatalf("%s failed", path)
	}
	return size
}

// reads counts the API server's gets and lists of nodes and pods.
func (r *scale) reads() (count int) {
	text, err := r.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(r.Context())
	labtest.Must(r.B, err)
	for _, match := range regexp.MustCompile(`apiserver_request_total\{.*group="",resource="(?:nodes|pods)".*subresource="",verb="(?:GET|LIST)".*\} (\d+)`).FindAllSubmatch(text, -1) {
		number, _ := strconv.Atoi(string(match[1]))
		count += number
	}
	return count
}

var nodeQueries = []string{
	"", "sort=-cpu", "sort=memory", "sort=-pods&page=3", "sort=version", "sort=-drainable", "sort=-disk", "sort=zone", "q=node-01", "q=zone-1&sort=-name",
	"labelSelector=topology.kubernetes.io/zone%3Dzone-2", "podSelector=app%3Dapp-7", "status=schedulable&role=worker", "drainable=ready", "columns=internalIP&sort=internalIP",
}

func (r *scale) timeNodesPage() time.Duration {
	return percentile(0.95, 600, func(i int) { r.mustFetch("/?" + nodeQueries[i%len(nodeQueries)]) })
}

func (r *scale) pages() {
	before := r.reads()
	go saveProfile(r.s, "pages", "profile?seconds=3")
	r.compare("Nodes page, 15 sorts and filters, p95", "kubectl get nodes", r.getNodes, r.timeNodesPage())
	r.add("API reads for those 600 views", "", fmt.Sprint(r.reads()-before), "")
	r.compare("Node page, p95", "kubectl describe node", r.kubectl("describe", "node", lab.CrowdNode(7)),
		percentile(0.95, 400, func(i int) { r.mustFetch("/nodes/" + lab.CrowdNode(i*13%r.nodes)) }))
	r.add("One node's plan page, p95", "", short(percentile(0.95, 40, func(i int) { r.mustFetch("/nodes/" + lab.CrowdNode(i*11) + "/drain") })), "")

	size := r.mustFetch("/")
	for _, asset := range []static.Asset{static.Styles, static.Script, static.Icon} {
		size += r.mustFetch("/static/" + asset.Name)
	}
	r.add("Nodes page, first load, compressed", "", fmt.Sprint(size/1000, " KB"), "")
}

// churn turns a hundred pods a second Ready or unready, and counts them.
func (r *scale) churn(changes *atomic.Int64) func(context.Context) {
	return repeat(10*time.Millisecond, func(ctx context.Context, i int) {
		app := i % (r.nodes * lab.CrowdPods / 50)
		patch := fmt.Appendf(nil, `{"status":{"message":"change %d","conditions":[{"type":"Ready","status":%q}]}}`, i, []string{"False", "True"}[i/7%2])
		if _, err := r.Client.CoreV1().Pods(fmt.Sprint("team-", app%20)).Patch(ctx, fmt.Sprint("app-", app, "-", i%50), types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status"); err == nil {
			changes.Add(1)
		}
	})
}

func (r *scale) live() {
	b := harness.OpenBrowser(r.B)
	b.SignIn(r.s.URL+"/?q=node-000", harness.Admin)
	loaded := timed(func() {
		b.Visit(r.s.URL + "/?view=map")
		b.Sees("#connection", "live")
	})
	r.add("Map view in Chromium, until live", "", fmt.Sprint(short(loaded), ", ", r.mustFetch("/?view=map")/1000, " KB"), "")
	b.Visit(r.s.URL)

	var changes atomic.Int64
	defer labtest.Background(r.B, r.churn(&changes))()
	addBare := func(name string, node int) {
		labtest.Must(r.B, r.Create(r.Context(), lab.NewApp("default", name, "1m", "").With(lab.BoundTo(lab.CrowdNode(node))).Pod()))
	}
	shown := make([]time.Duration, 20)
	for i := range shown {
		time.Sleep(time.Duration(i*137%1000) * time.Millisecond) // Changes fall anywhere between two updates.
		shown[i] = timed(func() {
			addBare(fmt.Sprint("shown-", i), 0)
			b.Until(fmt.Sprintf(`document.querySelector('#node-%s [data-label=Pods]').textContent.startsWith('%d/')`, lab.CrowdNode(0), lab.CrowdPods+i+1))
		})
	}
	r.add("A pod changes → Chromium shows it, under churn, p95", "", short(rank(0.95, shown)), "")
	b.Close()
	r.addRatio("Nodes page under churn, p95", "kubectl get nodes", r.getNodes, r.timeNodesPage())

	var slowest time.Duration
	go saveProfile(r.s, "drainable", "profile?seconds=10")
	cores := coresDuring(r.B, r.s.PID(), func() {
		for node := 1; node <= 20; node++ {
			r.mustFetch("/nodes/" + lab.CrowdNode(node))
			time.Sleep(time.Duration(node*137%2000) * time.Millisecond)
			slowest = max(slowest, timed(func() {
				addBare(fmt.Sprint("blocking-", node), node)
				labtest.Eventually(r.B, "the column shows it", func() bool { return r.s.As(harness.Viewer).Node(lab.CrowdNode(node)).Drainable.Verdict == plan.Blocked })
			}))
		}
	})
	r.add("A viewed node's Drainable under churn: slowest of 20; the whole server's CPU", "", fmt.Sprintf("%s; %.2f cores", short(slowest), cores), "")

	r.add("Peak resident memory until then", "", fmt.Sprintf("%.0f MB", peakMB(r.B, r.s.PID())), "")
	var viewers audience
	stop := labtest.Background(r.B, func(ctx context.Context) {
		var watching sync.WaitGroup
		for range 500 {
			watching.Go(func() { viewers.watch(ctx, r.s) })
			time.Sleep(20 * time.Millisecond)
		}
		watching.Wait()
	})
	time.Sleep(10 * time.Second)
	changes.Store(0)
	began := time.Now()
	go saveProfile(r.s, "viewers", "profile?seconds=10")
	fresh := make([]time.Duration, 100)
	for i := range fresh {
		time.Sleep(200 * time.Millisecond)
		fresh[i] = timed(func() { r.mustFetch("/?sort=-cpu") })
	}
	stop()
	r.add(fmt.Sprintf("500 live viewers, %.0f changes a second: refreshes' and new pages' p95", float64(changes.Load())/time.Since(began).Seconds()), "",
		fmt.Sprintf("%s; %s; %d of %d failed or dropped", short(rank(0.95, viewers.times)), short(rank(0.95, fresh)), viewers.problems, len(viewers.times)), "")
}

func (r *scale) memory() {
	ours, before := peakMB(r.B, r.s.PID()), r.s.As(harness.Viewer).Node(lab.CrowdNode(0)).PodCount
	// A change that the restarted API server never saw happen leaves no place to resume the watch from.
	r.StopAPIServer()
	labtest.Must(r.B, r.CopyPod(r.Context(), "default", "shown-0", "missed"))
	labtest.Must(r.B, r.StartAPIServer(r.Context()))
	labtest.Eventually(r.B, "it has listed again", func() bool {
		return r.s.As(harness.Viewer).Node(lab.CrowdNode(0)).PodCount > before && !harness.Decoded[api.Cluster](r.s.As(harness.Viewer).Get("/api/v1/cluster")).Stale
	})
	relisted := peakMB(r.B, r.s.PID())
	r.s.Kill()

	baseline := exec.Command(os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkStockInformers$")
	baseline.Env = append(os.Environ(), "NODEYARD_BASELINE="+r.Kubeconfig)
	process, err := lab.StartProcess(baseline, filepath.Join(r.TempDir(), "log"))
	labtest.Must(r.B, err)
	process.ExitCode()
	theirs, _ := strconv.ParseFloat(harness.AwaitOutput(r.B, process, `peak (\d+)`), 64)
	r.add("Peak resident memory, over all of the above", fmt.Sprintf("stock informers: %.0f MB", theirs), fmt.Sprintf("%.0f MB", ours), fmt.Sprintf("%.1f times less", theirs/ours))
	r.add("The same after a relist", "", fmt.Sprintf("%.0f MB", relisted), "")
	r.figures = append(r.figures, ours)
	checkPeak(r.B, ours)
}

// BenchmarkStockInformers is the memory's baseline. BenchmarkScale runs it in a process of its own.
func BenchmarkStockInformers(b *testing.B) {
	if os.Getenv("NODEYARD_BASELINE") == "" {
		b.Skip("BenchmarkScale runs it")
	}
	conn, err := cluster.Connect(b.Context(), cluster.Target{Kubeconfig: os.Getenv("NODEYARD_BASELINE")})
	labtest.Must(b, err)
	factory := informers.NewSharedInformerFactory(conn.Client, 0)
	factory.Core().V1().Pods().Informer()
	factory.Core().V1().Nodes().Informer()
	factory.Start(b.Context().Done())
	factory.WaitForCacheSync(b.Context().Done())
	fmt.Printf("peak %.0f\n", peakMB(b, os.Getpid()))
}
