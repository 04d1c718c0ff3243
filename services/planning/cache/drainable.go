// Package cache keeps every node's drain plan current, as a verdict and in the readiness report, so that a list plans nothing.
package cache

import (
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Drainability is how a drain of a node would go with the default options. It is zero until computed.
type Drainability struct {
	Verdict plan.Verdict
	// NeedsOnlyConsent is as in a plan.
	NeedsOnlyConsent bool
	// Reason describes the first finding, if there is one.
	Reason
	// namespace is the namespace of that finding. own is the reason for those who see that namespace, and anonymous for those who don't.
	namespace      string
	own, anonymous Reason
}

// Reason is a finding in a few words, and in full.
type Reason struct{ Short, Message string }

func reasonOf(finding rules.Finding) Reason {
	return Reason{Short: finding.Short(), Message: rules.Headline{Finding: finding}.Message()}
}

func drainabilityOf(p *plan.Plan) Drainability {
	first := p.FirstFinding()
	if first == nil {
		return Drainability{Verdict: p.Verdict}
	}
	namespace := first.Object.Namespace
	return Drainability{
		Verdict: p.Verdict, NeedsOnlyConsent: p.NeedsOnlyConsent, Reason: reasonOf(first.Finding), namespace: namespace,
		own:       reasonOf(first.Narrow(func(name string) bool { return name == namespace })),
		anonymous: reasonOf(first.Narrow(func(string) bool { return false })),
	}
}

// Narrow returns it as it is told to someone who sees only some namespaces.
func (d Drainability) Narrow(sees func(namespace string) bool) Drainability {
	narrowed := Drainability{Verdict: d.Verdict, NeedsOnlyConsent: d.NeedsOnlyConsent, Reason: d.anonymous}
	if sees(d.namespace) {
		narrowed.Reason = d.own
	}
	return narrowed
}
