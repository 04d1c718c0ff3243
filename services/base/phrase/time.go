package phrase

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// This file has the two forms in which times are written, and reads them back. static/js/0-times.js finds both in a page.

// FormatTime gives a time to the minute, with its day and its offset: Mon 2027-01-04 22:00 UTC+1.
// An offset means the same to every reader, and an abbreviation such as IST doesn't.
func FormatTime(at time.Time) string {
	text := at.Format("Mon 2006-01-02 15:04 UTC")
	_, seconds := at.Zone()
	if seconds == 0 {
		return text
	}
	sign, minutes := "+", seconds/60
	if minutes < 0 {
		sign, minutes = "-", -minutes
	}
	return text + strings.TrimSuffix(fmt.Sprintf("%s%d:%02d", sign, minutes/60, minutes%60), ":00")
}

// FormatSecond gives a time to the second: 2027-01-04 21:00:05 UTC.
func FormatSecond(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05 UTC") }

// Span is what a written time stands for: a whole day, minute or second. It is one instant for a time in RFC 3339.
type Span struct{ First, Last time.Time }

// End is when something stops that lasts until the span: after all of a day, and else at the time itself.
func (s Span) End() time.Time {
	if s.Last.Sub(s.First) > time.Hour {
		return s.Last.Add(time.Millisecond)
	}
	return s.First
}

var writtenTime = regexp.MustCompile(`(?i)^(?:[a-z]{3} )?(\d{4}-\d\d-\d\d)(?:[ T](\d\d?:\d\d)(:\d\d)?)?( UTC(?:([+-])([01]?\d)(?::([0-5]\d))?)?)?$`)

// ParseTime reads RFC 3339, a date, and what FormatTime and FormatSecond write. A time that names no offset is by the clocks of zone.
func ParseTime(text string, zone *time.Location) (span Span, isTime bool) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return Span{at, at}, true
	}
	parts := writtenTime.FindStringSubmatch(strings.Join(strings.Fields(text), " "))
	if parts == nil {
		return Span{}, false
	}
	date, clock, seconds, offset := parts[1], parts[2], parts[3], parts[4]
	if offset != "" {
		zone = fixedZone(parts[5], parts[6], parts[7])
	}
	var first, next time.Time
	var err error
	switch {
	case clock == "":
		first, err = time.ParseInLocation(time.DateOnly, date, zone)
		next = first.AddDate(0, 0, 1)
	case seconds == "":
		first, err = time.ParseInLocation(time.DateTime, date+" "+clock+":00", zone)
		next = first.Add(time.Minute)
	default:
		first, err = time.ParseInLocation(time.DateTime, date+" "+clock+seconds, zone)
		next = first.Add(time.Second)
	}
	return Span{first, next.Add(-time.Millisecond)}, err == nil
}

// fixedZone takes empty texts for UTC.
func fixedZone(sign, hours, minutes string) *time.Location {
	h, _ := strconv.Atoi(sign + hours)
	m, _ := strconv.Atoi(sign + minutes)
	return time.FixedZone("", h*3600+m*60)
}

// ParseLength reads a length of time such as 90m, 1.5h or 2d3h. None is negative.
func ParseLength(text string) (length time.Duration, isLength bool) {
	if length, err := time.ParseDuration(text); err == nil {
		return length, length >= 0
	}
	withDays, err := model.ParseDuration(text)
	return time.Duration(withDays), err == nil
}
