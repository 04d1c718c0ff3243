package controller

import (
	"context"
	"time"

	"github.com/nodeyard/nodeyard/services/store"
)

const (
	retentionInterval = time.Hour
	packingInterval   = 30 * time.Second
)

// Retention is the controller that removes history once it is older than keep. It looks once an hour.
func Retention(name string, history store.History, keep time.Duration) Controller {
	return periodic(name+" retention", retentionInterval, func(ctx context.Context, now time.Time) error {
		return history.RemoveBefore(ctx, now.Add(-keep))
	})
}

// Packing is the controller that compresses history once it is older than after.
func Packing(name string, history store.History, after time.Duration) Controller {
	return periodic(name+" packing", packingInterval, func(ctx context.Context, now time.Time) error {
		return history.Pack(ctx, now.Add(-after))
	})
}

func periodic(name string, interval time.Duration, pass func(ctx context.Context, now time.Time) error) Controller {
	return Controller{
		Name: name, Keys: func() []string { return []string{"all"} }, Resync: interval,
		NewReconciler: Stateless(func(ctx context.Context, work *Work, _ string) (time.Duration, error) {
			return 0, pass(ctx, work.Clock.Now())
		}),
	}
}
