//go:build linux

package bench_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

const (
	memoryCapMiB = 512
	// largestFile leaves room for a form around it.
	largestFile = 16<<20 - 1024
)

// BenchmarkRequests floods a server with costly requests, and gives it the files that cost most to read.
func BenchmarkRequests(b *testing.B) {
	l := labtest.Own(b, lab.Options{Name: "crowd", APIServerOnly: true, Still: true})
	first, _, _ := strings.Cut(*sizes, ",")
	nodes, err := strconv.Atoi(first)
	labtest.Must(b, err)
	_, err = l.SeedCrowd(b.Context(), nodes, lab.SharedTemplates)
	labtest.Must(b, err)
	b.Run("flood", func(b *testing.B) { flood(b, harness.Serve(b, l.Kubeconfig, "--anonymous=viewer")) })
	b.Run("files", func(b *testing.B) { largeFiles(b, l.Kubeconfig) })
}

// peakWithinCap fails the benchmark if the server has ever been past the cap.
func peakWithinCap(b *testing.B, s *harness.Server) string {
	peak := peakMB(b, s.PID()) * 1e6 / (1 << 20)
	if peak > memoryCapMiB {
		b.Errorf("the server's memory peaked at %.0f MiB", peak)
	}
	return fmt.Sprintf("%.0f MiB", peak)
}

// answers counts statuses. A request that got none counts as 0.
type answers struct {
	mu       sync.Mutex
	byStatus map[int]int
}

// postAgainAndAgain sends anonymously, and pauses after each answer as long as a 429 asks.
func (a *answers) postAgainAndAgain(ctx context.Context, address, body string) {
	for again := true; again; again = background.Sleep(ctx, 2*time.Second) {
		status := postAnonymously(ctx, address, body)
		a.mu.Lock()
		if ctx.Err() == nil {
			a.byStatus[status]++
		}
		a.mu.Unlock()
	}
}

func (a *answers) count(status int) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.byStatus[status]
}

// expectOnly is for when the clients have stopped.
func (a *answers) expectOnly(b *testing.B, statuses ...int) string {
	if !slices.Equal(slices.Sorted(maps.Keys(a.byStatus)), statuses) {
		b.Errorf("want the statuses %v, got %v", statuses, a.byStatus)
	}
	var counts []string
	for _, status := range statuses {
		counts = append(counts, fmt.Sprint(a.byStatus[status], " × ", status))
	}
	return strings.Join(counts, ", ")
}

func postAnonymously(ctx context.Context, address, body string) int {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(body))
	response, err := keptAlive.Do(request)
	if err != nil {
		return 0
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func flood(b *testing.B, s *harness.Server) {
	var request api.PlanRequest
	for i := range 200 {
		request.Nodes = append(request.Nodes, lab.CrowdNode(i))
	}
	encoded, err := json.Marshal(request)
	labtest.Must(b, err)
	plan, file := string(encoded), strings.Repeat(",", 16<<20)
	ana, node := s.As(harness.Admin), lab.CrowdNode(300)
	cordons := func() string {
		times := make([]time.Duration, 60)
		for i := range times {
			times[i] = timed(func() { ana.Post("/api/v1/nodes/"+node+"/cordon", "").Is(http.StatusOK) })
			ana.Post("/api/v1/nodes/"+node+"/uncordon", "").Is(http.StatusOK)
			time.Sleep(100 * time.Millisecond)
		}
		if rank(0.95, times) > time.Second {
			b.Errorf("a cordon took %s at p95", rank(0.95, times))
		}
		return short(rank(0.95, times))
	}
	planPages := func() string {
		return short(percentile(0.95, 20, func(int) { ana.Get("/nodes/" + node + "/drain").Is(http.StatusOK) }))
	}
	cpuPerPlan := func(patience time.Duration) string {
		const count = 3
		used := cpuTime(b, s.PID())
		for range count {
			ctx, leave := context.WithTimeout(b.Context(), patience)
			postAnonymously(ctx, s.URL+"/api/v1/plans", plan)
			leave()
			time.Sleep(time.Second) // What it goes on computing counts too.
		}
		return short((cpuTime(b, s.PID()) - used) / count)
	}

	var t table
	quiet := []string{cordons(), planPages(), peakWithinCap(b, s)}
	plans, imports := &answers{byStatus: map[int]int{}}, &answers{byStatus: map[int]int{}}
	stop := labtest.Background(b, func(ctx context.Context) {
		var clients sync.WaitGroup
		for range 600 {
			clients.Go(func() { plans.postAgainAndAgain(ctx, s.URL+"/api/v1/plans", plan) })
		}
		for range 64 {
			clients.Go(func() { imports.postAgainAndAgain(ctx, s.URL+"/api/v1/hosts/import", file) })
		}
		clients.Wait()
	})
	t.add("An admin's cordon, p95", quiet[0], cordons())
	t.add("An admin's plan page, p95", quiet[1], planPages())
	labtest.Eventually(b, "a plan of the flood is answered", func() bool { return plans.count(http.StatusOK) > 0 })
	stop()
	t.add("Peak resident memory", quiet[2], peakWithinCap(b, s))
	t.add("Answers to the plans", "", plans.expectOnly(b, http.StatusOK, http.StatusTooManyRequests))
	t.add("Answers to the imports", "", imports.expectOnly(b, http.StatusUnauthorized))
	t.print("", "Quiet", "During the flood")
	fmt.Printf("The server's CPU for a plan of 200 nodes: %s, or %s if its client leaves after 10 ms.\n", cpuPerPlan(time.Minute), cpuPerPlan(10*time.Millisecond))
}

func filledFile(head, unit, tail string) string {
	return head + strings.Repeat(unit, (largestFile-len(head)-len(tail))/len(unit)) + tail
}

// fullInventory has 20,000 hosts, each from a format that takes its number.
func fullInventory(head, format string) string {
	var file strings.Builder
	file.WriteString(head)
	for i := range 20_000 {
		fmt.Fprintf(&file, format, i)
	}
	return file.String()
}

func largeFiles(b *testing.B, kubeconfig string) {
	const twelveLabels = "a=1 b=1 c=1 d=1 e=1 f=1 g=1 h=1 i=1 j=1 k=1 l=1"
	var t table
	for _, file := range []struct {
		name, content string
		status        int
	}{
		{"Commas", filledFile("name,ip\n", ",", ""), http.StatusRequestEntityTooLarge},
		{"Lines of `=`", filledFile("", "=\n", ""), http.StatusRequestEntityTooLarge},
		{"One YAML list", filledFile("all:\n  hosts: [", "a,", "]"), http.StatusRequestEntityTooLarge},
		{"One JSON list", filledFile("[{},", "null,", "null]"), http.StatusRequestEntityTooLarge},
		{"20,000 hosts with 12 labels and a long note, CSV", fullInventory("name,labels,note\n", "h%d,"+twelveLabels+","+strings.Repeat("&", 780)+"\n"), http.StatusOK},
		{"20,000 hosts with 8 variables, YAML", fullInventory("all:\n  hosts:\n", "    h%d:\n"+strings.Repeat("      v: "+strings.Repeat("x", 90)+"\n", 8)), http.StatusOK},
	} {
		s := harness.Serve(b, kubeconfig)
		ana := s.As(harness.Admin)
		took := timed(func() { ana.Post("/api/v1/hosts/import?dryRun=true", file.content).Is(file.status) })
		ana.SubmitFile("/hosts/import?dryRun=true", file.content).Is(file.status)
		ana.Post("/api/v1/hosts/import", file.content).Is(file.status)
		t.add(file.name, strconv.Itoa(file.status), short(took), peakWithinCap(b, s))
		s.Kill()
	}
	t.print("File of 16 MiB", "Answer", "A dry run", "Peak resident memory")
}
