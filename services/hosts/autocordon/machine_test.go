package autocordon

import (
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

const after = time.Minute

var now = time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)

func yes() bool { return true }
func no() bool  { return false }

// Each of these edits what is observed of a healthy node without a hold or an episode.
func failing(o *observation)    { o.failure, o.healthy = "Check disk fails.", false }
func silent(o *observation)     { o.healthy = false }
func held(o *observation)       { o.node.Holds = []cluster.Hold{{Holder: holder}} }
func inEpisode(o *observation)  { o.episode = episode{"a", o.node.UID} }
func deleted(o *observation)    { o.node = nil }
func registered(o *observation) { o.node.UID = "another" }
func atLimit(o *observation)    { o.atLimit = yes }
func frozen(o *observation)     { o.frozen = true }
func schedulesAlone(o *observation) {
	o.objections = objecting(disruption.Objections{LastSchedulable: true})
}
func peerIsOut(o *observation) {
	o.objections = objecting(disruption.Objections{Peers: make([]disruption.MemberStatus, 1)})
}
func reserved(o *observation) { o.reserved = true }

func objecting(objections disruption.Objections) func() disruption.Objections {
	return func() disruption.Objections { return objections }
}

type edits = []func(*observation)

func observe(edits edits) observation {
	o := observation{node: clustertest.New("a").Node("a").NodeState, healthy: true, atLimit: no, objections: objecting(disruption.Objections{})}
	for _, edit := range edits {
		edit(&o)
	}
	return o
}

func TestWhatIsDoneAboutANodeAtOnceAndAfterTheDelay(t *testing.T) {
	for name, c := range map[string]struct {
		is           edits
		first, later action
	}{
		"healthy":                         {nil, noAction, noAction},
		"failing":                         {edits{failing}, noAction, cordon},
		"failing, in a freeze":            {edits{failing, frozen}, noAction, noAction},
		"failing, at the limit":           {edits{failing, atLimit}, noAction, noAction},
		"failing, and the last node":      {edits{failing, schedulesAlone}, noAction, noAction},
		"failing, and a member is out":    {edits{failing, peerIsOut}, noAction, noAction},
		"reserved just before a crash":    {edits{failing, reserved}, release, release},
		"failing, and deleted":            {edits{failing, deleted}, noAction, noAction},
		"cordoned, still failing":         {edits{failing, held, inEpisode}, noAction, noAction},
		"cordoned just before a crash":    {edits{failing, held}, beginEpisode, beginEpisode},
		"cordoned, and its agent is gone": {edits{silent, held, inEpisode}, noAction, noAction},
		"cordoned, and recovered":         {edits{held, inEpisode}, noAction, uncordon},
		"uncordoned by a person":          {edits{failing, inEpisode}, noAction, noAction},
		"that, and recovered":             {edits{inEpisode}, noAction, endEpisode},
		"deleted in an episode":           {edits{inEpisode, deleted}, endEpisode, endEpisode},
		"registered anew in an episode":   {edits{inEpisode, registered}, endEpisode, endEpisode},
	} {
		started, first := advance(timers{}, observe(c.is), after, now)
		_, early := advance(started, observe(c.is), after, now.Add(after-time.Second))
		_, later := advance(started, observe(c.is), after, now.Add(after))
		if first != c.first || early != c.first || later != c.later {
			t.Errorf("%s: got %q, %q and %q; want %q and then %q", name, first, early, later, c.first, c.later)
		}
	}
}

func TestABreakStartsTheDelayAgain(t *testing.T) {
	for want, c := range map[action]struct{ steady, between edits }{
		cordon:   {edits{failing}, nil},
		uncordon: {edits{held, inEpisode}, edits{silent, held, inEpisode}},
	} {
		running, _ := advance(timers{}, observe(c.steady), after, now)
		running, _ = advance(running, observe(c.between), after, now.Add(time.Second))
		running, early := advance(running, observe(c.steady), after, now.Add(after))
		if _, later := advance(running, observe(c.steady), after, now.Add(2*after)); early != noAction || later != want {
			t.Errorf("got %q and then %q, want %q only then", early, later, want)
		}
	}
}

func TestAFailedCordonIsNotTriedAgainAtOnce(t *testing.T) {
	failed := timers{failingSince: now.Add(-time.Hour), retryAt: now.Add(retryAfter)}
	failed, early := advance(failed, observe(edits{failing}), after, now)
	if _, later := advance(failed, observe(edits{failing}), after, now.Add(retryAfter)); early != noAction || later != cordon {
		t.Errorf("got %q and then %q", early, later)
	}
}

func TestTheCordonStatusOfAFailingNode(t *testing.T) {
	for want, is := range map[CordonStatus]edits{Pending: nil, Cordoned: {held, atLimit}, UncordonedByUser: {inEpisode, atLimit}, AtLimit: {atLimit, schedulesAlone}, LastNode: {schedulesAlone}, MemberOut: {peerIsOut}} {
		if got := observe(is).cordonStatus(after); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := observe(nil).cordonStatus(0); got != Advised {
		t.Errorf("with automatic cordons off it is %s", got)
	}
}

func TestTheLimitIsACountOrAShareThatRoundsUp(t *testing.T) {
	c := clustertest.New("b", "c")
	c.SetNode("a", clustertest.Holds(cluster.Hold{Kind: holder.Kind, Holder: holder}))
	c.SetNode("d", clustertest.Cordoned)
	for limit, want := range map[string]bool{"1": true, "2": false, "25%": true, "26%": false} {
		s := &Service{model: c.Model, config: Config{Max: limit}}
		if s.atLimit() != want {
			t.Errorf("with one automatic cordon among four nodes, %s gives %t", limit, !want)
		}
	}
}
