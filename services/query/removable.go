package query

import (
	"context"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/removable"
)

// searchTime leaves room within ten seconds for the proof that is under way, and for the answer.
const searchTime = 7 * time.Second

// RemovableQuery asks which nodes could go. Both may be empty.
type RemovableQuery struct {
	LabelSelector string `schema:"labelSelector"`
	// Headroom is node or zone.
	Headroom string `schema:"headroom"`
}

// Removable refuses a stale model, since a proof from that would prove nothing.
func (s *Service) Removable(ctx context.Context, caller access.Caller, q RemovableQuery) (*removable.Answer, error) {
	selector, err := cluster.ParseSelector("label selector", q.LabelSelector)
	if err != nil {
		return nil, err
	}
	if err := fault.CheckChoice("headroom", q.Headroom, []string{"node", "zone"}); err != nil {
		return nil, err
	}
	if err := s.from.Model.Freshness().Err(); err != nil {
		return nil, err
	}
	question := removable.Question{Selector: selector, ZoneHeadroom: q.Headroom == "zone"}
	if question.ZoneHeadroom && !slices.ContainsFunc(s.from.Model.Nodes(), func(node *cluster.Node) bool { return node.Zone != "" }) {
		return nil, fault.New(fault.Invalid, "bad-parameter", "No node has a zone label, so there is no zone to keep headroom for.")
	}
	limited, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	answer := removable.Find(limited, s.from.Model, question)
	if len(answer.Nodes)+len(answer.Kept) == 0 && !selector.Empty() {
		return nil, fault.New(fault.Invalid, "no-nodes", "No node matches %q.", phrase.Clip(q.LabelSelector, 200))
	}
	return narrow(caller, answer), ctx.Err()
}
