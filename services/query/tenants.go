package query

import (
	"slices"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes"
)

// narrowable is a value that can name the objects of any tenant. Narrow returns a copy that names only those in some namespaces.
type narrowable[T any] interface {
	Narrow(sees func(namespace string) bool) T
}

// isTenant reports whether the caller may see the pods of only some namespaces.
func isTenant(caller access.Caller) bool { return !caller.Scope.Namespaces.All() }

func narrow[T narrowable[T]](caller access.Caller, value T) T {
	if !isTenant(caller) {
		return value
	}
	return value.Narrow(caller.Scope.Namespaces.Matcher())
}

func narrowEach[T narrowable[T]](caller access.Caller, values []T) []T {
	if !isTenant(caller) {
		return values
	}
	sees, narrowed := caller.Scope.Namespaces.Matcher(), slices.Clone(values)
	for i, value := range values {
		narrowed[i] = value.Narrow(sees)
	}
	return narrowed
}

// visibleSummaries narrows drains, and leaves out who started them for a caller who may not know.
func visibleSummaries(caller access.Caller, summaries []*drain.Summary) []*drain.Summary {
	summaries = slices.Clone(narrowEach(caller, summaries))
	if caller.Scope.HidesPeople {
		for i, summary := range summaries {
			summaries[i] = summary.WithoutPeople()
		}
	}
	return summaries
}

// visibleDeletions refuses a list that it would have to shorten, since that would pass for all that an edit deletes.
func (s *Service) visibleDeletions(caller access.Caller, names []string, edit nodes.Edit) ([]nodes.PodDeletion, error) {
	deletions, err := s.from.Nodes.PodDeletions(names, edit)
	if err != nil {
		return nil, err
	}
	sees := caller.Scope.Namespaces.Matcher()
	if slices.ContainsFunc(deletions, func(d nodes.PodDeletion) bool { return !sees(d.Namespace) }) {
		return nil, fault.New(fault.Forbidden, "other-tenants", "This would have Kubernetes delete pods of other tenants, which you may not list.")
	}
	return deletions, nil
}
