// Package maintenance rolls through many nodes, a few at a time: plan, drain, wait for the
// work, uncordon, wait for recovery. Like a drain it is a stored record that the elected replica advances.
package maintenance

import (
	"slices"
	"time"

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
	Code    WaitCode       `json:"code"`
	Message phrase.Message `json:"message"`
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
	// ActionDigest is the digest that the action had when the maintenance was asked for.
	Action       string `json:"action,omitempty"`
	ActionDigest string `json:"actionDigest,omitempty"`

	WaitingFor Wait         `json:"waitingFor,omitzero"`
	Announced  announcement `json:"announced,omitempty"`

	State State `json:"state"`
	// HeldUpBy is set while it runs, but can't go on until someone removes an obstacle.
	HeldUpBy phrase.Message `json:"heldUpBy,omitzero"`
	// Outcome is set at its end. Until then, Status derives what there is to say.
	Outcome phrase.Message `json:"message,omitzero"`
	Started time.Time      `json:"started"`
	Ended   time.Time      `json:"ended,omitzero"`
	Nodes   []Node         `json:"nodes"`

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

// Over reports whether the maintenance has ended.
func (m *Maintenance) Over() bool { return m.State == Succeeded || m.State == Cancelled }

// Count is the number of nodes that are in any of the phases, and have not failed.
func (m *Maintenance) Count(phases ...Phase) int { return len(m.names(phases...)) }

func (m *Maintenance) names(phases ...Phase) (names []string) {
	for i := range m.Nodes {
		if m.Nodes[i].Is(phases...) {
			names = append(names, m.Nodes[i].Name)
		}
	}
	return names
}

// Planned names the nodes that it has yet to take.
func (m *Maintenance) Planned() (names []string) {
	for i := range m.Nodes {
		if n := &m.Nodes[i]; n.Phase == Queued && !n.takenOut() && m.CancelledBy == "" {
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
		if n.Phase == Recovering && !n.Holding {
			r.Recovering = append(r.Recovering, n.Name)
		} else if n.takenOut() {
			r.Out = append(r.Out, n.Name)
		}
	}
	return r
}
