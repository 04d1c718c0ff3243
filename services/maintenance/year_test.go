package maintenance_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

const day = 24 * time.Hour

// The window is on four nights a week, in a zone that changes its clocks.
var weeknights = window.Window{Days: []string{"mon", "tue", "wed", "thu"}, Start: "22:00", End: "03:00", TimeZone: "Europe/Berlin"}

// year runs the real state machines of a policy and of its maintenances, and holds them against the truth of their world.
type year struct {
	maintenance.YearWorld
	dice   *rand.Rand
	weekly window.Weekly
	state  policy.State
	// forgets takes a safeguard away, by taking from the policy what that goes by. It may be nil.
	forgets func(*year, *policy.Observation)

	freezes freeze.Set
	results map[types.UID]action.Result
	// hasBadPatch is set from a bad release until its repair.
	hasBadPatch bool

	violation string
	// started and reported have the windows with a maintenance, and those that were said to have had none, by when they close.
	started, reported sets.Set[time.Time]
	lastTurn          map[string]time.Time
	counts            map[string]int
}

func newYear(seed uint64) *year {
	y := &year{
		dice: rand.New(rand.NewPCG(seed, 2)), started: sets.New[time.Time](), reported: sets.New[time.Time](),
		lastTurn: map[string]time.Time{}, counts: map[string]int{},
	}
	y.YearWorld = maintenance.NewYearWorld(seed, y.judgeBeginning)
	y.weekly, _ = weeknights.Check()
	request := maintenance.Request{
		LabelSelector: "!none", Window: &weeknights, AfterDrain: maintenance.RunAction, Action: "patch", MaxUnavailable: new(intstr.FromInt32(2)), ReturnTimeoutSeconds: 900,
	}
	y.state.Policy.Spec = policy.Spec{Name: "nightly", Maintenance: request, MinIntervalSeconds: new(int64(3 * 24 * 60 * 60))}.WithDefaults()
	return y
}

func (y *year) violate(format string, args ...any) {
	y.violation = cmp.Or(y.violation, y.Now().Format(time.DateTime)+": "+fmt.Sprintf(format, args...))
}

func (y *year) inForce() freeze.Set { return y.freezes.In(y.Now(), freeze.InForce) }

func (y *year) judgeBeginning(what, node string) {
	y.counts[what]++
	runsWorkload := slices.ContainsFunc(y.Model().Node(node).Pods, rules.IsReplaced)
	switch {
	case what != "reboot" && len(y.inForce().OfCluster()) > 0:
		y.violate("a %s begins on %s in a freeze", what, node)
	case what == "script" && y.Now().Sub(y.lastTurn[node]) < y.state.Policy.Spec.MinInterval()-time.Hour:
		y.violate("%s is worked on again too soon, after %s", node, y.Now().Sub(y.lastTurn[node]))
	case what == "script":
		y.lastTurn[node] = y.Now()
	case what != "drain":
	case len(y.inForce()) > 0 && runsWorkload:
		y.violate("%s is drained, though its namespace is frozen", node)
	case !y.weekly.IsOpen(y.Now()):
		y.violate("%s is drained outside the window", node)
	case !y.NeedsPatch(node):
		y.violate("%s is drained, and needs no patch", node)
	}
}

// reconcile stands for both controllers.
func (y *year) reconcile() {
	y.Settle(y.freezes)
	observed := policy.Observation{
		Model: y.Model(), Freezes: y.inForce().OfCluster(), Results: y.results,
		IsTaken: func(node string) bool { return slices.Contains(y.Maintenance().TakenOut(), node) },
	}
	if y.state.Policy.Running != "" {
		observed.Running = y.Maintenance()
	}
	if y.forgets != nil {
		y.forgets(y, &observed)
	}
	var asked policy.Actions
	y.state, asked = policy.Advance(y.state, observed, y.Now())
	y.results = map[types.UID]action.Result{}
	for _, node := range asked.Check {
		y.results[node.UID] = y.Check(node.Name)
	}
	for _, missed := range asked.Missed {
		y.reported.Insert(missed.At)
	}
	if len(asked.Start) > 0 {
		y.start(asked.Start)
	}
}

func (y *year) start(due []*cluster.Node) {
	closes := y.weekly.Next(y.Now()).Closes
	if y.started.Has(closes) || !y.Maintenance().Over() {
		y.violate("a second maintenance starts")
	}
	y.started.Insert(closes)
	if err := y.Start(y.state.Policy.Run(), y.state.Policy.Spec.Maintenance, due); err != nil {
		y.violate("%v", err)
	}
	y.state.Policy = y.state.Policy.WithMaintenance("own")
}

func (y *year) upTo(d time.Duration) time.Duration { return time.Duration(1 + y.dice.Int64N(int64(d))) }

// happens reports whether something does within a step, that happens once in some time on average.
func (y *year) happens(step, every time.Duration) bool { return y.upTo(every) <= step }

// run lets time pass, in short steps while anything is under way.
func (y *year) run(until time.Time, withTrouble bool) {
	for y.Now().Before(until) && y.violation == "" && y.Violation() == "" {
		y.reconcile()
		step, m := 14*time.Minute, y.Maintenance()
		if len(y.results) > 0 || m.State == maintenance.Running && len(y.inForce().OfCluster()) == 0 {
			step = y.upTo(time.Minute)
		}
		y.Pass(step)
		if withTrouble {
			y.meetTrouble(step)
		}
	}
}

func (y *year) meetTrouble(step time.Duration) {
	// Trouble is likelier while a maintenance runs, which is when it matters.
	rarely := lo.Ternary(y.Maintenance().State == maintenance.Running, 3*time.Hour, 25*day)
	if y.happens(step, rarely) {
		f := freeze.Freeze{ID: y.Now().String(), From: y.Now(), Until: y.Now().Add(y.upTo([]time.Duration{time.Hour, 5 * day}[y.dice.IntN(2)]))}
		f.Namespace = []string{"", clustertest.Namespace}[y.dice.IntN(2)]
		y.freezes = append(y.inForce(), f)
		y.counts["freeze"]++
		return
	}
	if y.happens(step, rarely) {
		y.results = nil
		y.Restart()
		y.Pass(y.upTo([]time.Duration{time.Minute, 10 * time.Minute, 12 * time.Hour}[y.dice.IntN(3)]))
		y.counts["restart"]++
	}
}

// lookInTheMorning is a person, who cancels what is paused, and only days later mends the patch and resumes the policy.
func (y *year) lookInTheMorning() {
	switch m := y.Maintenance(); {
	case m.Interrupted && !m.HasFailures() && y.Command(maintenance.Resume):
	case m.State == maintenance.Paused:
		y.Command(maintenance.Cancel)
	case m.Over() && y.state.Policy.Running == "" && (y.hasBadPatch || !y.state.Policy.Hold.Why.IsZero()) && y.dice.IntN(5) == 0:
		y.counts["hold"] += lo.Ternary(y.state.Policy.Hold.Why.IsZero(), 0, 1)
		y.Repair()
		y.state.Policy.Hold, y.hasBadPatch = policy.Hold{}, false
	}
}

// playWindow runs until some hours after the next window has closed. A node that was known to be due must not be left in silence.
func (y *year) playWindow(withTrouble bool) {
	opening := y.weekly.Next(y.Now())
	y.run(opening.Opens.Add(-time.Hour), withTrouble)
	known := y.state.Nodes
	y.run(opening.Closes.Add(6*time.Hour), withTrouble)
	y.reconcile()
	for name, n := range y.state.Nodes {
		wasDue := !n.DueSince.IsZero() && n.DueSince.Equal(known[name].DueSince) && opening.Opens.Sub(y.lastTurn[name]) > y.state.Policy.Spec.MinInterval()
		if wasDue && !y.started.Has(opening.Closes) && !y.reported.Has(opening.Closes) {
			y.violate("%s was due, and its window has passed in silence", name)
		}
	}
	y.lookInTheMorning()
}

// play lets a year of releases and trouble pass, and then a quiet time after which every node must be patched.
func (y *year) play() (violation string) {
	isWhole := func() bool { return y.violation == "" && y.Violation() == "" }
	for end := y.Now().AddDate(1, 0, 0); y.Now().Before(end) && isWhole(); y.playWindow(true) {
		if y.Maintenance().Over() && !y.hasBadPatch && y.state.Policy.Hold.Why.IsZero() && y.dice.IntN(4) == 0 {
			y.hasBadPatch = y.dice.IntN(4) == 0
			y.Release(y.hasBadPatch)
		}
	}
	for windows := 0; windows < 40 && isWhole(); windows++ {
		y.playWindow(false)
	}
	for _, node := range y.Model().Nodes() {
		if y.NeedsPatch(node.Name) || node.Cordoned() {
			y.violate("%s is left unpatched or cordoned: %s", node.Name, y.Maintenance().Status())
		}
	}
	y.counts["maintenance"], y.counts["reported window"] = len(y.started), len(y.reported)
	return cmp.Or(y.Violation(), y.violation)
}

func playYears(t testing.TB, count uint64) {
	sums := map[string]int{}
	for seed := range count {
		y := newYear(seed)
		if violation := y.play(); violation != "" {
			t.Fatalf("seed %d, %s", seed, violation)
		}
		for what, times := range y.counts {
			sums[what] += times
		}
	}
	t.Logf("%d years had %v", count, sums)
	for _, what := range []string{"maintenance", "reboot", "freeze", "restart", "hold", "reported window"} {
		if sums[what] < int(count) {
			t.Errorf("hardly any year has a %s", what)
		}
	}
}

func TestAYearOfNightsKeepsToWindowsAndFreezesAndPatchesEveryNode(t *testing.T) {
	t.Parallel()
	playYears(t, 1)
}

func BenchmarkAHundredYears(b *testing.B) {
	for b.Loop() {
		playYears(b, 100)
	}
}

func TestTheYearFindsEachMissingSafeguard(t *testing.T) {
	for lacking, c := range map[string]struct {
		forgets   func(*year, *policy.Observation)
		violation string
	}{
		"the mark of a window that was run": {func(y *year, _ *policy.Observation) { y.state.Policy.Window.Started = false }, "a second maintenance"},
		"the hold":                          {func(y *year, _ *policy.Observation) { y.state.Policy.Hold = policy.Hold{} }, "is machine 2 to get it"},
		"the look at freezes":               {func(_ *year, observed *policy.Observation) { observed.Freezes = nil }, "in a freeze"},
		"the memory of the next window": {func(y *year, _ *policy.Observation) {
			y.state.Policy.Window.Started = y.state.Policy.Window.Started || !y.weekly.IsOpen(y.Now())
		}, "in silence"},
	} {
		t.Run(lacking, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(5) {
				y := newYear(seed)
				y.forgets = c.forgets
				if strings.Contains(y.play(), c.violation) {
					return
				}
			}
			t.Errorf("in no year is it found that %s", c.violation)
		})
	}
}
