package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
	"github.com/nodeyard/nodeyard/services/maintenance"
)

// Status is a policy with its nodes as they are now.
type Status struct {
	Policy
	// Next is the window in which it may next start a maintenance. It is zero while the policy is disabled.
	Next window.Opening
	// HeldBy says why it starts nothing until a person acts, or nothing.
	HeldBy phrase.Message
	// Picked counts the nodes that it is about. Due has those first that have been due for longest.
	Picked  int
	Due     []DueNode
	Unknown []UnknownNode
	// Unchecked names those whose check has not run yet, and WithKured those that kured may reboot too.
	Unchecked, WithKured []string
}

// DueNode is a node that a policy is going to take.
type DueNode struct {
	Policy, Name, Pool string
	Since              time.Time
	// NotBefore is set while the least time since its last turn has not passed.
	NotBefore time.Time
}

// UnknownNode is a node whose check has given no verdict.
type UnknownNode struct {
	Policy, Name, Pool string
	Since              time.Time
	// Cause can quote the script's output.
	Cause string
}

// List has every policy, by name. It makes no request.
func (s *Service) List() (list []Status) {
	for _, p := range slices.Backward(s.mirror.Select(Policy.exists)) {
		list = append(list, s.statusOf(p, s.nodesOf(p.Spec.Name)))
	}
	return list
}

// Held lists the enabled policies that start nothing until a person acts, without their nodes. One whose maintenance is paused is left out.
func (s *Service) Held() (held []Status) {
	for _, p := range slices.Backward(s.mirror.Select(Policy.exists)) {
		if *p.Spec.Enabled && (!p.Hold.Why.IsZero() || p.Problem != "") {
			held = append(held, Status{Policy: p, HeldBy: s.whyHeld(p)})
		}
	}
	return held
}

// OverdueAfter is a week, within which every window has opened.
const OverdueAfter = 7 * 24 * time.Hour

// Overdue has each node once that an enabled policy has found due for OverdueAfter, the longest first.
func (s *Service) Overdue() (overdue []DueNode) {
	limit := s.deps.Clock.Now().Add(-OverdueAfter)
	for _, n := range s.nodeMirror.Select(func(n Node) bool { return !n.DueSince.IsZero() && n.DueSince.Before(limit) }) {
		p, _ := s.mirror.Get(n.Policy)
		if node := s.deps.Model.Node(n.Name); node != nil && node.UID == n.UID && p.exists() && *p.Spec.Enabled {
			overdue = append(overdue, DueNode{Policy: n.Policy, Name: n.Name, Pool: node.Pool(), Since: n.DueSince})
		}
	}
	slices.SortStableFunc(overdue, func(a, b DueNode) int { return a.Since.Compare(b.Since) })
	return lo.UniqBy(overdue, func(n DueNode) string { return n.Name })
}

// Get returns one policy. It makes no request.
func (s *Service) Get(name string) (Status, error) {
	p, _ := s.mirror.Get(name)
	if !p.exists() {
		return Status{}, errNoSuchPolicy(name)
	}
	return s.statusOf(p, s.nodesOf(name)), nil
}

// Preview says how a policy would stand. It runs no check, and goes by those that any policy has run with the same script.
func (s *Service) Preview(spec Spec) (Status, error) {
	spec = spec.WithDefaults()
	if err := s.checkRequested(spec); err != nil {
		return Status{}, err
	}
	stored, _ := s.mirror.Get(spec.Name)
	known, digest := s.nodesOf(spec.Name), s.checkDigest(spec)
	for _, other := range s.nodeMirror.Select(func(n Node) bool { return n.CheckDigest == digest }) {
		if own := known[other.Name]; own.CheckDigest != digest || other.Check.At.After(own.Check.At) {
			other.LastTurn = own.LastTurn
			known[other.Name] = other
		}
	}
	return s.statusOf(stored.withSpec(spec, "", "", s.deps.Clock.Now()), known), nil
}

func (s *Service) statusOf(p Policy, known map[string]Node) Status {
	now, spec, digest := s.deps.Clock.Now().UTC(), p.Spec, s.checkDigest(p.Spec)
	status := Status{Policy: p, Next: p.nextWindow(now), HeldBy: s.whyHeld(p)}
	for _, node := range spec.picked(s.deps.Model) {
		n := spec.judge(known[node.Name], node, digest, now)
		status.Picked++
		if !n.DueSince.IsZero() {
			notBefore := lo.Ternary(spec.isRested(n, now), time.Time{}, n.LastTurn.Add(spec.MinInterval()))
			status.Due = append(status.Due, DueNode{spec.Name, node.Name, node.Pool(), n.DueSince, notBefore})
		}
		if !n.UnknownSince.IsZero() {
			status.Unknown = append(status.Unknown, UnknownNode{spec.Name, node.Name, node.Pool(), n.UnknownSince, n.Check.Cause})
		}
		if spec.When == ByCheck && n.Check.Verdict == "" && !spec.hasWhatIsExpected(node) {
			status.Unchecked = append(status.Unchecked, node.Name)
		}
		if runsKured(node) {
			status.WithKured = append(status.WithKured, node.Name)
		}
	}
	slices.SortStableFunc(status.Due, func(a, b DueNode) int { return a.Since.Compare(b.Since) })
	return status
}

func (p Policy) nextWindow(now time.Time) window.Opening {
	weekly, usable := p.Spec.weekly()
	switch {
	case !usable || !*p.Spec.Enabled:
		return window.Opening{}
	case p.Window.Started && now.Before(p.Window.Closes):
		return weekly.Next(p.Window.Closes)
	case weekly.IsOpen(now):
		return window.Opening{Opens: weekly.LastDailyStart(now), Closes: weekly.Next(now).Closes}
	}
	return weekly.Next(now)
}

func (s *Service) whyHeld(p Policy) phrase.Message {
	switch running := s.deps.Maintenances.Recent(p.Running); {
	case !p.Hold.Why.IsZero():
		return p.Hold.Why
	case running != nil && running.State == maintenance.Paused:
		return phrase.Join(msgNeedsPerson.With(phrase.Text(running.ID)), running.Status())
	case p.Problem != "":
		return msgUnusable.With(phrase.Private(p.Problem))
	}
	return phrase.Message{}
}

func runsKured(node *cluster.Node) bool {
	return slices.ContainsFunc(node.DaemonSetPods, func(pod *cluster.Pod) bool {
		return strings.Contains(pod.Owner.Name, neighbours.Kured.DaemonSet)
	})
}

// Warnings are what an admin should know before the policy's first night.
func (s Status) Warnings() (warnings []string) {
	if len(s.WithKured) > 0 {
		warnings = append(warnings, "kured runs on "+phrase.List(s.WithKured, ", ")+". It reboots nodes by itself, outside this window and during a freeze, so remove it from them.")
	}
	if s.Picked == 0 {
		warnings = append(warnings, "It picks no node now.")
	}
	if work := cmp.Or(s.Spec.Maintenance.AfterDrain, maintenance.Confirm); work == maintenance.Confirm {
		warnings = append(warnings, "Each node stays cordoned until someone confirms its work.")
	}
	return warnings
}

// Narrow returns the status as it is told to someone who sees only some namespaces. An alert can name any tenant.
func (s Status) Narrow(func(namespace string) bool) Status {
	s.Spec.Maintenance.IgnoreAlerts, s.Problem, s.Window = nil, "", Window{}
	s.HeldBy, s.Hold.Why = s.HeldBy.Public(), s.Hold.Why.Public()
	return s
}

// WithoutOutput returns the status for someone who may not read what scripts print.
func (s Status) WithoutOutput() Status {
	s.Unknown = lo.Map(s.Unknown, func(n UnknownNode, _ int) UnknownNode {
		n.Cause = ""
		return n
	})
	return s
}
