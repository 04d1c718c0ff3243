package drain

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

const (
	// rereadAfter spaces out requests for the node after one that failed, or while the model lags behind them.
	rereadAfter = 500 * time.Millisecond
	readTimeout = 8 * time.Second
)

// state is a drain's record, and what its controller remembers beside it. All but the record may be lost at any time.
type state struct {
	Drain
	// claimedUntil and claimVersion are from the last write of the claim.
	claimedUntil time.Time
	claimVersion uint64
	// notBefore holds back the next request for the node.
	notBefore time.Time
	// seen are the pods that the model has shown, whose absence from it means that they are gone.
	seen     sets.Set[types.UID]
	attempts map[types.UID]attempt
	// stalledSince is set while the earliest eviction group can't move, and holds up a later one.
	stalledSince time.Time
	// noNodeSince is set while a replacement is Pending, and an autoscaler says that it will add no node for it.
	noNodeSince time.Time
	// ending is set once the drain is going to fail or be cancelled.
	ending *ending
}

func newState(d Drain) state {
	return state{Drain: d, seen: sets.New[types.UID](), attempts: map[types.UID]attempt{}}
}

// observation is what the controller knows of the world at one step.
type observation struct {
	config   Config
	policy   rules.Policy
	model    *cluster.Model
	pairings *pairings
	// outage is set while the model can't be trusted.
	outage error
	known  disruption.KnownDrains

	cancelledBy    string
	evictProtected []types.UID
	// holderExpired is set if the drain's maintenance has been away so long that a person must look first.
	holderExpired bool
	awaitsResume  bool
	windowClosed  bool
	holderPaused  bool
	// freezes has those that have ended too. despiteFreezes are those past which a person has resumed the drain.
	freezes        freeze.Set
	despiteFreezes freeze.Override

	// answers have come since the last step, and inFlight are the removals that still have none.
	answers  []answer
	inFlight inFlight
	// reply answers the node request of the last step.
	reply nodeReply
}

// actions is what a step asks for. A node request is made at once, and its reply given to the next step.
// Removals are sent only after the record and the events are stored.
type actions struct {
	request  nodeRequest
	events   []Event
	removals []removal
}

// nodeRequest is a request to the API server about the node. The zero value asks for nothing.
type nodeRequest struct {
	verb    nodeVerb
	timeout time.Duration
	// until is the claim's new expiry.
	until time.Time
}

type nodeVerb string

const (
	placeClaim   nodeVerb = "placeClaim"
	renewClaim   nodeVerb = "renewClaim"
	releaseClaim nodeVerb = "releaseClaim"
	readNode     nodeVerb = "readNode"
)

type nodeReply struct {
	nodeRequest
	// node is the answer to readNode, and version is the node's after a write.
	node    *cluster.Node
	version uint64
	err     error
}

// advance is the drain's state machine. It does no I/O, and leaves its arguments unchanged.
func advance(current state, observed observation, now time.Time) (state, actions) {
	s := &step{state: current, observed: observed, now: now.UTC()}
	s.state.Pods, s.state.seen, s.state.attempts = slices.Clone(s.state.Pods), s.state.seen.Clone(), maps.Clone(s.state.attempts)
	s.observed.policy.Now = s.now
	s.applyConsent()
	for _, answer := range s.observed.answers {
		s.applyAnswer(answer)
	}
	if s.state.ending != nil {
		s.continueEnding()
	} else {
		s.proceed()
	}
	return s.state, s.actions
}

// step is one call of advance.
type step struct {
	state    state
	observed observation
	actions  actions
	now      time.Time
	// freezes are those in force over the pods that remain.
	freezes freeze.Set
}

func (s *step) proceed() {
	if s.observed.awaitsResume && s.observed.cancelledBy == "" {
		s.suspend()
		return
	}
	if s.state.Restored && s.observed.cancelledBy == "" {
		s.resume()
	}
	s.trackStandstill()
	s.trackWindow()
	s.trackTimeout()
	if s.holdsAllBack() && !s.state.Cordoned && s.observed.reply.verb == "" && s.observed.cancelledBy == "" {
		return
	}
	node, err := s.inspect()
	if s.state.Emptied && isNodeGone(err) {
		s.state.NodeDeleted, s.state.Volumes = true, nil
		s.addEvent(msgNodeDeleted)
		err = nil
		s.inspectWithoutNode()
	}
	if s.state.State != Running || s.state.ending != nil || s.actions.request.verb != "" {
		return
	}
	switch {
	case err != nil && !fault.Is(err, fault.Unavailable):
		s.abort(fault.From(err))
	case s.overdue() && (node == nil || s.state.anyRemains() || !s.awaited().IsZero()):
		s.timeOut(err)
	case err != nil:
		s.setMessage(phrase.Join(msgAwaitsCluster, msgError.With(phrase.Text(err.Error()))))
	case s.noNodeWillCome():
		s.beginEnding(Failed, phrase.Join(msgNoNodeComes, s.autoscalersRefusal()))
	case node != nil:
		s.dispatch(node)
	}
}

// inspect brings the record up to date. It returns the node if pods may be removed from it.
func (s *step) inspect() (*cluster.Node, error) {
	switch s.observed.reply.verb {
	case placeClaim, renewClaim:
		if err := s.applyClaimReply(); err != nil {
			return nil, err
		}
		return s.inspectModel()
	case readNode:
		return s.observed.model.Node(s.state.Node), s.judgeFreshRead()
	case releaseClaim:
		// The write fails unless the hold is still in place, which makes it a last check too.
		if s.observed.reply.err == nil {
			s.finish(Succeeded, s.successMessage())
		}
		return s.observed.model.Node(s.state.Node), s.observed.reply.err
	}
	switch {
	case s.observed.cancelledBy != "":
		s.beginEnding(Cancelled, msgCancelled.With(phrase.Person(s.observed.cancelledBy)))
	case s.observed.holderExpired:
		s.beginEnding(Failed, msgHolderExpired.With(phrase.Text(string(s.state.Holder.Kind))))
	case s.observed.outage != nil:
		return nil, s.observed.outage
	case s.state.NodeDeleted:
		s.inspectWithoutNode()
	case s.claimIsDue():
		s.requestClaim()
	default:
		return s.inspectModel()
	}
	return nil, nil
}

// inspectModel reads the node from the model, and asks for a fresh read before any verdict.
// It returns no node and no error while the claim is not in force, or the model doesn't show it yet.
func (s *step) inspectModel() (*cluster.Node, error) {
	if s.now.After(s.state.claimedUntil) || s.observed.model.NodeVersion() < s.state.claimVersion {
		return nil, nil
	}
	node := s.observed.model.Node(s.state.Node)
	if node == nil {
		return nil, s.state.errNodeDeleted()
	}
	if err := s.state.claimOnNode(s.observed.known).CheckHeld(node.NodeState, s.now); err != nil {
		return nil, err
	}
	unconfirmed := s.observePods(node, false)
	s.state.Emptied = s.state.Emptied && !s.state.anyRemains()
	newlyEmpty := !s.state.Emptied && !s.state.anyRemains()
	if (unconfirmed || newlyEmpty || s.settled()) && s.now.After(s.state.notBefore) {
		s.state.notBefore = s.now.Add(rereadAfter)
		s.actions.request = nodeRequest{verb: readNode, timeout: readTimeout}
	} else {
		s.setMessage(s.progressMessage())
	}
	return node, nil
}

// judgeFreshRead ends the drain if the read settles it. Every way to Succeeded leads through it.
func (s *step) judgeFreshRead() error {
	if err := s.applyFreshRead(); err != nil {
		return err
	}
	s.state.Emptied = !s.state.anyRemains()
	switch {
	case !s.settled():
		s.setMessage(s.progressMessage())
	case s.cannotSucceed():
		s.beginEnding(Failed, msgHopeless)
	default:
		s.actions.request = nodeRequest{verb: releaseClaim, timeout: readTimeout}
	}
	return nil
}

// cannotSucceed is for a drain that has settled.
func (s *step) cannotSucceed() bool {
	return s.state.anyRemains() || s.observed.policy.WaitForReplacements && s.state.countCause(causeJobFailed) > 0
}

// inspectWithoutNode goes on after the Node was deleted. A fresh read had shown it empty, so only the replacements are left to follow.
func (s *step) inspectWithoutNode() {
	s.observeReplacements()
	switch {
	case !s.settled():
		s.setMessage(s.progressMessage())
	case s.cannotSucceed():
		s.beginEnding(Failed, msgHopeless)
	default:
		s.finish(Succeeded, s.successMessage())
	}
}

func (s *step) applyFreshRead() error {
	if fault.Is(s.observed.reply.err, fault.NotFound) {
		return s.state.errNodeDeleted()
	}
	if s.observed.reply.err != nil {
		return s.observed.reply.err
	}
	if s.observed.reply.node.UID == s.state.NodeUID {
		s.observePods(s.observed.reply.node, true)
	}
	return s.state.claimOnNode(s.observed.known).CheckHeld(s.observed.reply.node.NodeState, s.now)
}
