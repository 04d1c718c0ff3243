package memo_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodeyard/nodeyard/services/base/memo"
)

func TestAFetchIsCancelledWhenItsLastCallerLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, began := memo.NewCancelling[string, int](time.Minute), time.Now()
		stopped := make(chan time.Duration, 1)
		for _, patience := range []time.Duration{time.Second, 3 * time.Second} {
			go func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				_, _ = cache.Get(ctx, "page", func(ctx context.Context) (int, error) {
					<-ctx.Done()
					stopped <- time.Since(began)
					return 0, ctx.Err()
				})
			}()
			synctest.Wait()
		}
		if after := <-stopped; after != 3*time.Second {
			t.Errorf("the fetch stopped after %s", after)
		}
		if got, err := cache.Get(t.Context(), "page", func(context.Context) (int, error) { return 7, nil }); got != 7 || err != nil {
			t.Errorf("the next caller gets %d, %v", got, err)
		}
	})
}
