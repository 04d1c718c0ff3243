package controller_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

// fixture runs one controller in a synctest bubble, whose clock is fake and moves only when all goroutines wait.
type fixture struct {
	controller.Controller
	changes background.Signal
	term    term
	started time.Time

	mu   sync.Mutex
	keys []string
	log  []string
}

type term struct{ lapsed atomic.Bool }

func (t *term) Valid() bool      { return !t.lapsed.Load() }
func (*term) Fence() store.TxnOp { return store.TxnOp{} }

func (f *fixture) note(what string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.log = append(f.log, fmt.Sprint(what, "@", time.Since(f.started)))
}

func (f *fixture) list(keys ...string) {
	f.mu.Lock()
	f.keys = keys
	f.mu.Unlock()
	f.changes.Notify()
	synctest.Wait()
}

func (f *fixture) want(t *testing.T, want string) {
	t.Helper()
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	if got := strings.Join(f.log, " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

type reconcile = func(ctx context.Context, work *controller.Work, key string) (time.Duration, error)

type withCleanup struct {
	controller.Reconciler
	f *fixture
}

func (r withCleanup) Cleanup(_ context.Context, key string) { r.f.note("cleanup-" + key) }

func (f *fixture) start(t *testing.T, reconcile reconcile) (stop func()) {
	f.started, f.Watch = time.Now(), []*background.Signal{&f.changes}
	f.Keys = func() []string {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.keys
	}
	f.NewReconciler = func(work *controller.Work) controller.Reconciler {
		return withCleanup{controller.Stateless(reconcile)(work), f}
	}
	return run(t, &f.term, f.Controller)
}

func run(t *testing.T, term controller.Term, c controller.Controller) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { controller.Run(ctx, clock.RealClock{}, term, c) })
	synctest.Wait()
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

func TestWhenAKeyIsReconciled(t *testing.T) {
	failure := errors.New("no answer")
	for name, c := range map[string]struct {
		resync, requeueAfter time.Duration
		errs                 []error
		want                 string
	}{
		"once, if it asks for nothing": {want: "a@0s"},
		"when it asks":                 {requeueAfter: 8 * time.Second, want: "a@0s a@8s a@16s"},
		"at each resync":               {resync: 7 * time.Second, want: "a@0s a@7s a@14s"},
		"soon after a conflict":        {errs: []error{store.ErrConflict, store.ErrConflict}, want: "a@0s a@20ms a@40ms"},
		"with a backoff after errors":  {errs: slices.Repeat([]error{failure}, 6), want: "a@0s a@500ms a@1.5s a@3.5s a@7.5s a@12.5s a@17.5s"},
		"with a new backoff after a success": {
			requeueAfter: 9 * time.Second, errs: []error{failure, failure, nil, failure}, want: "a@0s a@500ms a@1.5s a@10.5s a@11s",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := &fixture{keys: []string{"a"}, Controller: controller.Controller{Resync: c.resync}}
				f.start(t, func(_ context.Context, _ *controller.Work, key string) (_ time.Duration, err error) {
					f.note(key)
					if len(c.errs) > 0 {
						err, c.errs = c.errs[0], c.errs[1:]
					}
					return c.requeueAfter, err
				})
				time.Sleep(19 * time.Second)
				f.want(t, c.want)
			})
		})
	}
}

func TestChangesAreDebouncedAndDoNotShortenABackoff(t *testing.T) {
	for want, err := range map[string]error{"a@0s a@10ms a@210ms a@410ms": nil, "a@0s a@500ms": errors.New("no answer")} {
		synctest.Test(t, func(t *testing.T) {
			f := &fixture{keys: []string{"a"}, Controller: controller.Controller{Debounce: 200 * time.Millisecond}}
			f.start(t, func(_ context.Context, _ *controller.Work, key string) (time.Duration, error) {
				f.note(key)
				return 0, err
			})
			for range 30 {
				time.Sleep(10 * time.Millisecond)
				f.list("a")
			}
			time.Sleep(time.Second)
			f.want(t, want)
		})
	}
}

func TestAKeyThatHangsOrFailsDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{keys: []string{"hangs", "fails", "works"}}
		f.start(t, func(ctx context.Context, _ *controller.Work, key string) (time.Duration, error) {
			switch key {
			case "hangs":
				<-ctx.Done()
			case "fails":
				return 0, errors.New("no answer")
			default:
				f.note(key)
			}
			return time.Second, nil
		})
		time.Sleep(2 * time.Second)
		f.want(t, "works@0s works@1s works@2s")
	})
}

func TestWorkersBoundsTheKeysUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{keys: []string{"a", "b", "c"}, Controller: controller.Controller{Workers: 1}}
		f.start(t, func(_ context.Context, _ *controller.Work, key string) (time.Duration, error) {
			f.note(key)
			time.Sleep(time.Second)
			return 0, nil
		})
		time.Sleep(time.Minute)
		f.want(t, "a@0s b@1s c@2s")
	})
}

func TestNothingIsReconciledWhileTheTermIsNotValid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{keys: []string{"a"}}
		f.term.lapsed.Store(true)
		f.start(t, func(_ context.Context, _ *controller.Work, key string) (time.Duration, error) {
			f.note(key)
			return 0, nil
		})
		time.Sleep(2900 * time.Millisecond)
		f.term.lapsed.Store(false)
		time.Sleep(time.Minute)
		f.want(t, "a@3s")
	})
}

func TestAJobThatReturnsHasItsKeyReconciled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{keys: []string{"a"}}
		var once sync.Once
		f.start(t, func(_ context.Context, work *controller.Work, key string) (time.Duration, error) {
			f.note(key)
			once.Do(func() { work.Go(func() { time.Sleep(3 * time.Second) }) })
			return 0, nil
		})
		time.Sleep(time.Minute)
		f.want(t, "a@0s a@3s")
	})
}

func TestAKeyIsCleanedUpAfterItsJobsHaveEnded(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(f *fixture, stop func())
		want string
	}{
		"when it is no longer listed": {func(f *fixture, _ func()) { f.list() }, "a@0s job-ended@1s cleanup-a@1s"},
		"when the term ends":          {func(_ *fixture, stop func()) { stop() }, "a@0s job-ended@1s cleanup-a@1s"},
		"before it starts anew":       {func(f *fixture, _ func()) { f.list(); f.list("a") }, "a@0s job-ended@1s cleanup-a@1s a@1s"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := &fixture{keys: []string{"a"}}
				var once sync.Once
				stop := f.start(t, func(ctx context.Context, work *controller.Work, key string) (time.Duration, error) {
					f.note(key)
					once.Do(func() {
						work.Go(func() {
							<-ctx.Done()
							time.Sleep(time.Second)
							f.note("job-ended")
						})
					})
					return 0, nil
				})
				c.end(f, stop)
				time.Sleep(time.Minute)
				f.want(t, c.want)
			})
		})
	}
}

// notedHistory notes how far back each removal reaches. Its first one fails.
type notedHistory struct {
	store.History
	*fixture
	tries int
}

func (h *notedHistory) RemoveBefore(_ context.Context, cutoff time.Time) error {
	h.note(fmt.Sprint("keep-", time.Since(cutoff)))
	if h.tries++; h.tries == 1 {
		return errors.New("the store is down")
	}
	return nil
}

func TestRetentionRemovesWhatHasExpiredOnceAnHourAndRetriesAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{started: time.Now()}
		run(t, controller.Unelected, controller.Retention("test", &notedHistory{fixture: f}, time.Second))
		time.Sleep(2 * time.Hour)
		f.want(t, "keep-1s@0s keep-1s@500ms keep-1s@1h0m0s keep-1s@2h0m0s")
	})
}

func TestAReconcileThatUnlistsItsKeyKeepsItsContextUntilItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{keys: []string{"a"}}
		f.start(t, func(ctx context.Context, _ *controller.Work, _ string) (time.Duration, error) {
			time.Sleep(time.Second)
			f.note(fmt.Sprint(ctx.Err()))
			return 0, nil
		})
		f.list()
		time.Sleep(time.Minute)
		f.want(t, "<nil>@1s cleanup-a@1s")
	})
}

func TestAListThatEndsAfterTheTermBringsNoKeyBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{started: time.Now()}
		var listings atomic.Int64
		ctx, cancel := context.WithCancel(t.Context())
		var reconciler controller.Func = func(ctx context.Context, _ string) (time.Duration, error) { return time.Second, ctx.Err() }
		time.AfterFunc(1500*time.Millisecond, cancel)
		controller.Run(ctx, clock.RealClock{}, controller.Unelected, controller.Controller{
			Resync: time.Second,
			Keys: func() []string {
				time.Sleep(time.Duration(listings.Add(1)-1) * 5 * time.Second)
				return []string{"a"}
			},
			NewReconciler: func(*controller.Work) controller.Reconciler { return withCleanup{reconciler, f} },
		})
		f.want(t, "cleanup-a@2s")
	})
}
