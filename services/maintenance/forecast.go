package maintenance

import (
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Until a node has been timed, these stand for its parts.
const (
	guessedDrainAndRecovery = 2 * time.Minute
	guessedReboot           = 5 * time.Minute
	// Work and a pod's stop seldom take as long as they may, so their limits count only up to this.
	guessedAtMost = 10 * time.Minute
)

// estimator says how long a node is likely to take, from its cordon to the end of its recovery.
type estimator struct {
	// measured is zero until a node has been timed.
	measured    time.Duration
	workAndSoak time.Duration
	policy      rules.Policy
}

func (m *Maintenance) estimator(config Config) estimator {
	e := estimator{workAndSoak: m.excludeFor() + m.guessWork(config) + time.Duration(m.SoakSeconds)*time.Second}
	e.policy, _ = m.Options.Check() // They were valid at the start.
	var times []time.Duration
	for i := range m.Nodes {
		if n := &m.Nodes[i]; n.Is(Done) && !n.Taken.IsZero() && !n.Delayed {
			times = append(times, n.Since.Sub(n.Taken))
		}
	}
	if len(times) > 0 {
		slices.Sort(times)
		e.measured = times[len(times)/2] * 5 / 4
	}
	return e
}

func (m *Maintenance) guessWork(config Config) (length time.Duration) {
	switch m.AfterDrain {
	case None:
		return 0
	case Reboot, Replace:
		return min(guessedReboot, m.returnTimeout())
	case Webhook:
		return min(guessedAtMost, m.returnTimeout())
	case RunAction:
		a, _ := config.Actions.Catalog.Find(m.Action)
		if a.Run != "" {
			length += min(guessedAtMost, a.Timeout())
		}
		if a.Reboot {
			length += min(guessedReboot, m.returnTimeout())
		}
		return length
	default:
		return guessedAtMost
	}
}

// likelyDuration takes nil for a node that was deleted.
func (e estimator) likelyDuration(node *cluster.Node) time.Duration {
	if e.measured > 0 || node == nil {
		return e.measured
	}
	var longestGrace time.Duration
	for _, pod := range node.Pods {
		if grace := e.policy.Grace(pod); grace > longestGrace && rules.IsReplaced(pod) {
			longestGrace = grace
		}
	}
	return guessedDrainAndRecovery + min(longestGrace, guessedAtMost) + e.workAndSoak
}

// Forecast is when things should happen, if nothing holds the maintenance up. It is empty for one that is paused or over.
type Forecast struct {
	// Starts has each queued node's cordon, and Finishes the end of its recovery, by its name.
	Starts, Finishes map[string]time.Time
	// Ends is zero if NeedsPerson has any reason why the maintenance will not end by itself.
	Ends        time.Time
	NeedsPerson []phrase.Message
	// Measured is set once it rests on nodes that have been timed.
	Measured bool
}

func (m *Maintenance) forecast(config Config, model *cluster.Model, now time.Time) Forecast {
	if m.State != Running || m.CancelledBy != "" || m.Stalled() || m.Wait.Code == WaitFreeze && m.Wait.Until.IsZero() {
		return Forecast{}
	}
	estimate, schedule := m.estimator(config), m.schedule()
	f := Forecast{Starts: map[string]time.Time{}, Finishes: map[string]time.Time{}, Ends: now, Measured: estimate.measured > 0}
	// free has the time at which each node that is out comes back.
	var free []time.Time
	earliest, zone, alone := now, "", m.limitNow() < m.Limit
	if m.Wait.Code == WaitFreeze {
		earliest = later(now, m.Wait.Until)
	}
	for _, n := range m.Queue() {
		if n.finished() {
			continue
		}
		length := estimate.likelyDuration(model.Node(n.Name))
		end := later(now, n.Taken.Add(length))
		if n.Is(Queued) {
			if n.Zone != zone {
				earliest = later(earliest, f.Ends)
			}
			if len(free) >= m.Limit {
				earliest, free = later(earliest, free[0]), free[1:]
			}
			start, fits := schedule.nextStart(earliest, n.mustFit(length))
			if m.isByPolicy() && (!fits || !start.Before(m.Policy.Ends)) {
				continue
			}
			if !fits {
				return Forecast{}
			}
			f.Starts[n.Name], earliest, end = start, start, start.Add(length)
			f.Finishes[n.Name] = end
		}
		if alone {
			earliest, alone = end, false
		}
		at, _ := slices.BinarySearchFunc(free, end, time.Time.Compare)
		free, zone, f.Ends = slices.Insert(free, at, end), n.Zone, later(f.Ends, end)
	}
	// A drain may be held until the window opens.
	if !m.isByPolicy() {
		f.Ends = later(f.Ends, m.Wait.Until)
	}
	return f
}

// mustFit is how much of a node's time has to lie within the window.
func (n *Node) mustFit(length time.Duration) time.Duration {
	if n.Waivers.Has(StepWindow) {
		return 0
	}
	return length
}

// Forecast looks ahead from now.
func (s *Service) Forecast(m *Maintenance) Forecast {
	f := m.forecast(s.config, s.model, s.config.Clock.Now().UTC())
	if !f.Ends.IsZero() {
		f.needs(m.needsOfPerson(s.disruption.Guard())...)
	}
	return f
}

func (f *Forecast) needs(reasons ...phrase.Message) {
	if len(reasons) > 0 {
		f.NeedsPerson, f.Ends = append(f.NeedsPerson, reasons...), time.Time{}
	}
}

// Turn is a node's place in a maintenance that has yet to drain it.
type Turn struct {
	Maintenance *Maintenance
	// Starts is zero while the maintenance waits for a person, and once the node has been taken.
	Starts time.Time
	Taken  bool
}

// Precedes puts a turn that has begun first, and one that has no time last.
func (t Turn) Precedes(other Turn) bool {
	if t.Taken || other.Taken {
		return !other.Taken
	}
	return !t.Starts.IsZero() && (other.Starts.IsZero() || t.Starts.Before(other.Starts))
}

// Turns has the next of each node, by their names. It makes no request.
func (s *Service) Turns() map[string]Turn {
	turns := map[string]Turn{}
	for _, m := range s.UnderWay() {
		forecast := m.forecast(s.config, s.model, s.config.Clock.Now().UTC())
		for i := range m.Nodes {
			if n := &m.Nodes[i]; (n.Phase == Queued || n.Phase == Draining || n.Phase == Waiting) && m.CancelledBy == "" {
				turn := Turn{Maintenance: m, Starts: forecast.Starts[n.Name], Taken: n.takenOut()}
				if other, found := turns[n.Name]; !found || turn.Precedes(other) {
					turns[n.Name] = turn
				}
			}
		}
	}
	return turns
}

// TurnOn is a turn, with its node.
type TurnOn struct {
	Turn
	Node string
}

// Displaced has the turn that has displaced each workload and not ended, by namespace/Kind/name. It makes no request.
func (s *Service) Displaced() map[string]TurnOn {
	turns := map[string]TurnOn{}
	for _, m := range s.UnderWay() {
		for i := range m.Nodes {
			if n := &m.Nodes[i]; n.takenOut() {
				for _, e := range n.Recovery.Expected {
					turns[e.Namespace+"/"+e.Workload] = TurnOn{Turn{Maintenance: m, Taken: true}, n.Name}
				}
			}
		}
	}
	return turns
}
