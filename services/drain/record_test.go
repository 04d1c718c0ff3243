package drain_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

func (r *rig) holds() []cluster.Hold { return cluster.NewNodeState(r.ReadNode(r.node)).Holds }

func TestADrainAddsItsHoldToEarlierOnesAndLeavesItThere(t *testing.T) {
	r := newRig(t, labtest.Bare)
	r.Kubectl("cordon", r.node)
	r.service()
	labtest.Must(t, r.nodes.Cordon(t.Context(), ana, r.node, nodes.CordonRequest{Reason: "disk swap"}))
	r.ends(r.start(rules.Options{}), drain.Succeeded)
	again := r.ends(r.start(rules.Options{}), drain.Succeeded)

	var got []string
	for _, hold := range r.holds() {
		got = append(got, fmt.Sprintf("%s %s %q %s %t", hold.Kind, hold.By, hold.Reason, hold.ID, hold.ClaimedUntil.IsZero()))
	}
	want := []string{`tool kubectl ""  true`, `person ana "disk swap"  true`, `drain ana "patching" ` + again.ID + " true"}
	if !slices.Equal(got, want) {
		t.Errorf("the holds are %q, want %q", got, want)
	}
}

func TestCancelStopsEvictionsAndKeepsTheCordon(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.guarded("db", 1)
	d := r.start(stranding)
	r.awaitPod(d, "db-0", drain.Blocked)
	r.cancel(d)
	if _, err := r.drains.Cancel(t.Context(), ana, d.ID); !fault.Is(err, fault.Conflict) {
		t.Errorf("a second cancel gave %v", err)
	}

	// A later drain that skips the pod gives a stray eviction the time to show.
	asked := r.asked("db-0")
	r.DeleteBudget("db")
	r.ends(r.start(rules.Options{PodSelector: "app=none"}), drain.Succeeded)
	if r.asked("db-0") != asked || !r.ReadNode(r.node).Spec.Unschedulable {
		t.Error("the cancelled drain went on, or uncordoned")
	}
}

func TestTwoAdminsAtOnceGetOneDrain(t *testing.T) {
	t.Parallel()
	for _, separateStores := range []bool{false, true} {
		t.Run(fmt.Sprint("separate stores ", separateStores), func(t *testing.T) {
			first := newRig(t, labtest.Bare)
			first.Run(labtest.Managed(first.App("slow").Annotated(lab.StopAfter, "1h"), first.node))
			second := first
			if separateStores {
				second = rigFor(first.Pool, first.node)
			}
			first.service()
			second.service()

			results := make([]error, 6)
			var asking sync.WaitGroup
			for i := range results {
				asking.Go(func() { _, results[i] = []*rig{first, second}[i%2].try(rules.Options{}) })
			}
			asking.Wait()
			refusals := lo.Reject(results, func(err error, _ int) bool { return err == nil || fault.From(err).Code != "drain-running" })
			if len(refusals) != 5 || !slices.Contains(results, nil) || len(first.holds()) != 1 {
				t.Errorf("got %v, and holds %+v", results, first.holds())
			}
		})
	}
}

func TestAClaimLapsesWhenItsOwnerIsGoneAndTheCordonStays(t *testing.T) {
	laptop := newRig(t, labtest.Bare)
	laptop.config.ClaimFor = 6 * time.Second
	laptop.Run(labtest.Managed(laptop.App("slow").Annotated(lab.StopAfter, "1h"), laptop.node))
	other := rigFor(laptop.Pool, laptop.node)
	other.service()
	abandoned := laptop.start(rules.Options{})
	other.refused(rules.Options{}, fault.Conflict, "from another Nodeyard")
	claimed := laptop.holds()[0].ClaimedUntil
	labtest.Eventually(t, "the claim is renewed", func() bool { return laptop.holds()[0].ClaimedUntil.After(claimed) })

	laptop.stopActing()
	var takenOver *drain.Drain
	labtest.Eventually(t, "the claim has lapsed", func() bool {
		if !laptop.ReadNode(laptop.node).Spec.Unschedulable {
			t.Fatal("the cordon went with the claim")
		}
		takenOver, _ = other.try(rules.Options{})
		return takenOver != nil
	})
	laptop.act()
	laptop.ends(abandoned, drain.Failed, "from another Nodeyard")
	other.Script("slow", lab.StopAfter, "0s")
	other.ends(takenOver, drain.Succeeded)
}

func TestAStreamResumesAnywhereAndASlowOneHoldsUpNobody(t *testing.T) {
	r := newRig(t, labtest.Full)
	web := r.App("web").Annotated(lab.StartAfter, "100ms")
	r.Run(web.Deployment(4), web.Budget(1))
	r.Node()
	d := r.start(rules.Options{})
	labtest.Background(t, func(ctx context.Context) {
		_ = r.drains.Stream(ctx, d.ID, 0, func(drain.Event) error { <-ctx.Done(); return ctx.Err() })
	})
	stream := func(after int64) (events []drain.Event) {
		labtest.Must(t, r.drains.Stream(t.Context(), d.ID, after, func(e drain.Event) error { events = append(events, e); return nil }))
		for i, event := range events {
			if event.Seq != after+int64(i)+1 {
				t.Fatalf("after %d, event %d has number %d", after, i, event.Seq)
			}
		}
		return events
	}

	all := stream(0)
	if last := all[len(all)-1]; last.State != drain.Succeeded || last.Seq != r.ends(d, drain.Succeeded).Seq {
		t.Fatalf("the last event is %+v", last)
	}
	for after := range len(all) + 1 {
		if got := stream(int64(after)); len(got) != len(all)-after {
			t.Errorf("after %d came %d of %d events", after, len(got), len(all))
		}
	}
}

func TestFinishedDrainsExpireAndRunningOnesDoNot(t *testing.T) {
	r := newRig(t, labtest.Bare)
	r.config.Keep = time.Nanosecond
	finished := r.ends(r.start(rules.Options{}), drain.Succeeded)
	r.Run(labtest.Managed(r.App("slow").Annotated(lab.StopAfter, "1h"), r.node))
	running := r.start(rules.Options{})

	labtest.Background(t, func(ctx context.Context) {
		controller.Run(ctx, clock.RealClock{}, controller.Unelected, r.drains.Retention())
	})
	labtest.Eventually(t, "the finished drain is removed", func() bool {
		_, err := r.drains.Get(t.Context(), finished.ID)
		return fault.Is(err, fault.NotFound)
	})
	if events, err := r.drains.Events(t.Context(), finished.ID, 0); err != nil || len(events) > 0 {
		t.Errorf("%d of its events are left: %v", len(events), err)
	}
	r.awaitPod(running, "slow", drain.Terminating)
}
