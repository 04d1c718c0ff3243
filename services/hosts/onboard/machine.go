package onboard

import (
	"fmt"
	"slices"
	"time"
)

const (
	// approvalWait bounds how long credentials wait in memory for a person.
	approvalWait = 15 * time.Minute
	// leaseFor is how long after its replica's death a run counts as interrupted.
	leaseFor   = 10 * time.Second
	renewEvery = 2 * time.Second

	waitingForTurn = "Waiting for its turn."
	interrupted    = "It was interrupted: the Nodeyard that ran it has stopped. Retry it, with the credentials again."
)

// observation is what a run's controller knows at one step.
type observation struct {
	command command
	// leaseRenewed is when the run's lease was last renewed.
	leaseRenewed time.Time
	// opened is when the run began to wait for approval.
	opened  time.Time
	install installProgress
}

// installProgress is how far the recipe's steps are.
type installProgress struct {
	started, returned bool
	err               error
}

type action string

const (
	noAction action = ""
	// startInstall waits for a turn, and then takes the recipe's steps.
	startInstall action = "startInstall"
)

// advance is the state machine of a run on the replica that has its credentials. It does no I/O.
// A run that it ends is stored as ended only after its script has been stopped.
func advance(o Onboarding, observed observation, now time.Time) (Onboarding, action) {
	install := observed.install
	switch {
	case install.returned && install.err == nil:
		return o.ended(Succeeded, "Installed "+o.Recipe+".", now), noAction
	case observed.command.CancelledBy != "":
		return o.ended(Failed, observed.command.CancelledBy+" has cancelled it.", now), noAction
	case install.returned:
		return o.ended(Failed, install.err.Error(), now), noAction
	case now.Sub(observed.leaseRenewed) > leaseFor-renewEvery:
		return o.ended(Failed, "It was interrupted: Nodeyard's store could not be reached. Retry it.", now), noAction
	case install.started:
		return o, noAction
	case !o.AwaitsApproval || observed.command.Approved:
		o.AwaitsApproval, o.Message = false, waitingForTurn
		return o, startInstall
	case now.Sub(observed.opened) > approvalWait:
		return o.ended(Failed, fmt.Sprintf("Nobody approved it within %s, so the credentials were dropped. Nothing was changed.", approvalWait), now), noAction
	}
	return o, noAction
}

// ended returns the run in its last state. A step that was under way has failed.
func (o Onboarding) ended(outcome State, message string, now time.Time) Onboarding {
	o.State, o.Message, o.Ended, o.AwaitsApproval = outcome, message, now.UTC(), false
	o.Steps = slices.Clone(o.Steps)
	for i := range o.Steps {
		if o.Steps[i].State == Working {
			o.Steps[i].State = StepFailed
		}
	}
	return o
}

// orphanAction is what the elected replica does with a stored run that no replica holds the lease of.
type orphanAction string

const (
	keepRun   orphanAction = ""
	failRun   orphanAction = "failRun"
	deleteRun orphanAction = "deleteRun"
)

// judgeOrphan takes the ID of the host that now has the run's host's name, or "".
func judgeOrphan(run summary, leaseAlive bool, hostID string) orphanAction {
	switch {
	case leaseAlive:
		return keepRun
	case hostID != run.hostID:
		return deleteRun
	case run.running:
		return failRun
	}
	return keepRun
}
