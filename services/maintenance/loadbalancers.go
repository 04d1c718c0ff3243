package maintenance

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

func (m *Maintenance) excludeFor() time.Duration {
	return time.Duration(ptr.Deref(m.ExcludeSeconds, 0)) * time.Second
}

// observeExclusion starts the clock anew if the label was taken off, since a load balancer may then have used the node again.
func (s *step) observeExclusion(n *Node, node *cluster.Node) {
	if s.state.ExcludeSeconds != nil && node.ExcludedFromLoadBalancers() {
		n.Work.ExcludedSince = cmp.Or(n.Work.ExcludedSince, s.now)
	} else {
		n.Work.ExcludedSince = time.Time{}
	}
}

// awaitLoadBalancers counts the time of the drain too, since the label came with the cordon.
func (s *step) awaitLoadBalancers(n *Node, node *cluster.Node) (passed bool) {
	if s.state.ExcludeSeconds == nil || n.hasWaived(StepLoadBalancers) {
		return true
	}
	if !s.stillHeld(n, node) {
		return false
	}
	if n.Work.ExcludedSince.IsZero() {
		s.awaitInDrainingPhase(n, msgAwaitsExcludeLabel)
		return false
	}
	ends := n.Work.ExcludedSince.Add(s.state.excludeFor())
	if s.now.Before(ends) {
		n.Message, s.found.Until = msgAwaitsLoadBalancers.With(phrase.Duration(s.state.excludeFor())), ends
	}
	return !s.now.Before(ends)
}
