package store_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

func TestAMigrationRewritesEachRecordUnderWayOnce(t *testing.T) {
	t.Parallel()
	s := storetest.Scope(t)
	older := store.NewCollection[job](s, "jobs", 2)
	commit(t, s, older.Put("running", job{Note: "old", Tasks: []task{{Name: "kept"}}}), older.Put("ended", job{Note: "over"}))
	migration := store.Migration[job, task, job]{
		Journal:  "jobs",
		Items:    func(j *job) *[]task { return &j.Tasks },
		UnderWay: func(j *job) bool { return j.Note != "over" },
		Upgrade: func(j job) (job, []store.TxnOp) {
			j.Note += ", migrated"
			return j, nil
		},
	}
	for range 2 {
		labtest.Must(t, migration.Run(t.Context(), s))
	}
	jobs := openJobs(t, s)
	if running, ended := getJob(t, jobs, "running").Value, getJob(t, jobs, "ended").Value; running.Note != "old, migrated" || len(running.Tasks) != 1 || ended.Note != "over" {
		t.Errorf("got %+v and %+v", running, ended)
	}
}

func TestAMigrationIsTriedAtEachStartUntilItSucceeds(t *testing.T) {
	t.Parallel()
	etcd := labtest.StartEtcd(t)
	_, err := etcd.Client().Put(t.Context(), "/nodeyard/a/format", "2")
	labtest.Must(t, err)
	var tries int
	for _, outcome := range []error{errors.New("cut short"), nil, nil} {
		s := open(t, store.Config{Endpoints: []string{etcd.Endpoint}}, "a")
		got := s.AfterUpgrade(t.Context(), func() error {
			tries++
			return outcome
		})
		if !errors.Is(got, outcome) {
			t.Errorf("got %v, want %v", got, outcome)
		}
	}
	if dump, _ := etcd.Dump(); tries != 2 || dump != fmt.Sprintln("/nodeyard/a/format", store.Format) {
		t.Errorf("after %d tries the store holds %s", tries, dump)
	}
}
