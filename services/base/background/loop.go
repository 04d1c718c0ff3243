// Package background runs loops until their context ends, and lets readers wait for a change without holding up the writer.
package background

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// All runs the functions concurrently, and returns when all have returned.
func All(ctx context.Context, loops ...func(context.Context)) {
	var running sync.WaitGroup
	for _, run := range loops {
		running.Go(func() { run(ctx) })
	}
	running.Wait()
}

// Every returns a function that calls pass at once, and again after each interval.
func Every(interval time.Duration, pass func(context.Context)) func(context.Context) {
	return func(ctx context.Context) { wait.UntilWithContext(ctx, pass, interval) }
}

// Sleep waits for d, and reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
