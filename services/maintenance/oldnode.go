package maintenance

import (
	"cmp"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/maintenance/ability"
)

// oldNode is a node as formats 1 and 2 stored it.
type oldNode struct {
	Name     string         `json:"name"`
	UID      types.UID      `json:"uid"`
	Zone     string         `json:"zone"`
	State    NodeState      `json:"state"`
	FailedIn Phase          `json:"failedIn"`
	Message  phrase.Message `json:"message"`
	Since    time.Time      `json:"since"`
	Taken    time.Time      `json:"taken"`
	Drain    string         `json:"drain"`
	Holding  bool           `json:"holding"`
	Delayed  bool           `json:"delayed"`
	Complied bool           `json:"complied"`
	Before   Facts          `json:"before"`
	After    Facts          `json:"after"`

	// The fields of these two stood beside the others, under the names that they still have.
	Queueing
	Work

	Expected     []Expectation  `json:"expected"`
	HealthySince time.Time      `json:"healthySince"`
	GivenBack    phrase.Message `json:"givenBack"`

	Called    bool `json:"called"`
	Accepted  bool `json:"accepted"`
	Confirmed bool `json:"confirmed"`
	WorkEnded bool `json:"workEnded"`

	BlockedBy      string `json:"blockedBy"`
	Excused        bool   `json:"excused"`
	GateWaived     bool   `json:"gateWaived"`
	WindowWaived   bool   `json:"windowWaived"`
	AlertsWaived   bool   `json:"alertsWaived"`
	ActionWaivedBy string `json:"actionWaivedBy"`
	// Forced is a person's word to go ahead past the whole plan, and Unconsented are the pods that lacked consent in it.
	Forced      bool        `json:"forced"`
	Unconsented []types.UID `json:"unconsented"`

	// ControlPlaneSize is from format 1, which kept no list of members. Only a member has it.
	ControlPlaneSize int `json:"peers"`
}

// UnmarshalJSON also reads the nodes of maintenances that ended under an earlier release, which are never rewritten.
func (n *Node) UnmarshalJSON(data []byte) error {
	type withoutMethods Node
	*n = Node{}
	if err := json.Unmarshal(data, (*withoutMethods)(n)); err != nil || n.Phase != "" {
		return err
	}
	var old oldNode
	err := json.Unmarshal(data, &old)
	*n = old.upgraded()
	return err
}

func (old oldNode) upgraded() Node {
	n := Node{
		Name: old.Name, UID: old.UID, Zone: old.Zone, Phase: Phase(old.State), Since: old.Since, Message: old.Message,
		Waivers: old.waivers(), Taken: old.Taken, Drain: old.Drain, Holding: old.Holding, Delayed: old.Delayed,
		Queueing: old.Queueing, Work: old.Work, Recovery: old.recovery(), Before: old.Before, After: old.After,
	}
	n.Work.Stage = old.workStage()
	if old.Drain != "" {
		n.Drains = []string{old.Drain}
	}
	if old.ActionWaivedBy != "" {
		n.Failures = []PastFailure{{Step: StepWork}}
	}
	if old.Complied {
		n.Phase = Complied
	}
	if old.State == Failed {
		n.Phase, n.Failure = cmp.Or(old.FailedIn, Queued), &Failure{Step: old.failedStep()}
	}
	return n
}

// recovery knows of the node's ability only its DaemonSets, which stood among the workloads.
func (old oldNode) recovery() Recovery {
	recovery := Recovery{HealthySince: old.HealthySince, GivenBack: old.GivenBack}
	for _, e := range old.Expected {
		if e.Owner.Kind == "DaemonSet" {
			recovery.Ability.Pods = append(recovery.Ability.Pods, ability.Pod{Namespace: e.Namespace, DaemonSet: e.Owner})
		} else {
			recovery.Expected = append(recovery.Expected, e)
		}
	}
	if old.Holding {
		recovery.Peers.Newest = old.Taken.Unix()
	}
	return recovery
}

func (old oldNode) workStage() WorkStage {
	switch {
	case old.WorkEnded || old.Confirmed:
		return WorkEnded
	case old.Accepted:
		return WebhookAccepted
	case old.Called:
		return WebhookCalled
	}
	return WorkPending
}

func (old oldNode) failedStep() TurnStep {
	switch {
	case old.FailedIn == Draining:
		return StepDrain
	case old.FailedIn == Waiting && old.WorkEnded:
		return StepResult
	case old.FailedIn == Waiting:
		return StepWork
	case old.FailedIn == Recovering:
		return StepRecovery
	case old.BlockedBy == "window":
		return StepWindow
	case old.BlockedBy == "alerts":
		return StepAlertsAfterDrain
	case !old.GateAsked.IsZero():
		return StepGate
	}
	return StepPlan
}

// waivers lack who gave them and when, which was stored for none but the action's.
func (old oldNode) waivers() (waivers Waivers) {
	add := func(given bool, waiver Waiver) {
		if given {
			waivers = append(waivers, waiver)
		}
	}
	add(old.WindowWaived, Waiver{Step: StepWindow})
	add(old.AlertsWaived, Waiver{Step: StepAlertsAfterDrain})
	// This one was forgotten at the drain, so it is from the node's present time in the queue.
	add(old.GateWaived, Waiver{Step: StepGate, At: old.Since})
	add(old.ActionWaivedBy != "", Waiver{Step: StepWork, By: old.ActionWaivedBy})
	add(old.Excused, Waiver{Step: StepStaysUp})
	return waivers
}
