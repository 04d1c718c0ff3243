//go:build linux

package bench_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/gorilla/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// table is a benchmark's figures, to be printed as Markdown.
type table struct{ rows [][]string }

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) print(titles ...string) {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	for _, row := range append([][]string{titles, slices.Repeat([]string{"---"}, len(titles))}, t.rows...) {
		_, _ = fmt.Fprintln(out, "| "+strings.Join(row, "\t| ")+"\t|")
	}
	_ = out.Flush()
}

func short(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

// percentile times count tries, and returns the one at a share of the way from fastest to slowest.
func percentile(share float64, count int, try func(i int)) time.Duration {
	times := make([]time.Duration, count)
	for i := range times {
		times[i] = timed(func() { try(i) })
	}
	return rank(share, times)
}

func rank(share float64, times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[int(math.Ceil(share*float64(len(times))))-1]
}

func procField(b testing.TB, pid int, file, pattern string) (sum float64) {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	labtest.Must(b, err)
	for _, text := range regexp.MustCompile(pattern).FindStringSubmatch(string(content))[1:] {
		number, _ := strconv.ParseFloat(text, 64)
		sum += number
	}
	return sum
}

func peakMB(b testing.TB, pid int) float64 {
	return procField(b, pid, "status", `VmHWM:\s*(\d+)`) * 1024 / 1e6
}

func cpuTime(b testing.TB, pid int) time.Duration {
	const tick = 10 * time.Millisecond
	return time.Duration(procField(b, pid, "stat", `\) (?:\S+ ){11}(\d+) (\d+)`)) * tick
}

// coresDuring is the share of a core that a process uses while something is done.
func coresDuring(b testing.TB, pid int, do func()) float64 {
	before := cpuTime(b, pid)
	took := timed(do)
	return (cpuTime(b, pid) - before).Seconds() / took.Seconds()
}

// keptAlive is a browser's connection: it is reused, and asks for compressed answers without unpacking them.
var keptAlive = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000, DisableCompression: true}, Timeout: labtest.Patience}

// fetch returns the size of a page on the wire, or 0 if it failed.
func fetch(ctx context.Context, address, token, edition string) int64 {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Accept-Encoding": {"gzip"}, "Nodeyard-Edition": {edition}}
	response, err := keptAlive.Do(request)
	if err != nil {
		return 0
	}
	defer func() { _ = response.Body.Close() }()
	size, err := io.Copy(io.Discard, response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return 0
	}
	return size
}

// audience is viewers of the nodes page, who do what its script does.
type audience struct {
	mu       sync.Mutex
	times    []time.Duration
	problems int
}

func (a *audience) watch(ctx context.Context, s *harness.Server) {
	note := func(took time.Duration, ok bool) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if ok {
			a.times = append(a.times, took)
		} else if ctx.Err() == nil {
			a.problems++
		}
	}
	conn, response, err := websocket.DefaultDialer.DialContext(ctx, "ws"+strings.TrimPrefix(s.URL, "http")+"/api/v1/live", s.As(harness.Viewer).Header)
	if err == nil {
		_ = response.Body.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	}
	for err == nil {
		var changed api.Changed
		if err = conn.ReadJSON(&changed); err == nil {
			began := time.Now()
			size := fetch(ctx, s.URL+"/", harness.Viewer, changed.Edition)
			note(time.Since(began), size > 0)
		}
	}
	note(0, false)
}

// repeat is the loop that starts something at a steady rate, at most eight at once.
func repeat(every time.Duration, do func(ctx context.Context, i int)) func(context.Context) {
	return func(ctx context.Context) {
		var doing errgroup.Group
		doing.SetLimit(8)
		defer func() { _ = doing.Wait() }()
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		for i := 0; ; i++ {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				doing.Go(func() error { do(ctx, i); return nil })
			}
		}
	}
}

// saveProfile writes one of the server's profiles into the folder of -profiles, if that is set.
func saveProfile(s *harness.Server, name, kind string) {
	if *profiles != "" {
		_ = os.WriteFile(filepath.Join(*profiles, name+".prof"), []byte(s.As(harness.Admin).Get("/debug/pprof/"+kind).Body), 0o600)
	}
}

var profiles = flag.String("profiles", "", "a folder for the server's profiles during the scale benchmark")
