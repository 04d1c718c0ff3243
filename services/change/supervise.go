package change

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Supervise runs work once for each key that active lists, from when the key appears until
// work returns. It asks again after each change, until ctx ends and all work has returned.
func (s *Signal) Supervise(ctx context.Context, active func() []string, work func(key string)) {
	var running sync.WaitGroup
	defer running.Wait()
	begun := sets.New[string]()
	s.Await(ctx, func() bool {
		current := sets.New(active()...)
		for key := range current.Difference(begun) {
			running.Go(func() { work(key) })
		}
		begun = current
		return false
	})
}

// Together runs loops side by side until all have returned.
func Together(ctx context.Context, loops ...func(context.Context)) {
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx) })
	}
	running.Wait()
}

// Every is the loop that runs a pass at once, and again after each pause.
func Every(pause time.Duration, pass func(context.Context)) func(context.Context) {
	return func(ctx context.Context) { wait.UntilWithContext(ctx, pass, pause) }
}
