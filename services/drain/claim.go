package drain

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

// claimOnNode is the drain's hold on its node.
func (d *Drain) claimOnNode(known disruption.KnownDrains) disruption.Claim {
	return disruption.Claim{Node: d.Node, NodeUID: d.NodeUID, Known: known, Hold: cluster.Hold{
		Kind: cmp.Or(d.Holder.Kind, cluster.ByDrain), Holder: d.Holder, ID: d.ID, By: d.By, Reason: d.Reason, Since: d.Started.Truncate(time.Second),
		KeepNode: d.KeepsNode, ExcludeFromLoadBalancers: d.ExcludesFromLoadBalancers,
	}}
}

// claimIsDue holds once a third of the claim's time has passed.
func (s *step) claimIsDue() bool {
	return s.state.claimedUntil.Sub(s.now) <= s.observed.config.ClaimFor*2/3 && !s.now.Before(s.state.notBefore)
}

func (s *step) requestClaim() {
	verb := placeClaim
	if s.state.Cordoned {
		verb = renewClaim
	}
	s.actions.request = nodeRequest{verb: verb, until: s.now.Add(s.observed.config.ClaimFor)}
}

func (s *step) applyClaimReply() error {
	if fault.Is(s.observed.reply.err, fault.NotFound) {
		return s.state.errNodeDeleted()
	}
	if s.observed.reply.err != nil {
		s.state.notBefore = s.now.Add(rereadAfter)
		return s.observed.reply.err
	}
	s.state.claimedUntil, s.state.claimVersion = s.observed.reply.until, s.observed.reply.version
	if !s.state.Cordoned {
		s.state.Cordoned = true
		s.setMessage(msgCordoned.With(phrase.Text(s.state.Node)))
	}
	return nil
}

func (d *Drain) errNodeDeleted() error {
	return fault.New(fault.Conflict, "node-deleted", "%s was deleted during the drain, so nothing confirms that its pods have stopped. Check the machine itself.", d.Node)
}

// isNodeGone reports whether an error says that the drain's Node was deleted, whether or not another has taken its name.
func isNodeGone(err error) bool {
	return err != nil && slices.Contains([]string{"node-deleted", "node-replaced", "node-not-found"}, fault.From(err).Code)
}
