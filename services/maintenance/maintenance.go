// Package maintenance rolls through many nodes, a few at a time: plan, drain, wait for the
// work, uncordon, wait for recovery. Like a drain it is a stored record that the elected replica advances.
package maintenance

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// State is where a maintenance stands.
type State string

// The states of a maintenance.
const (
	Running   State = "running"
	Paused    State = "paused"
	Succeeded State = "succeeded"
	Cancelled State = "cancelled"
)

// NodeState is where one node stands.
type NodeState string

// The states of a node.
const (
	Queued     NodeState = "queued"
	Draining   NodeState = "draining"
	Waiting    NodeState = "waiting"
	Recovering NodeState = "recovering"
	Done       NodeState = "done"
	Failed     NodeState = "failed"
	Skipped    NodeState = "skipped"
)

// AfterDrain says how the work on a drained node is known to be done.
type AfterDrain string

// The values of AfterDrain.
const (
	Confirm   AfterDrain = "confirm"
	Reboot    AfterDrain = "reboot"
	Webhook   AfterDrain = "webhook"
	None      AfterDrain = "none"
	RunAction AfterDrain = "action"
)

// Wait is what a running maintenance waits for, where that needs no person. It is zero if there is nothing.
type Wait struct {
	Code    WaitCode `json:"code"`
	Message string   `json:"message"`
	// Until is zero if the end of the wait is not known.
	Until time.Time `json:"until,omitzero"`
}

// WaitCode names a kind of Wait for programs.
type WaitCode string

// The kinds of Wait. WaitGuard is for other work, which must give a node back first.
const (
	WaitNotBefore     WaitCode = "notBefore"
	WaitWindow        WaitCode = "window"
	WaitAlerts        WaitCode = "alerts"
	WaitGate          WaitCode = "gate"
	WaitGuard         WaitCode = "guard"
	WaitProtectedPods WaitCode = "protectedPods"
)

// Blocker is what has failed a queued node, other than its plan or the gate URL.
type Blocker string

// The blockers.
const (
	BlockedByWindow Blocker = "window"
	BlockedByAlerts Blocker = "alerts"
	BlockedByRBAC   Blocker = "rbac"
)

// Maintenance is the stored record.
type Maintenance struct {
	ID string `json:"id"`
	By string `json:"by"`
	// ByGroups were those of By, so that Kubernetes can be asked again before each node.
	ByGroups    access.Groups `json:"byGroups,omitempty"`
	Reason      string        `json:"reason,omitempty"`
	Options     rules.Options `json:"options"`
	Consent     rules.Consent `json:"consent,omitempty"`
	AfterDrain  AfterDrain    `json:"afterDrain"`
	Limit       int           `json:"limit"`
	SoakSeconds int64         `json:"soakSeconds,omitempty"`
	// ReturnSeconds is how long a node may take to be back, and again to recover.
	ReturnSeconds int64 `json:"returnSeconds"`

	NotBefore time.Time     `json:"notBefore,omitzero"`
	Window    window.Window `json:"window,omitzero"`
	OnBlocked OnBlocked     `json:"onBlocked,omitempty"`
	AlertGate bool          `json:"alertGate,omitempty"`
	Expect    Versions      `json:"expect,omitzero"`
	// ActionDigest is that of the action when the maintenance was asked for.
	Action       string `json:"action,omitempty"`
	ActionDigest string `json:"actionDigest,omitempty"`

	WaitingFor Wait         `json:"waitingFor,omitzero"`
	Announced  announcement `json:"announced,omitempty"`

	State   State  `json:"state"`
	Message string `json:"message"`
	// Stalled is set while it runs, but can't go on until someone removes an obstacle.
	Stalled bool      `json:"stalled,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	Nodes   []Node    `json:"nodes"`

	// StillOut names the nodes that were cordoned or not Ready when it ended.
	StillOut []string `json:"stillOut,omitempty"`
	// HarmedOn names the nodes whose drains had left a pod lost, not made again or Pending by then.
	HarmedOn []string `json:"harmedOn,omitempty"`

	// PausedBy and CancelledBy are people. A pause without one is for a failed node.
	PausedBy    string `json:"pausedBy,omitempty"`
	CancelledBy string `json:"cancelledBy,omitempty"`
	// LastReconciled is about when a replica last advanced it. Interrupted is set if that was too long ago.
	LastReconciled time.Time `json:"tended"`
	Interrupted    bool      `json:"interrupted,omitempty"`
	// Restored is set with Interrupted on one from a backup.
	Restored bool `json:"restored,omitempty"`
}

// Node is one node's part in a maintenance.
type Node struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
	Zone string    `json:"zone,omitempty"`

	State   NodeState `json:"state"`
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	// FailedIn is the state that a failed node was in.
	FailedIn NodeState `json:"failedIn,omitempty"`

	Drain  string `json:"drain,omitempty"`
	BootID string `json:"bootID,omitempty"`
	// Holding is set while the maintenance has a hold on the node that it means to lift.
	Holding bool `json:"holding,omitempty"`
	// Expected is what ran before the drain, and must run again.
	Expected     []Expectation `json:"expected,omitempty"`
	HealthySince time.Time     `json:"healthySince,omitzero"`

	// WorkHeld is set while a pause holds the webhook or the action back, and so its deadline.
	WorkHeld bool `json:"deferred,omitempty"`
	// Called is stored before the webhook is, since its work may begin without an answer.
	Called bool `json:"called,omitempty"`
	// Accepted is set once the webhook has answered 202, and Confirmed once the work is done.
	Accepted  bool `json:"accepted,omitempty"`
	Confirmed bool `json:"confirmed,omitempty"`
	// Excused is set once a person has said not to count it as down.
	Excused bool `json:"excused,omitempty"`
	// GateAsked is since when the gate URL has been asked whether the node may start. GateWaived is set once a person has said to go ahead without it.
	GateAsked  time.Time `json:"gateAsked,omitzero"`
	GateWaived bool      `json:"gateWaived,omitempty"`
	// Obstacles are the Findings of the plan that has failed the node. Going ahead adds just these to Consent, which is for this node alone.
	Obstacles []Obstacle    `json:"obstacles,omitempty"`
	Consent   rules.Consent `json:"consent,omitempty"`
	// BlockedBy says which of these, if any, Go ahead sets.
	BlockedBy    Blocker `json:"blockedBy,omitempty"`
	WindowWaived bool    `json:"windowWaived,omitempty"`
	AlertsWaived bool    `json:"alertsWaived,omitempty"`

	// ActionWaivedBy is who said to go ahead after its action had failed.
	ActionWaivedBy string `json:"actionWaivedBy,omitempty"`
	// BusyAnnounced is set once the chat has been told that only its protected pods are left to wait for.
	BusyAnnounced bool `json:"busyAnnounced,omitempty"`

	Deferral Deferral `json:"deferral,omitzero"`
	// GivenBack says why, while it recovers without the work. AlertReturns and DrainReturns count how often each cause has led to that.
	GivenBack    string `json:"givenBack,omitempty"`
	AlertReturns int    `json:"alertReturns,omitempty"`
	DrainReturns int    `json:"drainReturns,omitempty"`

	// Taken is the start of its latest drain. Delayed is set if its time since then says nothing of the next node's.
	Taken   time.Time `json:"taken,omitzero"`
	Delayed bool      `json:"delayed,omitempty"`
	// Try counts how often a person has had the work done again.
	Try       int  `json:"try,omitempty"`
	Run       Run  `json:"run,omitzero"`
	HasOutput bool `json:"hasOutput,omitempty"`
	// WorkEnded is set once only the check of the result is left. Complied is set if it was skipped for needing no work.
	WorkEnded bool  `json:"workEnded,omitempty"`
	Complied  bool  `json:"complied,omitempty"`
	Before    Facts `json:"before,omitzero"`
	After     Facts `json:"after,omitzero"`
}

// Over reports whether the maintenance has ended.
func (m *Maintenance) Over() bool { return m.State == Succeeded || m.State == Cancelled }

// Count is the number of nodes in any of the states.
func (m *Maintenance) Count(states ...NodeState) int { return len(m.names(states...)) }

func (m *Maintenance) names(states ...NodeState) (names []string) {
	for i := range m.Nodes {
		if slices.Contains(states, m.Nodes[i].State) {
			names = append(names, m.Nodes[i].Name)
		}
	}
	return names
}

// Planned names the nodes that it has yet to take.
func (m *Maintenance) Planned() (names []string) {
	for i := range m.Nodes {
		if n := &m.Nodes[i]; n.stage() == Queued && !n.takenOut() && m.CancelledBy == "" {
			names = append(names, n.Name)
		}
	}
	return names
}

// TakenOut names the nodes that it has taken, and not given back.
func (m *Maintenance) TakenOut() (names []string) {
	for i := range m.Nodes {
		if m.Nodes[i].takenOut() {
			names = append(names, m.Nodes[i].Name)
		}
	}
	return names
}

func (m *Maintenance) node(name string) *Node {
	if at := slices.IndexFunc(m.Nodes, func(n Node) bool { return n.Name == name }); at >= 0 {
		return &m.Nodes[at]
	}
	return nil
}

// CheckHas refuses a node that is not one of its own.
func (m *Maintenance) CheckHas(name string) error {
	if m.node(name) == nil {
		return fault.New(fault.NotFound, "node-not-found", "Maintenance %s has no node named %q.", m.ID, phrase.Clip(name, 253))
	}
	return nil
}

func (m *Maintenance) returnTimeout() time.Duration {
	return time.Duration(m.ReturnSeconds) * time.Second
}

// policy is the options for one node's drain, with any consent that a person has added for it.
func (m *Maintenance) policy(n *Node, now time.Time) rules.Policy {
	policy, _ := m.Options.Check() // They were valid at the start.
	policy.Now, policy.InMaintenance = now, true
	policy.Consent = m.Consent.Plus(n.Consent)
	return policy
}

// OptionsWithConsent are the options as the API and the pages show them.
func (m *Maintenance) OptionsWithConsent() rules.Options {
	return m.Options.Accepting(m.Consent)
}

func (m *Maintenance) holder() cluster.Holder {
	return cluster.Holder{Kind: cluster.ByMaintenance, ID: m.ID}
}

// reservation is what the maintenance has of the cluster. Its drains stop if it is not renewed within the interruption.
func (m *Maintenance) reservation(interruption time.Duration) disruption.Reservation {
	r := disruption.Reservation{Holder: m.holder(), Restored: m.Restored, Until: m.LastReconciled.Add(interruption), Window: m.Window}
	for i := range m.Nodes {
		n := &m.Nodes[i]
		if m.Over() || !n.reserved() {
			continue
		}
		r.Nodes = append(r.Nodes, n.Name)
		if n.stage() == Recovering && !n.Holding {
			r.Recovering = append(r.Recovering, n.Name)
		} else if n.takenOut() {
			r.Out = append(r.Out, n.Name)
		}
	}
	return r
}

func (n *Node) finished() bool { return n.State == Done || n.State == Skipped }

// reserved reports whether the maintenance still has something to do with the node.
func (n *Node) reserved() bool { return !n.finished() || n.Holding }

// stage is the node's state, or the one in which it failed.
func (n *Node) stage() NodeState { return cmp.Or(n.FailedIn, n.State) }

// takenOut reports whether the maintenance has taken the node and not given it back.
func (n *Node) takenOut() bool { return n.Holding || !n.finished() && n.stage() != Queued }
