package nodes

import (
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/views/ui"
)

func taintTexts(node *cluster.NodeState) (texts []string) {
	for _, taint := range node.Spec.Taints {
		texts = append(texts, taint.ToString())
	}
	return texts
}

func labelTexts(node *cluster.NodeState) (texts []string) {
	for _, label := range ui.SortedFacts(node.Labels) {
		texts = append(texts, label.Name+"="+label.Value)
	}
	return texts
}

func lastEventsProblem(n *query.DeletedNode) string {
	if n.EventsUnread {
		return "Its events could not be read when it was deleted."
	}
	return ""
}
