package maintenance

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
)

// poll is the latest answer to a question that is asked again and again. While the next is in flight, the other fields stay.
type poll[T any] struct {
	inFlight bool
	// asked is when the question was put that this answers, or zero.
	asked time.Time
	value T
	err   error
}

// jobResults is what the requests that run beside the steps have brought. The jobs write it.
type jobResults struct {
	mu sync.Mutex
	// calls and checks are by node, and pods by their name.
	checks map[string]*poll[action.Result]
	calls  map[string]*call
	pods   map[string]*poll[action.Status]
	alerts poll[alerts.Survey]
}

func newJobResults() *jobResults {
	return &jobResults{calls: map[string]*call{}, pods: map[string]*poll[action.Status]{}, checks: map[string]*poll[action.Result]{}}
}

func (j *jobResults) addTo(observed *observation) {
	j.mu.Lock()
	defer j.mu.Unlock()
	observed.calls, observed.pods, observed.alerts = copyValues(j.calls), copyValues(j.pods), j.alerts
	observed.checks = copyValues(j.checks)
}

func copyValues[T any](pointers map[string]*T) map[string]T {
	return lo.MapValues(pointers, func(pointer *T, _ string) T { return *pointer })
}

// forget is called only once the step is stored, so that a commit that fails doesn't repeat the work.
func (j *jobResults) forget(m *Maintenance) {
	j.mu.Lock()
	defer j.mu.Unlock()
	maps.DeleteFunc(j.calls, func(node string, c *call) bool { return !c.isFor(m.node(node)) })
	maps.DeleteFunc(j.checks, func(node string, _ *poll[action.Result]) bool { return m.node(node) == nil || m.node(node).finished() })
	wanted := map[string]*poll[action.Status]{}
	for i := range m.Nodes {
		if n := &m.Nodes[i]; n.Is(Waiting) && j.pods[n.Work.Run.Pod] != nil {
			wanted[n.Work.Run.Pod] = j.pods[n.Work.Run.Pod]
		}
	}
	j.pods = wanted
}

func (r *reconciler) call(n Node, send func() (outbound.Reply, error)) {
	r.jobs.mu.Lock()
	defer r.jobs.mu.Unlock()
	if r.jobs.calls[n.Name] == nil {
		r.jobs.calls[n.Name] = &call{madeIn: n.State(), try: n.Work.Try}
	}
	sent := r.jobs.calls[n.Name]
	sent.inFlight = true
	r.work.Go(func() {
		reply, err := send()
		r.jobs.mu.Lock()
		defer r.jobs.mu.Unlock()
		*sent = sent.answered(reply, err, r.work.Clock.Now())
	})
}

func (r *reconciler) pollPod(ctx context.Context, m *Maintenance, n Node) {
	r.jobs.mu.Lock()
	defer r.jobs.mu.Unlock()
	if r.jobs.pods[n.Work.Run.Pod] == nil {
		r.jobs.pods[n.Work.Run.Pod] = &poll[action.Status]{}
	}
	last := r.jobs.pods[n.Work.Run.Pod]
	earlierOutput := last.value.Output
	startPoll(r, last, func() (action.Status, error) { return r.syncPod(ctx, r.work.Term, m, n, earlierOutput) })
}

func (r *reconciler) pollCheck(ctx context.Context, m *Maintenance, name string) {
	node := r.model.Node(name)
	if node == nil {
		return
	}
	r.jobs.mu.Lock()
	defer r.jobs.mu.Unlock()
	if r.jobs.checks[name] == nil {
		r.jobs.checks[name] = &poll[action.Result]{}
	}
	startPoll(r, r.jobs.checks[name], func() (action.Result, error) { return r.RunCheck(ctx, r.work.Term, m.Action, node) })
}

func (r *reconciler) pollAlerts(ctx context.Context) {
	r.jobs.mu.Lock()
	defer r.jobs.mu.Unlock()
	startPoll(r, &r.jobs.alerts, func() (alerts.Survey, error) {
		if r.config.Alerts == nil {
			return alerts.Survey{}, errNoPrometheus
		}
		return r.config.Alerts.Survey(ctx)
	})
}

// startPoll is called with the mutex held.
func startPoll[T any](r *reconciler, last *poll[T], ask func() (T, error)) {
	last.inFlight = true
	asked := r.work.Clock.Now()
	r.work.Go(func() {
		value, err := ask()
		r.jobs.mu.Lock()
		defer r.jobs.mu.Unlock()
		*last = poll[T]{asked: asked, value: value, err: err}
	})
}
