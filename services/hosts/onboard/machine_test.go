package onboard

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func TestEachStepOfARun(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)
	installing := installProgress{started: true}
	for name, c := range map[string]struct {
		review             bool
		command            command
		install            installProgress
		open, sinceRenewal time.Duration
		want, says         string
	}{
		"it needs no approval":      {want: "running startInstall", says: waitingForTurn},
		"it waits for approval":     {review: true, open: approvalWait, want: "running awaiting"},
		"it is approved":            {review: true, command: command{Approved: true}, want: "running startInstall", says: waitingForTurn},
		"nobody approves it":        {review: true, open: approvalWait + time.Second, want: "failed", says: "Nobody approved it within 15m0s"},
		"it is cancelled before":    {review: true, command: command{CancelledBy: "ana"}, want: "failed", says: "ana has cancelled it."},
		"it installs":               {install: installing, open: time.Hour, sinceRenewal: 8 * time.Second, want: "running"},
		"it is cancelled midway":    {install: installing, command: command{CancelledBy: "ana"}, want: "failed", says: "ana has cancelled it."},
		"its lease is about to end": {install: installing, sinceRenewal: 9 * time.Second, want: "failed", says: "store could not be reached"},
		"a step fails":              {install: installProgress{true, true, errors.New("exit status 3")}, want: "failed", says: "exit status 3"},
		"it is installed":           {install: installProgress{true, true, nil}, want: "succeeded", says: "Installed agent."},
		"a cancel comes too late":   {install: installProgress{true, true, nil}, command: command{CancelledBy: "ana"}, want: "succeeded", says: "Installed agent."},
	} {
		before := Onboarding{Recipe: "agent", State: Running, AwaitsApproval: c.review, Steps: []Step{{State: Working}}}
		o, asked := advance(before, observation{command: c.command, install: c.install, opened: now.Add(-c.open), leaseRenewed: now.Add(-c.sinceRenewal)}, now)
		got := strings.TrimSpace(string(o.State) + " " + string(asked))
		if o.AwaitsApproval {
			got += " awaiting"
		}
		if got != c.want || !strings.Contains(o.Message, c.says) {
			t.Errorf("%s: got %q, %q; want %q, %q", name, got, o.Message, c.want, c.says)
		}
		if (o.Steps[0].State == Working) != (o.State == Running) || before.Steps[0].State != Working {
			t.Errorf("%s: its step is %s, and that of the argument %s", name, o.Steps[0].State, before.Steps[0].State)
		}
	}
}

func TestWhatBecomesOfARunThatNoReplicaHas(t *testing.T) {
	for name, c := range map[string]struct {
		running, leaseAlive bool
		hostID              string
		want                orphanAction
	}{
		"its replica lives":       {true, true, "h1", keepRun},
		"its replica is gone":     {true, false, "h1", failRun},
		"it has ended":            {false, false, "h1", keepRun},
		"its host is deleted":     {false, false, "", deleteRun},
		"its host was made again": {true, false, "h2", deleteRun},
	} {
		if got := judgeOrphan(summary{hostID: "h1", running: c.running}, c.leaseAlive, c.hostID); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestARetryKeepsTheStepsUpToTheFirstThatDiffers(t *testing.T) {
	recipe := Recipe{Name: "agent", Steps: []RecipeStep{{Name: "one", Run: "true"}, {Name: "two", Run: "true"}, {Name: "three", Run: "false"}}}
	for want, edit := range map[string]func(*Onboarding){
		"done skipped pending":    func(*Onboarding) {},
		"done pending pending":    func(o *Onboarding) { o.Steps[1].Digest = "edited" },
		"pending pending pending": func(o *Onboarding) { o.Recipe = "other" },
	} {
		earlier := Onboarding{State: Failed, Recipe: "agent", Steps: stepsOf(recipe, "server", Onboarding{})}
		earlier.Steps[0].State, earlier.Steps[1].State, earlier.Steps[2].State = Done, Skipped, StepFailed
		edit(&earlier)
		steps := stepsOf(recipe, "server", earlier)
		if got := fmt.Sprintf("%s %s %s", steps[0].State, steps[1].State, steps[2].State); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOnlySoManyRunsAreOpenAtOnce(t *testing.T) {
	s := &Service{open: newOpenRuns()}
	for range maxOpen {
		labtest.Must(t, s.open.takePlace())
	}
	if err := s.open.takePlace(); !fault.Is(err, fault.TooMany) {
		t.Errorf("one more gives %v", err)
	}
	(&run{Service: s}).close()
	labtest.Must(t, s.open.takePlace())
}
