package embeds_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

func TestLinksMadeInParallelOnTwoReplicasStopAtTheLimit(t *testing.T) {
	scope := storetest.Scope(t)
	stored := store.NewCollection[embeds.Link](scope, "embeds", 1)
	for batch := range 9 {
		var puts []store.TxnOp
		for i := range 111 {
			id := fmt.Sprint(batch, "-", i)
			puts = append(puts, stored.Put(id, embeds.Link{ID: id, Expires: time.Now().Add(time.Hour)}))
		}
		_, err := scope.Commit(t.Context(), puts...)
		labtest.Must(t, err)
	}
	log := audit.New(audit.Config{Keep: time.Hour, Clock: clock.RealClock{}}, scope)
	labtest.Background(t, log.Run)
	var replicas [2]*embeds.Service
	var err error
	for i := range replicas {
		replicas[i], err = embeds.New(t.Context(), scope, access.Key{}, embeds.Portals{}, operation.Executor{Audit: log})
		labtest.Must(t, err)
		labtest.Background(t, replicas[i].Run)
	}

	admin := access.Caller{Name: "ana", Role: access.Admin, SignedIn: true}
	var creating sync.WaitGroup
	for i := range 12 {
		creating.Go(func() {
			_, err := replicas[i%2].Create(t.Context(), admin, embeds.Request{Spec: embeds.Spec{View: embeds.Nodes}})
			if err != nil && fault.From(err).Code != "too-many-links" {
				t.Error(err)
			}
		})
	}
	creating.Wait()
	if links, err := stored.List(t.Context(), store.Range{}, 2000); err != nil || len(links) != 1000 {
		t.Errorf("%d links are stored, %v", len(links), err)
	}
}
