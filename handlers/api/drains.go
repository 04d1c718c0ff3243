package api

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/query"
)

// Drain is one node's drain.
type Drain struct {
	ID      string      `json:"id"`
	Node    string      `json:"node"`
	State   drain.State `json:"state"`
	Message string      `json:"message"`
	// Headline says how it ended, the worst first. It is null while the drain runs.
	Headline *string `json:"headline"`
	// Harmed is true if a pod's work is lost, or its replacement can't be made or can't be scheduled.
	Harmed   bool          `json:"harmed"`
	By       string        `json:"by"`
	Reason   string        `json:"reason"`
	Options  rules.Options `json:"options"`
	Started  time.Time     `json:"started"`
	Deadline *time.Time    `json:"deadline"`
	// WaitingSince is set while it waits for protected pods. The default timeout then stands still, and Deadline is null.
	WaitingSince *time.Time   `json:"waitingSince"`
	Ended        *time.Time   `json:"ended"`
	Pods         []DrainedPod `json:"pods"`
	// Restored is true while it is from a backup, and waits to be resumed.
	Restored bool `json:"restored"`
	// Standstill is null unless a freeze or a pause holds its pods back. Deadline is then null too.
	Standstill *drain.Standstill `json:"standstill"`
	// Volumes are still attached, though no pod on the node uses them.
	Volumes []string `json:"volumes"`
	// Seq is the last event that this state includes.
	Seq int64 `json:"seq"`
	// OtherPods and OtherVolumes count those of other tenants, which Pods and Volumes leave out.
	OtherPods    int `json:"otherPods"`
	OtherVolumes int `json:"otherVolumes"`
}

// DrainedPod is one pod's part in a drain.
type DrainedPod struct {
	Namespace   string         `json:"namespace"`
	Name        string         `json:"name"`
	UID         types.UID      `json:"uid"`
	State       drain.PodState `json:"state"`
	Message     string         `json:"message"`
	NextStep    *string        `json:"nextStep"`
	Replacement *Replacement   `json:"replacement"`
	Protected   bool           `json:"protected"`
	// Outcome is null until the pod is gone.
	Outcome        *drain.Outcome `json:"outcome"`
	OutcomeMessage *string        `json:"outcomeMessage"`
}

// ProtectedEviction names the protected pods that a drain is to evict without waiting.
type ProtectedEviction struct {
	Pods []types.UID `json:"pods"`
}

// Replacement is the pod that took an evicted one's place.
type Replacement struct {
	Name    *string                `json:"name"`
	Node    *string                `json:"node"`
	State   drain.ReplacementState `json:"state"`
	Ready   bool                   `json:"ready"`
	Message string                 `json:"message"`
}

// Event is one step of a drain's history.
type Event struct {
	Seq     int64       `json:"seq"`
	Time    time.Time   `json:"time"`
	State   drain.State `json:"state"`
	Message string      `json:"message"`
	Pod     *DrainedPod `json:"pod,omitempty"`
}

func drainOf(d *drain.Drain) Drain {
	out := Drain{
		ID: d.ID, Node: d.Node, State: d.State, Message: d.Message.String(), By: d.By, Reason: d.Reason, Options: d.OptionsWithConsent(),
		Started: d.Started, Deadline: timeOrNull(d.Deadline), Ended: timeOrNull(d.Ended),
		Pods: each(d.ShownPods(), drainedPodOf), Volumes: append([]string{}, d.Volumes...), Seq: d.Seq,
		Headline: orNull(d.Headline().String()), Harmed: d.Harmed(), WaitingSince: timeOrNull(d.WaitingSince), Restored: d.Restored, Standstill: orNull(d.Standstill),
	}
	out.OtherPods, out.OtherVolumes = len(d.Pods)-len(out.Pods), d.OtherVolumes
	if d.TimeoutPaused() || d.Restored {
		out.Deadline = nil
	}
	return out
}

func drainedPodOf(pod drain.Pod) DrainedPod {
	out := DrainedPod{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, State: pod.State, Message: pod.Message.String(), NextStep: orNull(pod.NextStep.String()),
		Protected: pod.Protected, OutcomeMessage: orNull(pod.OutcomeMessage()),
	}
	if outcome := pod.Outcome(); outcome != "" {
		out.Outcome = &outcome
	}
	if r := pod.Replacement; r != nil {
		out.Replacement = &Replacement{orNull(r.Name), orNull(r.Node), r.State, r.State == drain.Ready, r.Message.String()}
	}
	return out
}

func eventOf(e drain.Event) Event {
	event := Event{Seq: e.Seq, Time: e.Time, State: e.State, Message: e.Text()}
	if e.Pod != nil {
		event.Pod = new(drainedPodOf(*e.Pod))
	}
	return event
}

func (a *API) startDrain(r request, body drain.Request) (Drain, error) {
	body.TypedName = body.Node // A script has typed it into the body.
	d, err := a.Drains.Start(r.ctx(), r.caller(), body)
	if err != nil {
		return Drain{}, err
	}
	a.setLocation(r, "/drains/"+d.ID)
	return a.visibleDrain(r, d), nil
}

func (a *API) cancelDrain(r request, _ noBody) (Drain, error) {
	d, err := a.Drains.Cancel(r.ctx(), r.caller(), r.id())
	if err != nil {
		return Drain{}, err
	}
	return a.visibleDrain(r, d), nil
}

func (a *API) resumeDrain(r request, body drain.ResumeRequest) (Drain, error) {
	d, err := a.Drains.Resume(r.ctx(), r.caller(), r.id(), body)
	if err != nil {
		return Drain{}, err
	}
	return a.visibleDrain(r, d), nil
}

func (a *API) evictProtected(r request, body ProtectedEviction) (Drain, error) {
	d, err := a.Drains.EvictProtected(r.ctx(), r.caller(), r.id(), body.Pods)
	if err != nil {
		return Drain{}, err
	}
	return a.visibleDrain(r, d), nil
}

func (a *API) visibleDrain(r request, changed *drain.Drain) Drain {
	return drainOf(a.Query.VisibleDrain(r.caller(), changed))
}

func (a *API) getDrain(r request) (Drain, error) {
	d, err := a.Query.Drain(r.ctx(), r.caller(), r.id())
	if err != nil {
		return Drain{}, err
	}
	return drainOf(d), nil
}

func (a *API) listDrains(r request) (List[Drain], error) {
	q := params.Query[query.DrainQuery](r)
	if err := fault.CheckChoice("state", q.State, []drain.State{drain.Running, drain.Succeeded, drain.Failed, drain.Cancelled}); err != nil {
		return List[Drain]{}, err
	}
	page, err := askedPage(r)
	if err != nil {
		return List[Drain]{}, err
	}
	list := List[Drain]{Items: []Drain{}}
	list.Total, err = a.Query.EachDrain(r.ctx(), r.caller(), q, page, func(d *drain.Drain) { list.Items = append(list.Items, drainOf(d)) })
	return list, err
}

func (a *API) streamDrain(r request) (query.Stream[Event], error) {
	after, err := params.Number(r, "after", 0, 0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	events, err := a.Query.DrainEvents(r.ctx(), r.caller(), r.id(), int64(after))
	if err != nil {
		return nil, err
	}
	return eachMessage(events, eventOf), nil
}
