package usage

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

const (
	sampleEvery = time.Minute
	samplesKept = 60
)

// Point is one resource at one time. A figure that wasn't known is nil.
type Point struct {
	Time        time.Time `json:"time"`
	Allocatable *int64    `json:"allocatable"`
	Requests    *int64    `json:"requests"`
	Limits      *int64    `json:"limits"`
	Usage       *int64    `json:"usage"`
}

// History is a node's CPU and memory over a span. Points more than a Step apart have a gap between them.
type History struct {
	From   time.Time     `json:"from"`
	To     time.Time     `json:"to"`
	Step   time.Duration `json:"step"`
	CPU    []Point       `json:"cpu"`
	Memory []Point       `json:"memory"`
}

// Recorder keeps each node's last hour in memory, and asks Prometheus for longer spans.
type Recorder struct {
	model      *cluster.Model
	monitor    *Monitor
	prometheus *Prometheus

	mu     sync.RWMutex
	rounds []round
}

// round is one sample of every node.
type round struct {
	at      time.Time
	names   []string // sorted
	samples []sample
}

type sample struct {
	// allocated is shared with the node's previous sample if nothing in it has changed.
	allocated *nodeAllocation
	// used is negative if unknown.
	used cpuMemory
}

type nodeAllocation struct{ allocatable, requests, limits cpuMemory }

// cpuMemory holds CPU and then memory.
type cpuMemory [2]int64

func cpuMemoryOf(a allocation.Amounts) cpuMemory { return cpuMemory{a.CPU, a.Memory} }

// NewRecorder returns a recorder. Prometheus may be nil.
func NewRecorder(model *cluster.Model, monitor *Monitor, prometheus *Prometheus) *Recorder {
	return &Recorder{model: model, monitor: monitor, prometheus: prometheus}
}

// Run samples until ctx ends. Stale data is left out, and shows as a gap.
func (r *Recorder) Run(ctx context.Context) {
	r.monitor.Changes().Await(ctx, func() bool { return r.monitor.Readings().polled })
	wait.UntilWithContext(ctx, func(context.Context) {
		if r.model.Freshness().Err() == nil {
			r.record()
		}
	}, sampleEvery)
}

func (r *Recorder) sample(node *cluster.Node) sample {
	s := sample{&nodeAllocation{cpuMemoryOf(node.Allocatable), cpuMemoryOf(node.Requests), cpuMemoryOf(node.Limits)}, cpuMemory{-1, -1}}
	if used := r.monitor.Readings().Node(node.NodeState); used != nil {
		s.used = cpuMemoryOf(*used)
	}
	return s
}

func (r *Recorder) record() {
	nodes := r.model.Nodes()
	next := round{at: time.Now().UTC(), names: make([]string, len(nodes)), samples: make([]sample, len(nodes))}
	r.mu.Lock()
	defer r.mu.Unlock()
	var last round
	if len(r.rounds) > 0 {
		last = r.rounds[len(r.rounds)-1]
	}
	for i, node := range nodes {
		next.names[i] = node.Name
		next.samples[i] = r.sample(node)
		if at, found := slices.BinarySearch(last.names, node.Name); found && *last.samples[at].allocated == *next.samples[i].allocated {
			next.samples[i].allocated = last.samples[at].allocated
		}
	}
	if slices.Equal(next.names, last.names) {
		next.names = last.names
	}
	if len(r.rounds) == samplesKept {
		r.rounds = slices.Delete(r.rounds, 0, 1)
	}
	r.rounds = append(r.rounds, next)
}

// Spans lists the spans that History answers for.
func (r *Recorder) Spans() []string {
	if r.prometheus == nil {
		return []string{"hour"}
	}
	return []string{"hour", "day", "week", "month"}
}

// History returns a node's last hour, day, week or month.
func (r *Recorder) History(ctx context.Context, name, span string) (History, error) {
	node := r.model.Node(name)
	length, long := longSpans[span]
	switch {
	case node == nil:
		return History{}, cluster.NoSuchNode(phrase.Clip(name, 253))
	case span == "" || span == "hour":
		return r.lastHour(node), nil
	case !long:
		return History{}, fault.New(fault.Invalid, "bad-parameter", "range must be hour, day, week or month, not %q.", phrase.Clip(span, 64))
	case r.prometheus == nil:
		return History{}, fault.New(fault.Conflict, "no-prometheus", "Nodeyard keeps one hour. For a %s, whoever runs it can give it a Prometheus.", span).SetBy("--prometheus-url")
	}
	return r.prometheus.history(ctx, name, length)
}

func (r *Recorder) lastHour(node *cluster.Node) History {
	now := time.Now().UTC()
	h := r.HourBefore(node.Name, now)
	if r.model.Freshness().Err() == nil {
		h.add(now, r.sample(node))
	}
	return h.Since(h.From)
}

// HourBefore returns the samples under a name, also those of a node that is gone.
func (r *Recorder) HourBefore(name string, end time.Time) History {
	h := History{From: end.Add(-time.Hour), To: end, Step: sampleEvery}
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, round := range r.rounds {
		if at, found := slices.BinarySearch(round.names, name); found && round.at.After(h.From) && !round.at.After(end) {
			h.add(round.at, round.samples[at])
		}
	}
	return h
}

// Since leaves out the points before a time. What is left fills the chart.
func (h History) Since(start time.Time) History {
	isEarlier := func(p Point) bool { return p.Time.Before(start) }
	h.CPU, h.Memory = slices.DeleteFunc(slices.Clone(h.CPU), isEarlier), slices.DeleteFunc(slices.Clone(h.Memory), isEarlier)
	if len(h.CPU) > 1 {
		h.From = h.CPU[0].Time
	}
	return h
}

func (h *History) add(at time.Time, s sample) {
	for i, points := range []*[]Point{&h.CPU, &h.Memory} {
		point := Point{Time: at, Requests: new(s.allocated.requests[i]), Limits: new(s.allocated.limits[i])}
		if s.allocated.allocatable[i] > 0 {
			point.Allocatable = new(s.allocated.allocatable[i])
		}
		if s.used[i] >= 0 {
			point.Usage = new(s.used[i])
		}
		*points = append(*points, point)
	}
}
