package maintenance

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// A kubelet reports a change within 10 seconds, so a node gets this long after the work to show what is expected.
const reportsWithin = 30 * time.Second

// Versions are what a kubelet reports of its node's software. As a condition, an empty one matches any.
type Versions struct {
	KernelVersion  string `json:"kernelVersion,omitempty"`
	OSImage        string `json:"osImage,omitempty"`
	KubeletVersion string `json:"kubeletVersion,omitempty"`
}

// Facts are a node's versions in one boot. They are zero until they have been seen.
type Facts struct {
	Versions
	BootID string `json:"bootID,omitempty"`
}

func factsOf(node *cluster.Node) Facts {
	info := &node.Status.NodeInfo
	return Facts{Versions{info.KernelVersion, info.OSImage, info.KubeletVersion}, info.BootID}
}

// Part is one of the versions, with its name in a sentence.
type Part struct{ Name, Value string }

// Parts lists all three.
func (v Versions) Parts() []Part {
	return []Part{{"kernel", v.KernelVersion}, {"OS", v.OSImage}, {"kubelet", v.KubeletVersion}}
}

// IsZero reports whether none is given.
func (v Versions) IsZero() bool { return v == Versions{} }

// IsZero reports whether the facts have not been seen.
func (f Facts) IsZero() bool { return f == Facts{} }

func (v Versions) String() string {
	var given []string
	for _, part := range v.Parts() {
		if part.Value != "" {
			given = append(given, part.Name+" "+part.Value)
		}
	}
	return strings.Join(given, ", ")
}

// Mismatches describes each version that a node doesn't have.
func (v Versions) Mismatches(node Facts) (mismatches []string) {
	actual := node.Parts()
	for i, wanted := range v.Parts() {
		if wanted.Value != "" && wanted.Value != actual[i].Value {
			mismatches = append(mismatches, fmt.Sprintf("its %s is %q, not %q", wanted.Name, actual[i].Value, wanted.Value))
		}
	}
	return mismatches
}

// AreOn reports whether a node has the versions. It is false if none is given.
func (v Versions) AreOn(node *cluster.Node) bool {
	return !v.IsZero() && len(v.Mismatches(factsOf(node))) == 0
}

func (m *Maintenance) complies(node *cluster.Node) bool { return m.Expect.AreOn(node) }

// skipIfComplying is for a queued node, which may have been patched by other means since the start.
func (m *Maintenance) skipIfComplying(n *Node, node *cluster.Node, now time.Time) {
	if n.Taken.IsZero() && m.complies(node) {
		n.Phase, n.Since, n.Before = Complied, now, factsOf(node)
		n.Message = msgComplies.With(phrase.Text(m.Expect.String()))
	}
}

// limitNow is 1 until a node has been seen to come through the work whole, so that a bad patch reaches no second node.
func (m *Maintenance) limitNow() int {
	proves := func(n Node) bool { return n.Is(Done) && len(n.Failures) == 0 && len(m.Expect.Mismatches(n.After)) == 0 }
	if slices.ContainsFunc(m.Nodes, proves) {
		return m.Limit
	}
	return 1
}

// endWork lets the node recover, or first has its result checked.
func (s *step) endWork(n *Node, message ...phrase.Message) {
	n.Work.Stage = WorkEnded
	n.makeGood(StepWork)
	if s.state.Expect.IsZero() {
		s.enter(n, Recovering, message...)
	} else {
		s.enter(n, Waiting, message...)
	}
}

// checkResult keeps a node cordoned unless it has what is expected.
func (s *step) checkResult(n *Node, node *cluster.Node) (passed bool) {
	n.After = factsOf(node)
	mismatches := s.state.Expect.Mismatches(n.After)
	readyFor := s.now.Sub(later(n.Since, node.Readiness.LastTransitionTime.Time))
	switch {
	case len(mismatches) == 0:
		s.enter(n, Recovering)
	case node.Ready() && readyFor > reportsWithin, s.isLate(n):
		s.fail(n, msgMismatch.With(phrase.Text(strings.Join(mismatches, ", and "))))
	default:
		n.Message = msgAwaitsVersions.With(phrase.Text(s.state.Expect.String()))
	}
	return len(mismatches) == 0
}

// Unmet names the nodes that were worked on, and did not have what is expected afterwards.
func (m *Maintenance) Unmet() []string {
	return m.namesWhere(func(n *Node) bool {
		met, known := m.AsExpected(n)
		// A node that has just been worked on may have yet to report.
		return known && !met && !n.Is(Waiting)
	})
}
