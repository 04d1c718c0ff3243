package audit_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
)

const day = 24 * time.Hour

var (
	cordon    = audit.Change{Action: "cordon", Target: "node-1", Reason: "Bad disk"}
	errDenied = fault.New(fault.Forbidden, "forbidden", "Not allowed.")
)

type fixture struct {
	*audit.Log
	t         *testing.T
	clock     *clocktesting.FakeClock
	scope     *store.Scope
	published []audit.Entry
}

func start(t *testing.T) *fixture {
	t.Parallel()
	etcd, err := store.Open(t.Context(), store.Config{DataDir: t.TempDir()})
	labtest.Must(t, err)
	t.Cleanup(etcd.Close)
	f := &fixture{t: t, clock: clocktesting.NewFakeClock(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC))}
	f.scope, err = etcd.Cluster(t.Context(), "cluster")
	labtest.Must(t, err)
	publish := func(entry audit.Entry) { f.published = append(f.published, entry) }
	f.Log = audit.New(audit.Config{Keep: 90 * day, Clock: f.clock, Publish: publish}, f.scope)
	labtest.Background(t, f.Run)
	return f
}

func (f *fixture) search(query string) []*audit.Entry {
	entries, _, err := f.Search(f.t.Context(), audit.Query{Text: query}, store.Page{Limit: 5000})
	labtest.Must(f.t, err)
	return entries
}

// record moves the clock first, so that the entries have an order.
func (f *fixture) record(ctx context.Context, actor string, change audit.Change, act func(context.Context) error) error {
	f.clock.Step(time.Millisecond)
	return f.Record(ctx, actor, change, act)
}

func (f *fixture) succeed(actor string, change audit.Change) {
	labtest.Must(f.t, f.record(f.t.Context(), actor, change, func(context.Context) error { return nil }))
}

// stepUntil steps again and again, since a timer that is set after one step would miss it.
func (f *fixture) stepUntil(step time.Duration, what string, holds func() bool) {
	f.t.Helper()
	labtest.Eventually(f.t, what, func() bool {
		f.clock.Step(step)
		return holds()
	})
}

func TestAnEntryIsStoredBeforeTheChangeAndGetsItsOutcome(t *testing.T) {
	f := start(t)
	for i, test := range []struct {
		name      string
		continues bool
		err       error
		outcome   audit.Outcome
		detail    string
	}{
		{"success", false, nil, audit.Succeeded, "Options."},
		{"long work", true, nil, audit.Accepted, "Options."},
		{"refusal", true, errDenied, audit.Refused, "Options. Not allowed."},
		{"outage", false, fault.New(fault.Unavailable, "down", "No answer."), audit.Failed, "Options. No answer."},
		{"unexplained error", false, errors.New("a secret"), audit.Failed, "Options. Something went wrong in Nodeyard. The server's log has the cause."},
	} {
		request, hangUp := context.WithCancel(t.Context())
		change := audit.Change{Action: "drain", Target: "node-1", Reason: test.name, Detail: "Options.", Continues: test.continues}
		err := f.record(request, "ana", change, func(context.Context) error {
			labtest.Eventually(t, "the intent is stored", func() bool { return len(f.search("started")) == 1 })
			hangUp()
			return test.err
		})
		hangUp()
		all := f.search("")
		want := audit.Entry{
			ID: all[0].ID, Time: f.clock.Now(), Actor: "ana", Action: "drain", Target: "node-1", Reason: test.name, Outcome: test.outcome, Detail: test.detail, Count: 1,
		}
		if !errors.Is(err, test.err) || len(all) != i+1 || *all[0] != want || !slices.Equal(f.published[i:], []audit.Entry{want}) {
			t.Fatalf("%s gave %v, stored %+v and published %+v", test.name, err, all[0], f.published[i:])
		}
	}
}

func TestNothingIsDoneIfTheIntentCannotBeStored(t *testing.T) {
	f := start(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	err := f.Record(ended, "ana", cordon, func(context.Context) error {
		t.Error("it acted")
		return nil
	})
	if !fault.Is(err, fault.Unavailable) || len(f.published) > 0 {
		t.Errorf("got %v, and published %v", err, f.published)
	}
}

func TestLongTextsAreClipped(t *testing.T) {
	long := strings.Repeat("é", 5000)
	entry := audit.NewEntry(time.Now(), "ana", audit.Change{Target: long, Reason: long, Detail: long}, audit.Refused)
	for text, limit := range map[string]int{entry.Target: 253, entry.Reason: audit.MaxReasonLength, entry.Detail: 1000} {
		if length := utf8.RuneCountInString(text); length != limit || !utf8.ValidString(text) {
			t.Errorf("a text has %d characters, want %d", length, limit)
		}
	}
}

func TestIdenticalRefusalsWithinAMinuteAreCountedInOneEntry(t *testing.T) {
	f := start(t)
	for _, actor := range []string{"vera", "vera", "omar", audit.NotSignedIn, audit.NotSignedIn, "vera"} {
		f.RecordRefusal(t.Context(), actor, cordon, errDenied)
	}
	f.stepUntil(time.Second, "the count is stored", func() bool { return f.search("vera")[0].Count == 3 })
	if all := f.search(""); len(all) != 2 || f.search("omar")[0].Count != 1 || len(f.search("refused not allowed")) != 2 || len(f.published) > 0 {
		t.Fatalf("stored %d entries, and published %d", len(all), len(f.published))
	}

	f.stepUntil(time.Minute, "a later refusal has its own entry", func() bool {
		f.RecordRefusal(t.Context(), "omar", cordon, errDenied)
		return len(f.search("omar")) == 2
	})
}

func TestAfterTenDifferentRefusalsTheRestOfACallersShareAnEntry(t *testing.T) {
	f := start(t)
	for i := range 14 {
		f.RecordRefusal(t.Context(), "vera", audit.Change{Action: "cordon", Target: fmt.Sprint("node-", i)}, errDenied)
	}
	f.RecordRefusal(t.Context(), "omar", cordon, errDenied)
	if len(f.search("vera cordon")) != 10 || len(f.search("vera various")) != 1 || len(f.search("omar cordon")) != 1 {
		t.Fatalf("there are %d entries", len(f.search("")))
	}
	f.stepUntil(time.Second, "the count is stored", func() bool { return f.search("various")[0].Count == 4 })
}

func TestSearchNeedsEveryWordAndListsTheNewestFirst(t *testing.T) {
	f := start(t)
	f.succeed("ana", cordon)
	f.succeed("omar", audit.Change{Action: "drain", Target: "node-1", Detail: "force"})
	f.succeed("vera", audit.Change{Action: "drain", Target: "node-2"})
	for query, want := range map[string]string{
		"": "vera omar ana", "succeeded": "vera omar ana", "node-1": "omar ana", " node-1  DRAIN ": "omar",
		"bad": "ana", "force": "omar", "VERA": "vera", "ana drain": "",
	} {
		var actors []string
		for _, entry := range f.search(query) {
			actors = append(actors, entry.Actor)
		}
		if got := strings.Join(actors, " "); got != want {
			t.Errorf("%q finds %q, want %q", query, got, want)
		}
	}
}

func TestOnlyOldEntriesExpire(t *testing.T) {
	f := start(t)
	f.succeed("ana", cordon)
	f.clock.Step(50 * day)
	f.succeed("omar", cordon)
	if len(f.search("")) != 2 {
		t.Fatal("an entry expired early")
	}
	f.clock.Step(40 * day)
	f.stepUntil(time.Hour, "the old entry is gone", func() bool { return len(f.search("ana")) == 0 })

	if left := f.search(""); len(left) != 1 || left[0].Actor != "omar" {
		t.Errorf("the store holds %v", left)
	}
}

func TestRefusalsOfDifferentEditsAreNotMerged(t *testing.T) {
	f := start(t)
	for _, detail := range []string{"tier=gold", "rack=r7"} {
		f.RecordRefusal(t.Context(), "vera", audit.Change{Action: "label", Target: "node-1", Detail: detail}, errDenied)
	}
	if len(f.search("tier=gold")) != 1 || len(f.search("rack=r7")) != 1 {
		t.Errorf("the log has %+v", f.search(""))
	}
}
