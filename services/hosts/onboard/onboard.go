// Package onboard installs recipes on hosts over SSH. A run lives on the replica
// that received it, which alone has its credentials; its progress is stored for all.
package onboard

import (
	"time"

	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/store"
)

// State is where a run stands.
type State string

// The states of a run.
const (
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
)

// StepState is where a step stands.
type StepState string

// The states of a step.
const (
	Pending    StepState = "pending"
	Working    StepState = "running"
	Done       StepState = "done"
	Skipped    StepState = "skipped"
	StepFailed StepState = "failed"
)

// Onboarding is the stored record of a host's latest run. It holds no credential.
type Onboarding struct {
	ID      string `json:"id"`
	Host    string `json:"host"`
	HostID  string `json:"hostID"`
	Recipe  string `json:"recipe"`
	By      string `json:"by"`
	Address string `json:"address"`
	User    string `json:"user"`

	State   State     `json:"state"`
	Message string    `json:"message"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	Survey  Survey    `json:"survey"`
	// AwaitsApproval is set while a person looks at the survey.
	AwaitsApproval bool   `json:"awaitsApproval,omitempty"`
	Steps          []Step `json:"steps"`
	// Before is the host's install status to go back to, until a step begins.
	Before hosts.Status `json:"before,omitempty"`
	// Serial counts the saves.
	Serial int64 `json:"serial"`
}

// Step is one step's state and output.
type Step struct {
	Name   string    `json:"name"`
	State  StepState `json:"state"`
	Log    string    `json:"log"`
	Digest string    `json:"digest"`
	// TokenHash is the hash of the agent's token that the step last installed, if any.
	TokenHash string `json:"tokenHash,omitempty"`
}

// journal stores the runs under their hosts' IDs. A host has only its latest, so they don't expire.
var journal = store.JournalConfig[Onboarding, Step, summary]{
	Name:  "onboardings",
	Items: func(o *Onboarding) *[]Step { return &o.Steps },
	Heading: func(o *Onboarding) store.Heading {
		return store.Heading{Subject: o.Host, State: string(o.State), Ended: o.Ended}
	},
	Digest: summarize,
	Final:  func(o *Onboarding) bool { return o.State != Running },
}

// summary is what every replica keeps in memory of a run, until that is archived.
type summary struct {
	id, host, hostID string
	running          bool
	serial           int64
}

func summarize(o Onboarding) summary {
	return summary{id: o.ID, host: o.Host, hostID: o.HostID, running: o.State == Running, serial: o.Serial}
}

// command is an approval or a cancel. It is stored, so that any replica can take it for the one that has the run.
type command struct {
	Run         string `json:"run"`
	Approved    bool   `json:"approved,omitempty"`
	CancelledBy string `json:"cancelledBy,omitempty"`
}

// stepsOf keeps what a failed run of the same recipe has done, up to the first step that differs.
// Every step differs once the server has another address.
func stepsOf(recipe Recipe, server string, earlier Onboarding) []Step {
	steps := make([]Step, len(recipe.Steps))
	for i, step := range recipe.Steps {
		steps[i] = Step{Name: step.Name, State: Pending, Digest: step.digest(server)}
	}
	if earlier.State != Failed || earlier.Recipe != recipe.Name {
		return steps
	}
	for i, step := range earlier.Steps {
		if i == len(steps) || step.Digest != steps[i].Digest {
			break
		}
		steps[i].TokenHash = step.TokenHash
		if !step.finished() {
			break
		}
		steps[i] = step
	}
	return steps
}

// installedOtherToken reports whether the step is known to have installed a token that is no longer the host's.
func (s *Step) installedOtherToken(hostsTokenHash string) bool {
	return s.TokenHash != "" && s.TokenHash != hostsTokenHash
}

func (s *Step) finished() bool { return s.State == Done || s.State == Skipped }
