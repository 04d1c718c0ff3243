package maintenance

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const (
	// maxPatience is how long a wait that has no limit of its own lasts before a person is told.
	maxPatience = 15 * time.Minute
	// A wait whose end is known may put that off by so much.
	maxPostponement = 20 * time.Minute
	// A wait that has a limit ends there. If it has not ended this much later, a person is told.
	limitGrace = time.Minute
)

// Wait is what a maintenance or one of its nodes waits for. It is zero if there is nothing.
// It is stored, so that a restart neither puts off a message nor repeats one.
type Wait struct {
	Code WaitCode `json:"code"`
	// Message is empty on a node whose own message says it.
	Message phrase.Message `json:"message,omitzero"`
	Since   time.Time      `json:"since,omitzero"`
	// Until is when it should end, if that is known.
	Until time.Time `json:"until,omitzero"`
	// Limit is when the maintenance stops waiting, and pauses or gives the node back. Without one, a person is told at TellAt.
	Limit  time.Time `json:"limit,omitzero"`
	TellAt time.Time `json:"tellAt,omitzero"`
	Told   bool      `json:"told,omitempty"`
}

// WaitCode names a kind of Wait for programs.
type WaitCode string

// What a maintenance waits for before it takes a node.
const (
	WaitNotBefore WaitCode = "notBefore"
	WaitWindow    WaitCode = "window"
	WaitAlerts    WaitCode = "alerts"
	WaitGate      WaitCode = "gate"
	// WaitGuard is for other work, which must give a node back first.
	WaitGuard WaitCode = "guard"
	// WaitNodes is for nodes that are out for reasons that only a person can remove.
	WaitNodes WaitCode = "nodes"
	WaitPlan  WaitCode = "plan"
	// WaitAutoscaler is for a node that is being removed to be gone.
	WaitAutoscaler WaitCode = "autoscaler"
	WaitFreeze     WaitCode = "freeze"
	WaitCheck      WaitCode = "check"
	// WaitCluster is for the API server to answer, or to take a write.
	WaitCluster WaitCode = "cluster"
)

// What it waits for in a node's turn.
const (
	WaitDrain         WaitCode = "drain"
	WaitProtectedPods WaitCode = "protectedPods"
	WaitVolumes       WaitCode = "volumes"
	WaitLoadBalancers WaitCode = "loadBalancers"
	WaitConfirmation  WaitCode = "confirmation"
	WaitWork          WaitCode = "work"
	WaitResult        WaitCode = "result"
	WaitReplacement   WaitCode = "replacement"
	WaitRecovery      WaitCode = "recovery"
)

// IsForSchedule reports whether only a time that was asked for is waited for.
func (w Wait) IsForSchedule() bool { return w.Code == WaitNotBefore || w.Code == WaitWindow }

// NeedsPerson reports whether the wait can't be expected to end by itself.
func (w Wait) NeedsPerson() bool { return w.Code == WaitNodes || w.Code == WaitConfirmation }

// Due is when the wait stops being silent. It is zero for the schedule and for a freeze, and while another node is under way.
func (w Wait) Due() time.Time {
	switch {
	case !w.Limit.IsZero():
		return w.Limit
	case w.TellAt.IsZero() || w.Until.IsZero():
		return w.TellAt
	}
	return later(w.TellAt, earlier(w.Until.Add(limitGrace), w.TellAt.Add(maxPostponement)))
}

// WaitingFor is the wait that matters most: one that a person has been told of, or else the first. It is zero unless the maintenance runs.
func (m *Maintenance) WaitingFor() Wait {
	if m.State != Running {
		return Wait{}
	}
	if m.CutOff.Code != "" {
		return m.CutOff
	}
	chosen := m.Wait
	for i := range m.Nodes {
		if n := &m.Nodes[i]; n.Wait.Code != "" && (chosen.Code == "" || n.Wait.Told && !chosen.Told) {
			chosen = n.Wait
			chosen.Message = n.describeWait()
		}
	}
	return chosen
}

func (n *Node) describeWait() phrase.Message {
	switch {
	case !n.Wait.Message.IsZero():
		return n.Wait.Message
	case n.Wait.Code == WaitDrain:
		return aboutNode(n, msgBeingDrained)
	}
	return aboutNode(n, cmp.Or(n.Message, msgWaits))
}

// DescribeStart says since when a wait has lasted, unless its message does.
func (m *Maintenance) DescribeStart(w Wait) string {
	if w.Code == WaitProtectedPods {
		return ""
	}
	return "It has waited since " + m.FormatTime(w.Since) + "."
}

func (m *Maintenance) patience() time.Duration { return min(maxPatience, m.returnTimeout()) }

// finding is what one reconcile finds that a node, or the maintenance itself, waits for.
type finding struct {
	Wait
	// tellAtOnce skips the patience.
	tellAtOnce bool
	// unanswered is set while a request is on its way, whose answer says whether the stored wait goes on.
	unanswered bool
}

// await says what is waited for. The message may be empty in a node's turn.
func (s *step) await(code WaitCode, message ...phrase.Message) {
	s.found = finding{Wait: Wait{Code: code, Message: phrase.Join(message...)}, tellAtOnce: Wait{Code: code}.NeedsPerson()}
}

// isPast gives the present wait a limit, and reports whether that has passed. In a freeze no wait has one, so a person is told of one that lasts.
func (s *step) isPast(limit time.Time) bool {
	if s.isFrozen() {
		return false
	}
	s.found.Limit = limit
	return s.now.After(limit)
}

// hasOutlasted is isPast for a wait that may last as long as a node may take to return. stored is the wait of the last reconcile.
func (s *step) hasOutlasted(stored Wait) bool {
	since := s.now
	if stored.Code == s.found.Code {
		since = cmp.Or(stored.Since, since)
	}
	return s.isPast(since.Add(s.state.returnTimeout()))
}

// continued returns the wait to store. A clock that is not running is started only if timed is set.
func (s *step) continued(stored Wait, timed bool) Wait {
	next := s.found.Wait
	switch {
	case next.Code == "":
		return Wait{}
	case s.found.unanswered && stored.Code != "":
		return stored
	}
	next.Since = s.now
	if stored.Code == next.Code && (next.Code != WaitNodes || stored.Message == next.Message) {
		next.Since, next.TellAt, next.Told = cmp.Or(stored.Since, s.now), stored.TellAt, stored.Told
	}
	switch {
	case next.Told:
	case s.found.tellAtOnce:
		next.TellAt = s.now
	case !timed || next.IsForSchedule() || next.Code == WaitFreeze:
		next.TellAt = time.Time{}
	default:
		next.TellAt = cmp.Or(next.TellAt, s.now.Add(s.state.patience()))
	}
	return next
}

// tellIfDue returns the wait with Told up to date.
func (s *step) tellIfDue(w Wait, describe func() phrase.Message) Wait {
	due := w.Due()
	if !w.Limit.IsZero() {
		due = due.Add(limitGrace)
	}
	if w.Code == "" || w.Told || !s.found.tellAtOnce && (due.IsZero() || s.now.Before(due)) {
		return w
	}
	w.Told = true
	text := "needs a person. " + describe().String()
	if !w.NeedsPerson() {
		text = strings.TrimSpace(fmt.Sprintf("needs a person, unless this ends by itself. %s %s", describe(), s.state.DescribeStart(w)))
	}
	s.actions.messages = append(s.actions.messages, text)
	return w
}

func (s *step) storeNodeWait(n *Node) {
	n.Wait = s.continued(n.Wait, true)
	n.Wait = s.tellIfDue(n.Wait, n.describeWait)
}

// storeOwnWait runs no clock while a node is under way, since that node has a wait of its own.
func (s *step) storeOwnWait() {
	stored := s.state.Wait
	next := s.continued(stored, !s.state.anyUnderWay())
	// Two gates that take turns must not put the message off for ever.
	if !stored.Told && !stored.TellAt.IsZero() && !next.TellAt.IsZero() {
		next.TellAt = earlier(next.TellAt, stored.TellAt)
	}
	if next.Code != "" {
		next.Message = cmp.Or(next.Message, msgAboutToTakeNode)
	}
	s.state.Wait = s.tellIfDue(next, func() phrase.Message { return next.Message })
}

// storeCutOff leaves the other waits as they are, since they may well go on once the cluster answers.
func (s *step) storeCutOff() {
	s.await(WaitCluster, msgAwaitsCluster, quoteError(s.observed.outage))
	matters := s.state.State == Running && s.scheduleOpen || s.state.CancelledBy != "" || len(s.state.TakenOut()) > 0
	next := s.continued(s.state.CutOff, matters)
	s.state.CutOff = s.tellIfDue(next, func() phrase.Message { return next.Message })
}
