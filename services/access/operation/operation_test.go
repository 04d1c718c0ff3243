package operation_test

import (
	"context"
	"strings"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
)

func TestAChangeIsAuthorizedThenRecorded(t *testing.T) {
	etcd, err := store.Open(t.Context(), store.Config{DataDir: t.TempDir()})
	labtest.Must(t, err)
	t.Cleanup(etcd.Close)
	operator := access.Caller{Name: "omar", Role: access.Operator, SignedIn: true}

	for _, test := range []struct {
		name     string
		caller   access.Caller
		readOnly bool
		reason   string
		// wantCode is empty if the change is made, and wantEntry if nothing is stored.
		wantCode, wantEntry string
	}{
		{name: "allowed", caller: operator, reason: strings.Repeat("é", audit.MaxReasonLength), wantEntry: "omar succeeded"},
		{name: "role too low", caller: access.Caller{Name: "vera", Role: access.Viewer, SignedIn: true}, wantCode: "forbidden", wantEntry: "vera refused"},
		{name: "read-only server", caller: operator, readOnly: true, wantCode: "read-only", wantEntry: "omar refused"},
		{name: "reason too long", caller: operator, reason: strings.Repeat("x", audit.MaxReasonLength+1), wantCode: "too-long", wantEntry: "omar refused"},
		{name: "not signed in", caller: access.Caller{Name: "anonymous", Role: access.Viewer}, wantCode: "sign-in-required"},
	} {
		t.Run(test.name, func(t *testing.T) {
			scope, err := etcd.Cluster(t.Context(), test.name)
			labtest.Must(t, err)
			log := audit.New(audit.Config{Keep: time.Hour, Clock: clocktesting.NewFakeClock(time.Now())}, scope)
			labtest.Background(t, log.Run)
			executor := operation.Executor{Policy: access.Policy{ReadOnly: test.readOnly}, Audit: log}

			request, hangUp := context.WithCancel(t.Context())
			hangUp()
			acted := false
			err = executor.Do(request, test.caller, access.Operate, audit.Change{Action: "cordon", Reason: test.reason}, func(ctx context.Context) error {
				acted = true
				if _, bounded := ctx.Deadline(); !bounded || ctx.Err() != nil {
					t.Error("the change has no deadline, or ends with its request")
				}
				return nil
			})

			code := ""
			if err != nil {
				code = fault.From(err).Code
			}
			if code != test.wantCode || acted != (test.wantCode == "") {
				t.Errorf("got %v, and acted is %t", err, acted)
			}
			var entries []string
			stored, _, err := log.Search(t.Context(), audit.Query{}, store.Page{Limit: 10})
			labtest.Must(t, err)
			for _, entry := range stored {
				entries = append(entries, entry.Actor+" "+string(entry.Outcome))
			}
			if got := strings.Join(entries, ", "); got != test.wantEntry {
				t.Errorf("the log has %q, want %q", got, test.wantEntry)
			}
		})
	}
}
