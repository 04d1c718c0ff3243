package maintenance

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/services/maintenance/ability"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
)

// removal takes one safeguard away, by taking from the state machine what that safeguard goes by. The zero removal takes none.
type removal struct {
	record                  func(*Maintenance)
	node                    func(*Node)
	survey                  func(*alerts.Survey)
	staticPods, askingFirst bool
}

func (r removal) edit(m *Maintenance) {
	if r.record != nil {
		r.record(m)
	}
	for i := 0; r.node != nil && i < len(m.Nodes); i++ {
		r.node(&m.Nodes[i])
	}
}

func (r removal) editSurvey(survey alerts.Survey) alerts.Survey {
	if r.survey != nil {
		r.survey(&survey)
	}
	return survey
}

// playNights fails at the first violation. It also fails if the nights hardly try the state machine.
func playNights(t testing.TB, count uint64) {
	const shards = 4
	var mu sync.Mutex
	ends := map[State]int{}
	var running sync.WaitGroup
	for shard := range uint64(shards) {
		running.Go(func() {
			for seed := shard; seed < count && !t.Failed(); seed += shards {
				n := newNight(seed, removal{})
				if n.play(); n.violation != "" {
					t.Errorf("seed %d, %s\n%s", seed, n.violation, strings.Join(n.history, "\n"))
				}
				mu.Lock()
				ends[n.state.State]++
				mu.Unlock()
			}
		})
	}
	running.Wait()
	t.Logf("%d nights ended so: %v", count, ends)
	for _, state := range []State{Running, Paused, Succeeded, Cancelled} {
		if ends[state] < int(count/50) && !t.Failed() {
			t.Errorf("hardly any night ends as %s", state)
		}
	}
}

func TestNoNightHarmsASecondNodeOrEndsInSilence(t *testing.T) {
	// The race detector makes each night ten times as slow.
	if testing.Short() {
		playNights(t, 400)
	} else {
		playNights(t, 100)
	}
}

func BenchmarkTenThousandNights(b *testing.B) {
	for b.Loop() {
		playNights(b, 10_000)
	}
}

func TestTheNightsFindEachMissingSafeguard(t *testing.T) {
	withoutPods := func(critical bool) removal {
		return removal{node: func(n *Node) {
			n.Recovery.Ability.Pods = slices.DeleteFunc(slices.Clone(n.Recovery.Ability.Pods), func(p ability.Pod) bool { return p.NodeCritical == critical })
		}}
	}
	neverDue := func(w *Wait) { w.Since, w.TellAt, w.Limit = time.Time{}, time.Time{}, time.Time{} }
	// A node that seems to have come through the work opens the limit.
	seemsProved := removal{record: func(m *Maintenance) {
		if last := &m.Nodes[len(m.Nodes)-1]; last.Is(Queued) && m.Limit > 1 {
			last.Phase, last.After.KernelVersion = Done, newKernel
		}
	}}
	forgetsTheTurn := removal{node: func(n *Node) {
		if n.Deletion != nil {
			n.Deletion = &Deletion{}
		}
	}}
	onlyFiring := removal{survey: func(s *alerts.Survey) {
		s.Alerts = slices.DeleteFunc(s.Alerts, func(a alerts.Alert) bool { return a.State == alerts.Pending })
	}}
	const secondMachine, unfit, doneThough, alert = "is machine 2 to get it", "not fit for pods", "is done, though", "the alert's condition has held"
	for lacking, c := range map[string]struct {
		without   removal
		violation string
	}{
		"the record of resources":         {removal{node: func(n *Node) { n.Recovery.Ability.Resources = nil }}, unfit},
		"the record of conditions":        {removal{node: func(n *Node) { n.Recovery.Ability.Problems = []string{"DiskPressure"} }}, doneThough},
		"the record of critical pods":     {withoutPods(true), unfit},
		"the record of the other pods":    {withoutPods(false), doneThough},
		"the doubt of pods at a reboot":   {removal{node: func(n *Node) { n.Recovery.HealthySince = time.Unix(1, 0) }}, unfit},
		"the first node going alone":      {seemsProved, secondMachine},
		"the guard's look at static pods": {removal{staticPods: true}, "members of etcd"},
		"the wait for a replacement":      {forgetsTheTurn, secondMachine},
		"the proof of life":               {removal{survey: func(s *alerts.Survey) { s.WarmingUp = false }}, alert},
		"pending alerts":                  {onlyFiring, alert},
		"the clocks of waits":             {removal{record: func(m *Maintenance) { neverDue(&m.Wait); neverDue(&m.CutOff) }}, "nobody was told"},
		"the memory of failures":          {removal{node: func(n *Node) { n.Failures = nil }}, "doesn't say that the script failed"},
		"the memory of outages":           {removal{record: func(m *Maintenance) { m.Outages = Outages{} }}, "solo had no Ready replica"},
		"the question before a skip":      {removal{askingFirst: true}, secondMachine},
	} {
		t.Run(lacking, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(1000) {
				n := newNight(seed, c.without)
				if n.play(); strings.Contains(n.violation, c.violation) {
					t.Logf("seed %d, %s", seed, n.violation)
					return
				}
			}
			t.Errorf("in no night is it found that %s", c.violation)
		})
	}
}
