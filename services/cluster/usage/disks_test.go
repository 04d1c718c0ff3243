package usage

import (
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func TestReadSummary(t *testing.T) {
	const full, half = `{"capacityBytes":100,"availableBytes":10,"usedBytes":5}`, `{"capacityBytes":100,"usedBytes":50}`
	share := func(part int64) allocation.Share { return allocation.Share{Part: part, Whole: 100} }
	for node, want := range map[string]Disks{
		`{"fs":` + full + `,"runtime":{"imageFs":` + half + `}}`:                            {Status: DisksOK, Root: share(90), Container: share(50)},
		`{"fs":` + half + `,"runtime":{"imageFs":` + half + `,"containerFs":` + full + `}}`: {Status: DisksOK, Root: share(50), Container: share(90)},
		`{"fs":{"capacityBytes":100,"availableBytes":200,"usedBytes":300}}`:                 {Status: DisksPartial, Root: share(100)},
		`{"fs":{"capacityBytes":18446744073709551615,"usedBytes":1}}`:                       {Status: DisksUnavailable},
		`{"fs":{"capacityBytes":100}}`:                                                      {Status: DisksUnavailable},
		`not JSON`:                                                                          {Status: DisksUnavailable},
	} {
		got := ReadSummary(strings.NewReader(`{"node":` + node + `}`))
		if got.Status != want.Status || got.Root != want.Root || got.Container != want.Container || (got.Problem != "") != (want.Status == DisksUnavailable) {
			t.Errorf("%s gave %+v", node, got)
		}
	}
}

// fakeKubelets counts the requests to each node. The kubelet of a node named "hung" never answers.
type fakeKubelets struct {
	mu       sync.Mutex
	requests map[string]int
}

func runDiskMonitor(c *fakeCluster, enabled bool) (*DiskMonitor, *fakeKubelets) {
	k := &fakeKubelets{requests: map[string]int{}}
	c.HandleFunc("/api/v1/nodes/{node}/proxy/stats/summary", func(w http.ResponseWriter, r *http.Request) {
		k.mu.Lock()
		k.requests[r.PathValue("node")]++
		k.mu.Unlock()
		if r.PathValue("node") == "hung" {
			<-r.Context().Done()
		}
		_, _ = w.Write([]byte(`{"node":{"fs":{"capacityBytes":100,"availableBytes":40}}}`))
	})
	monitor := NewDiskMonitor(c.conn, c.model, enabled)
	labtest.Background(c.t, monitor.Run)
	return monitor, k
}

func (k *fakeKubelets) expect(t *testing.T, want map[string]int) {
	t.Helper()
	k.mu.Lock()
	defer k.mu.Unlock()
	if !maps.Equal(k.requests, want) {
		t.Errorf("the requests are %v, want %v", k.requests, want)
	}
}

func TestAViewedNodeIsAskedFirstAndMoreOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		monitor, kubelets := runDiskMonitor(newFakeCluster(t, "a", "b", "c", "d"), true)
		monitor.Viewed("d")
		advance(diskRound)
		kubelets.expect(t, map[string]int{"a": 1, "b": 1, "d": 1})
		advance(5 * time.Minute)
		kubelets.expect(t, map[string]int{"a": 1, "b": 1, "c": 1, "d": 2})
		advance(otherDisksEvery)
		kubelets.expect(t, map[string]int{"a": 2, "b": 2, "c": 2, "d": 3})
	})
}

func TestAHungKubeletDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		monitor, _ := runDiskMonitor(newFakeCluster(t, "hung", "n1", "n2"), true)
		advance(2 * diskRound)
		if disks := monitor.Of("n2"); disks.Root.Part != 60 {
			t.Errorf("the last node has %+v", disks)
		}
		advance(kubeletTimeout)
		if disks := monitor.Of("hung"); disks.Status != DisksUnavailable || !strings.Contains(disks.Problem, "did not answer") {
			t.Errorf("the hung node has %+v", disks)
		}
	})
}

func TestADisabledMonitorAsksNoKubelet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		monitor, kubelets := runDiskMonitor(newFakeCluster(t, "n1"), false)
		monitor.Viewed("n1")
		advance(time.Minute)
		kubelets.expect(t, nil)
		if disks := monitor.Of("n1"); disks.Status != DisksNotRequested {
			t.Errorf("the node has %+v", disks)
		}
	})
}
