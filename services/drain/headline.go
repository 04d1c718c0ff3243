package drain

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// Headline says how a drain ended in a few words, the worst first. It says nothing while the drain runs.
// An outcome that could still change, and is no longer followed, is not given as the present.
func (d *Drain) Headline() phrase.Message {
	if d.State == Running {
		return phrase.Message{}
	}
	var counts []phrase.Message
	for _, c := range causes {
		if count := d.countCause(c.cause); count > 0 && c.counted != nil {
			counts = append(counts, c.counted(count))
		}
	}
	if count := d.countPods((*Pod).isStopping); count > 0 {
		counts = append(counts, msgCountStopping(count))
	}
	switch {
	case len(counts) == 0:
		return d.lead()
	case d.anyPod(d.outdated):
		return phrase.Join(d.lead(), msgCountsLastSeen.With(phrase.Series(counts)))
	}
	return phrase.Join(d.lead(), msgCounts.With(phrase.Series(counts)))
}

func (d *Drain) lead() phrase.Message {
	switch leftOut := d.countPods(func(p *Pod) bool { return p.LeftOut }); {
	case d.State == Cancelled:
		return msgLeadCancelled
	case d.State == Failed:
		return msgLeadFailed
	case leftOut > 0:
		return msgLeadLeftOut.With(phrase.Number(leftOut))
	case d.countUnconfirmed() > 0:
		return msgLeadUnconfirmed.With(phrase.Number(d.countUnconfirmed()))
	}
	return msgLeadDrained
}

func (d *Drain) countUnconfirmed() int {
	return d.countPods(func(p *Pod) bool { return p.Unconfirmed })
}

// countCause counts the pods that have ended, or the Jobs that have failed. It goes by what was stored, so an older record counts nothing.
func (d *Drain) countCause(cause Cause) int {
	counted := sets.New[types.UID]()
	for i := range d.Pods {
		switch p := &d.Pods[i]; {
		case p.Result.Cause == cause && cause == causeJobFailed:
			counted.Insert(p.Owner.UID)
		case p.Result.Cause == cause && p.hasEnded():
			counted.Insert(p.UID)
		}
	}
	return len(counted)
}
