package phrase_test

import (
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

func TestEveryTimeThatIsWrittenIsReadBack(t *testing.T) {
	at := time.Date(2027, 1, 4, 21, 0, 5, 0, time.UTC)
	for minutes, want := range map[int]string{
		0: "Mon 2027-01-04 21:00 UTC", 60: "Mon 2027-01-04 22:00 UTC+1", 330: "Tue 2027-01-05 02:30 UTC+5:30", -210: "Mon 2027-01-04 17:30 UTC-3:30", 600: "Tue 2027-01-05 07:00 UTC+10",
	} {
		text := phrase.FormatTime(at.In(time.FixedZone("", minutes*60)))
		if span, isTime := phrase.ParseTime(text, time.Local); text != want || !isTime || !span.First.Equal(at.Truncate(time.Minute)) {
			t.Errorf("%q, which should be %q, is read as %v", text, want, span)
		}
	}
	if span, _ := phrase.ParseTime(phrase.FormatSecond(at), time.Local); !span.First.Equal(at) {
		t.Errorf("%s is read as %v", phrase.FormatSecond(at), span)
	}
}

func TestAWrittenTimeStandsForAllOfItsLastUnit(t *testing.T) {
	const layout = "01-02 15:04:05.000"
	for text, want := range map[string]string{
		"2027-01-04":                "01-03 23:00:00.000 to 01-04 22:59:59.999",
		"2027-01-04 utc-2":          "01-04 02:00:00.000 to 01-05 01:59:59.999",
		"2027-01-04T22:00":          "01-04 21:00:00.000 to 01-04 21:00:59.999",
		"2027-01-04  9:30:07 UTC":   "01-04 09:30:07.000 to 01-04 09:30:07.999",
		"2027-01-04T22:00:00+02:00": "01-04 20:00:00.000 to 01-04 20:00:00.000",
		"2027-02-30":                "",
		"2027-01-04 25:00":          "",
		"2027-01-04 22:00 CET":      "",
	} {
		got := ""
		if span, isTime := phrase.ParseTime(text, time.FixedZone("", 3600)); isTime {
			got = span.First.UTC().Format(layout) + " to " + span.Last.UTC().Format(layout)
		}
		if got != want {
			t.Errorf("%q is read as %q, want %q", text, got, want)
		}
	}
}
