package maintenance

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestEachStageOfATurnSaysHowItStandsAndHowLongItTook(t *testing.T) {
	start := time.Date(2027, 1, 4, 22, 0, 0, 0, time.UTC)
	// through enters each phase a minute after the last.
	through := func(work WorkStage, phases ...Phase) *Node {
		n := &Node{Phase: Queued, Taken: start, Work: Work{Stage: work}}
		for i, phase := range phases {
			now := start.Add(time.Duration(i) * time.Minute)
			n.noteBeginning(phase, now)
			n.Phase, n.Since = phase, now
		}
		return n
	}
	paused, waived := through("", Draining, Waiting, Waiting), through(WorkEnded, Draining, Waiting, Recovering, Done)
	paused.Failure, waived.Failures = &Failure{Step: StepWork}, []PastFailure{{Step: StepWork}}
	for want, n := range map[string]*Node{
		"to come, to come, to come":             through("", Draining, Recovering, Queued),
		"running, to come, to come":             through("", Draining),
		"passed 1m0s, failed, to come":          paused,
		"passed 1m0s, passed 2m0s, passed 1m0s": through(WorkEnded, Draining, Waiting, Waiting, Recovering, Done),
		"passed 1m0s, failed 1m0s, passed 1m0s": waived,
		"left 1m0s, left, running":              through("", Draining, Recovering),
		"passed 1m0s, left 1m0s, left":          through("", Draining, Waiting, Skipped),
		"":                                      {Phase: Done, Taken: start, Since: start},
	} {
		var got []string
		for _, stage := range n.Stages() {
			text := []string{"to come", "running", "passed", "failed", "left"}[stage.Outcome]
			if !stage.Ended.IsZero() {
				text += fmt.Sprint(" ", stage.Ended.Sub(stage.Began))
			}
			got = append(got, text)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("the stages are %q, want %q", got, want)
		}
	}
}
