package scheduling

import (
	"slices"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// allowForDRA keeps a resource that DRA serves from proving a No, since its devices are not in any node's allocatable.
func (x *index) allowForDRA(r *replacementSpec, pod *cluster.Pod) {
	for _, request := range r.pessimistic.resources {
		if !x.model.ServedByDRA(pod, request.name) {
			continue
		}
		r.unmodelled = Reason{Cause: ServedByDRA, Name: string(request.name)}
		isServed := func(other resourceRequest) bool { return other.name == request.name }
		without, last := *r.optimistic, *r.pessimistic
		without.requests = without.requests.Without(request.name)
		without.resources = slices.DeleteFunc(slices.Clone(without.resources), isServed)
		// Every node seems to lack it, so a rejection names any other resource first.
		last.resources = append(slices.DeleteFunc(slices.Clone(last.resources), isServed), request)
		r.optimistic, r.pessimistic = &without, &last
	}
}
