package autocordon

import (
	"cmp"
	"time"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

// A cordon or uncordon that failed is not tried again for this long, because each try is an audit entry.
const retryAfter = 30 * time.Second

// observation is what is known of one node at one step.
type observation struct {
	// node is nil if there is none of that name.
	node *cluster.NodeState
	// episode is the stored one, or zero.
	episode episode
	// failure is why the node fails, or empty. healthy is false too while nothing is known of it.
	failure string
	healthy bool
	// reserved is set if a cordon was begun, and a crash or an error left its reservation.
	reserved bool
	frozen   bool
	// atLimit and objections are asked only for a node that is due, since they look at every node.
	atLimit    func() bool
	objections func() disruption.Objections
}

// timers is how long a node has been as it is. A new term, or an outage, starts them again.
type timers struct {
	failingSince, healthySince time.Time
	// retryAt is set after a cordon or an uncordon has failed.
	retryAt time.Time
}

type action string

const (
	noAction action = ""
	cordon   action = "cordon"
	uncordon action = "uncordon"
	// These three change only the store. A cordon also begins an episode, and an uncordon ends it.
	beginEpisode action = "beginEpisode"
	endEpisode   action = "endEpisode"
	release      action = "release"
)

// advance is the state machine of one node's automatic cordon. It does no I/O.
func advance(before timers, observed observation, after time.Duration, now time.Time) (timers, action) {
	next := timers{retryAt: before.retryAt}
	node, inEpisode := observed.node, observed.inEpisode()
	if observed.failure != "" {
		next.failingSince = cmp.Or(before.failingSince, now)
	} else if inEpisode && observed.healthy {
		next.healthySince = cmp.Or(before.healthySince, now)
	}
	due := func(since time.Time) bool {
		return !since.IsZero() && now.Sub(since) >= after && !now.Before(before.retryAt)
	}
	switch {
	case observed.reserved:
		return next, release
	case node != nil && node.HeldBy(holder) && !inEpisode:
		// The hold was placed just before a crash.
		return next, beginEpisode
	case observed.episode != episode{} && !inEpisode:
		return next, endEpisode
	case due(next.healthySince) && node.HeldBy(holder):
		return next, uncordon
	case due(next.healthySince):
		return next, endEpisode
	case due(next.failingSince) && node != nil && observed.cordonStatus(after) == Pending:
		return next, cordon
	}
	return next, noAction
}

func (o observation) inEpisode() bool { return o.node != nil && o.episode.UID == o.node.UID }

// cordonStatus is what is done about a failing node.
func (o observation) cordonStatus(after time.Duration) CordonStatus {
	switch {
	case o.node.HeldBy(holder):
		return Cordoned
	case after == 0:
		return Advised
	case o.inEpisode():
		return UncordonedByUser
	case o.frozen:
		return Frozen
	case o.atLimit():
		return AtLimit
	}
	switch objections := o.objections(); {
	case objections.LastSchedulable:
		return LastNode
	case objections.Any():
		return MemberOut
	}
	return Pending
}
