package nodes

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
	"github.com/nodeyard/nodeyard/services/query"
	maintenanceviews "github.com/nodeyard/nodeyard/views/maintenances"
	"github.com/nodeyard/nodeyard/views/ui"
)

// linesOfAKind keeps the list of nodes in sight during an outage.
const linesOfAKind = 3

// attentionLine leads to where a person can act.
type attentionLine struct{ Tone, Label, Path, Subject, Text string }

func attentionLines(a query.Attention) (lines []attentionLine) {
	for _, m := range lo.Subset(a.Runs, 0, linesOfAKind) {
		tone, label := maintenanceviews.DescribeMaintenance(m)
		lines = append(lines, attentionLine{tone, label, ui.MaintenancePath(m.ID), maintenanceviews.Title(m), maintenanceviews.DescribePresent(m)})
	}
	if more := len(a.Runs) - linesOfAKind; more > 0 {
		lines = append(lines, attentionLine{"warn", "Waiting", "/maintenances", phrase.Count(more, "more maintenance"), ""})
	}
	for _, held := range a.Policies {
		lines = append(lines, attentionLine{"bad", "Held", ui.PolicyPath(held.Spec.Name), "Policy " + held.Spec.Name, held.HeldBy.String()})
	}
	lines = append(lines, unhealthyLines(a.Unhealthy)...)
	if len(a.Overdue) > 0 {
		names := lo.Map(a.Overdue, func(n policy.DueNode, _ int) string { return n.Name })
		text := fmt.Sprintf("Due for a reboot or a patch for up to %s: %s.", ui.Age(a.Overdue[0].Since), phrase.List(names, ", "))
		lines = append(lines, attentionLine{"warn", "Overdue", "/patching", phrase.Count(len(names), "node"), text})
	}
	return lines
}

func unhealthyLines(nodes []*cluster.NodeState) []attentionLine {
	if len(nodes) > linesOfAKind {
		names := lo.Map(nodes, func(node *cluster.NodeState, _ int) string { return node.Name })
		return []attentionLine{{"bad", "Unhealthy", ui.WithFilters("/", query.NodeQuery{Status: "unhealthy"}), phrase.Count(len(nodes), "node"), phrase.List(names, ", ")}}
	}
	return lo.Map(nodes, func(node *cluster.NodeState, _ int) attentionLine {
		label, worst := "Not ready", node.Readiness
		if node.Ready() {
			titles := lo.Map(node.Problems, func(c corev1.NodeCondition, _ int) string { return cluster.ProblemTitle(c) })
			label, worst = strings.Join(titles, ", "), node.Problems[0]
		}
		return attentionLine{"bad", label, ui.NodePath(node.Name), node.Name, "For " + ui.Age(worst.LastTransitionTime.Time) + ". " + cmp.Or(worst.Message, worst.Reason)}
	})
}
