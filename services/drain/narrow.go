package drain

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// Each Narrow returns a copy, as it is told to someone who sees only some namespaces.

// Narrow keeps an entry without names for each pod of another tenant, so that the headline and the counts stay true.
func (d *Drain) Narrow(model *cluster.Model, sees func(namespace string) bool) *Drain {
	narrowed := *d
	narrowed.ByGroups, narrowed.Message = "", publicMessage(d.Message, d.WithoutNames, d.State)
	narrowed.Pods = slices.Clone(d.Pods)
	shown := sets.New[types.UID]()
	for i := range narrowed.Pods {
		if pod := &narrowed.Pods[i]; sees(pod.Namespace) {
			shown.Insert(pod.UID)
		} else {
			*pod = pod.withoutNames()
		}
	}
	narrowed.Options, narrowed.Consent = d.OptionsWithConsent().Narrow(sees, shown.Has), nil
	narrowed.Volumes = slices.DeleteFunc(slices.Clone(d.Volumes), func(name string) bool {
		volume := model.Volume(name)
		return volume == nil || !sees(volume.ClaimNamespace())
	})
	narrowed.OtherVolumes = len(d.Volumes) - len(narrowed.Volumes)
	return &narrowed
}

// withoutNames keeps what the drain's counts read. It lists those fields, so that a new one is left out.
func (p *Pod) withoutNames() Pod {
	kept := Pod{
		UID: p.UID, State: p.State, Evicted: p.Evicted, GoneAt: p.GoneAt, Unconfirmed: p.Unconfirmed, LeftOut: p.LeftOut,
		Failed: p.Failed,
		Result: Result{Cause: p.Result.Cause},
	}
	if p.Owner != nil {
		kept.Owner = &cluster.Owner{UID: p.Owner.UID}
	}
	return kept
}

// IsOthers reports whether Narrow has taken the pod's names away.
func (p *Pod) IsOthers() bool { return p.Namespace == "" }

// OtherPods counts the pods of other tenants by their states.
func (d *Drain) OtherPods() map[PodState]int {
	counts := map[PodState]int{}
	for i := range d.Pods {
		if d.Pods[i].IsOthers() {
			counts[d.Pods[i].State]++
		}
	}
	return counts
}

// ShownPods leaves out those of other tenants. It returns a new slice.
func (d *Drain) ShownPods() []Pod {
	return slices.DeleteFunc(slices.Clone(d.Pods), func(p Pod) bool { return p.IsOthers() })
}

// Narrow takes nil too.
func (s *Summary) Narrow(sees func(namespace string) bool) *Summary {
	if s == nil {
		return nil
	}
	narrowed := *s
	narrowed.Message, narrowed.Moved = publicMessage(s.Message, s.WithoutNames, s.State), nil
	for _, pod := range s.Moved {
		if namespace, _, _ := strings.Cut(pod.Workload, "/"); sees(namespace) {
			narrowed.Moved = append(narrowed.Moved, pod)
		}
	}
	return &narrowed
}

// WithoutPeople returns a copy that doesn't say who asked, or why. It takes nil.
func (s *Summary) WithoutPeople() *Summary {
	if s == nil {
		return nil
	}
	hidden := *s
	hidden.By, hidden.Reason, hidden.WithoutNames = "", "", ""
	hidden.Message = s.Message.WithoutPeople()
	if s.Message.IsStoredText() || s.WithoutNames != "" {
		hidden.Message = stateOnly(s.State)
	}
	return &hidden
}

// Narrow keeps every event's number, so that a history still has no gaps.
func (e Event) Narrow(sees func(namespace string) bool) Event {
	switch {
	case e.Pod == nil:
		e.Message = publicMessage(e.Message, e.WithoutNames, e.State)
	case !sees(e.Pod.Namespace):
		e.Message, e.Pod = msgOtherTenantsPod.With(phrase.Text(string(e.Pod.State))), nil
	}
	return e
}

// publicMessage takes the text that an older record has for tenants, if any.
func publicMessage(message phrase.Message, storedForTenants string, state State) phrase.Message {
	if message.IsStoredText() && storedForTenants != "" {
		return msgStoredForTenants.With(phrase.Text(storedForTenants))
	}
	return cmp.Or(message.Public(), stateOnly(state))
}

func stateOnly(state State) phrase.Message {
	if state == Running {
		return msgIsRunning
	}
	return msgHasEnded.With(phrase.Text(string(state)))
}
