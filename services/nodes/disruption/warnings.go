package disruption

import (
	"slices"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Warnings are for a person's own cordon or drain of some nodes together, which the guard doesn't stop.
// There is at most one of each kind.
func (g Guard) Warnings(waitsForNewNodes bool, nodes ...string) (warnings []rules.Finding) {
	warn := func(node string, code rules.Code, arguments rules.Arguments) {
		if !slices.ContainsFunc(warnings, func(f rules.Finding) bool { return f.Code == code }) {
			warnings = append(warnings, rules.Finding{Code: code, Severity: rules.Warning, Object: nodeObject(node), Arguments: arguments})
		}
	}
	together := g
	if len(nodes) > 1 {
		// With all of them out, no node stands in for another of them.
		together = g.With(Reservation{Holder: cluster.Holder{Kind: cluster.ByPerson}, Out: nodes})
	}
	for _, name := range slices.Backward(nodes) {
		objections := together.Check(Request{Node: name, WaitsForNewNodes: waitsForNewNodes})
		if objections.LastSchedulable {
			warn(name, rules.LastSchedulable, rules.NoStandIn{})
		}
		var out rules.MembersOut
		for _, peer := range objections.Peers {
			out.Nodes = append(out.Nodes, nodeObject(peer.Name))
		}
		if len(out.Nodes) > 0 {
			warn(name, rules.MemberOut, out)
		}
	}
	return warnings
}

func nodeObject(name string) rules.Object {
	return rules.Object{Kind: rules.KindNode, Name: name}
}
