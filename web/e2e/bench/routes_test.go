//go:build linux

package bench_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

var (
	walkedSizes  = flag.String("walk-nodes", "50,500,5000", "the cluster sizes of the routes benchmark")
	walkedShapes = flag.String("walk-shapes", "replicasets,assorted", "its shapes")
)

const (
	// A reading call is tried so often, or for so long.
	maxTries  = 40
	triesTake = 2 * time.Second
	// maxPageBytes is the most that a page may send, before compression.
	maxPageBytes = 400_000
)

func TestEveryRouteAndCommandIsWalked(t *testing.T) {
	known := sets.KeySet(readingCalls)
	for _, call := range changingCalls {
		known.Insert(call.page, call.api)
	}
	for _, route := range web.RouteTable() {
		if !known.Has(route.Method + " " + route.Path) {
			t.Errorf("%s %s has no call, so nothing shows how it grows with a cluster", route.Method, route.Path)
		}
	}
	if testing.Short() {
		return
	}
	help := harness.Run(t, nil, "--help").Ends(0, "Commands:").Output()
	_, listed, _ := strings.Cut(help, "Commands:")
	commands := lo.Map(regexp.MustCompile(`(?m)^  (\w+)`).FindAllStringSubmatch(listed, -1), func(match []string, _ int) string { return match[1] })
	if missing, gone := lo.Difference(commands, lo.Keys(commandCalls)); len(missing)+len(gone) > 0 {
		t.Errorf("the commands %v have no call, and %v don't exist", missing, gone)
	}
}

// timing is how one call has fared in one cluster. Its time is the 95th percentile of its tries.
type timing struct {
	took   time.Duration
	bytes  int
	status int
}

// walk makes every call in one cluster.
type walk struct {
	*scene
	timings map[string]timing
	// lastID is that of the record which a changing call has made last.
	lastID string
}

// BenchmarkRoutes walks every route and command in clusters of several sizes and shapes, and prints the slowest first.
func BenchmarkRoutes(b *testing.B) {
	_, _ = harness.Binary()
	for _, shape := range lo.Filter(lab.Shapes, isWalked) {
		var walks []*walk
		for size := range strings.SplitSeq(*walkedSizes, ",") {
			b.Run(shape.Name+"/"+size, func(b *testing.B) {
				nodes, err := strconv.Atoi(size)
				labtest.Must(b, err)
				w := &walk{scene: newScene(b, shape, nodes), timings: map[string]timing{}}
				w.run()
				walks = append(walks, w)
			})
		}
		if len(walks) > 0 {
			printWalks(shape.Name, walks)
		}
	}
}

func isWalked(shape lab.Shape, _ int) bool {
	return slices.Contains(strings.Split(*walkedShapes, ","), shape.Name)
}

func (w *walk) run() {
	w.timings["kubectl get nodes"] = timing{took: w.kubectl("get", "nodes")}
	w.timings["kubectl describe node"] = timing{took: w.kubectl("describe", "node", lab.CrowdNode(7))}
	w.timings["nodeyard serve, until ready"] = timing{took: timed(func() { w.s = harness.Serve(w.B, w.Kubeconfig, w.serveArgs()...) })}
	w.furnish()
	w.awaitRest()
	for _, route := range web.RouteTable() {
		if calls, reads := readingCalls[route.Method+" "+route.Path]; reads {
			w.read(route.Method, route.Path, calls)
		}
	}
	w.read(http.MethodGet, "/metrics", nil)
	w.own(lab.CrowdNode(3))
	for _, call := range changingCalls {
		w.change(call.page, call.form, call.name)
	}
	w.own(lab.CrowdNode(4))
	for _, call := range changingCalls {
		w.change(call.api, call.body, call.name)
	}
	w.command("plan", "drain", "readiness", "freeze", "unfreeze", "version")
	peak := peakMB(w.B, w.s.PID())
	w.timings["Peak resident memory"] = timing{bytes: int(peak * 1e6)}
	w.timings["The store's file"] = timing{bytes: int(storeMB(w.s) * 1e6)}
	checkPeak(w.B, peak)
	stop(w.s)
	w.command("backup", "restore")
}

// awaitRest lets the work end that the scene's changes have set off. A server that never rests is measured as it is.
func (w *walk) awaitRest() {
	for range 30 {
		if coresDuring(w.B, w.s.PID(), func() { time.Sleep(time.Second) }) < 0.2 {
			return
		}
	}
}

func (w *walk) read(method, path string, calls []string) {
	if calls == nil {
		calls = []string{path}
	}
	for _, call := range calls {
		address, body, title := call, "", method+" "+call
		if method != http.MethodGet {
			address, body, title = path, call, method+" "+path+" "+call
		}
		var times []time.Duration
		var last answer
		for began := time.Now(); len(times) < maxTries && time.Since(began) < triesTake; {
			last = w.ask(method, w.fill(address, len(times)), w.fill(body, len(times)))
			w.check(method+" "+path, title, last)
			times = append(times, last.took)
		}
		w.timings[title] = timing{rank(0.95, times), len(last.body), last.status}
	}
}

func (w *walk) change(route, body, name string) {
	method, path, isRoute := strings.Cut(route, " ")
	if !isRoute {
		return
	}
	path = strings.NewReplacer(":name", cmp.Or(name, "{own}"), ":id", w.lastID).Replace(path)
	answer := w.ask(method, w.fill(path, 0), w.fill(body, 0))
	w.check(route, route, answer)
	w.timings[route] = timing{answer.took, len(answer.body), answer.status}
	for _, kind := range []string{"drain", "maintenance", "freeze", "embed"} {
		if strings.Contains(route, kind) && !strings.Contains(route, ":id") {
			w.lastID = w.latest(kind)
		}
	}
}

func (w *walk) latest(kind string) string {
	var list struct{ Items []struct{ ID string } }
	labtest.Must(w.B, json.Unmarshal(w.ask(http.MethodGet, "/api/v1/"+kind+"s?limit=1", "").body, &list))
	return lo.FirstOrEmpty(list.Items).ID
}

func (w *walk) check(route, title string, a answer) {
	switch {
	case a.status >= http.StatusInternalServerError, a.status >= http.StatusBadRequest && !mayBeRefused(route):
		w.Errorf("%s answers %d: %.300s", title, a.status, lo.Ternary(a.isPage, errorOfPage.FindString(string(a.body)), string(a.body)))
	case a.isPage && len(a.body) > maxPageBytes && !strings.Contains(title, "map"):
		w.Errorf("%s sends %d KB", title, len(a.body)/1000)
	}
}

var errorOfPage = regexp.MustCompile(`role="alert"><.*`)

func (w *walk) command(names ...string) {
	for _, name := range names {
		for _, call := range commandCalls[name] {
			command := harness.NewCommand(w.B, nil, strings.Fields(name+" "+w.fill(call, 1))...)
			var output []byte
			took := timed(func() { output, _ = command.CombinedOutput() })
			if command.ProcessState.ExitCode() == 1 {
				w.Errorf("nodeyard %s %s fails: %s", name, call, output)
			}
			w.timings["nodeyard "+name+" "+call] = timing{took, len(output), command.ProcessState.ExitCode()}
		}
	}
}

// printWalks takes the smallest cluster first. The growth is from the last but one to the last.
func printWalks(shape string, walks []*walk) {
	largest, before := walks[len(walks)-1].timings, walks[max(len(walks)-2, 0)].timings
	kubectl := largest["kubectl get nodes"].took
	var t table
	for _, call := range slices.SortedFunc(maps.Keys(largest), func(a, b string) int { return cmp.Compare(largest[b].took, largest[a].took) }) {
		row, last := []string{call}, largest[call]
		for _, w := range walks {
			row = append(row, short(w.timings[call].took))
		}
		t.add(append(row, times(last.took, before[call].took), times(kubectl, last.took), fmt.Sprintf("%.1f", float64(last.bytes)/1000), strconv.Itoa(last.status))...)
	}
	sizes := lo.Map(walks, func(w *walk, _ int) string { return fmt.Sprint(w.nodes, " nodes") })
	t.print(slices.Concat([]string{shape + ", p95"}, sizes, []string{"Growth", "Times faster than kubectl get nodes", "KB", "Answer"})...)
}

func times(a, b time.Duration) string {
	if a == 0 || b == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f", a.Seconds()/b.Seconds())
}

// answer has its body unpacked, which is not part of its time.
type answer struct {
	took   time.Duration
	status int
	isPage bool
	body   []byte
}

// ask times a request as a browser or a script would make it, or a socket's first message.
func (w *walk) ask(method, address, body string) (a answer) {
	if strings.HasSuffix(address, "/live") || strings.HasSuffix(address, "/stream") {
		return w.listen(address)
	}
	request, err := http.NewRequestWithContext(w.Context(), method, w.s.URL+address, strings.NewReader(body))
	labtest.Must(w.B, err)
	request.Header = http.Header{"Authorization": {"Bearer " + harness.Admin}, "Accept-Encoding": {"gzip"}}
	request.Header.Set("Content-Type", lo.Ternary(strings.HasPrefix(address, "/api/"), "application/json", "application/x-www-form-urlencoded"))
	began := time.Now()
	response, err := keptAlive.Transport.RoundTrip(request)
	if err != nil {
		return answer{took: time.Since(began), status: http.StatusGatewayTimeout, body: []byte(err.Error())}
	}
	defer func() { _ = response.Body.Close() }()
	a.body, err = io.ReadAll(response.Body)
	labtest.Must(w.B, err)
	a.took, a.status, a.isPage = time.Since(began), response.StatusCode, strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
	if response.Header.Get("Content-Encoding") == "gzip" {
		a.body = labtest.Unpacked(w.B, a.body)
	}
	return a
}

func (w *walk) listen(address string) (a answer) {
	began := time.Now()
	conn, status := w.s.As(harness.Admin).Dial(address)
	if conn != nil {
		_, a.body, _ = conn.ReadMessage()
		_ = conn.Close()
	}
	a.took, a.status = time.Since(began), status
	return a
}
