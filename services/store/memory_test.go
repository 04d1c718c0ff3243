package store_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
)

// playWrites makes random commits, and returns all that it is answered.
func playWrites(t *testing.T, config store.Config) (answers []string) {
	s, dice := open(t, config, "a"), rand.New(rand.NewPCG(1, 2))
	notes, others := store.NewCollection[int](s, "notes", 1), store.NewCollection[int](s, "notes2", 1)
	mirror, err := store.NewMirror(t.Context(), notes, store.Whole)
	labtest.Must(t, err)
	labtest.Background(t, mirror.Run)
	revision := commit(t, s, notes.Put("0", 0))
	for i := range 300 {
		key, earlier := fmt.Sprint(dice.IntN(12)), max(revision-dice.Int64N(4), 1)
		record, err := notes.Get(t.Context(), key)
		labtest.Must(t, err)
		conditions := []store.TxnOp{{}, notes.Unchanged(key, record.Revision), notes.Unchanged(key, 0), notes.Exists(key), notes.NoneWrittenAfter(earlier)}
		writes := []store.TxnOp{notes.Put(key, i), notes.Put(key, i), notes.Delete(key), notes.DeleteRange(store.Prefix(key)), {}}
		committed, err := s.Commit(t.Context(), conditions[dice.IntN(5)], writes[dice.IntN(5)], []store.TxnOp{{}, others.Put(key, i)}[dice.IntN(2)])
		revision = max(revision, committed)
		now, _ := notes.List(t.Context(), store.Range{From: key}, 3)
		then, _ := notes.At(earlier).List(t.Context(), store.Range{}, 100)
		answers = append(answers, fmt.Sprint(record, committed, err, now, then))
	}
	last := commit(t, s, notes.Put("last", 1))
	labtest.Eventually(t, "the mirror has the last write", func() bool { return mirror.Revision() == last })
	return append(answers, fmt.Sprint(mirror.All()))
}

func TestAStoreInMemoryAnswersAsEtcdDoes(t *testing.T) {
	want := playWrites(t, store.Config{DataDir: t.TempDir()})
	for i, got := range playWrites(t, store.Config{InMemory: true}) {
		if got != want[i] {
			t.Fatalf("answer %d is %s, and etcd's %s", i, got, want[i])
		}
	}
}
