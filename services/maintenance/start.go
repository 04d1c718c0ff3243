package maintenance

import (
	"context"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store"
)

// Start stores a maintenance. If it returns a refusal, no node is touched.
func (s *Service) Start(ctx context.Context, caller access.Caller, request Request) (*Maintenance, error) {
	now := s.config.Clock.Now().UTC()
	id := store.NewID(now)
	needs, change := needsToStart(request.AfterDrain, request.Options), request.change(id)
	// Planning a thousand nodes can outlast the time that a change has, so it comes before the change.
	if err := s.operations.Authorize(ctx, caller, needs, change); err != nil {
		return nil, err
	}
	m, selected, badRequest := s.resolve(request, now)
	var losses rules.Losses
	if badRequest == nil {
		badRequest = refusalOf(s.surveyFor(ctx, m))
	}
	if badRequest == nil {
		policy, _ := request.drainPolicy() // The request has been resolved.
		losses = s.lossesAtStart(ctx, policy, selected)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	err := s.operations.Do(ctx, caller, needs, change, func(ctx context.Context) (err error) {
		if badRequest != nil {
			return badRequest
		}
		m.ID, m.By, m.ByGroups = id, caller.Name, caller.Groups
		if err := s.checkRightsAtStart(ctx, caller, m, selected); err != nil {
			return err
		}
		if m.DespiteFreezes, err = s.admit(caller, m, selected, request.DespiteFreeze); err != nil {
			return err
		}
		if err := s.checkOwnRights(ctx, m); err != nil {
			return err
		}
		return store.Retry(ctx, func() error {
			inTurn, err := s.checkIsNew(ctx, m)
			if err != nil {
				return err
			}
			if err := s.checkNodes(m, selected); err != nil {
				return err
			}
			if m.Consent, err = s.drains.BindConsent(ctx, caller, "This maintenance", request.Options, losses); err != nil {
				return err
			}
			return s.commit(ctx, append(inTurn, s.records.Create(id, *m)...)...)
		})
	})
	return m, err
}

// change describes the request for the audit log.
func (r Request) change(id string) audit.Change {
	change := drain.Request{Node: target(id), Reason: r.Reason, Options: r.Options, DespiteFreeze: r.DespiteFreeze}.Change("maintenance")
	change.Detail = strings.TrimSpace("Of " + r.describeSelection() + ". " + change.Detail)
	if len(r.IgnoreAlerts) > 0 {
		change.Detail += " It ignores the alerts " + phrase.Clip(phrase.List(r.IgnoreAlerts, ", "), 300) + "."
	}
	if r.AfterDrain == RunAction {
		change.Detail += " It runs the action " + phrase.Clip(r.Action, 64) + " as root."
	}
	if r.AfterDrain == Replace {
		change.Detail += " It deletes the Nodes."
	}
	return change
}

// checkIsNew refuses a request that is sent again, or again with another time to come, which would do the work twice. It returns the operations that keep two starts apart.
func (s *Service) checkIsNew(ctx context.Context, m *Maintenance) ([]store.TxnOp, error) {
	const key = "last"
	last, err := s.starts.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	s.records.WaitFor(ctx, last.Revision)
	for _, other := range s.UnderWay() {
		if m.Repeats(other) {
			return nil, fault.New(fault.Conflict, "node-reserved", "Maintenance %s already does the same to these nodes. To change its time, edit it.", other.ID)
		}
	}
	return []store.TxnOp{s.starts.Unchanged(key, last.Revision), s.starts.Put(key, m.ID)}, nil
}

// Repeats reports whether another does the same work on the same nodes, at the same time or while both wait for theirs.
func (m *Maintenance) Repeats(other *Maintenance) bool {
	isSameWork := m.AfterDrain == other.AfterDrain && m.Action == other.Action
	isSameTime := m.NotBefore.Equal(other.NotBefore) && m.Window.String() == other.Window.String()
	areBothScheduled := m.Wait.IsForSchedule() && other.Wait.IsForSchedule()
	return isSameWork && (isSameTime || areBothScheduled) && other.CancelledBy == "" && m.nodeNames().Equal(other.nodeNames())
}

// checkNodes refuses a node that no drain could take. If the maintenance starts at once, it also refuses one that other work has now.
func (s *Service) checkNodes(m *Maintenance, nodes []*cluster.Node) error {
	if err := s.model.Freshness().Err(); err != nil {
		return err
	}
	names := lo.Map(nodes, func(node *cluster.Node, _ int) string { return node.Name })
	if err := s.disruption.CheckFree(m.holder(), names...); err != nil && !m.Wait.IsForSchedule() {
		return err
	}
	if err := s.disruption.CheckNoneIsLast(m.guardRequest(""), names...); err != nil {
		return err
	}
	for _, node := range nodes {
		if err := disruption.CheckNoForeignMaintenance(node.NodeState, s.known); err != nil {
			return err
		}
		if err := drain.CheckSize(node); err != nil {
			return err
		}
	}
	return nil
}
