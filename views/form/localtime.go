package form

import (
	"cmp"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
)

const defaultZone = "UTC"

// readLocalTime turns a time to come into RFC 3339. One without an offset is by the clocks of the zone. An empty text stays empty.
func readLocalTime(what, text, zoneName string) (string, error) {
	if text == "" {
		return "", nil
	}
	zone, err := window.LoadZone(cmp.Or(zoneName, defaultZone))
	if err != nil {
		return "", err
	}
	if length, isLength := phrase.ParseLength(text); isLength {
		return time.Now().Add(length).In(zone).Format(time.RFC3339), nil
	}
	if span, isTime := phrase.ParseTime(text, zone); isTime {
		return span.First.Format(time.RFC3339), nil
	}
	return "", fault.New(fault.Invalid, "bad-form", "%s must be a time such as 2027-01-04 22:00, or how long from now such as 2h, not %q.", what, phrase.Clip(text, 64))
}
