package maintenance

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// needsOfPerson says why the maintenance will not end by itself if the cluster stays as it is. It plans no drain.
func (m *Maintenance) needsOfPerson(guard disruption.Guard) (needs []phrase.Message) {
	var down, busy []string
	var unfit, objected phrase.Message
	policy, _ := m.Options.Check() // They were valid at the start.
	policy.Now = m.LastReconciled
	for i := range m.Nodes {
		n := &m.Nodes[i]
		// It will be gone, and then counts no more.
		if isLeaving(guard.Model, n.Name) {
			continue
		}
		if m.downForOtherReasons(n, guard) {
			down = append(down, n.Name)
		}
		node := guard.Model.Node(n.Name)
		if node == nil || !n.Is(Queued, Draining) || m.isByPolicy() {
			continue
		}
		if waitsForProtectedPods(guard.Model, policy, node) {
			busy = append(busy, n.Name)
		}
		// Beside a node of its own that is out, an objection may well pass.
		if n.Is(Queued) && !m.anyUnderWay() {
			unfit, objected = cmp.Or(unfit, whyUnfit(guard, node)), cmp.Or(objected, lastingObjection(guard, m, n))
		}
	}
	// A cordoned node can be taken, but it stays cordoned after its turn.
	othersWait := slices.ContainsFunc(m.Nodes, func(n Node) bool { return n.Is(Queued) && (len(down) > m.Limit || !slices.Contains(down, n.Name)) })
	if len(down) >= m.Limit && othersWait && !m.deletesFirst(down) {
		needs = append(needs, msgLimitUsedUp.With(phrase.Number(m.Limit), nodeNames(down)))
	}
	needs = append(needs, unfit, objected, naming(msgEndsWithProtectedPods, busy))
	if m.AfterDrain == Confirm && m.Count(Queued, Draining, Waiting) > 0 {
		needs = append(needs, msgNeedsConfirmations)
	}
	return slices.DeleteFunc(needs, phrase.Message.IsZero)
}

// deletesFirst reports whether nodes that are down can have their turns now, and be gone after them.
func (m *Maintenance) deletesFirst(down []string) bool {
	first, _ := lo.Find(m.Queue(), func(n *Node) bool { return !n.finished() })
	return m.AfterDrain == Replace && len(down) <= m.Limit && !slices.ContainsFunc(down, func(name string) bool {
		n := m.node(name)
		return !n.Is(Queued) || n.Zone != first.Zone
	})
}

func waitsForProtectedPods(model *cluster.Model, policy rules.Policy, node *cluster.Node) bool {
	return slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool {
		protection, protected := policy.ProtectionOf(pod)
		return protected && protection.Until.IsZero() && policy.Decide(model, pod).Action == rules.Wait
	})
}

// lastingObjection leaves out one that ends when another maintenance gives its node back.
func lastingObjection(guard disruption.Guard, m *Maintenance, n *Node) phrase.Message {
	switch objections := guard.Check(m.guardRequest(n.Name)); {
	case !objections.Any() || objections.WaitsFor != cluster.Holder{}:
		return phrase.Message{}
	case objections.LastSchedulable:
		return objectionOf(objections)
	default:
		return waitsForPeers(objections)
	}
}
