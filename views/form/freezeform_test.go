package form

import "testing"

func TestAFreezeUntilADateTakesInThatDay(t *testing.T) {
	for until, want := range map[string]string{
		"":                           "",
		"2027-01-10":                 "2027-01-11T00:00:00+01:00",
		"2027-01-10 18:00":           "2027-01-10T18:00:00+01:00",
		"Sun 2027-01-10 18:00 UTC-5": "2027-01-10T18:00:00-05:00",
	} {
		request, err := FreezeForm{From: "2027-01-10", Until: until, TimeZone: "europe/berlin"}.Request()
		if err != nil || request.From != "2027-01-10T00:00:00+01:00" || request.Until != want {
			t.Errorf("until %q gives %+v, %v", until, request, err)
		}
	}
}
