package drain

import (
	"cmp"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// Summary is what lists show of a drain. It is kept in memory until the drain is archived, and then stored beside it.
type Summary struct {
	ID      string         `json:"id"`
	Node    string         `json:"node"`
	By      string         `json:"by"`
	Reason  string         `json:"reason,omitempty"`
	Message phrase.Message `json:"message"`
	// WithoutNames means what Drain.WithoutNames does.
	WithoutNames string `json:"withoutNames,omitempty"`
	State        State  `json:"state"`
	// Headline says how it ended, and Harmed whether a workload is the worse for it. Both may change while Following is set.
	Headline  phrase.Message `json:"headline"`
	Harmed    bool           `json:"harmed,omitempty"`
	Following bool           `json:"-"`
	// Restored is set while it waits to be resumed.
	Restored bool
	// WaitsForProtected is set while it waits for protected pods, and HeldForWindow while it waits for its maintenance's window.
	WaitsForProtected bool       `json:"-"`
	HeldForWindow     bool       `json:"-"`
	Standstill        Standstill `json:"-"`
	// Deadline is zero while it has no timeout, or that stands still.
	Deadline time.Time `json:"-"`
	// Partial is set if a pod selector leaves pods on the node, and Unconfirmed if pods went while its kubelet was silent.
	Partial     bool      `json:"partial,omitempty"`
	Unconfirmed bool      `json:"unconfirmed,omitempty"`
	Started     time.Time `json:"started"`
	Ended       time.Time `json:"ended"`
	// Total counts the pods to remove. Gone and Held, which are blocked or stuck, are parts of it.
	Total int `json:"total"`
	Gone  int `json:"gone"`
	Held  int `json:"held,omitempty"`
	// Moved are the pods that went, or are about to.
	Moved    []MovedPod `json:"moved"`
	seq      int64
	cordoned bool
}

// MovedPod names a pod, and its workload as namespace/Kind/name.
type MovedPod struct {
	Workload string   `json:"workload"`
	Pod      string   `json:"pod"`
	Team     string   `json:"team,omitempty"`
	State    PodState `json:"state"`
	// Evicted is set if it goes at this drain's request, and Returned if its replacement is on the same node.
	Evicted  bool `json:"evicted,omitempty"`
	Returned bool `json:"returned,omitempty"`
	// Outdated is set if its outcome may have changed since the drain stopped following it.
	Outdated bool   `json:"outdated,omitempty"`
	Result   Result `json:"result,omitzero"`
}

// Outcome is empty until the pod is gone. Message explains it.
func (m MovedPod) Outcome() (outcome Outcome, message string) {
	pod := Pod{State: m.State, Result: m.Result}
	return pod.Outcome(), m.Result.Message.String()
}

// Harmed reports whether the pod's work is lost, or its replacement can't be made or can't be scheduled.
func (m MovedPod) Harmed() bool { return (&Pod{State: m.State, Result: m.Result}).Harmed() }

// WorstOf returns the pod of a workload that fared worst. One that is not gone yet ranks just below those that were harmed.
func (s *Summary) WorstOf(workload string) (worst MovedPod) {
	rank := func(m MovedPod) int {
		if m.State != Gone {
			return 2*causeUnschedulable.rank() + 1
		}
		return 2 * m.Result.Cause.rank()
	}
	for _, pod := range s.Moved {
		if pod.Workload == workload && (worst.Pod == "" || rank(pod) < rank(worst)) {
			worst = pod
		}
	}
	return worst
}

// Summary digests the drain.
func (d Drain) Summary() *Summary {
	s := &Summary{
		ID: d.ID, Node: d.Node, By: d.By, Reason: d.Reason, Message: d.Message, WithoutNames: d.WithoutNames, State: d.State,
		Restored: d.Restored, Started: d.Started, Ended: d.Ended, seq: d.Seq, cordoned: d.Cordoned,
		Headline: d.Headline(), Harmed: d.Harmed(), Following: d.Following, Partial: d.anyPod(func(p *Pod) bool { return p.LeftOut }),
		WaitsForProtected: !d.WaitingSince.IsZero(), HeldForWindow: d.HeldForWindow(), Standstill: d.Standstill,
		Unconfirmed: d.countUnconfirmed() > 0,
		Total:       d.countPods(func(p *Pod) bool { return p.State != Skipped }),
		Gone:        d.countPods(func(p *Pod) bool { return p.State == Gone }),
		Held:        d.countPods(func(p *Pod) bool { return p.State == Blocked || p.State == Stuck }),
	}
	if !d.TimeoutPaused() {
		s.Deadline = d.Deadline
	}
	for i := range d.Pods {
		if pod := &d.Pods[i]; !pod.IsOthers() && !pod.Failed && (pod.leaving() || d.State == Running && pod.Remains()) {
			s.Moved = append(s.Moved, MovedPod{
				Workload: pod.Namespace + "/" + cmp.Or(pod.Workload, "Pod/"+pod.Name), Pod: pod.Name, Team: pod.Team, State: pod.State,
				Evicted: pod.Evicted || pod.Restart.Sent, Returned: pod.Replacement != nil && pod.Replacement.Node == d.Node,
				Outdated: d.outdated(pod), Result: pod.result(),
			})
		}
	}
	return s
}
