package maintenance

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Narrow returns a copy, as it is told to someone who sees only some namespaces.
// A stored message can name any pod, or quote an alert, a gate or a webhook, so only those that are known to do neither stay.
func (m *Maintenance) Narrow(sees func(namespace string) bool) *Maintenance {
	narrowed := *m
	narrowed.ByGroups, narrowed.Consent = "", nil
	narrowed.Options = m.OptionsWithConsent().Narrow(sees, func(types.UID) bool { return false })
	narrowed.Nodes = slices.Clone(m.Nodes)
	for i := range narrowed.Nodes {
		n := &narrowed.Nodes[i]
		n.Message = m.messageWithoutNames(n)
		n.Expected, n.Obstacles, n.Consent = nil, nil, nil
		if n.GivenBack != "" {
			n.GivenBack = n.Message
		}
	}
	// The last message has only counts and nodes.
	if m.Over() {
		return &narrowed
	}
	obstacle := ""
	if m.Stalled {
		obstacle = "It can't go on for now."
	}
	narrowed.updateStatus(obstacle)
	if m.WaitingFor.Code != "" {
		narrowed.WaitingFor = m.WaitingFor.withoutNames()
		narrowed.Message += " " + narrowed.WaitingFor.Message
	}
	return &narrowed
}

func (m *Maintenance) messageWithoutNames(n *Node) string {
	awaitsPerson := n.State == Waiting && (m.AfterDrain == Confirm || m.AfterDrain == Reboot)
	switch {
	case n.Message == "" || n.finished() || awaitsPerson || n.State == Failed && n.BlockedBy == BlockedByRBAC:
		return n.Message
	case n.State == Failed:
		return "It needs a person. Why is shown only to those who may list pods in all namespaces."
	case n.GivenBack != "":
		return "It was given back without the work."
	case n.State == Recovering:
		return "Waiting for it and its workloads to recover."
	case n.State == Queued && n.Deferral.Number > 0:
		return "Moved to the back of the queue."
	}
	return ""
}

func (w Wait) withoutNames() Wait {
	switch w.Code {
	case WaitNotBefore, WaitWindow, WaitGuard:
		return w
	case WaitAlerts:
		w.Message = "It waits until Prometheus says that no alert fires."
	case WaitGate:
		w.Message = "It waits for the gate."
	default:
		w.Message = "It waits for protected pods."
	}
	return w
}
