package drain

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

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
	// one and many count it in a headline. They are empty for what needs no mention.
	one, many string
	// final means that nothing seen later changes it.
	final bool
}{
	{causeJobFailed, OutcomeLost, "Job failed", "Jobs failed", true},
	{causeNoController, OutcomeLost, "pod is lost", "pods are lost", true},
	{causeNotCreated, OutcomeNotReplaced, "pod was not made again", "pods were not made again", false},
	{causeUnschedulable, OutcomePending, "pod is Pending", "pods are Pending", false},
	{causeNeedsNode, OutcomeReturnsWithNode, "pod returns with the node", "pods return with the node", false},
	{causeUnknown, OutcomeUnknown, "pod has no known replacement", "pods have no known replacement", false},
	{causeStarting, OutcomePending, "replacement is not Ready yet", "replacements are not Ready yet", false},
	{causeNotWanted, OutcomeNotReplaced, "", "", true},
	{causeReady, OutcomeReplaced, "", "", true},
	{causeFinished, OutcomeFinished, "", "", true},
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

// Outcome is empty until the pod is gone.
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
	case p.State != Gone:
		return Result{}
	case p.Result.Cause != "":
		return p.Result
	case p.Replacement != nil && p.Replacement.State == Ready:
		return Result{causeReady, p.Replacement.describe()}
	}
	return Result{causeUnknown, msgNotRecorded}
}

// observeResult looks at the workload of a pod that is gone, once its Replacement is up to date.
func observeResult(model *cluster.Model, p *Pod, now time.Time) Result {
	result := p.withQuotaRetry(resultInModel(model, p), now)
	return p.withRefusal(result, now)
}

func resultInModel(model *cluster.Model, p *Pod) Result {
	// Until the pod is gone, only the failure of its Job is final.
	if p.Result.Cause == causeJobFailed || p.State == Gone && p.Result.Cause.final() {
		return p.Result
	}
	switch {
	case p.Finished:
		return Result{causeFinished, msgHadFinished}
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
		return Result{causeNeedsNode, msgAwaitsUncordon.With(phrase.Private(p.Replacement.Name))}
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

// Headline says how a drain ended in a few words, the worst first. It is empty while the drain runs.
// An outcome that could still change, and is no longer followed, is not given as the present.
func (d *Drain) Headline() string {
	var lead string
	switch leftOut := d.countPods(func(p *Pod) bool { return p.LeftOut }); {
	case d.State == Running:
		return ""
	case d.State == Succeeded && leftOut > 0:
		lead = "Not drained: the pod selector left " + phrase.Count(leftOut, "pod") + " on the node."
	case d.State == Succeeded && d.countUnconfirmed() > 0:
		lead = "Not confirmed stopped: " + phrase.Count(d.countUnconfirmed(), "pod") + " removed from a node that was not reporting."
	case d.State == Succeeded:
		lead = "Drained."
	case d.State == Cancelled:
		lead = "Cancelled."
	default:
		lead = "Failed."
	}
	var counts []string
	for _, c := range causes {
		switch count := d.countCause(c.cause); {
		case count == 1 && c.one != "":
			counts = append(counts, "1 "+c.one)
		case count > 1 && c.many != "":
			counts = append(counts, fmt.Sprint(count, " ", c.many))
		}
	}
	if len(counts) == 0 {
		return lead
	}
	if d.anyPod(d.outdated) {
		lead += " When last seen:"
	}
	return lead + " " + strings.Join(counts, ", ") + "."
}

func (d *Drain) countUnconfirmed() int {
	return d.countPods(func(p *Pod) bool { return p.Unconfirmed })
}

// countCause counts the pods that are gone, or the Jobs that have failed. It goes by what was stored, so an older record counts nothing.
func (d *Drain) countCause(cause Cause) int {
	counted := sets.New[types.UID]()
	for i := range d.Pods {
		switch p := &d.Pods[i]; {
		case p.Result.Cause == cause && cause == causeJobFailed:
			counted.Insert(p.Owner.UID)
		case p.Result.Cause == cause && p.State == Gone:
			counted.Insert(p.UID)
		}
	}
	return len(counted)
}

// Harmed reports whether the drain has left a workload worse off than by a restart: lost, not made again, or Pending.
func (d *Drain) Harmed() bool { return d.anyPod((*Pod).Harmed) }

// Harmed reports whether the pod's work is lost, or its replacement can't be made or can't be scheduled.
func (p *Pod) Harmed() bool {
	rank := p.result().Cause.rank()
	return rank >= 0 && rank <= causeUnschedulable.rank()
}
