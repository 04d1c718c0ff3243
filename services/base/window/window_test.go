package window

import (
	"strings"
	"testing"
	"time"
)

func at(t *testing.T, text string) time.Time {
	t.Helper()
	instant, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		t.Fatal(err)
	}
	return instant
}

func checked(t *testing.T, w Window) Weekly {
	t.Helper()
	weekly, err := w.Check()
	if err != nil {
		t.Fatal(err)
	}
	return weekly
}

// All instants are in UTC. In 2027 Berlin's clocks go forward on 28 March at 01:00 UTC, and back on 31 October at 01:00 UTC.
func TestWhenAWindowOpensAndCloses(t *testing.T) {
	berlin := func(start, end string, days ...string) Window { return Window{days, start, end, "Europe/Berlin"} }
	for _, c := range []struct {
		name                string
		window              Window
		from, opens, closes string
	}{
		{"later that day", berlin("22:00", "05:00"), "2027-01-04 12:00", "2027-01-04 21:00", "2027-01-05 04:00"},
		{"at its start", berlin("22:00", "05:00"), "2027-01-04 21:00", "2027-01-04 21:00", "2027-01-05 04:00"},
		{"after midnight", berlin("22:00", "05:00"), "2027-01-05 02:00", "2027-01-05 02:00", "2027-01-05 04:00"},
		{"at its end", berlin("22:00", "05:00"), "2027-01-05 04:00", "2027-01-05 21:00", "2027-01-06 04:00"},
		{"Monday's goes on into Tuesday", berlin("22:00", "05:00", "mon"), "2027-01-05 02:00", "2027-01-05 02:00", "2027-01-05 04:00"},
		{"Monday morning is Sunday's", berlin("22:00", "05:00", "mon"), "2027-01-04 02:00", "2027-01-04 21:00", "2027-01-05 04:00"},
		{"next week", berlin("22:00", "05:00", "mon"), "2027-01-05 05:00", "2027-01-11 21:00", "2027-01-12 04:00"},
		{"to the end of the day", berlin("22:00", "24:00"), "2027-01-04 12:00", "2027-01-04 21:00", "2027-01-04 23:00"},
		{"a whole weekend", berlin("00:00", "00:00", "sun", "sat"), "2027-01-04 12:00", "2027-01-08 23:00", "2027-01-10 23:00"},
		{"the short night", berlin("22:00", "05:00"), "2027-03-27 12:00", "2027-03-27 21:00", "2027-03-28 03:00"},
		{"the long night", berlin("22:00", "05:00"), "2027-10-30 12:00", "2027-10-30 20:00", "2027-10-31 04:00"},
		{"a start that is skipped", berlin("02:30", "04:00"), "2027-03-27 12:00", "2027-03-28 01:00", "2027-03-28 02:00"},
		{"an end that is skipped", berlin("01:00", "02:30"), "2027-03-27 12:00", "2027-03-28 00:00", "2027-03-28 01:00"},
		{"an opening that is skipped whole", berlin("02:10", "02:50"), "2027-03-27 12:00", "2027-03-29 00:10", "2027-03-29 00:50"},
		{"a start that comes twice", berlin("02:30", "04:00"), "2027-10-30 12:00", "2027-10-31 00:30", "2027-10-31 03:00"},
		{"an opening in the repeated hour is not repeated", berlin("02:10", "02:50"), "2027-10-31 01:15", "2027-11-01 01:10", "2027-11-01 01:50"},
		{"a day that is another in UTC", Window{[]string{"tue"}, "01:00", "03:00", "Pacific/Auckland"}, "2027-01-04 00:00", "2027-01-04 12:00", "2027-01-04 14:00"},
		{"the last night of a leap year", berlin("22:00", "05:00"), "2040-12-31 12:00", "2040-12-31 21:00", "2041-01-01 04:00"},
		{"clocks that skip midnight", Window{nil, "00:00", "03:00", "America/Havana"}, "2027-03-13 18:00", "2027-03-14 05:00", "2027-03-14 07:00"},
	} {
		weekly, from := checked(t, c.window), at(t, c.from)
		if got := weekly.Next(from); !got.Opens.Equal(at(t, c.opens)) || !got.Closes.Equal(at(t, c.closes)) {
			t.Errorf("%s: it is open from %s to %s", c.name, got.Opens, got.Closes)
		}
		if weekly.IsOpen(from) != (c.from == c.opens) {
			t.Errorf("%s: IsOpen is %t", c.name, weekly.IsOpen(from))
		}
	}
}

func TestAWindowAgreesWithTheClockThroughALeapYear(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"} {
		weekly := checked(t, Window{Start: "22:00", End: "05:00", TimeZone: zone})
		for now := at(t, "2028-01-01 00:00"); now.Before(at(t, "2029-01-03 00:00")); now = now.Add(30 * time.Minute) {
			if hour := now.In(weekly.Zone).Hour(); weekly.IsOpen(now) != (hour >= 22 || hour < 5) {
				t.Fatalf("at %s IsOpen is %t", now.In(weekly.Zone), weekly.IsOpen(now))
			}
		}
	}
}

func TestWorkGetsTheFirstOpeningThatIsLongEnough(t *testing.T) {
	weekly, late := checked(t, Window{Start: "22:00", End: "23:00", TimeZone: "UTC"}), at(t, "2027-01-04 22:40")
	for length, want := range map[time.Duration]time.Time{20 * time.Minute: late, 21 * time.Minute: at(t, "2027-01-05 22:00"), 61 * time.Minute: {}} {
		if got, fits := weekly.NextFitting(late, length); !got.Opens.Equal(want) || fits == want.IsZero() {
			t.Errorf("%s starts at %s", length, got.Opens)
		}
	}
}

func TestABadWindowIsRefusedByName(t *testing.T) {
	for want, w := range map[string]Window{
		`start must be a time of day such as 22:00, not "10pm"`:  {nil, "10pm", "05:00", "UTC"},
		`start must be a time of day such as 22:00, not "24:00"`: {nil, "24:00", "05:00", "UTC"},
		`end must be a time of day such as 22:00, not ""`:        {nil, "22:00", "", "UTC"},
		`UTC, not ""`:            {nil, "22:00", "05:00", ""},
		`UTC, not "Local"`:       {nil, "22:00", "05:00", "Local"},
		`UTC, not "Berlin"`:      {nil, "22:00", "05:00", "Berlin"},
		`UTC, not "../etc/motd"`: {nil, "22:00", "05:00", "../etc/motd"},
		`sun, not "Monday"`:      {[]string{"Monday"}, "22:00", "05:00", "UTC"},
		"the day mon twice":      {[]string{"mon", "mon"}, "22:00", "05:00", "UTC"},
		"would never close":      {nil, "22:00", "22:00", "UTC"},
	} {
		if _, err := w.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v, want %s", w, err, want)
		}
	}
}

func TestTheLastDailyStartCountsDaysWithoutAWindow(t *testing.T) {
	weekly := checked(t, Window{[]string{"mon"}, "02:30", "05:00", "Europe/Berlin"})
	for until, want := range map[string]string{
		"2027-01-06 01:30": "2027-01-06 01:30",
		"2027-01-06 01:29": "2027-01-05 01:30",
		// The clocks skip 02:30 that night.
		"2027-03-28 12:00": "2027-03-28 01:00",
	} {
		if got := weekly.LastDailyStart(at(t, until)); !got.Equal(at(t, want)) {
			t.Errorf("up to %s it is %s, want %s", until, got.UTC(), want)
		}
	}
}

func TestAZoneIsFoundInLowerCase(t *testing.T) {
	for typed, want := range map[string]string{"europe/berlin": "Europe/Berlin", "AMERICA/NEW_YORK": "America/New_York", "utc": "UTC", "local": "", "berlin": ""} {
		zone, err := LoadZone(typed)
		if (err != nil) != (want == "") || err == nil && !strings.EqualFold(zone.String(), want) {
			t.Errorf("%s gives %v, %v", typed, zone, err)
		}
	}
}
