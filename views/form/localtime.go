package form

import (
	"cmp"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
)

const (
	defaultZone = "UTC"
	// localTimeLayout is how a browser's date field sends a time.
	localTimeLayout = "2006-01-02T15:04"
)

// readLocalTime turns a reading of a zone's clocks into RFC 3339. An empty text stays empty.
func readLocalTime(what, text, zoneName string) (string, error) {
	if text == "" {
		return "", nil
	}
	zone, err := window.LoadZone(cmp.Or(zoneName, defaultZone))
	if err != nil {
		return "", err
	}
	at, err := time.ParseInLocation(localTimeLayout, text, zone)
	if err != nil {
		return "", fault.New(fault.Invalid, "bad-form", "%s must be a date and a time, such as 2027-01-04T22:00, not %q.", what, phrase.Clip(text, 64))
	}
	return at.Format(time.RFC3339), nil
}
