package policy

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
)

// week is one policy on a clock that starts on a Monday at noon. Its window is from 22:00 to 05:00 on Monday and Tuesday nights.
type week struct {
	*clustertest.Cluster
	t        *testing.T
	now      time.Time
	state    State
	observed Observation
	// says is what each node's check prints. One that it lacks is not due.
	says map[string]action.Verdict
	// checked counts each node's checks. starts and told have what was started and said, each with its time.
	checked      map[string]int
	starts, told []string
	missed       int
}

func newWeek(t *testing.T, when When, nodes ...string) *week {
	w := &week{Cluster: clustertest.New(nodes...), t: t, now: time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC), says: map[string]action.Verdict{}, checked: map[string]int{}}
	request := maintenance.Request{LabelSelector: "!spared", Window: &window.Window{Days: []string{"mon", "tue"}, Start: "22:00", End: "05:00", TimeZone: "UTC"}}
	w.state.Policy.Spec = Spec{Name: "nightly", When: when, Maintenance: request}.WithDefaults()
	w.observed = Observation{Model: w.Model, CheckDigest: "first", IsTaken: func(string) bool { return false }}
	return w
}

const clockLayout = "Mon 15:04"

func (w *week) step() Actions {
	if w.state.Policy.Running == "" {
		w.observed.Running = nil
	}
	var asked Actions
	w.state, asked = Advance(w.state, w.observed, w.now)
	w.observed.Results = map[types.UID]action.Result{}
	for _, node := range asked.Check {
		w.checked[node.Name]++
		w.observed.Results[node.UID] = action.Result{Verdict: lo.CoalesceOrEmpty(w.says[node.Name], action.NotDue), At: w.now, BootID: node.Status.NodeInfo.BootID}
	}
	w.told, w.missed = append(w.told, asked.Messages...), w.missed+len(asked.Missed)
	if len(asked.Start) > 0 {
		names := lo.Map(asked.Start, func(node *cluster.Node, _ int) string { return node.Name })
		w.starts = append(w.starts, w.now.Format(clockLayout)+" "+strings.Join(names, " "))
		w.state.Policy = w.state.Policy.WithMaintenance("m")
	}
	return asked
}

// until reconciles every five minutes, and again after each round of checks, up to a time such as "Tue 05:00".
func (w *week) until(clock string) {
	for {
		if len(w.step().Check) > 0 {
			continue
		}
		if w.now.Format(clockLayout) == clock {
			return
		}
		w.now = w.now.Add(5 * time.Minute)
	}
}

// awayUntil passes time with no server running.
func (w *week) awayUntil(clock string) {
	for w.now.Format(clockLayout) != clock {
		w.now = w.now.Add(5 * time.Minute)
	}
}

func (w *week) wantStarts(want ...string) {
	w.t.Helper()
	if fmt.Sprint(w.starts) != fmt.Sprint(want) {
		w.t.Errorf("it has started %q, want %q", w.starts, want)
	}
}

func (w *week) wantTold(want ...string) {
	w.t.Helper()
	if len(w.told) != len(want) {
		w.t.Fatalf("it has said %q, want %q", w.told, want)
	}
	for i := range want {
		if !strings.Contains(w.told[i], want[i]) {
			w.t.Errorf("it has said %q, want %q", w.told[i], want[i])
		}
	}
}

// turn is a maintenance's record of a node that was taken now.
func (w *week) turn(name string, phase maintenance.Phase) maintenance.Node {
	return maintenance.Node{Name: name, UID: w.Node(name).UID, Phase: phase, Taken: w.now}
}

func (w *week) freeze() { w.observed.Freezes = freeze.Set{{By: "omar", Reason: "INC-7"}} }

func TestEachWindowStartsOneMaintenanceOfTheNodesThatAreDueThen(t *testing.T) {
	w := newWeek(t, ByCheck, "a", "b", "c", "d")
	w.SetNode("d", func(node *corev1.Node) { node.Labels["spared"] = "" })
	w.says["c"], w.says["d"] = action.Due, action.Due
	w.until("Tue 12:00")
	w.says["a"] = action.Due
	w.until("Sun 12:00")

	w.wantStarts("Mon 22:00 c", "Tue 22:00 c a")
	w.wantTold()
	// The first is at once, and then there is one a day.
	if got := fmt.Sprint(w.checked); got != "map[a:7 b:7 c:7]" {
		t.Errorf("the checks were %s", got)
	}
}

func TestAWindowIsNeitherRunTwiceNorMissedWhenTheServerIsAway(t *testing.T) {
	for name, c := range map[string]struct {
		from, until  string
		starts, told []string
	}{
		"over its opening":        {"Mon 21:00", "Tue 01:00", []string{"Tue 01:00 a"}, nil},
		"after its start":         {"Mon 23:00", "Tue 01:00", []string{"Mon 22:00 a"}, nil},
		"for the whole of it":     {"Mon 21:00", "Tue 06:00", nil, []string{"these nodes stay due: a. Nodeyard was not running"}},
		"from within it, to noon": {"Mon 23:00", "Tue 12:00", []string{"Mon 22:00 a"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWeek(t, Always, "a")
			w.until(c.from)
			w.awayUntil(c.until)
			w.until("Tue 13:00")
			w.wantStarts(c.starts...)
			w.wantTold(c.told...)
		})
	}
}

func TestABrokenCheckIsUnknownAndToldOnceAndNeverEndsBeingDue(t *testing.T) {
	w := newWeek(t, ByCheck, "was-due", "was-not")
	w.says["was-due"] = action.Due
	w.until("Mon 13:00")
	w.says["was-due"], w.says["was-not"] = action.Unknown, action.Unknown
	w.until("Thu 12:00")

	w.wantStarts("Mon 22:00 was-due", "Tue 22:00 was-due")
	w.wantTold("can't tell whether these nodes are due, since their check gives no verdict: was-due, was-not.")
	if n := w.state.Nodes["was-not"]; n.UnknownSince.IsZero() || !n.DueSince.IsZero() {
		t.Errorf("it knows %+v", n)
	}
}

func TestAVerdictCountsOnlyForItsNodeAndItsScript(t *testing.T) {
	for name, change := range map[string]func(*week){
		"another script": func(w *week) { w.observed.CheckDigest = "second" },
		"a new Node named so": func(w *week) {
			w.DeleteNode("a")
			w.SetNode("a")
		},
	} {
		w := newWeek(t, ByCheck, "a")
		w.says["a"] = action.Due
		w.until("Mon 13:00")
		change(w)
		if asked := w.step(); len(asked.Check) != 1 || !w.state.Nodes["a"].DueSince.IsZero() {
			t.Errorf("after %s it asks for %d checks, and knows %+v", name, len(asked.Check), w.state.Nodes["a"])
		}
	}
}

func TestNoCheckRunsWhereItShouldNot(t *testing.T) {
	for name, change := range map[string]func(*week){
		"in a freeze":                (*week).freeze,
		"while it is disabled":       func(w *week) { w.state.Policy.Spec.Enabled = new(false) },
		"after a restore":            func(w *week) { w.state.Policy.Hold = Hold{Why: msgRestored, Restored: true} },
		"on a node that is taken":    func(w *week) { w.observed.IsTaken = func(string) bool { return true } },
		"on a node that is down":     func(w *week) { w.SetNode("a", clustertest.Readiness(corev1.ConditionUnknown)) },
		"on a node that is going":    func(w *week) { w.SetNode("a", clustertest.Disrupted) },
		"while its last one runs":    func(w *week) { w.observed.Checking = sets.New(w.Node("a").UID) },
		"if it can't be carried out": func(w *week) { w.observed.Problem = errors.New("no such action") },
	} {
		w := newWeek(t, ByCheck, "a")
		change(w)
		w.until("Tue 12:00")
		if len(w.checked)+len(w.starts) > 0 {
			t.Errorf("%s it checks %v, and starts %q", name, w.checked, w.starts)
		}
	}
}

func TestTheDailyChecksLeaveRoomForThoseOfATurn(t *testing.T) {
	w := newWeek(t, ByCheck, lo.Times(30, func(i int) string { return fmt.Sprint("n", i) })...)
	w.observed.Checking = sets.New(w.Node("n0").UID, w.Node("n1").UID)
	if asked := w.step(); len(asked.Check)+2 != dailyChecksAtOnce || dailyChecksAtOnce >= action.MaxChecksAtOnce {
		t.Errorf("it asks for %d checks beside two", len(asked.Check))
	}
}

func TestAWindowWaitsOnlySoLongForACheckThatHangs(t *testing.T) {
	w := newWeek(t, ByCheck, "a", "hangs")
	w.says["a"], w.observed.Checking = action.Due, sets.New(w.Node("hangs").UID)
	w.until("Tue 12:00")
	w.wantStarts("Mon 22:15 a")
}

func TestAFreezeHoldsAWindowAndOneThatItTakesWholeIsReported(t *testing.T) {
	w := newWeek(t, Always, "a")
	w.freeze()
	w.until("Wed 01:00")
	w.observed.Freezes = nil
	w.until("Wed 12:00")

	w.wantStarts("Wed 01:00 a")
	w.wantTold("has patched nothing. A window closed without a maintenance, and these nodes stay due: a. omar has frozen the cluster.")
	if w.missed != 1 {
		t.Errorf("%d windows are stored as missed", w.missed)
	}
}

func TestOnlyANodeThatWasWorkedOnRestsBeforeItsNextTurn(t *testing.T) {
	w := newWeek(t, Always, "done", "passed-over")
	w.state.Policy.Spec.MinIntervalSeconds = new(int64(6 * 24 * 60 * 60))
	w.until("Mon 22:00")
	passedOver := w.turn("passed-over", maintenance.Skipped)
	passedOver.PassedOver = true
	w.observed.Running = &maintenance.Maintenance{State: maintenance.Succeeded, Nodes: []maintenance.Node{w.turn("done", maintenance.Done), passedOver}}
	w.until("Sun 12:00")
	w.until("Tue 12:00")
	w.wantStarts("Mon 22:00 done passed-over", "Tue 22:00 passed-over", "Mon 22:00 passed-over done")
}

func TestAnOutdatedNodeIsDueUntilItHasWhatIsExpected(t *testing.T) {
	patched := func(node *corev1.Node) { node.Status.NodeInfo.KernelVersion = "6.2" }
	w := newWeek(t, Outdated, "a", "b")
	w.state.Policy.Spec.Maintenance.Expect.KernelVersion = "6.2"
	w.SetNode("b", patched)
	w.until("Tue 12:00")
	w.SetNode("a", patched)
	w.until("Wed 12:00")
	w.wantStarts("Mon 22:00 a")
	if len(w.checked) > 0 {
		t.Errorf("it checks %v", w.checked)
	}
}

var msgFailed = phrase.Fixed("test.failed", "The script failed.")

func TestFailedWorkHoldsThePolicyUntilAPersonActs(t *testing.T) {
	for state, want := range map[maintenance.State][]string{
		maintenance.Paused:    {"stay due: b. Its maintenance m had not ended."},
		maintenance.Cancelled: {"is held. The work of maintenance m may be bad", "waits for an admin to resume it."},
	} {
		w := newWeek(t, Always, "a", "b")
		w.state.Policy.Spec.MinIntervalSeconds = new(int64(6 * 24 * 60 * 60))
		w.until("Mon 22:00")
		failed := w.turn("a", maintenance.Skipped)
		failed.Work.Stage, failed.Failures = maintenance.WorkEnded, []maintenance.PastFailure{{Step: maintenance.StepWork, Message: msgFailed}}
		w.observed.Running = &maintenance.Maintenance{ID: "m", State: state, AfterDrain: maintenance.RunAction, Nodes: []maintenance.Node{failed}}
		w.until("Wed 12:00")
		w.wantStarts("Mon 22:00 a b")
		w.wantTold(want...)
	}
}

func TestNoEditRunsANightAgain(t *testing.T) {
	w := newWeek(t, Always, "a")
	moveTo := func(start, end string) {
		spec := w.state.Policy.Spec
		spec.Maintenance.Window = &window.Window{Start: start, End: end, TimeZone: "UTC"}
		w.state.Policy = w.state.Policy.withSpec(spec, "", "ana", w.now)
	}
	w.until("Mon 23:00")
	moveTo("22:30", "05:00")
	w.until("Tue 00:00")
	moveTo("13:00", "14:00")
	w.until("Tue 01:00")
	moveTo("03:00", "04:00")
	w.until("Tue 12:00")
	moveTo("13:00", "14:00")
	w.until("Tue 15:00")
	w.wantStarts("Mon 22:00 a", "Tue 13:00 a")
	w.wantTold()
}

func TestAFileThatComesBackHasItsHoldAndItsWindowAsTheyWere(t *testing.T) {
	for _, hold := range []Hold{{}, {Why: msgFailed}} {
		w := newWeek(t, Always, "a")
		spec := w.state.Policy.Spec
		w.until("Mon 23:00")
		w.state.Policy.Hold = hold
		w.state.Policy = w.state.Policy.withoutFile(w.now)
		w.until("Tue 00:00")
		w.state.Policy = w.state.Policy.withSpec(spec, "a.yaml", "", w.now)
		w.until("Wed 12:00")
		w.wantStarts(lo.Ternary(hold.Why.IsZero(), []string{"Mon 22:00 a", "Tue 22:00 a"}, []string{"Mon 22:00 a"})...)
	}
}

func TestANodeThatIsStillDueAfterARebootKeepsItsDate(t *testing.T) {
	for says, isDue := range map[action.Verdict]bool{action.Due: true, action.NotDue: false} {
		w := newWeek(t, ByCheck, "a")
		w.says["a"] = action.Due
		w.until("Mon 13:00")
		since := w.state.Nodes["a"].DueSince
		w.says["a"] = says
		w.SetNode("a", func(node *corev1.Node) { node.Status.NodeInfo.BootID = "next" })
		w.until("Mon 14:00")
		if got := w.state.Nodes["a"].DueSince; w.checked["a"] != 2 || !got.Equal(lo.Ternary(isDue, since, time.Time{})) {
			t.Errorf("after %d checks, of which the last says %s, it is due since %s", w.checked["a"], says, got)
		}
	}
}
