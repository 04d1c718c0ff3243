package query

import (
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// parseMoment reads a time, or how long ago. It gives zero for an empty text. A time without an offset is in UTC.
func parseMoment(name, text string, now time.Time) (phrase.Span, error) {
	if text == "" {
		return phrase.Span{}, nil
	}
	if ago, isLength := phrase.ParseLength(strings.TrimSuffix(text, " ago")); isLength {
		return phrase.Span{First: now.Add(-ago), Last: now.Add(-ago)}, nil
	}
	if span, isTime := phrase.ParseTime(text, time.UTC); isTime {
		return span, nil
	}
	return phrase.Span{}, badParameter(name+" must be a time such as 2026-01-02 03:00 or 2026-01-02T03:00:00Z, or how long ago such as 90m or 2d, not %q.", text)
}

// parsePeriod includes both ends whole, so that one date as both is that day. An end that is not given is zero.
func parsePeriod(sinceText, untilText string, now time.Time) (since, until time.Time, err error) {
	start, err := parseMoment("since", sinceText, now)
	if err != nil {
		return since, until, err
	}
	end, err := parseMoment("until", untilText, now)
	if err != nil {
		return since, until, err
	}
	if !end.Last.IsZero() && start.First.After(end.Last) {
		return since, until, badParameter("since must not be after until, which is %q.", untilText)
	}
	return start.First, end.Last, nil
}
