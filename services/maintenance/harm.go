package maintenance

import (
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// These bound the record.
const (
	maxOutages     = 100
	maxNodesBlamed = 20
	maxDrainsKept  = 10
	maxShortfalls  = 100
	// After a longer time without a look, the end of an outage is taken from its pods.
	watchedWithin = 5 * time.Second
)

// Outage is the time for which a displaced workload has had no Ready replica.
type Outage struct {
	// Expectation is kept, since an outage can outlast the turn of its node.
	Expectation
	// Nodes are the first few in whose turns it was down.
	Nodes []string `json:"nodes,omitempty"`
	// Since is set while it lasts. Past is the sum of the spells that have ended.
	Since time.Time     `json:"since,omitzero"`
	Past  time.Duration `json:"past,omitempty"`
}

// Length counts a spell that lasts up to a time.
func (o Outage) Length(until time.Time) time.Duration {
	if o.Since.IsZero() {
		return o.Past
	}
	return o.Past + until.Sub(o.Since)
}

// Outages has one entry for each workload.
type Outages struct {
	List []Outage `json:"list,omitempty"`
	// More is set if there were too many to list.
	More bool `json:"more,omitempty"`
}

// observeHarm looks at what the drains have done to workloads.
func (s *step) observeHarm() {
	watched := sets.New[WorkloadName]()
	s.state.Outages.List = slices.Clone(s.state.Outages.List)
	for i := range s.state.Nodes {
		n := &s.state.Nodes[i]
		n.Harm = s.harmOf(n)
		for _, e := range n.Recovery.Expected {
			if !watched.Has(e.WorkloadName) {
				watched.Insert(e.WorkloadName)
				s.observeOutage(e)
			}
			s.blameOutage(e, n)
		}
		if n.finished() {
			n.Recovery.Expected = unmet(s.observed.model, n.Recovery.Expected)
		}
	}
	for _, outage := range s.state.Outages.List {
		if !outage.Since.IsZero() && !watched.Has(outage.WorkloadName) {
			s.observeOutage(outage.Expectation)
		}
	}
	s.state.lookedAt = s.now
}

// harmOf keeps what it last found if the drains are no longer on record.
func (s *step) harmOf(n *Node) (harm phrase.Message) {
	for _, id := range n.Drains {
		switch d := s.observed.drain(id); {
		case d == nil:
			return n.Harm
		case d.Harmed || d.Unconfirmed:
			harm = phrase.Join(harm, d.Headline)
		}
	}
	return harm
}

func (s *step) observeOutage(e Expectation) {
	outages := &s.state.Outages
	now := e.shortfall(s.observed.model)
	isDown := now.Ready == 0 && now.Wanted > 0
	switch at := slices.IndexFunc(outages.List, func(o Outage) bool { return o.WorkloadName == e.WorkloadName }); {
	case isDown && at < 0 && len(outages.List) == maxOutages:
		outages.More = true
	case isDown && at < 0:
		outages.List = append(outages.List, Outage{Expectation: e, Since: s.now})
	case isDown && outages.List[at].Since.IsZero():
		outages.List[at].Since = s.now
	case !isDown && at >= 0 && !outages.List[at].Since.IsZero():
		outage := &outages.List[at]
		outage.Past, outage.Since = outage.Length(later(outage.Since, s.readyAgainAt(e))), time.Time{}
	}
}

func (s *step) blameOutage(e Expectation, n *Node) {
	for i := range s.state.Outages.List {
		outage := &s.state.Outages.List[i]
		if outage.WorkloadName == e.WorkloadName && !outage.Since.IsZero() && n.takenOut() && len(outage.Nodes) < maxNodesBlamed && !slices.Contains(outage.Nodes, n.Name) {
			outage.Nodes = append(slices.Clip(outage.Nodes), n.Name)
		}
	}
}

// HadOutageOn reports whether a workload was without a Ready replica in a node's turn.
func (m *Maintenance) HadOutageOn(node string) bool {
	return slices.ContainsFunc(m.Outages.List, func(o Outage) bool { return slices.Contains(o.Nodes, node) })
}

// readyAgainAt is now, unless Nodeyard has been away meanwhile.
func (s *step) readyAgainAt(e Expectation) time.Time {
	if s.now.Sub(s.state.lookedAt) <= watchedWithin {
		return s.now
	}
	times := lo.Map(e.readyPods(s.observed.model), func(pod *cluster.Pod, _ int) time.Time { return time.Unix(pod.ReadySince, 0) })
	return lo.Earliest(append(times, s.now)...)
}
