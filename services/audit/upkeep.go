package audit

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodeyard/nodeyard/services/store"
)

const (
	countEvery  = 2 * time.Second
	expireEvery = time.Hour
)

// Run follows the log, posts its Events, counts refusals and removes old entries, until ctx ends.
func (l *Log) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { l.mirror.Run(ctx) })
	running.Go(func() { l.events.run(ctx) })
	running.Go(func() { wait.UntilWithContext(ctx, l.storeCounts, countEvery) })
	running.Go(func() { wait.UntilWithContext(ctx, l.expire, expireEvery) })
	running.Wait()
}

func (l *Log) storeCounts(ctx context.Context) {
	for _, entry := range l.refusals.take() {
		l.save(ctx, entry)
	}
}

func (l *Log) expire(ctx context.Context) {
	old := store.Span{To: store.IDFloor(time.Now().Add(-l.keep))}
	if _, err := l.store.Commit(ctx, l.entries.DeleteSpan(old)); err != nil && ctx.Err() == nil {
		slog.Warn("old audit entries could not be removed", "cause", err)
	}
}
