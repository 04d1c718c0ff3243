package audit

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

// second is the time of the entry with a number.
func second(number int) time.Time { return time.Date(2026, 3, 1, 12, 0, number, 0, time.UTC) }

// filledLog has numbered entries, of which every third is a drain.
func filledLog(t *testing.T, count int, edit func(number int, entry *Entry)) history {
	t.Parallel()
	l := New(Config{}, storetest.Scope(t))
	var ops []store.TxnOp
	for number := range count {
		entry := NewEntry(second(number), "ana", Change{Action: []string{"drain", "cordon", "cordon"}[number%3], Target: fmt.Sprint(number)}, Succeeded)
		if edit != nil {
			edit(number, &entry)
		}
		ops = append(ops, l.Put(entry))
	}
	for batch := range slices.Chunk(ops, 100) {
		_, err := l.store.Commit(t.Context(), batch...)
		labtest.Must(t, err)
	}
	return history{l}
}

// found describes a page as its first and last targets, its length and the total.
func found(t *testing.T, h history, query string, page store.Page) string {
	t.Helper()
	entries, total, err := h.Search(t.Context(), Query{Text: query}, page)
	labtest.Must(t, err)
	if len(entries) == 0 {
		return fmt.Sprint("none of ", total)
	}
	return fmt.Sprintf("%s to %s, %d of %d", entries[0].Target, entries[len(entries)-1].Target, len(entries), total)
}

func countKeys[T any](t *testing.T, in store.Collection[T]) (count int) {
	labtest.Must(t, in.ScanKeys(t.Context(), store.Range{}, 1, func([]string) error { count++; return nil }))
	return count
}

func TestPagesAreTheSameBeforeAndAfterPacking(t *testing.T) {
	h := filledLog(t, 1300, nil)
	for _, packed := range []int{0, 700, 1300} {
		labtest.Must(t, h.Pack(t.Context(), second(packed)))
		if segments := countKeys(t, h.segments); segments != packed/500 || countKeys(t, h.entries) != 1300-500*segments {
			t.Fatalf("packing %d entries made %d segments", packed, segments)
		}
		for _, test := range []struct {
			query string
			page  store.Page
			want  string
		}{
			{"", store.Page{Limit: 100}, "1299 to 1200, 100 of 1300"},
			{"", store.Page{Offset: 250, Limit: 600}, "1049 to 450, 600 of 1300"},
			{"", store.Page{Offset: 1290, Limit: 100}, "9 to 0, 10 of 1300"},
			{"", store.Page{Offset: 1300, Limit: 100}, "none of 1300"},
			{"", store.Page{Offset: 9000, Limit: 100, OrLast: true}, "99 to 0, 100 of 1300"},
			{"drain", store.Page{Offset: 90, Limit: 200}, "1029 to 432, 200 of 434"},
			{"DRAIN 111", store.Page{Limit: 100}, "1119 to 111, 5 of 5"},
			{"uncordon", store.Page{Limit: 100, OrLast: true}, "none of 0"},
		} {
			if got := found(t, h, test.query, test.page); got != test.want {
				t.Errorf("with %d packed, %q and %+v give %s, want %s", packed, test.query, test.page, got, test.want)
			}
		}
	}
}

func TestExpiryIsExactWithinASegmentAndAmongUnpackedEntries(t *testing.T) {
	h := filledLog(t, 1700, nil)
	labtest.Must(t, h.Pack(t.Context(), second(1000)))
	for _, cutoff := range []int{0, 120, 500, 999, 1650} {
		labtest.Must(t, h.RemoveBefore(t.Context(), second(cutoff)))
		for _, query := range []string{"", "ana"} {
			if got, want := found(t, h, query, store.Page{Limit: 5000}), fmt.Sprintf("1699 to %d, %d of %[2]d", cutoff, 1700-cutoff); got != want {
				t.Errorf("%q finds %s, want %s", query, got, want)
			}
		}
	}
}

func TestAFullStoreExpiresTheSegmentsThatItNeedNotRewrite(t *testing.T) {
	h := filledLog(t, 1500, nil)
	labtest.Must(t, h.Pack(t.Context(), second(1500)))
	var backup bytes.Buffer
	labtest.Must(t, h.store.Backup(t.Context(), &backup))
	config := store.Config{DataDir: t.TempDir()}
	_, err := store.Restore(t.Context(), config, &backup)
	labtest.Must(t, err)

	config.Reserve = math.MaxInt64
	full := history{New(Config{}, storetest.ScopeIn(t, config))}
	labtest.Must(t, full.RemoveBefore(t.Context(), second(700)))
	if got := found(t, full, "", store.Page{Limit: 5000}); got != "1499 to 500, 1000 of 1000" {
		t.Errorf("got %s", got)
	}
}

func TestAnEntryThatMayStillGetItsOutcomeIsNotPacked(t *testing.T) {
	h := filledLog(t, 500, func(number int, entry *Entry) {
		if number == 7 {
			entry.Outcome = Started
		}
	})
	for segments, before := range []time.Time{second(600), second(8).Add(outcomeWait)} {
		labtest.Must(t, h.Pack(t.Context(), before))
		if got := countKeys(t, h.segments); got != segments {
			t.Errorf("at %s there are %d segments, want %d", before, got, segments)
		}
	}
}

func TestLongEntriesMakeShorterSegments(t *testing.T) {
	h := filledLog(t, 200, func(_ int, entry *Entry) { entry.Detail = strings.Repeat(rand.Text(), 150) })
	labtest.Must(t, h.Pack(t.Context(), second(200)))
	if segments, all := countKeys(t, h.segments), found(t, h, "", store.Page{Limit: 500}); segments != 2 || all != "199 to 0, 200 of 200" {
		t.Errorf("%d segments hold %s", segments, all)
	}
}

func TestADamagedEntryShowsAsSuchAndHidesNoOther(t *testing.T) {
	h := filledLog(t, 600, nil)
	damaged := store.NewID(second(3).Add(time.Millisecond))
	_, err := h.store.Commit(t.Context(), store.NewCollection[string](h.store, "audit", 1).Put(damaged, "no entry"))
	labtest.Must(t, err)
	for _, packed := range []int{0, 600} {
		labtest.Must(t, h.Pack(t.Context(), second(packed)))
		entries, total, err := h.Search(t.Context(), Query{}, store.Page{Offset: 596, Limit: 1})
		if err != nil || total != 601 || !strings.Contains(entries[0].Detail, damaged+" in Nodeyard's store is damaged") {
			t.Errorf("got %+v of %d, and %v", entries, total, err)
		}
	}
}

func TestATimeSelectsTheSameEntriesBeforeAndAfterPacking(t *testing.T) {
	h := filledLog(t, 1700, nil)
	for _, packed := range []int{0, 1700} {
		labtest.Must(t, h.Pack(t.Context(), second(packed)))
		for _, c := range []struct {
			query Query
			want  string
		}{
			{Query{Text: "drain"}, "1698 of 567"},
			{Query{Since: second(1690)}, "1699 of 10"},
			{Query{Until: second(500)}, "499 of 500"},
			{Query{Since: second(499), Until: second(1601)}, "1600 of 1102"},
			{Query{Text: "drain", Since: second(400), Until: second(1200)}, "1197 of 266"},
			{Query{Text: "drain"}, "1698 of 567"},
		} {
			entries, total, err := h.Search(t.Context(), c.query, store.Page{Limit: 1})
			labtest.Must(t, err)
			if got := fmt.Sprint(entries[0].Target, " of ", total); got != c.want {
				t.Errorf("with %d packed, %+v finds %s, not %s", packed, c.query, got, c.want)
			}
		}
	}
}

func TestEntriesThatArePackedWhileTheyExpireGoToo(t *testing.T) {
	h := filledLog(t, 6000, nil)
	var packing errgroup.Group
	packing.Go(func() error { return h.Pack(t.Context(), second(6000)) })
	labtest.Eventually(t, "a segment is packed", func() bool { return countKeys(t, h.segments) > 0 })
	labtest.Must(t, h.RemoveBefore(t.Context(), second(5750)))
	labtest.Must(t, packing.Wait())
	if got := found(t, h, "", store.Page{Limit: 6000}); got != "5999 to 5750, 250 of 250" {
		t.Errorf("got %s", got)
	}
}
