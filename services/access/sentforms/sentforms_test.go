package sentforms

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

var ana = access.Caller{Name: "ana"}

func formWith(key, day string) Form {
	return Form{Path: "/maintenances/new", Values: url.Values{KeyField: {key}, "day": {day}}}
}

// counting leads to /1 the first time that it is done, and then to /2.
func counting(count *atomic.Int32) Work {
	return func(context.Context) (string, error) { return fmt.Sprint("/", count.Add(1)), nil }
}

func TestOnlyTheSameFormOfTheSamePersonIsARepeat(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	s := New(storetest.Scope(t), clock)
	key := NewKey(clock.Now())
	var count atomic.Int32
	for _, sending := range []struct {
		name   string
		caller access.Caller
		form   Form
		want   string
	}{
		{"the first", ana, formWith(key, "Tue"), "/1"},
		{"the same", ana, formWith(key, "Tue"), "/1"},
		{"another value", ana, formWith(key, "Wed"), "/2"},
		{"shown anew", ana, formWith(NewKey(clock.Now()), "Tue"), "/3"},
		{"another person", access.Caller{Name: "omar"}, formWith(key, "Tue"), "/4"},
		{"no key", ana, Form{}, "/5"},
		{"no key again", ana, Form{}, "/6"},
		{"the first again", ana, formWith(key, "Tue"), "/1"},
	} {
		if got, err := s.Once(t.Context(), sending.caller, sending.form, counting(&count)); got != sending.want || err != nil {
			t.Errorf("%s leads to %q (%v), want %s", sending.name, got, err, sending.want)
		}
	}
}

func TestReplicasThatGetOneFormAtOnceDoItsWorkOnce(t *testing.T) {
	clock, scope := clocktesting.NewFakeClock(time.Now()), storetest.Scope(t)
	form := formWith(NewKey(clock.Now()), "Tue")
	var count atomic.Int32
	var replicas sync.WaitGroup
	for range 8 {
		replicas.Go(func() {
			if got, err := New(scope, clock).Once(t.Context(), ana, form, counting(&count)); got != "/1" || err != nil {
				t.Errorf("it leads to %q (%v)", got, err)
			}
		})
	}
	replicas.Wait()
}

func TestARefusedFormCanBeSentAgain(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	s, form := New(storetest.Scope(t), clock), formWith(NewKey(clock.Now()), "Tue")
	refusal := errors.New("refused")
	if _, err := s.Once(t.Context(), ana, form, func(context.Context) (string, error) { return "/0", refusal }); !errors.Is(err, refusal) {
		t.Errorf("the first gives %v", err)
	}
	if got, err := s.Once(t.Context(), ana, form, counting(&atomic.Int32{})); got != "/1" || err != nil {
		t.Errorf("the second leads to %q (%v)", got, err)
	}
}

func TestAFormIsRefusedBeforeItIsForgotten(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	s, old := New(storetest.Scope(t), clock), formWith(NewKey(clock.Now()), "Tue")
	var count atomic.Int32
	if _, err := s.Once(t.Context(), ana, old, counting(&count)); err != nil {
		t.Fatal(err)
	}
	clock.Step(8 * 24 * time.Hour)
	if _, err := s.Once(t.Context(), ana, formWith(NewKey(clock.Now()), "Tue"), counting(&count)); err != nil {
		t.Fatal(err)
	}
	if kept, err := s.sent.List(t.Context(), store.Range{}, 10); len(kept) != 1 || err != nil {
		t.Errorf("%d forms are kept (%v)", len(kept), err)
	}
	for _, form := range []Form{old, formWith("", "Tue"), formWith(NewKey(clock.Now().Add(48*time.Hour)), "Tue")} {
		if _, err := s.Once(t.Context(), ana, form, counting(&count)); !fault.Is(err, fault.Invalid) {
			t.Errorf("%v gives %v", form, err)
		}
	}
}
