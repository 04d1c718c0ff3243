package maintenance

import (
	"cmp"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/maintenance/ability"
)

// Narrow returns a copy, as it is told to someone who sees only some namespaces.
func (m *Maintenance) Narrow(sees func(namespace string) bool) *Maintenance {
	narrowed := *m
	narrowed.ByGroups, narrowed.Consent, narrowed.IgnoreAlerts = "", nil, nil
	narrowed.Options = m.OptionsWithConsent().Narrow(sees, func(types.UID) bool { return false })
	narrowed.Nodes = lo.Map(m.Nodes, func(n Node, _ int) Node { return n.withoutTenants() })
	narrowed.Wait, narrowed.CutOff, narrowed.PausedFor = m.Wait.public(), m.CutOff.public(), m.PausedFor.Public()
	narrowed.Outages.List = lo.Map(m.Outages.List, func(o Outage, _ int) Outage {
		o.Expectation = Expectation{WorkloadName: o.narrow(sees)}
		return o
	})
	narrowed.Left.Short = lo.Map(m.Left.Short, func(short Shortfall, _ int) Shortfall {
		short.WorkloadName = short.narrow(sees)
		return short
	})
	return &narrowed
}

func (w WorkloadName) narrow(sees func(namespace string) bool) WorkloadName {
	if sees(w.Namespace) {
		return w
	}
	return WorkloadName{}
}

func (w Wait) public() Wait {
	if !w.Message.IsZero() {
		w.Message = cmp.Or(w.Message.Public(), msgWaits)
	}
	return w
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
	n.Failures = lo.Map(n.Failures, func(f PastFailure, _ int) PastFailure { return PastFailure{f.Step, f.Message.Public()} })
	if !n.Recovery.GivenBack.IsZero() {
		n.Recovery.GivenBack = msgGivenBack
	}
	n.Wait, n.Consent, n.Check.Cause = n.Wait.public(), nil, ""
	n.Recovery.Expected, n.Recovery.Ability = nil, ability.Record{}
	return n
}
