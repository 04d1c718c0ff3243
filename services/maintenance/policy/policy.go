package policy

import (
	"cmp"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
)

// A policy lists so many of its maintenances.
const maintenancesKept = 50

const removedKeptFor = 30 * 24 * time.Hour

// Policy is the stored record.
type Policy struct {
	Spec Spec `json:"spec"`
	// File is its name in the folder of policies. It is empty for one from a request, which has EditedBy.
	File     string    `json:"file,omitempty"`
	EditedBy string    `json:"editedBy,omitempty"`
	Edited   time.Time `json:"edited"`

	// Removed is when its file went. It is then disabled and hidden, and has its past again if a file brings its name back.
	Removed time.Time `json:"removed,omitzero"`

	Window Window `json:"window,omitzero"`
	// LastRunCloses is the end of the last window that had a maintenance.
	LastRunCloses time.Time `json:"lastRunCloses,omitzero"`
	// Maintenances has the newest first. Running is that one until its end has been taken note of.
	Maintenances []string `json:"maintenances,omitempty"`
	Running      string   `json:"running,omitempty"`
	Hold         Hold     `json:"hold,omitzero"`
	// Problem is why this server can't carry it out as it stands.
	Problem string `json:"problem,omitempty"`
	// UnknownToldAt is when the chat last heard of checks that have broken.
	UnknownToldAt time.Time `json:"unknownToldAt,omitzero"`
}

// Window is the opening that is present or next. It is stored with the start of its maintenance, so that none runs twice.
type Window struct {
	Closes time.Time `json:"closes"`
	// OpenSince is when it was first seen open.
	OpenSince time.Time `json:"openSince,omitzero"`
	Started   bool      `json:"started,omitempty"`
	// Obstacle is what has last kept its maintenance from starting.
	Obstacle phrase.Message `json:"obstacle,omitzero"`
}

// Hold keeps a policy from starting maintenances until an admin resumes it. It is zero if there is none.
type Hold struct {
	Why phrase.Message `json:"why"`
	// Restored is set for one from a backup, which runs no check either.
	Restored bool `json:"restored,omitempty"`
}

var (
	msgRestored       = phrase.Fixed("policy.restored", "It is from a backup, so it waits for an admin to resume it.")
	msgHeld           = phrase.Define("policy.held", "The work of maintenance {0} may be bad, so the policy waits for an admin to resume it.")
	msgStillRunning   = phrase.Define("policy.stillRunning", "Its maintenance {0} had not ended.")
	msgNeedsPerson    = phrase.Define("policy.needsPerson", "Its maintenance {0} is paused, and no other starts until that has ended.")
	msgUnusable       = phrase.DefineWithFallback("policy.unusable", "It can't be carried out. {0}", "It can't be carried out.")
	msgAwaitedChecks  = phrase.Fixed("policy.awaitedChecks", "The checks had not ended.")
	msgAway           = phrase.Fixed("policy.away", "Nodeyard was not running, or could not read the cluster.")
	msgWindowNotTaken = phrase.Define("policy.windowNotTaken", "A window closed without a maintenance, and these nodes stay due: {0}.")
)

// WithMaintenance returns the policy once its window has a maintenance.
func (p Policy) WithMaintenance(id string) Policy {
	p.Window.Started, p.Window.Obstacle, p.Running = true, phrase.Message{}, id
	p.LastRunCloses = p.Window.Closes
	p.Maintenances = append([]string{id}, lo.Subset(p.Maintenances, 0, maintenancesKept-1)...)
	return p
}

// withSpec keeps the policy's past. A new window that overlaps the last one that was run counts as run.
func (p Policy) withSpec(spec Spec, file, editor string, now time.Time) Policy {
	if weekly, usable := spec.weekly(); usable && spec.Maintenance.Window.String() != lo.FromPtr(p.Spec.Maintenance.Window).String() {
		next := weekly.Next(now)
		p.Window = Window{Closes: next.Closes, Started: next.Opens.Before(p.LastRunCloses) && now.Before(p.LastRunCloses)}
	}
	p.Spec, p.File, p.EditedBy, p.Edited, p.Problem, p.Removed = spec, file, editor, now.UTC(), "", time.Time{}
	return p
}

func (p Policy) withoutFile(now time.Time) Policy {
	p.Spec.Enabled, p.Removed = new(false), now.UTC()
	return p
}

func (p Policy) exists() bool { return p.Spec.Name != "" && p.Removed.IsZero() }

// Run is what its present window's maintenance has of it.
func (p Policy) Run() maintenance.PolicyRun {
	return maintenance.PolicyRun{Name: p.Spec.Name, Ends: p.Window.Closes, Checks: p.Spec.When == ByCheck}
}

// Node is what a policy knows of one node that it picks.
type Node struct {
	Policy string    `json:"policy"`
	Name   string    `json:"name"`
	UID    types.UID `json:"uid"`
	// Check is the last that has run in the node's present boot, and CheckDigest that of the last script that has run.
	Check       action.Result `json:"check,omitzero"`
	CheckDigest string        `json:"checkDigest,omitempty"`
	// DueSince is set while it is due. Only a check that says so ends that: neither a reboot does, nor a check that breaks, which sets UnknownSince.
	DueSince     time.Time `json:"dueSince,omitzero"`
	UnknownSince time.Time `json:"unknownSince,omitzero"`
	// LastTurn is when it was last taken and worked on.
	LastTurn time.Time `json:"lastTurn,omitzero"`
}

// hasWhatIsExpected is false if nothing is expected.
func (s Spec) hasWhatIsExpected(node *cluster.Node) bool { return s.Maintenance.Expect.AreOn(node) }

// isRested reports whether the least time between two turns has passed.
func (s Spec) isRested(n Node, now time.Time) bool {
	return !now.Before(n.LastTurn.Add(s.MinInterval()))
}

// judge brings what is known of a node up to date. It takes the zero Node for one that is new.
func (s Spec) judge(n Node, node *cluster.Node, checkDigest string, now time.Time) Node {
	if n.UID != node.UID {
		n = Node{}
	}
	n.Policy, n.Name, n.UID = s.Name, node.Name, node.UID
	switch {
	case s.When != ByCheck:
		n.Check, n.CheckDigest = action.Result{}, ""
	case n.CheckDigest != checkDigest:
		n.Check, n.CheckDigest, n.DueSince = action.Result{}, "", time.Time{}
	case n.Check.BootID != node.Status.NodeInfo.BootID:
		n.Check = action.Result{}
	}
	isUnknown, isDue := n.Check.Verdict == action.Unknown, true
	switch {
	case s.hasWhatIsExpected(node):
		isUnknown, isDue = false, false
	case s.When == ByCheck:
		isDue = n.Check.Verdict == action.Due || n.Check.Verdict != action.NotDue && !n.DueSince.IsZero()
	case s.When == Always:
		isDue = s.isRested(n, now)
	}
	n.DueSince, n.UnknownSince = sinceWhile(isDue, n.DueSince, now), sinceWhile(isUnknown, n.UnknownSince, now)
	return n
}

func sinceWhile(holds bool, since, now time.Time) time.Time {
	if !holds {
		return time.Time{}
	}
	return cmp.Or(since, now)
}

// picked returns the nodes that the policy is about. One that is being removed needs no patch.
func (s Spec) picked(model *cluster.Model) []*cluster.Node {
	isPicked, err := s.Maintenance.Picker()
	if err != nil {
		return nil
	}
	return lo.Filter(model.Nodes(), func(node *cluster.Node, _ int) bool { return isPicked(node) && !node.BeingRemoved() })
}
