// Package freeze is the switch that stops Nodeyard's work: in a whole cluster, or on the pods of one namespace.
// It only says what is frozen. Each kind of work asks before it begins anything.
package freeze

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Freeze is the stored record. It is kept for a while after its end, since a namespace's allowance counts the past.
type Freeze struct {
	ID     string `json:"id"`
	By     string `json:"by"`
	Reason string `json:"reason"`
	// Namespace is empty for the whole cluster.
	Namespace string    `json:"namespace,omitempty"`
	From      time.Time `json:"from"`
	// Until is zero if it lasts until it is lifted. Lifting sets it.
	Until time.Time `json:"until,omitzero"`
	// Announced is the last phase that the chat was told of.
	Announced Phase `json:"announced"`
}

// Phase is where a freeze stands at some time.
type Phase string

// The phases, in their order.
const (
	Scheduled Phase = "scheduled"
	InForce   Phase = "inForce"
	Ended     Phase = "ended"
)

// PhaseAt goes by the freeze's dates.
func (f Freeze) PhaseAt(now time.Time) Phase {
	switch {
	// Its end has been announced, so a replica whose clock is behind must not see it in force again.
	case f.Announced == Ended || !f.Until.IsZero() && !now.Before(f.Until):
		return Ended
	case f.Announced != InForce && now.Before(f.From):
		return Scheduled
	}
	return InForce
}

var (
	msgCluster      = phrase.Define("freeze.cluster", "{0} has frozen the cluster.")
	msgClusterUntil = phrase.Define("freeze.clusterUntil", "{0} has frozen the cluster until {1}.")
	msgNamespace    = phrase.DefineWithFallback("freeze.namespace", "Namespace {0} is frozen until {1}.", "A namespace is frozen until {1}.")
	msgReason       = phrase.Define("freeze.reason", "The reason: {0}.")
)

// Describe is for a freeze that is in force. A namespace's name and its reason are private.
func (f Freeze) Describe() phrase.Message {
	switch {
	case f.Namespace != "":
		return phrase.Join(msgNamespace.With(phrase.Private(f.Namespace), phrase.Time(f.Until)), msgReason.With(phrase.Private(strconv.Quote(f.Reason))))
	case f.Until.IsZero():
		return phrase.Join(msgCluster.With(phrase.Person(f.By)), msgReason.With(phrase.Reason(f.Reason)))
	}
	return phrase.Join(msgClusterUntil.With(phrase.Person(f.By), phrase.Time(f.Until)), msgReason.With(phrase.Reason(f.Reason)))
}

// Set is some freezes. Its methods select from it, and leave it unchanged.
type Set []Freeze

func (s Set) where(keep func(Freeze) bool) Set {
	return lo.Filter(s, func(f Freeze, _ int) bool { return keep(f) })
}

// In selects those that are in any of the phases.
func (s Set) In(now time.Time, phases ...Phase) Set {
	return s.where(func(f Freeze) bool { return slices.Contains(phases, f.PhaseAt(now)) })
}

// EndedBetween selects those that were in force at some time after since, and are over now.
func (s Set) EndedBetween(since, now time.Time) Set {
	return s.In(now, Ended).where(func(f Freeze) bool { return f.Until.After(since) && f.Until.After(f.From) })
}

// Despite leaves out those that an admin has overridden.
func (s Set) Despite(override Override) Set {
	return s.where(func(f Freeze) bool { return !override.covers(f) })
}

// OfCluster selects those of the whole cluster.
func (s Set) OfCluster() Set { return s.of("") }

func (s Set) of(namespace string) Set {
	return s.where(func(f Freeze) bool { return f.Namespace == namespace })
}

// Over selects those that stop the removal of some pods: the cluster's, and those of the namespaces from which a drain would remove a running pod.
func (s Set) Over(model *cluster.Model, policy rules.Policy, pods ...*cluster.Pod) Set {
	return s.where(func(f Freeze) bool {
		return f.Namespace == "" || slices.ContainsFunc(pods, func(pod *cluster.Pod) bool {
			return pod.Namespace == f.Namespace && pod.Active() && policy.Awaits(model, pod)
		})
	})
}

// Narrow leaves out the freezes of other tenants.
func (s Set) Narrow(sees func(namespace string) bool) Set {
	return s.where(func(f Freeze) bool { return f.Namespace == "" || sees(f.Namespace) })
}

// Foremost is the one to name: the cluster's before a namespace's, and then the one that lasts longest. The set must not be empty.
func (s Set) Foremost() Freeze {
	return lo.MaxBy(s, func(a, b Freeze) bool {
		if (a.Namespace == "") != (b.Namespace == "") {
			return a.Namespace == ""
		}
		return !b.Until.IsZero() && (a.Until.IsZero() || a.Until.After(b.Until))
	})
}

// IDs is the override of just these freezes.
func (s Set) IDs() (ids Override) {
	for _, f := range s {
		ids = append(ids, types.UID(f.ID))
	}
	return ids
}

// Override names the freezes that don't stop some work. As other consent does, it covers none that is set later.
type Override []types.UID

// anyFreeze stands in a request for those that are in force. Admit names them, so no record has it.
const anyFreeze = rules.AnyPod

func (o Override) covers(f Freeze) bool {
	return slices.Contains(o, anyFreeze) || slices.Contains(o, types.UID(f.ID))
}

// Plus returns the union.
func (o Override) Plus(other Override) Override {
	if len(other) == 0 {
		return o
	}
	return lo.Uniq(slices.Concat(o, other))
}

// Note is for the audit entry of a request. It is empty if there is no override.
func (o Override) Note() string {
	if len(o) == 0 {
		return ""
	}
	return "Despite a freeze."
}

// UnmarshalJSON reads a request's true or false, or a record's list.
func (o *Override) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[]types.UID)(o))
	}
	var asked bool
	err := json.Unmarshal(data, &asked)
	if asked {
		*o = Override{anyFreeze}
	}
	return err
}
