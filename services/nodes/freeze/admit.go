package freeze

import (
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// CodeFrozen is the code of a refusal because of a freeze.
const CodeFrozen = "frozen"

// Admit refuses a change that the freezes stop, unless an admin has overridden them all. It returns the override to store with the work.
func (s Set) Admit(roles access.Policy, caller access.Caller, asked Override) (Override, error) {
	if len(s) == 0 {
		return nil, nil
	}
	sees := caller.Scope.Namespaces.Matcher()
	if len(s.Narrow(sees)) < len(s) || !roles.Allows(caller, access.LiftFreeze) {
		return nil, s.refusal(sees, "Only an admin who may see the pods can go ahead despite a freeze.")
	}
	if left := s.Despite(asked); len(left) > 0 {
		return nil, left.refusal(sees, "An admin can go ahead despite the freeze (despiteFreeze).")
	}
	return s.IDs(), nil
}

func (s Set) refusal(sees func(namespace string) bool, wayOut string) error {
	foremost := s.Foremost()
	description := foremost.Describe()
	if foremost.Namespace != "" && !sees(foremost.Namespace) {
		description = description.Public()
	}
	return fault.New(fault.Conflict, CodeFrozen, "%s Nothing was changed. %s", description, wayOut)
}

// AddTo has a plan say which of the freezes stop it. An obstacle blocks the plan, and a delay makes it wait.
func (s Set) AddTo(p *plan.Plan, severity rules.Severity) {
	for _, f := range s {
		finding := rules.Finding{Code: rules.Frozen, Severity: severity, Arguments: rules.Freeze{Description: f.Describe()}}
		if f.Namespace != "" {
			finding.Object = rules.Object{Kind: rules.KindNamespace, Namespace: f.Namespace, Name: f.Namespace}
		}
		p.AddWarning(finding)
	}
}
