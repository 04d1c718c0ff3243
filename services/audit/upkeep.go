package audit

import (
	"context"
	"log/slog"
	"time"

	"github.com/nodeyard/nodeyard/services/change"
	"github.com/nodeyard/nodeyard/services/store"
)

const (
	countEvery  = 2 * time.Second
	expireEvery = time.Hour
)

// Run follows the log, posts its Events, counts refusals and removes old entries, until ctx ends.
func (l *Log) Run(ctx context.Context) {
	change.Together(ctx, l.mirror.Run, l.events.run, change.Every(countEvery, l.storeCounts), change.Every(expireEvery, l.expire))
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
