package drain

import (
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Outcome is what became of a pod's workload once the pod was gone.
type Outcome string

// The outcomes.
const (
	// OutcomeReplaced means that its replacement was seen Ready.
	OutcomeReplaced Outcome = "replaced"
	// OutcomePending means that its replacement is still to be made, scheduled or started.
	OutcomePending Outcome = "pending"
	// OutcomeReturnsWithNode means that its replacement waits for the drained node.
	OutcomeReturnsWithNode Outcome = "returnsWithNode"
	// OutcomeLost means that its work has ended for good.
	OutcomeLost Outcome = "lost"
	// OutcomeFinished means that it had ended by itself.
	OutcomeFinished Outcome = "finished"
	// OutcomeNotReplaced means that its controller can't make another, or wants none.
	OutcomeNotReplaced Outcome = "notReplaced"
	OutcomeUnknown     Outcome = "unknown"
)

// Cause is an Outcome in more detail.
type Cause string

const (
	causeJobFailed     Cause = "jobFailed"
	causePodFailed     Cause = "podFailed"
	causeNoController  Cause = "noController"
	causeNotCreated    Cause = "notCreated"
	causeUnschedulable Cause = "unschedulable"
	causeNeedsNode     Cause = "needsNode"
	causeUnknown       Cause = "unknown"
	causeStarting      Cause = "starting"
	causeNotWanted     Cause = "notWanted"
	causeReady         Cause = "ready"
	causeFinished      Cause = "finished"
)

// causes are in the order of a headline: the worst first.
var causes = []struct {
	cause   Cause
	outcome Outcome
	// counted is nil for what needs no mention in a headline.
	counted func(int) phrase.Message
	// final means that nothing seen later changes it.
	final bool
}{
	{causeJobFailed, OutcomeLost, msgCountJobFailed, true},
	{causePodFailed, OutcomeLost, msgCountPodFailed, true},
	{causeNoController, OutcomeLost, msgCountLost, true},
	{causeNotCreated, OutcomeNotReplaced, msgCountNotCreated, false},
	{causeUnschedulable, OutcomePending, msgCountPending, false},
	{causeNeedsNode, OutcomeReturnsWithNode, msgCountNeedsNode, false},
	{causeUnknown, OutcomeUnknown, msgCountUnknown, false},
	{causeStarting, OutcomePending, msgCountStarting, false},
	{causeNotWanted, OutcomeNotReplaced, nil, true},
	{causeReady, OutcomeReplaced, nil, true},
	{causeFinished, OutcomeFinished, nil, true},
}

func (c Cause) rank() int {
	for i := range causes {
		if causes[i].cause == c {
			return i
		}
	}
	return -1
}

func (c Cause) final() bool { return c.rank() >= 0 && causes[c.rank()].final }

// Result is what was last observed of a gone pod's workload.
type Result struct {
	Cause   Cause          `json:"cause"`
	Message phrase.Message `json:"message,omitzero"`
}

// Outcome is empty until the pod is gone, or has failed.
func (p *Pod) Outcome() Outcome {
	if rank := p.result().Cause.rank(); rank >= 0 {
		return causes[rank].outcome
	}
	return ""
}

// OutcomeMessage explains the Outcome.
func (p *Pod) OutcomeMessage() string { return p.result().Message.String() }

// result also reads a record from before results were stored, of which only a Ready replacement is evidence.
func (p *Pod) result() Result {
	switch {
	case !p.hasEnded():
		return Result{}
	case p.Result.Cause != "":
		return p.Result
	case p.Replacement != nil && p.Replacement.State == Ready:
		return Result{causeReady, p.Replacement.describe()}
	}
	return Result{causeUnknown, msgNotRecorded}
}

// observeResult looks at the workload of a pod that is gone, once its Replacement is up to date.
func (d *Drain) observeResult(model *cluster.Model, p *Pod, now time.Time) Result {
	result := resultInModel(model, p)
	if result.Cause == causeNeedsNode {
		result = d.resultForNode(model, p)
	}
	result = p.withQuotaRetry(result, now)
	return p.withRefusal(result, now)
}

// resultForNode is for a replacement that can run only on the drained node.
func (d *Drain) resultForNode(model *cluster.Model, p *Pod) Result {
	name := phrase.Private(p.Replacement.Name)
	switch node := model.Node(d.Node); {
	case node == nil:
		return Result{causeUnschedulable, msgNeedsDeletedNode.With(name)}
	case node.BeingRemoved():
		return Result{causeUnschedulable, msgNeedsLeavingNode.With(name)}
	case node.Cordoned():
		return Result{causeNeedsNode, msgAwaitsUncordon.With(name)}
	}
	return Result{causeNeedsNode, phrase.Join(msgNeedsUncordonedNode.With(name), p.Replacement.Message)}
}

func resultInModel(model *cluster.Model, p *Pod) Result {
	// Until the pod is gone, only the failure of its Job is final.
	if p.Result.Cause == causeJobFailed || p.hasEnded() && p.Result.Cause.final() {
		return p.Result
	}
	switch {
	case p.Finished:
		return Result{causeFinished, msgHadFinished}
	case p.ServesNode:
		return Result{causeNotWanted, msgServesNode}
	case p.Failed && p.Owner == nil:
		return Result{causePodFailed, msgFailedByItself}
	case p.Unowned && p.Protected && !p.Evicted:
		return Result{causeUnknown, msgRemovedByOthers}
	case p.Unowned:
		return Result{causeNoController, msgNoController}
	case p.Owner == nil:
		return Result{causeUnknown, msgWasTerminating}
	}
	if failure := jobFailure(model, p); !failure.IsZero() {
		return Result{causeJobFailed, failure}
	}
	if p.Replacement == nil || p.Replacement.State == Removed {
		return resultWithoutReplacement(model, p)
	}
	message := p.Replacement.describe()
	switch state := p.Replacement.State; {
	case state == Ready:
		return Result{causeReady, message}
	case state == NotNeeded && p.Owner.Kind == "Job" && !jobExists(model, p):
		// A Job that has failed may be deleted at once, by its ttlSecondsAfterFinished.
		return Result{causeUnknown, message}
	case state == NotNeeded:
		return Result{causeNotWanted, message}
	case state == Returned:
		return Result{causeUnknown, message}
	case state == Unscheduled && p.ReturnsWithNode:
		return Result{Cause: causeNeedsNode}
	case state == Unscheduled && !p.Replacement.Message.IsZero():
		return Result{causeUnschedulable, message}
	}
	return Result{causeStarting, message}
}

func (p *Pod) meta() *cluster.PodMeta {
	return &cluster.PodMeta{Namespace: p.Namespace, Owner: p.Owner}
}

func jobExists(model *cluster.Model, p *Pod) bool {
	workload, _ := model.WorkloadOf(p.meta())
	return workload != nil
}

// jobFailure says how the pod's Job, or its index, has failed, or is empty.
func jobFailure(model *cluster.Model, p *Pod) phrase.Message {
	workload, _ := model.WorkloadOf(p.meta())
	switch {
	case workload == nil || workload.Job == nil:
		return phrase.Message{}
	case workload.Job.Failure != "":
		return msgJobFailed.With(phrase.Private(p.Workload), phrase.Private(phrase.Sentence(workload.Job.Failure)))
	case workload.Job.IndexFailed(p.JobIndex):
		return msgIndexFailed.With(phrase.Text(p.JobIndex), phrase.Private(p.Workload))
	}
	return phrase.Message{}
}

func resultWithoutReplacement(model *cluster.Model, p *Pod) Result {
	workload, followed := model.WorkloadOf(p.meta())
	switch {
	case !followed:
		return Result{causeUnknown, msgNotFollowed.With(phrase.Private(p.Workload))}
	case workload == nil:
		return Result{causeUnknown, msgWorkloadGone.With(phrase.Private(p.Workload))}
	case workload.ReplicaFailure != "":
		return Result{causeNotCreated, msgCannotCreate.With(phrase.Private(p.Workload), phrase.Private(phrase.Sentence(workload.ReplicaFailure)))}
	}
	if earlier, found := rules.UnreadyPredecessor(model, p.meta(), p.Name); found {
		return Result{causeNotCreated, msgAwaitsOrdinal.With(phrase.Private(earlier))}
	}
	return Result{causeStarting, msgNotMadeYet.With(phrase.Private(p.Workload))}
}

// Harmed reports whether the drain has left a workload worse off than by a restart: lost, not made again, or Pending.
func (d *Drain) Harmed() bool { return d.anyPod((*Pod).Harmed) }

// Harmed reports whether the pod's work is lost, or its replacement can't be made or can't be scheduled.
func (p *Pod) Harmed() bool {
	rank := p.result().Cause.rank()
	return rank >= 0 && rank <= causeUnschedulable.rank()
}
