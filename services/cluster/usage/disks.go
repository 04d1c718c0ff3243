package usage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

const (
	kubeletsAtOnce = 8
	kubeletTimeout = 3 * time.Second
	// A node that someone looks at is requestedAt more often than the rest.
	viewedDisksEvery = 30 * time.Second
	otherDisksEvery  = 10 * time.Minute
	// Together these bound the load at 40 requests a second, 10 of them for nodes that nobody looks at.
	diskRound      = 200 * time.Millisecond
	othersPerRound = 2
	// The scan for nodes that are due is bounded, since pages wait for its lock.
	othersScannedPerRound = 100
)

// DiskMonitor asks kubelets for their disks in the background.
type DiskMonitor struct {
	conn    *cluster.Connection
	model   *cluster.Model
	enabled bool
	changes background.Signal

	mu     sync.RWMutex
	nodes  map[string]*diskEntry
	viewed map[string]time.Time
	// next is the index of the node at which the next round's scan begins.
	next int
}

type diskEntry struct {
	disks       Disks
	requestedAt time.Time
}

// NewDiskMonitor returns a monitor. One that isn't enabled asks nothing.
func NewDiskMonitor(conn *cluster.Connection, model *cluster.Model, enabled bool) *DiskMonitor {
	return &DiskMonitor{conn: conn, model: model, enabled: enabled, nodes: map[string]*diskEntry{}, viewed: map[string]time.Time{}}
}

// Enabled reports whether disks are read at all.
func (m *DiskMonitor) Enabled() bool { return m.enabled }

// Changes signals each change to the disks of a viewed node.
func (m *DiskMonitor) Changes() *background.Signal { return &m.changes }

// Of returns what was last read of a node.
func (m *DiskMonitor) Of(node string) Disks {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if entry := m.nodes[node]; entry != nil {
		return entry.disks
	}
	return Disks{Status: DisksNotRequested}
}

// Viewed notes that someone is looking at a node, which is then asked first and more often.
func (m *DiskMonitor) Viewed(node string) {
	if m.enabled {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.viewed[node] = time.Now()
	}
}

func (m *DiskMonitor) entry(node string) *diskEntry {
	if m.nodes[node] == nil {
		m.nodes[node] = &diskEntry{disks: Disks{Status: DisksNotRequested}}
	}
	return m.nodes[node]
}

// Run asks until ctx ends.
func (m *DiskMonitor) Run(ctx context.Context) {
	var asking sync.WaitGroup
	defer asking.Wait()
	var busy atomic.Int64
	for m.enabled && background.Sleep(ctx, diskRound) {
		for _, node := range m.takeDue(kubeletsAtOnce - int(busy.Load())) {
			busy.Add(1)
			asking.Go(func() {
				defer busy.Add(-1)
				m.store(node, m.fetch(ctx, node))
			})
		}
	}
}

// takeDue picks up to limit nodes, viewed ones first, and marks them as requested.
func (m *DiskMonitor) takeDue(limit int) []string {
	nodes := m.model.Nodes()
	now := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.nodes) > len(nodes) {
		maps.DeleteFunc(m.nodes, func(name string, _ *diskEntry) bool { return m.model.Node(name) == nil })
	}
	maps.DeleteFunc(m.viewed, func(_ string, at time.Time) bool { return now.Sub(at) > viewedFor })

	due := m.viewedDue(now)
	due = due[:min(len(due), limit)]
	limit = min(limit, len(due)+othersPerRound)
	for scanned := 0; scanned < min(len(nodes), othersScannedPerRound) && len(due) < limit; scanned++ {
		m.next %= len(nodes)
		name := nodes[m.next].Name
		m.next++
		if now.Sub(m.entry(name).requestedAt) > otherDisksEvery && !slices.Contains(due, name) {
			due = append(due, name)
		}
	}
	for _, name := range due {
		m.nodes[name].requestedAt = now
	}
	return due
}

// viewedDue lists the viewed nodes that should be asked again, from the one that has waited longest.
func (m *DiskMonitor) viewedDue(now time.Time) (due []string) {
	for name := range m.viewed {
		if now.Sub(m.entry(name).requestedAt) > viewedDisksEvery {
			due = append(due, name)
		}
	}
	slices.SortFunc(due, func(a, b string) int {
		return cmp.Or(m.nodes[a].requestedAt.Compare(m.nodes[b].requestedAt), cmp.Compare(a, b))
	})
	return due
}

func (m *DiskMonitor) store(node string, disks Disks) {
	m.mu.Lock()
	entry := m.entry(node)
	changed := entry.disks != disks
	entry.disks = disks
	_, viewed := m.viewed[node]
	m.mu.Unlock()
	if changed && viewed {
		m.changes.Notify()
	}
}

func (m *DiskMonitor) fetch(ctx context.Context, node string) Disks {
	ctx, cancel := context.WithTimeout(ctx, kubeletTimeout)
	defer cancel()
	body, err := m.conn.Client.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").Suffix("stats", "summary").MaxRetries(0).Stream(ctx)
	switch {
	case err == nil:
		defer func() { _ = body.Close() }()
		return ReadSummary(body)
	case ctx.Err() != nil:
		return Disks{Status: DisksUnavailable, Problem: fmt.Sprintf("The kubelet did not answer within %s.", kubeletTimeout)}
	}
	return Disks{Status: DisksUnavailable, Problem: phrase.Clip(m.conn.Explain(err, "get", "nodes/proxy").Message, 300)}
}
