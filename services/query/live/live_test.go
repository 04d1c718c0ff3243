package live_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/query/live"
)

func TestFollowersHearOfRelevantChangesAtMostOnceAnInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var first, second background.Signal
		publisher := live.NewPublisher(&first, &second)
		go publisher.Run(t.Context())
		synctest.Wait()
		var relevant atomic.Bool
		tags := make(chan string, 100)
		go func() {
			_ = publisher.Follow(t.Context(), func(int64) bool { return relevant.Load() }, func(tag string) error {
				tags <- tag
				return nil
			})
		}()
		if tag := <-tags; publisher.Issued(tag) {
			t.Errorf("the first notification has the tag %q", tag)
		}

		for _, step := range []struct {
			name     string
			changes  []*background.Signal
			relevant bool
			want     int
		}{
			{"a burst within an interval", []*background.Signal{&first, &second, &first}, true, 1},
			{"no change", nil, true, 0},
			{"an irrelevant change", []*background.Signal{&first}, false, 0},
			{"the second source", []*background.Signal{&second}, true, 1},
		} {
			relevant.Store(step.relevant)
			for _, source := range step.changes {
				source.Notify()
				synctest.Wait()
			}
			time.Sleep(5 * live.Interval)
			if len(tags) != step.want {
				t.Fatalf("%s gave %d notifications, want %d", step.name, len(tags), step.want)
			}
			for range step.want {
				if tag := <-tags; !publisher.Issued(tag) || live.NewPublisher().Issued(tag) {
					t.Errorf("%s: the tag %q doesn't tell its publisher", step.name, tag)
				}
			}
		}
	})
}
