package store_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

type job struct {
	Note  string         `json:"note,omitempty"`
	Marks map[string]int `json:"marks,omitempty"`
	Ended time.Time      `json:"ended,omitzero"`
	Tasks []task         `json:"tasks"`
}

type task struct {
	Name  string `json:"name"`
	Tries int    `json:"tries,omitempty"`
}

type jobs = store.Journal[job, task, job]

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func openJobs(t *testing.T, s *store.Scope) *jobs {
	t.Helper()
	j, err := store.NewJournal(t.Context(), s, store.JournalConfig[job, task, job]{
		Name: "jobs", Items: func(j *job) *[]task { return &j.Tasks }, Digest: store.Whole[job],
		Heading: func(j *job) store.Heading { return store.Heading{Ended: j.Ended} },
		Final:   func(j *job) bool { return !j.Ended.IsZero() },
	})
	labtest.Must(t, err)
	labtest.Background(t, j.Run)
	return j
}

func getJob(t *testing.T, j *jobs, id string) store.Entry[job] {
	t.Helper()
	entry, err := j.Get(t.Context(), id)
	labtest.Must(t, err)
	return entry
}

func writeJob(t *testing.T, s *store.Scope, j *jobs, entry store.Entry[job], value job) store.Entry[job] {
	t.Helper()
	next, ops := j.Write(entry, value)
	next.Revision = commit(t, s, ops...)
	labtest.Eventually(t, "the mirror has the write", func() bool {
		mirrored, _ := j.Digest(entry.Key)
		return cmp.Equal(mirrored, value)
	})
	return next
}

func TestAfterAnyStepsEveryReaderHasWhatWasWritten(t *testing.T) {
	t.Parallel()
	s := storetest.Scope(t)
	j := openJobs(t, s)
	random := rand.New(rand.NewPCG(1, 1))
	entry, value := getJob(t, j, "a"), job{Tasks: []task{{Name: "first"}}}
	for i := range 130 {
		// The edits are in place, so that a step which compared shared memory would miss them.
		switch random.IntN(6) {
		case 0:
			value.Note, value.Marks = fmt.Sprint(i), map[string]int{fmt.Sprint(i): i}
		case 1:
			value.Note, value.Marks = "", nil
		case 2:
			value.Tasks = append(value.Tasks, task{Name: fmt.Sprint(i)}, task{})
		case 3:
			value.Tasks = value.Tasks[:max(len(value.Tasks)-1, 1)]
		default:
			value.Tasks[random.IntN(len(value.Tasks))].Tries = random.IntN(3)
		}
		next, ops := j.Write(entry, value)
		next.Revision = commit(t, s, ops...)
		j.WaitFor(t.Context(), next.Revision)
		read := getJob(t, j, "a")
		if diff := cmp.Diff(value, read.Value); diff != "" {
			t.Fatalf("step %d (-written +store):\n%s", i, diff)
		}
		mirrored, _ := j.Digest("a")
		if diff := cmp.Diff(value, mirrored); diff != "" {
			t.Fatalf("step %d (-written +mirror):\n%s", i, diff)
		}
		entry = []store.Entry[job]{next, read}[i%2]
	}
	if loaded, _ := openJobs(t, s).Digest("a"); !cmp.Equal(loaded, value) {
		t.Errorf("a new replica has %+v, want %+v", loaded, value)
	}
}

func TestAStepHoldsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	etcd := labtest.StartEtcd(t)
	s := open(t, store.Config{Endpoints: []string{etcd.Endpoint}}, "a")
	j := openJobs(t, s)
	value := job{Note: "unchanged", Tasks: slices.Repeat([]task{{Name: "same"}}, 1000)}
	entry := writeJob(t, s, j, getJob(t, j, "k"), value)
	value.Tasks[500].Tries = 1
	writeJob(t, s, j, entry, value)
	const want = `/nodeyard/a/jobs/k/step-001 {"format":3,"data":{"length":1000,"items":{"500":{"name":"same","tries":1}}}}`
	if dump, _ := etcd.Dump(); !strings.Contains(dump, want) {
		t.Errorf("the store ends with %s", dump[len(dump)-200:])
	}
}

func TestAWriteFromAnOutdatedEntryConflicts(t *testing.T) {
	t.Parallel()
	s := storetest.Scope(t)
	j := openJobs(t, s)
	for id, overtake := range map[string]func(store.Entry[job]){
		"step":   func(e store.Entry[job]) { writeJob(t, s, j, e, job{Note: "first"}) },
		"end":    func(e store.Entry[job]) { writeJob(t, s, j, e, job{Ended: noon}) },
		"delete": func(e store.Entry[job]) { commit(t, s, j.Delete(e.Key)...) },
		"archive": func(e store.Entry[job]) {
			writeJob(t, s, j, e, job{Ended: noon})
			labtest.Must(t, j.Pack(t.Context(), noon.Add(time.Hour)))
		},
	} {
		entry := writeJob(t, s, j, getJob(t, j, id), job{})
		overtake(entry)
		for _, late := range []job{{Note: "late"}, {Ended: noon}} {
			_, ops := j.Write(entry, late)
			if _, err := s.Commit(t.Context(), ops...); !errors.Is(err, store.ErrConflict) {
				t.Errorf("after another's %s, writing %+v gives %v", id, late, err)
			}
		}
	}
}

func TestAnArchivedRecordLeavesMemoryAndIsStillReadExpiredAndReplaced(t *testing.T) {
	t.Parallel()
	s := storetest.Scope(t)
	j := openJobs(t, s)
	values := map[string]job{"old": {Ended: noon, Tasks: []task{{Name: "a"}}}, "again": {Ended: noon.Add(time.Minute)}, "recent": {Ended: noon.Add(time.Hour)}, "running": {}}
	for id, value := range values {
		writeJob(t, s, j, getJob(t, j, id), value)
	}
	labtest.Must(t, j.Pack(t.Context(), noon.Add(time.Hour)))
	for _, replica := range []*jobs{j, openJobs(t, s)} {
		for id, value := range values {
			heading, _ := replica.Heading(id)
			_, inMemory := replica.Digest(id)
			if heading != (store.Heading{ID: id, Ended: value.Ended}) || inMemory != (id == "recent" || id == "running") || !cmp.Equal(getJob(t, replica, id).Value, value) {
				t.Errorf("%s has the heading %+v, and in memory is %t", id, heading, inMemory)
			}
		}
	}
	if getJob(t, j, "old/archived").Revision != 0 {
		t.Error("a part of a record passes for a record")
	}

	writeJob(t, s, j, getJob(t, j, "again"), job{Note: "second run"})
	labtest.Must(t, j.RemoveBefore(t.Context(), noon.Add(time.Hour)))
	left := store.IDs(openJobs(t, s).Headings(func(store.Heading) bool { return true }))
	if !slices.Equal(left, []string{"running", "recent", "again"}) || getJob(t, j, "old").Revision != 0 || getJob(t, j, "again").Value.Note != "second run" {
		t.Errorf("%v are left", left)
	}
}

func TestADamagedRecordIsReportedAndKeepsNoJournalFromOpening(t *testing.T) {
	t.Parallel()
	s := storetest.Scope(t)
	commit(t, s, store.NewCollection[job](s, "jobs", 2).Put("sound", job{}), store.NewCollection[string](s, "jobs", 2).Put("damaged", "no job"))
	j := openJobs(t, s)
	_, err := j.Get(t.Context(), "damaged")
	if _, found := j.Digest("sound"); !found || !store.IsDamaged(err) || s.Health().Unreadable != 1 {
		t.Errorf("got %v and %+v", err, s.Health())
	}
}
