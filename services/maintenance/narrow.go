package maintenance

import (
	"cmp"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// Narrow returns a copy, as it is told to someone who sees only some namespaces.
func (m *Maintenance) Narrow(sees func(namespace string) bool) *Maintenance {
	narrowed := *m
	narrowed.ByGroups, narrowed.Consent = "", nil
	narrowed.Options = m.OptionsWithConsent().Narrow(sees, func(types.UID) bool { return false })
	narrowed.Nodes = lo.Map(m.Nodes, func(n Node, _ int) Node { return n.withoutTenants() })
	if !m.Outcome.IsStoredText() {
		narrowed.Outcome = m.Outcome.Public()
	}
	if m.Stalled() {
		narrowed.HeldUpBy = cmp.Or(m.HeldUpBy.Public(), msgHeldUp)
	}
	if m.WaitingFor.Code != "" {
		narrowed.WaitingFor.Message = cmp.Or(m.WaitingFor.Message.Public(), msgWaits)
	}
	return &narrowed
}

func (n Node) withoutTenants() Node {
	whole := n.Message
	// What an earlier release stored of a finished node, as of a maintenance that has ended, has only nodes and people.
	if !n.finished() || !whole.IsStoredText() {
		n.Message = whole.Public()
	}
	if n.Failure != nil {
		n.Failure = &Failure{Step: n.Failure.Step}
		if n.Message != whole {
			n.Message = phrase.Join(n.Message, msgDetailsWithheld)
		}
	}
	if !n.Recovery.GivenBack.IsZero() {
		n.Recovery.GivenBack = msgGivenBack
	}
	n.Recovery.Expected, n.Consent = nil, nil
	return n
}
