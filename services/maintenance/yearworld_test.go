package maintenance

import (
	"time"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
)

// YearWorld opens a night's world to the year of nights. That test is outside this package, since it imports the policies.
type YearWorld struct{ n *night }

// NewYearWorld has no maintenance yet, and no node that needs a patch. begins hears of each "drain", "script", "reboot" and "check".
func NewYearWorld(seed uint64, begins func(what, node string)) YearWorld {
	n := newNight(seed, removal{})
	n.begins, n.effect, n.state.Maintenance = begins, harmless, Maintenance{State: Succeeded}
	for _, h := range n.hosts {
		h.kernel = newKernel
		n.showNode(h)
	}
	return YearWorld{n}
}

func (w YearWorld) Now() time.Time                  { return w.n.now }
func (w YearWorld) Model() *cluster.Model           { return w.n.model.Model }
func (w YearWorld) Maintenance() *Maintenance       { return &w.n.state.Maintenance }
func (w YearWorld) Violation() string               { return w.n.violation }
func (w YearWorld) Pass(d time.Duration)            { w.n.pass(d) }
func (w YearWorld) Restart()                        { w.n.restart() }
func (w YearWorld) NeedsPatch(node string) bool     { return w.n.host(node).kernel != newKernel }
func (w YearWorld) Check(node string) action.Result { return w.n.check(w.n.host(node)) }

// Settle reconciles the maintenance, if there is one.
func (w YearWorld) Settle(freezes freeze.Set) {
	w.n.observed.freezes = freezes
	w.n.settle()
}

// Start stores the maintenance that a policy asks for.
func (w YearWorld) Start(run PolicyRun, r Request, due []*cluster.Node) error {
	m, err := (&Service{config: w.n.observed.config, model: w.Model()}).recordForPolicy(run, r, due, w.n.now)
	if err != nil {
		return err
	}
	m.ID = "own"
	w.n.state.Maintenance, w.n.history = *m, nil
	clear(w.n.actionPods)
	clear(w.n.drains)
	w.n.restart()
	return nil
}

// Release has about half of the nodes need a patch. The judge of the nights then lets a bad one reach only one machine.
func (w YearWorld) Release(isBad bool) {
	w.n.effect, w.n.patched, w.n.allowed = harmless, nil, 0
	if isBad {
		w.n.effect = []effect{keepsKernel, losesGPUs, failsMidway}[w.n.IntN(3)]
	}
	for _, h := range w.n.hosts {
		if w.n.chance(50) {
			h.kernel = oldKernel
			w.n.showNode(h)
		}
	}
}

// Repair is an admin who mends the patch and the machines, and uncordons them. It is for a time at which no maintenance is under way.
func (w YearWorld) Repair() {
	w.n.effect = harmless
	for _, h := range w.n.hosts {
		h.got, h.held = "", false
		w.n.showNode(h)
	}
}

// Command is a person's, who reads no warning. It reports whether the command was taken.
func (w YearWorld) Command(command Command) bool {
	given := instruction{Order: Order{Command: command}, by: "omar", granted: w.n.state.Needs(command, nil)}
	m, _, err := applyCommand(w.n.state.Maintenance, given, w.n.observed, w.n.now)
	w.n.state.Maintenance = m
	return err == nil
}
