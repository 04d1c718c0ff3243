package query

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store"
)

// DrainQuery selects drains. An empty field matches all.
type DrainQuery struct {
	Node  string      `schema:"node"`
	State drain.State `schema:"state"`
	// Since leaves out the drains that started before it.
	Since time.Time `schema:"-"`
}

func (s *Service) drainHeadings(q DrainQuery) []store.Heading {
	firstID := store.IDFloor(q.Since)
	return s.from.Drains.Headings(func(d store.Heading) bool {
		return d.ID >= firstID && (q.Node == "" || q.Node == d.Subject) && (q.State == "" || string(q.State) == d.State)
	})
}

// Drains returns a page of the matching drains, newest first, and how many there are in all.
// If the store can't be read, it returns the recent ones with the error.
func (s *Service) Drains(ctx context.Context, caller access.Caller, q DrainQuery, page Page) (summaries []*drain.Summary, total int, err error) {
	return s.pageOfDrains(ctx, caller, s.drainHeadings(q), page)
}

func (s *Service) pageOfDrains(ctx context.Context, caller access.Caller, all []store.Heading, page Page) ([]*drain.Summary, int, error) {
	summaries, err := s.from.Drains.Summaries(ctx, page.IDs(all))
	return visibleSummaries(caller, summaries), len(all), err
}

// summariesOrRecent leaves out the archived drains while the store is down. Every answer is then marked as stale.
func (s *Service) summariesOrRecent(ctx context.Context, caller access.Caller, ids []string) ([]*drain.Summary, error) {
	summaries, err := s.from.Drains.Summaries(ctx, ids)
	if err != nil && !s.from.Store.Down() {
		return nil, err
	}
	return visibleSummaries(caller, summaries), nil
}

// EachDrain is Drains for the whole records, which it reads one at a time.
func (s *Service) EachDrain(ctx context.Context, caller access.Caller, q DrainQuery, page Page, visit func(*drain.Drain)) (total int, err error) {
	all := s.drainHeadings(q)
	for _, id := range page.IDs(all) {
		d, err := s.Drain(ctx, caller, id)
		// One that was removed after it was listed, or is damaged, doesn't hide the others.
		if fault.Is(err, fault.NotFound) || store.IsDamaged(err) {
			continue
		}
		if err != nil {
			return 0, err
		}
		visit(d)
	}
	return len(all), nil
}

// RunningDrain returns the drain that runs on a node, or nil.
func (s *Service) RunningDrain(caller access.Caller, node string) *drain.Summary {
	return narrow(caller, s.from.Drains.RunningOn(node))
}

// Drain reads one drain from the store.
func (s *Service) Drain(ctx context.Context, caller access.Caller, id string) (*drain.Drain, error) {
	d, err := s.from.Drains.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.VisibleDrain(caller, d), nil
}

// VisibleDrain returns what the caller may see of a drain, such as the one that a change has returned.
func (s *Service) VisibleDrain(caller access.Caller, d *drain.Drain) *drain.Drain {
	if isTenant(caller) {
		return d.Narrow(s.from.Model, caller.Scope.Namespaces.Matcher())
	}
	return d
}

// DrainReport is a drain with its latest events.
type DrainReport struct {
	*drain.Drain
	Events []drain.Event
	// Now is the node as it is now, or nil if it is gone.
	Now *Row
	// Arrival names a pod that has come to the node since the drain, or is empty.
	Arrival string
	// IfEvicted is what evicting the protected pods that it waits for would lose, and do to their workloads.
	IfEvicted []rules.Headline
}

// DrainReport reads a drain and at most maxEvents of its events.
func (s *Service) DrainReport(ctx context.Context, caller access.Caller, id string, maxEvents int64) (DrainReport, error) {
	d, err := s.Drain(ctx, caller, id)
	if err != nil {
		return DrainReport{}, err
	}
	events, err := s.from.Drains.Events(ctx, d.ID, max(d.Seq-maxEvents, 0))
	if err != nil {
		return DrainReport{}, err
	}
	report := DrainReport{Drain: d, Events: narrowEach(caller, events), IfEvicted: s.forecastProtected(d)}
	if row, err := s.Row(caller, d.Node); err == nil {
		report.Now = &row
		report.Arrival = s.describeArrival(caller, d)
	}
	return report, nil
}

func (s *Service) describeArrival(caller access.Caller, d *drain.Drain) string {
	node := s.from.Model.Node(d.Node)
	if node == nil || d.Options.PodSelector != "" {
		return ""
	}
	for _, pod := range node.Pods {
		perNode := pod.Spec.Mirror || pod.Owner != nil && pod.Owner.Kind == "DaemonSet"
		if !pod.Active() || perNode || slices.ContainsFunc(d.Pods, func(entry drain.Pod) bool { return entry.UID == pod.UID }) {
			continue
		}
		if caller.Scope.Namespaces.Matcher()(pod.Namespace) {
			return "Pod " + pod.Key()
		}
		return "A pod of another tenant"
	}
	return ""
}

func (s *Service) forecastProtected(d *drain.Drain) (forecasts []rules.Headline) {
	var pods []*cluster.Pod
	for _, awaited := range d.WaitingFor() {
		if pod := s.from.Model.Pod(awaited.UID); pod != nil && !awaited.IsOthers() {
			pods = append(pods, pod)
		}
	}
	// Of a drain's options, a forecast of Jobs reads only this one.
	policy, _ := rules.Options{DisableEviction: d.Options.DisableEviction}.Check() // They are valid.
	forecast := policy.Forecast(s.from.Model, lo.Filter(pods, func(pod *cluster.Pod, _ int) bool { return rules.IsReplaced(pod) }))
	for _, pod := range pods {
		for _, finding := range policy.DecideLosses(s.from.Model, pod).Findings {
			forecasts = append(forecasts, rules.Headline{Finding: finding})
		}
		if finding, found := forecast.Of(pod); found && rules.IsReplaced(pod) {
			forecasts = append(forecasts, rules.Headline{Finding: finding})
		}
	}
	return forecasts
}

// DrainEvents streams every event after a number, in order, and ends with the drain.
func (s *Service) DrainEvents(ctx context.Context, caller access.Caller, id string, after int64) (Stream[drain.Event], error) {
	if err := s.from.Drains.CheckExists(ctx, id); err != nil {
		return nil, err
	}
	return whileStoreAnswers(s.from.Store, func(ctx context.Context, send func(drain.Event) error) error {
		return s.from.Drains.Stream(ctx, id, after, func(event drain.Event) error { return send(narrow(caller, event)) })
	}), nil
}
