package form

import (
	"cmp"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
)

const defaultZone = "UTC"

// readLocalTime reads a time to come. One without an offset is by the clocks of the zone. An empty text gives zero.
func readLocalTime(what, text, zoneName string) (phrase.Span, error) {
	if text == "" {
		return phrase.Span{}, nil
	}
	zone, err := window.LoadZone(cmp.Or(zoneName, defaultZone))
	if err != nil {
		return phrase.Span{}, err
	}
	if length, isLength := phrase.ParseLength(text); isLength {
		at := time.Now().Add(length).In(zone)
		return phrase.Span{First: at, Last: at}, nil
	}
	if span, isTime := phrase.ParseTime(text, zone); isTime {
		return span, nil
	}
	return phrase.Span{}, fault.New(fault.Invalid, "bad-form", "%s must be a time such as 2027-01-04 22:00, or how long from now such as 2h, not %q.", what, phrase.Clip(text, 64))
}

// forRequest is in RFC 3339, or empty for the zero time.
func forRequest(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Format(time.RFC3339)
}
