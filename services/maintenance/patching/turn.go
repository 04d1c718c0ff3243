// Package patching keeps what has come of each node's turn in a maintenance, for longer than the maintenances and the timeline are kept.
package patching

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/store"
)

// Outcome is what has come of a turn.
type Outcome string

// The outcomes. Drained is for a maintenance that has no work.
const (
	Patched    Outcome = "patched"
	Replaced   Outcome = "replaced"
	Drained    Outcome = "drained"
	PassedOver Outcome = "passedOver"
	// Failed is also for work that was stopped midway, or whose failure a person has gone past.
	Failed  Outcome = "failed"
	Deleted Outcome = "deleted"
)

// Turn is the stored record. One for a window in which a policy could start nothing has no node and no maintenance.
type Turn struct {
	At          time.Time `json:"at"`
	Node        string    `json:"node,omitempty"`
	Pool        string    `json:"pool,omitempty"`
	Maintenance string    `json:"maintenance,omitempty"`
	Policy      string    `json:"policy,omitempty"`
	Outcome     Outcome   `json:"outcome"`
	// Why is empty for a turn that has gone as asked.
	Why        phrase.Message       `json:"why,omitzero"`
	Before     maintenance.Versions `json:"before,omitzero"`
	After      maintenance.Versions `json:"after,omitzero"`
	ReplacedBy string               `json:"replacedBy,omitempty"`
	Costs      []Cost               `json:"costs,omitempty"`
}

// Cost is what a turn has cost one team in one namespace. Team is empty for workloads that have no owner label.
type Cost struct {
	Namespace string `json:"namespace"`
	Team      string `json:"team,omitempty"`
	Evictions int    `json:"evictions,omitempty"`
	// Outage sums the time for which each workload had no Ready replica.
	Outage time.Duration `json:"outage,omitempty"`
}

// key sorts by time, and is the same each time that the turn is written.
func (t Turn) key() string {
	return store.IDFloor(t.At) + "-" + cmp.Or(t.Maintenance, t.Policy) + "/" + cmp.Or(t.Node, t.Pool)
}

func (t *Turn) add(cost Cost) {
	at := slices.IndexFunc(t.Costs, func(c Cost) bool { return c.Namespace == cost.Namespace && c.Team == cost.Team })
	if at < 0 {
		t.Costs = append(t.Costs, cost)
		return
	}
	t.Costs[at].Evictions += cost.Evictions
	t.Costs[at].Outage += cost.Outage
}

// Narrow returns the turn as it is told to someone who sees only some namespaces.
func (t Turn) Narrow(sees func(namespace string) bool) Turn {
	t.Why, t.Costs = t.Why.Public(), lo.Filter(t.Costs, func(cost Cost, _ int) bool { return sees(cost.Namespace) })
	return t
}

// turnsOf has the turns that have ended or failed. drains are the maintenance's, by ID.
func turnsOf(m *maintenance.Maintenance, drains map[string]*drain.Summary, model *cluster.Model) (turns []Turn) {
	for _, n := range m.Queue() {
		outcome, why := outcomeOf(m, n)
		if outcome == "" {
			continue
		}
		turn := Turn{
			At: cmp.Or(n.Since, m.Ended), Node: n.Name, Pool: n.Pool, Maintenance: m.ID, Policy: m.Policy.Name, Outcome: outcome, Why: why,
			Before: n.Before.Versions, After: n.After.Versions, ReplacedBy: lo.FromPtr(n.Deletion).Replacement,
		}
		// A record of an earlier release has no pool.
		if node := model.Node(n.Name); node != nil && turn.Pool == "" {
			turn.Pool = node.Pool()
		}
		for _, id := range n.Drains {
			turn.addEvictions(lo.FromPtr(drains[id]).Moved)
		}
		turns = append(turns, turn)
	}
	addOutages(turns, m)
	return turns
}

// outcomeOf is empty for a node that is under way, and for one that nothing was asked of in the end.
func outcomeOf(m *maintenance.Maintenance, n *maintenance.Node) (Outcome, phrase.Message) {
	failures := lo.Map(n.AllFailures(), func(f maintenance.PastFailure, _ int) phrase.Message { return f.Message })
	isUntouched := n.Taken.IsZero() && !n.PassedOver
	// A policy's node was due, whatever a person has cancelled.
	isCalledOff := m.State == maintenance.Cancelled && m.Policy.Name == ""
	switch {
	case n.Failure == nil && n.Finished().IsZero(), isUntouched && (n.Is(maintenance.Complied) || isCalledOff):
		return "", phrase.Message{}
	case m.WasWorkedOn(n) && (len(failures) > 0 || n.Is(maintenance.Skipped)):
		return Failed, cmp.Or(phrase.Join(failures...), n.Message)
	case n.Is(maintenance.Deleted):
		return Deleted, n.Message
	case !n.Is(maintenance.Done):
		return PassedOver, phrase.Join(lo.Uniq(append(failures, n.WhySkipped()))...)
	case n.Deletion != nil:
		return Replaced, phrase.Message{}
	case m.AfterDrain == maintenance.None:
		return Drained, phrase.Message{}
	}
	return Patched, phrase.Message{}
}

func (t *Turn) addEvictions(pods []drain.MovedPod) {
	for _, pod := range pods {
		if namespace, _, _ := strings.Cut(pod.Workload, "/"); pod.Evicted {
			t.add(Cost{Namespace: namespace, Team: pod.Team, Evictions: 1})
		}
	}
}

// addOutages counts each outage once, with the first turn in which the workload was down.
func addOutages(turns []Turn, m *maintenance.Maintenance) {
	for _, outage := range m.Outages.List {
		at := slices.IndexFunc(turns, func(t Turn) bool { return slices.Contains(outage.Nodes, t.Node) })
		if at < 0 && (!m.Over() || len(turns) == 0) {
			continue
		}
		turns[max(at, 0)].add(Cost{Namespace: outage.Namespace, Team: outage.Team, Outage: outage.Length(cmp.Or(m.Ended, m.LastReconciled))})
	}
}

// TeamCost is what some turns have cost one team.
type TeamCost struct {
	Team      string
	Evictions int
	Outage    time.Duration
}

// OutageSeconds rounds up, so that no outage reads as none.
func (c TeamCost) OutageSeconds() int64 { return int64(math.Ceil(c.Outage.Seconds())) }

// CostsByTeam has the longest outage first, and then the most evictions.
func CostsByTeam(turns []Turn) []TeamCost {
	sums := map[string]TeamCost{}
	for _, turn := range turns {
		for _, cost := range turn.Costs {
			sum := sums[cost.Team]
			sums[cost.Team] = TeamCost{cost.Team, sum.Evictions + cost.Evictions, sum.Outage + cost.Outage}
		}
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b TeamCost) int {
		return cmp.Or(cmp.Compare(b.Outage, a.Outage), cmp.Compare(b.Evictions, a.Evictions), cmp.Compare(a.Team, b.Team))
	})
}
