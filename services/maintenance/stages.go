package maintenance

import (
	"slices"
	"time"
)

// Stage is the drain, the work or the recovery of a node's latest turn.
type Stage struct {
	Phase   Phase
	Outcome StageOutcome
	// Began is zero if the stage has not begun, or the record doesn't say when. Ended is zero while it lasts.
	Began, Ended time.Time
}

// StageOutcome is how a stage stands.
type StageOutcome int

// The outcomes. StageLeft is for one that the turn has gone on without, or has ended without.
const (
	StageToCome StageOutcome = iota
	StageRunning
	StagePassed
	StageFailed
	StageLeft
)

var stagePhases = []Phase{Draining, Waiting, Recovering}

// noteBeginning is called before the node enters a phase. A retry within a phase keeps its beginning.
func (n *Node) noteBeginning(phase Phase, now time.Time) {
	switch phase {
	case n.Phase:
	case Queued, Draining:
		n.WorkBegan, n.RecoveryBegan = time.Time{}, time.Time{}
	case Waiting:
		n.WorkBegan, n.RecoveryBegan = now, time.Time{}
	case Recovering:
		n.RecoveryBegan = now
	default:
	}
}

// Stages is empty for a node whose turn has ended before it was taken, and for one that ended in a record without their times.
func (n *Node) Stages() []Stage {
	stages := []Stage{{Phase: Draining, Began: n.Taken}, {Phase: Waiting, Began: n.WorkBegan}, {Phase: Recovering, Began: n.RecoveryBegan}}
	switch {
	case n.Phase == Queued:
		stages[0].Began = time.Time{}
		return stages
	case n.finished() && (n.Taken.IsZero() || n.Is(Done) && n.RecoveryBegan.IsZero()):
		return nil
	}
	end := n.Finished()
	for i := range slices.Backward(stages) {
		stages[i].Outcome = n.outcomeOf(stages[i].Phase)
		if !stages[i].Began.IsZero() {
			stages[i].Ended, end = end, stages[i].Began
		}
	}
	return stages
}

func (n *Node) outcomeOf(phase Phase) StageOutcome {
	present := slices.Index(stagePhases, n.Phase)
	isPassed := map[Phase]bool{
		Draining:   !n.WorkBegan.IsZero() || n.Phase == Waiting,
		Waiting:    n.Work.Stage == WorkEnded,
		Recovering: n.Is(Done),
	}
	switch {
	case n.Phase == phase && n.Failure != nil:
		return StageFailed
	case n.Phase == phase:
		return StageRunning
	case present >= 0 && present < slices.Index(stagePhases, phase):
		return StageToCome
	case slices.ContainsFunc(n.Failures, func(f PastFailure) bool { return phaseOfStep(f.Step) == phase }):
		return StageFailed
	case isPassed[phase]:
		return StagePassed
	}
	return StageLeft
}

func phaseOfStep(name TurnStep) Phase {
	for _, step := range turn {
		if step.name == name {
			return step.phase
		}
	}
	return ""
}
