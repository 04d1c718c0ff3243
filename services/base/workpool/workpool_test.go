package workpool_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodeyard/nodeyard/services/base/workpool"
)

func TestWhoGetsAPlaceAndWhen(t *testing.T) {
	// Each letter is a request of that caller. They arrive in order, at the same moment.
	for name, test := range map[string]struct {
		callers        string
		work, patience time.Duration
		want           string
	}{
		"a short wait is no refusal":           {"aaaa", time.Second, time.Hour, "a@0s a@0s a@1s a@1s"},
		"past the queue it refuses at once":    {"aaaaa", time.Second, time.Hour, "a@0s a@0s a@1s a@1s busy@0s"},
		"the wait is bounded":                  {"aaa", time.Minute, time.Hour, "a@0s a@0s busy@5s"},
		"one caller can't keep another out":    {"aaaaab", time.Minute, time.Hour, "a@0s a@0s busy@5s busy@5s busy@0s b@0s"},
		"all together have only so many":       {"abcd", time.Second, time.Hour, "a@0s b@0s c@0s d@1s"},
		"a newcomer is ahead of a long queue":  {"aaaabbc", time.Second, time.Hour, "a@0s a@0s a@1s a@2s b@0s b@1s c@1s"},
		"one who leaves while waiting is gone": {"aaa", time.Minute, time.Second, "a@0s a@0s left@1s"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool := workpool.New("plans", workpool.Limits{Places: 3, PlacesPerCaller: 2, WaitingPerCaller: 2, Wait: 5 * time.Second})
				// The second round shows that every place was given back.
				for range 2 {
					got, want := arrive(t.Context(), pool, test.callers, test.work, test.patience), strings.Fields(test.want)
					if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
						t.Errorf("got %v", got)
					}
				}
			})
		})
	}
}

func arrive(ctx context.Context, pool *workpool.Pool, callers string, work, patience time.Duration) []string {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	defer time.AfterFunc(patience, leave).Stop()
	began, outcomes := time.Now(), make([]string, len(callers))
	var requests sync.WaitGroup
	for i, caller := range strings.Split(callers, "") {
		requests.Go(func() {
			note := func(what string) { outcomes[i] = fmt.Sprint(what, "@", time.Since(began)) }
			err := pool.Do(ctx, caller, func() error {
				note(caller)
				time.Sleep(work)
				return nil
			})
			if err != nil && ctx.Err() != nil {
				note("left")
			} else if err != nil {
				note("busy")
			}
		})
		synctest.Wait()
	}
	requests.Wait()
	return outcomes
}
