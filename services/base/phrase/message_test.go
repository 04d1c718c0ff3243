package phrase_test

import (
	"encoding/json"
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

var (
	started = phrase.Define("test.started", "{0} asked to drain {1}.")
	because = phrase.Define("test.because", "The reason was {0}.")
	waiting = phrase.DefineWithFallback("test.waiting", "Waiting since {0} for {1 pod}: {2}.", "Waiting since {0} for {1 pod}.")
	quoted  = phrase.Define("test.quoted", "It says: {0}")
	about   = phrase.Define("test.about", "{0}: {1}")
	again   = phrase.Fixed("test.again", "Trying again.")
)

func TestAMessageIsPutIntoWordsForItsReader(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	wait := waiting.With(phrase.Time(time.Date(2026, 1, 2, 4, 0, 0, 0, berlin)), phrase.Number(1), phrase.Private("shop/{0}"))
	made := phrase.Join(
		started.With(phrase.Person("ana"), phrase.Text("a")), because.With(phrase.Reason("disk")),
		about.With(phrase.Text("a"), phrase.Nested(wait)), quoted.With(phrase.Private("<no>")), again,
	)
	var stored phrase.Message
	encoded, err := json.Marshal(made)
	if err := errors.Join(err, json.Unmarshal(encoded, &stored)); err != nil || stored != made {
		t.Fatalf("%s comes back as %s: %v", encoded, stored, err)
	}
	const since = "a: Waiting since Fri 2026-01-02 04:00 UTC+1 for 1 pod"
	for want, message := range map[string]phrase.Message{
		`ana asked to drain a. The reason was "disk". ` + since + ": shop/{0}. It says: <no> Trying again.": stored,
		`ana asked to drain a. The reason was "disk". ` + since + ". Trying again.":                         stored.Public(),
		"someone asked to drain a. " + since + ".":                                                          stored.Public().WithoutPeople().Without(again),
	} {
		if message.String() != want {
			t.Errorf("got  %s\nwant %s", message, want)
		}
	}
	if public, _ := json.Marshal(stored.Public().WithoutPeople()); regexp.MustCompile("shop|ana|disk").Match(public) {
		t.Errorf("what is withheld is still in %s", public)
	}
}

func TestTheTextOfAnOlderRecordIsKeptAndPrivate(t *testing.T) {
	var stored phrase.Message
	if err := json.Unmarshal([]byte(`"Waiting for shop/web."`), &stored); err != nil {
		t.Fatal(err)
	}
	if stored.String() != "Waiting for shop/web." || !stored.IsStoredText() || !stored.Public().IsZero() || again.IsStoredText() {
		t.Errorf("got %q, and in public %q", stored, stored.Public())
	}
}
