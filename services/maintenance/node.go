package maintenance

import (
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/maintenance/ability"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Node is one node's part in a maintenance.
type Node struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
	Zone string    `json:"zone,omitempty"`
	Pool string    `json:"pool,omitempty"`
	// ControlPlane is set for a member of the control plane or of etcd.
	ControlPlane bool `json:"controlPlane,omitempty"`

	Phase   Phase          `json:"phase"`
	Since   time.Time      `json:"since,omitzero"`
	Message phrase.Message `json:"message,omitzero"`
	// PassedOver is set on a node that a policy has skipped by itself, and that stays due.
	PassedOver bool `json:"passedOver,omitempty"`
	// Failure is nil unless the node waits for a person.
	Failure *Failure `json:"failure,omitempty"`
	// Failures are the earlier ones that no later try has made good.
	Failures []PastFailure `json:"failures,omitempty"`
	Waivers  Waivers       `json:"waivers,omitempty"`
	Wait     Wait          `json:"wait,omitzero"`
	// Consent has the losses that a person has accepted for this node alone.
	Consent rules.Consent `json:"consent,omitempty"`

	// Taken is the start of the node's latest drain. Drain is empty once that drain no longer vouches for the node.
	Taken time.Time `json:"taken,omitzero"`
	Drain string    `json:"drain,omitempty"`
	// WorkBegan and RecoveryBegan follow Taken. Formats 1 and 2 did not store them.
	WorkBegan     time.Time `json:"workBegan,omitzero"`
	RecoveryBegan time.Time `json:"recoveryBegan,omitzero"`
	// Drains are the latest few of all its drains. Harm has the headlines of those that harmed a workload.
	Drains []string       `json:"drains,omitempty"`
	Harm   phrase.Message `json:"harm,omitzero"`
	// Holding is set while the maintenance has a hold on the node that it means to lift.
	Holding bool `json:"holding,omitempty"`
	// Delayed is set if the time since Taken says nothing of how long the next node takes.
	Delayed bool `json:"delayed,omitempty"`

	// Check is the latest of the action's, if a policy goes by that.
	Check action.Result `json:"check,omitzero"`

	Queueing Queueing `json:"queueing,omitzero"`
	Work     Work     `json:"work,omitzero"`
	Recovery Recovery `json:"recovery,omitzero"`

	// Remover is the program that was last seen to be taking the node away while it was Ready, or empty.
	Remover string `json:"remover,omitempty"`
	// Deletion is nil unless the Node was deleted before its turn had ended.
	Deletion *Deletion `json:"deletion,omitempty"`

	Before Facts `json:"before,omitzero"`
	After  Facts `json:"after,omitzero"`
}

// Phase is how far a node has come.
type Phase string

// The phases. Complied is for a node that did not need the work when its turn came,
// and Deleted for one that is gone with nothing to show that the work was done.
const (
	Queued     Phase = "queued"
	Draining   Phase = "draining"
	Waiting    Phase = "waiting"
	Recovering Phase = "recovering"
	Done       Phase = "done"
	Skipped    Phase = "skipped"
	Complied   Phase = "complied"
	Deleted    Phase = "deleted"
)

// Failure is why a node waits for a person. It is replaced, and never edited.
type Failure struct {
	Step TurnStep `json:"step"`
	// Obstacles are the findings of the plan that has failed the node. Going ahead accepts just these.
	Obstacles []Obstacle `json:"obstacles,omitempty"`
}

// PastFailure is one that no longer pauses the maintenance.
type PastFailure struct {
	Step    TurnStep       `json:"step"`
	Message phrase.Message `json:"message,omitzero"`
}

// Waiver is a person's word to go past a step.
type Waiver struct {
	Step TurnStep  `json:"step"`
	By   string    `json:"by,omitempty"`
	At   time.Time `json:"at,omitzero"`
}

// Waivers has the latest waiver of each step.
type Waivers []Waiver

// Of finds the waiver of a step.
func (w Waivers) Of(step TurnStep) (Waiver, bool) {
	return lo.Find(w, func(waiver Waiver) bool { return waiver.Step == step })
}

// Has reports whether a step was ever waived.
func (w Waivers) Has(step TurnStep) bool {
	_, found := w.Of(step)
	return found
}

func (w Waivers) with(added Waiver) Waivers {
	others := lo.Reject(w, func(waiver Waiver, _ int) bool { return waiver.Step == added.Step })
	return append(others, added)
}

// Queueing is what has kept a node in the queue, or sent it back there.
type Queueing struct {
	Deferral Deferral `json:"deferral,omitzero"`
	// GateAsked is since when the gate URL has been asked whether the node may start.
	GateAsked time.Time `json:"gateAsked,omitzero"`
	// AlertReturns and DrainReturns count how often the alert gate, and a failed drain, have had the node given back.
	AlertReturns int `json:"alertReturns,omitempty"`
	DrainReturns int `json:"drainReturns,omitempty"`
}

// Work is the latest try at what is done to the drained node.
type Work struct {
	Stage WorkStage `json:"stage,omitempty"`
	// Try counts how often a person has had the work done again.
	Try int `json:"try,omitempty"`
	// BootID is from the end of the drain. A reboot counts once the node reports another.
	BootID    string `json:"bootID,omitempty"`
	Run       Run    `json:"run,omitzero"`
	HasOutput bool   `json:"hasOutput,omitempty"`
	// ExcludedSince is from when the node was seen to have the label that excludes it from load balancers.
	ExcludedSince time.Time `json:"excludedSince,omitzero"`
}

// WorkStage is how far a try has come. An action's steps are in Run.
type WorkStage string

// The stages. WebhookCalled and DeletionAsked are stored before their requests, since the work may begin without an answer.
const (
	WorkPending     WorkStage = ""
	WebhookCalled   WorkStage = "webhookCalled"
	WebhookAccepted WorkStage = "webhookAccepted"
	DeletionAsked   WorkStage = "deletionAsked"
	WorkEnded       WorkStage = "ended"
)

// Recovery is what must hold before a node is done.
type Recovery struct {
	// Ability is what the node offered and ran before its cordon, and Expected the workloads that its drain has displaced.
	Ability      ability.Record `json:"ability,omitzero"`
	Expected     []Expectation  `json:"expected,omitempty"`
	Peers        Peers          `json:"peers,omitzero"`
	HealthySince time.Time      `json:"healthySince,omitzero"`
	// GivenBack says why, while the node recovers without the work.
	GivenBack phrase.Message `json:"givenBack,omitzero"`
	// ForFreeze is set if that is for a freeze, and so says nothing against the node.
	ForFreeze bool `json:"forFreeze,omitempty"`
}

// NodeState is what the API and the pages call a node's phase, or its failure.
type NodeState string

// Failed is the one state that is no phase.
const Failed NodeState = "failed"

// State counts a node that complied as skipped.
func (n *Node) State() NodeState {
	switch {
	case n.Failure != nil:
		return Failed
	case n.Phase == Complied:
		return NodeState(Skipped)
	}
	return NodeState(n.Phase)
}

// Is reports whether the node is in one of the phases, and has not failed.
func (n *Node) Is(phases ...Phase) bool { return n.Failure == nil && slices.Contains(phases, n.Phase) }

// FailedIn is the step that has failed, or empty.
func (n *Node) FailedIn() TurnStep { return lo.FromPtr(n.Failure).Step }

// FailedAt is zero unless the node has failed.
func (n *Node) FailedAt() time.Time {
	if n.Failure == nil {
		return time.Time{}
	}
	return n.Since
}

// Obstacles is empty unless the node has failed.
func (n *Node) Obstacles() []Obstacle { return lo.FromPtr(n.Failure).Obstacles }

var finishedPhases = []Phase{Done, Skipped, Complied, Deleted}

func (n *Node) finished() bool { return n.Is(finishedPhases...) }

// hasWaived reports whether a person has gone past a step since the node's latest drain began.
func (n *Node) hasWaived(step TurnStep) bool {
	waiver, found := n.Waivers.Of(step)
	return found && waiver.At.After(n.Taken)
}

// isPending reports whether the maintenance still has something to do with the node.
func (n *Node) isPending() bool { return !n.finished() || n.Holding }

// takenOut reports whether the maintenance has taken the node and not given it back.
func (n *Node) takenOut() bool { return n.Holding || !n.finished() && n.Phase != Queued }
