package freeze

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const (
	day = 24 * time.Hour
	// A namespace may be frozen for allowance within any allowancePeriod, so that no tenant keeps a node from being patched.
	allowance       = 7 * day
	allowancePeriod = 14 * day
	maxLeadTime     = 366 * day
	// maxRecords bounds the cluster's freezes that have not ended, and all that are kept of one namespace.
	maxRecords = 50
)

// Request asks for a freeze. Its times are in RFC 3339. They are text here, so that a bad one is refused by its name.
type Request struct {
	Reason    string `json:"reason"`
	Namespace string `json:"namespace"`
	// From is now if empty. With no Until, a cluster's freeze lasts until it is lifted.
	From  string `json:"from"`
	Until string `json:"until"`
}

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad-freeze", format, args...)
}

func parseTime(name, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return at, invalid("%s must be a time in RFC 3339, such as 2027-01-04T22:00:00+01:00, not %q.", name, phrase.Clip(text, 64))
	}
	return at.UTC(), nil
}

// resolve checks the request beside the stored freezes, and returns its record.
func (r Request) resolve(stored Set, now time.Time) (f Freeze, err error) {
	f = Freeze{Reason: strings.TrimSpace(r.Reason), Namespace: r.Namespace}
	if f.From, err = parseTime("from", r.From); err != nil {
		return f, err
	}
	if f.Until, err = parseTime("until", r.Until); err != nil {
		return f, err
	}
	if f.From.Before(now) {
		f.From = now.UTC()
	}
	f.Announced = f.PhaseAt(now)
	switch {
	case f.Reason == "":
		return f, invalid("A freeze needs a reason, which everyone whom it stops will read.")
	case r.Until != "" && !f.Until.After(f.From):
		return f, invalid("until must be in the future, and after the freeze's start.")
	case f.From.Sub(now) > maxLeadTime:
		return f, invalid("from must be at most a year ahead.")
	case f.Namespace == "":
		return f, checkRoomInCluster(f, stored.OfCluster(), now)
	}
	return f, checkAllowance(f, stored.of(f.Namespace))
}

// checkRoomInCluster never refuses the freeze that an incident needs.
func checkRoomInCluster(f Freeze, others Set, now time.Time) error {
	isUrgent := f.PhaseAt(now) == InForce && len(others.In(now, InForce)) == 0
	if !isUrgent && len(others.In(now, Scheduled, InForce)) >= maxRecords {
		return fault.New(fault.Conflict, "freeze-limit", "A cluster has at most %d freezes that have not ended. Have an admin lift some.", maxRecords)
	}
	return nil
}

func checkAllowance(f Freeze, others Set) error {
	switch all := append(slices.Clip(others), f); {
	case len(validation.IsDNS1123Label(f.Namespace)) > 0:
		return invalid("namespace must be the name of one namespace, not %q.", phrase.Clip(f.Namespace, 64))
	case f.Until.IsZero():
		return invalid("A namespace's freeze needs an end, at most 7 days after its start.")
	case f.Until.Sub(f.From) > allowance:
		return invalid("A namespace may be frozen for at most 7 days in 14, so its freeze must end by %s.", phrase.FormatTime(f.From.Add(allowance)))
	case len(others) >= maxRecords:
		return fault.New(fault.Conflict, "freeze-limit", "Namespace %s has had %d freezes in 14 days, which is the most.", f.Namespace, maxRecords)
	// The period with the most frozen time begins with a freeze.
	case slices.ContainsFunc(all, func(first Freeze) bool { return all.lengthWithin(first.From, allowancePeriod) > allowance }):
		return fault.New(fault.Conflict, "freeze-limit",
			"A namespace may be frozen for at most 7 days in 14, and together with its other freezes %s would be for longer. Make it shorter or later.", f.Namespace)
	}
	return nil
}

// lengthWithin counts the time once in which freezes overlap. Each must have an end.
func (s Set) lengthWithin(start time.Time, period time.Duration) (length time.Duration) {
	var counted time.Duration
	for _, f := range slices.SortedFunc(slices.Values(s), func(a, b Freeze) int { return a.From.Compare(b.From) }) {
		from, until := max(f.From.Sub(start), counted), min(f.Until.Sub(start), period)
		if until > from {
			length += until - from
			counted = until
		}
	}
	return length
}
