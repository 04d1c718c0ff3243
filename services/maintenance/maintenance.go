// Package maintenance rolls through many nodes, a few at a time: plan, drain, wait for the
// work, uncordon, wait for recovery. Like a drain it is a stored record that the elected replica advances.
package maintenance

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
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
	Replace   AfterDrain = "replace"
)

// Maintenance is the stored record.
type Maintenance struct {
	ID string `json:"id"`
	By string `json:"by"`
	// ByGroups were those of By, so that Kubernetes can be asked again before each node.
	ByGroups access.Groups `json:"byGroups,omitempty"`
	// Policy is zero unless a policy has started it.
	Policy PolicyRun `json:"policy,omitzero"`
	// DespiteFreezes are those that don't stop it.
	DespiteFreezes freeze.Override `json:"despiteFreezes,omitempty"`
	Reason         string          `json:"reason,omitempty"`
	Options        rules.Options   `json:"options"`
	Consent        rules.Consent   `json:"consent,omitempty"`
	AfterDrain     AfterDrain      `json:"afterDrain"`
	Limit          int             `json:"limit"`
	SoakSeconds    int64           `json:"soakSeconds,omitempty"`
	// ReturnSeconds is how long a node may take to be back, and again to recover.
	ReturnSeconds int64 `json:"returnSeconds"`

	// ExcludeSeconds is how long load balancers get to let go of a node before its work. Nil leaves them alone.
	ExcludeSeconds *int64 `json:"excludeSeconds,omitempty"`
	// LabelSelector and Match picked the nodes, unless those were named. They tell which nodes have joined since.
	LabelSelector string `json:"labelSelector,omitempty"`
	Match         Match  `json:"match,omitzero"`

	NotBefore time.Time     `json:"notBefore,omitzero"`
	Window    window.Window `json:"window,omitzero"`
	OnBlocked OnBlocked     `json:"onBlocked,omitempty"`
	AlertGate bool          `json:"alertGate,omitempty"`
	// IgnoreAlerts names those that don't hold the alert gate.
	IgnoreAlerts []string `json:"ignoreAlerts,omitempty"`
	Expect       Versions `json:"expect,omitzero"`
	// ActionDigest is the digest that the action had when the maintenance was asked for.
	Action       string `json:"action,omitempty"`
	ActionDigest string `json:"actionDigest,omitempty"`

	// Wait is what keeps the next node from being taken, and CutOff is set while the cluster doesn't answer.
	Wait      Wait         `json:"waitingFor,omitzero"`
	CutOff    Wait         `json:"cutOff,omitzero"`
	Announced announcement `json:"announced,omitempty"`
	// Frozen is set while a freeze of the cluster has stopped its clocks.
	Frozen bool `json:"frozen,omitempty"`

	State   State     `json:"state"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	Nodes   []Node    `json:"nodes"`

	Outages Outages `json:"outages,omitzero"`
	Left    Left    `json:"left,omitzero"`

	// Outcome, StillOut and HarmedOn are only in records that ended under formats 1 and 2.
	Outcome  phrase.Message `json:"message,omitzero"`
	StillOut []string       `json:"stillOut,omitempty"`
	HarmedOn []string       `json:"harmedOn,omitempty"`

	// PausedBy and CancelledBy are people.
	PausedBy    string `json:"pausedBy,omitempty"`
	CancelledBy string `json:"cancelledBy,omitempty"`
	PauseReason string `json:"pauseReason,omitempty"`
	// PausedFor is the wait that has paused it by outlasting its limit, unless that was a node's.
	PausedFor phrase.Message `json:"pausedFor,omitzero"`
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

func (m *Maintenance) nodeNames() sets.Set[string] {
	names := make(sets.Set[string], len(m.Nodes))
	for i := range m.Nodes {
		names.Insert(m.Nodes[i].Name)
	}
	return names
}

// namesWhere lists nodes in the order of their turns.
func (m *Maintenance) namesWhere(holds func(*Node) bool) (names []string) {
	for _, n := range m.Queue() {
		if holds(n) {
			names = append(names, n.Name)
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

// drainPolicy is the options for one node's drain, with any consent that a person has added for it.
func (m *Maintenance) drainPolicy(n *Node, now time.Time) rules.Policy {
	policy, _ := m.Options.Check() // They were valid at the start.
	policy.Now, policy.InMaintenance, policy.DeletesNode = now, true, m.AfterDrain == Replace
	policy.Consent = m.Consent.Plus(n.Consent)
	return policy
}

// OptionsWithConsent are the options as the API and the pages show them.
func (m *Maintenance) OptionsWithConsent() rules.Options {
	return m.Options.Accepting(m.Consent)
}

func (m *Maintenance) requester() access.Caller {
	requester := access.Requester(m.By, m.ByGroups)
	requester.IsPolicy = m.isByPolicy()
	return requester
}

func (m *Maintenance) holder() cluster.Holder {
	return cluster.Holder{Kind: cluster.ByMaintenance, ID: m.ID}
}

// guardRequest asks whether one of its nodes may be out.
func (m *Maintenance) guardRequest(node string) disruption.Request {
	return disruption.Request{Holder: m.holder(), Node: node, WaitsForNewNodes: m.Options.WaitForNewNodes}
}

// reservation has the nodes whose turn it is. Its drains stop if it is not renewed within the interruption.
func (m *Maintenance) reservation(interruption time.Duration) disruption.Reservation {
	r := disruption.Reservation{
		Holder: m.holder(), Restored: m.Restored, Paused: m.PausedBy != "" && m.CancelledBy == "",
		Until: m.LastReconciled.Add(interruption), Window: m.Window, WaitsForNewNodes: m.Options.WaitForNewNodes,
	}
	for i := range m.Nodes {
		n := &m.Nodes[i]
		if m.Over() || !n.takenOut() {
			continue
		}
		r.Nodes = append(r.Nodes, n.Name)
		if n.Phase == Recovering && !n.Holding {
			r.Recovering = append(r.Recovering, n.Name)
		} else {
			r.Out = append(r.Out, n.Name)
		}
	}
	return r
}
