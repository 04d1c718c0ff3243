package maintenance

import (
	"context"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store"
)

// PolicyRun is what a maintenance has of the policy that started it.
type PolicyRun struct {
	Name string `json:"name"`
	// Ends is when it takes no more nodes: at the close of its window, or when the policy was Withdrawn by being disabled or deleted.
	Ends      time.Time `json:"ends"`
	Withdrawn bool      `json:"withdrawn,omitempty"`
	// Checks is set if the action's check says which nodes are due.
	Checks bool `json:"checks,omitempty"`
}

func (m *Maintenance) isByPolicy() bool { return m.Policy.Name != "" }

// PolicyActor is the name in which a policy acts.
func PolicyActor(policy string) string { return "policy " + policy }

// CheckForPolicy refuses a request that could not start in each window, or that would accept a loss for pods that nobody has seen.
func (s *Service) CheckForPolicy(r Request) error {
	if err := r.checkStanding(); err != nil {
		return err
	}
	m, err := s.newRecord(r, s.config.Clock.Now().UTC())
	if err != nil {
		return err
	}
	if _, err := limitOf(r.MaxUnavailable, 1); err != nil {
		return err
	}
	if _, err := r.Picker(); err != nil {
		return err
	}
	length := m.estimator(s.config).likelyDuration(&cluster.Node{})
	if _, fits := m.schedule().nextStart(m.Started, length); !fits {
		return invalidAt("window", "%s", windowTooShort("A node", length))
	}
	return fault.At("reason", fault.CheckLength("reason", r.Reason, audit.MaxReasonLength))
}

func (r Request) checkStanding() error {
	losses := r.Options.OnlyConsent()
	losses.DeleteEmptyDirData = false
	switch {
	case len(r.Nodes) > 0:
		return invalidAt("nodes", "A policy takes no list of nodes. Pick them by match or labelSelector, so that new ones are picked too.")
	case r.LabelSelector == "" && r.Match.IsZero():
		return invalid("A policy needs a match or a labelSelector. For all Linux nodes, that is kubernetes.io/os=linux.")
	case r.NotBefore != "":
		return invalidAt("notBefore", "A policy takes no notBefore. To put it off, disable it, or set a freeze.")
	case r.Window == nil:
		return invalid("A policy needs a window.")
	case len(r.DespiteFreeze) > 0:
		return invalidAt("despiteFreeze", "A policy takes no despiteFreeze: every freeze stops it.")
	case r.OnBlocked == PauseOnBlocked:
		return invalidAt("onBlocked", "A policy passes over a blocked node, so onBlocked can't be pause.")
	case losses.String() != "":
		return invalidAt("options", "A policy's only standing consent is deleteEmptyDirData, so it takes no %s.", losses)
	case r.Options.ProtectedPods == rules.EvictProtected:
		return invalidAt("options.protectedPods", "A policy passes over a node with protected pods, so protectedPods can't be evict.")
	case r.Options.DisableEviction:
		return invalidAt("options.disableEviction", "A policy keeps to PodDisruptionBudgets, so it takes no disableEviction.")
	}
	return nil
}

// CheckRightsForPolicy asks Kubernetes whether a policy's editor may do all that the policy will, and whether Nodeyard may.
func (s *Service) CheckRightsForPolicy(ctx context.Context, editor access.Caller, r Request) error {
	m := &Maintenance{AfterDrain: r.AfterDrain}
	if err := s.checkRights(ctx, editor, m, ""); err != nil {
		return err
	}
	if err := s.operations.RBAC.Require(ctx, editor, removalsAnywhere(r.Options)...); err != nil {
		return err
	}
	return s.CheckOwnRightsForPolicy(ctx, r)
}

// CheckOwnRightsForPolicy tries the work on any node, without doing it.
func (s *Service) CheckOwnRightsForPolicy(ctx context.Context, r Request) error {
	nodes := s.model.Nodes()
	if len(nodes) == 0 {
		return nil
	}
	m, err := s.recordForPolicy(PolicyRun{}, r, nodes[:1], s.config.Clock.Now().UTC())
	if err != nil {
		return err
	}
	return s.checkOwnRights(ctx, m)
}

// recordForPolicy refuses no node. Each is judged at its turn.
func (s *Service) recordForPolicy(run PolicyRun, r Request, due []*cluster.Node, now time.Time) (*Maintenance, error) {
	m, err := s.newRecord(r, now)
	if err != nil {
		return nil, err
	}
	m.ID, m.By, m.Policy, m.OnBlocked = store.NewID(now), PolicyActor(run.Name), run, Defer
	if r.Options.DeleteEmptyDirData {
		m.Consent = m.Consent.With(rules.LossEmptyDir, rules.AnyPod)
	}
	m.addNodes(due[:min(len(due), maxNodes)], now)
	m.Limit, err = limitOf(r.MaxUnavailable, len(m.Nodes))
	return m, err
}

// StartForPolicy stores a maintenance of the first 1,000 due nodes, in one commit with the operations that with returns for its ID.
func (s *Service) StartForPolicy(ctx context.Context, run PolicyRun, r Request, due []*cluster.Node, with func(id string) []store.TxnOp) error {
	now := s.config.Clock.Now().UTC()
	m, err := s.recordForPolicy(run, r, due, now)
	if err != nil {
		return err
	}
	if err := s.checkOwnRights(ctx, m); err != nil {
		return err
	}
	entry := audit.NewEntry(now, m.By, r.change(m.ID), audit.Accepted)
	return s.commitWithEntries(ctx, append(with(m.ID), s.records.Create(m.ID, *m)...), []audit.Entry{entry})
}

// Withdraw has a policy's maintenance take no further node.
func (s *Service) Withdraw(ctx context.Context, id string, conditions ...store.TxnOp) error {
	record, err := s.read(ctx, id)
	if err != nil || record.Value.Over() {
		return err
	}
	m := record.Value
	m.Policy.Ends, m.Policy.Withdrawn = earlier(m.Policy.Ends, s.config.Clock.Now().UTC()), true
	return s.commit(ctx, append(s.put(record, &m), conditions...)...)
}

// WasWorkedOn reports whether the work on a node may have begun.
func (m *Maintenance) WasWorkedOn(n *Node) bool {
	return n.Is(Done) || !n.PassedOver && n.Recovery.GivenBack.IsZero() && m.workMayHaveBegun(n)
}

// DoubtsAboutWork says why the same work should not go on to other nodes before a person has looked, or nothing. It is for a maintenance that has ended.
// A failure that a person has skipped or gone past is no doubt, but one that was cancelled is.
func (m *Maintenance) DoubtsAboutWork() phrase.Message {
	var failures phrase.Message
	if m.State == Cancelled {
		failures = phrase.Join(m.describeFailures(), m.describeUnmet())
	}
	isDownSince := func(name string) bool {
		n := m.node(name)
		return n != nil && n.Is(Done) && !n.Waivers.Has(StepStaysUp)
	}
	return phrase.Join(failures, naming(msgDownSinceDone, lo.Filter(m.Left.NotReady, func(name string, _ int) bool { return isDownSince(name) })))
}
