package audit

import (
	"context"
	"time"

	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	storeCountsEvery = 2 * time.Second
	indexEvery       = time.Minute
)

// Run stores the counts of refusals, packs and indexes entries and removes old ones, until ctx ends.
// Every replica does so, since each has refusals of its own and a read-only one is never elected.
func (l *Log) Run(ctx context.Context) {
	counts := controller.Controller{
		Name: "audit refusals", Resync: storeCountsEvery,
		Keys:          func() []string { return []string{"counts"} },
		NewReconciler: func(*controller.Work) controller.Reconciler { return controller.Func(l.storeCounts) },
	}
	index := controller.Controller{
		Name: "audit index", Resync: indexEvery,
		Keys:          func() []string { return []string{"segments"} },
		NewReconciler: func(*controller.Work) controller.Reconciler { return controller.Func(l.updateIndex) },
	}
	controller.Run(ctx, l.config.Clock, controller.Unelected, counts, index,
		controller.Retention("audit", history{l}, l.config.Keep), controller.Packing("audit", history{l}, store.PackAfter))
}

func (l *Log) storeCounts(ctx context.Context, _ string) (time.Duration, error) {
	for _, entry := range l.refusals.takeUnstored(l.config.Clock.Now()) {
		l.save(ctx, entry)
	}
	return 0, nil
}
