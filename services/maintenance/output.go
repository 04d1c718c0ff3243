package maintenance

import (
	"context"
	"slices"

	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/store"
)

// Each step's output is a record of its own, since that of a thousand nodes would not fit into one.
func outputsIn(scope *store.Scope) store.Collection[string] {
	return store.NewCollection[string](scope, "action-output", 1)
}

func outputKey(id, node string, step action.Step) string { return id + "/" + node + "/" + string(step) }

func (s *Service) putOutput(id string, written output) store.TxnOp {
	key := outputKey(id, written.node, written.step)
	if written.step == "" {
		return s.outputs.DeleteRange(store.Prefix(key))
	}
	return s.outputs.Put(key, written.text)
}

// Logs reads what the action has printed on each of the nodes, in its latest try.
func (s *Service) Logs(ctx context.Context, m *Maintenance, wanted func(*Node) bool) (map[string]string, error) {
	nodes := slices.DeleteFunc(m.Queue(), func(n *Node) bool { return !n.Work.HasOutput || !wanted(n) })
	var keys []string
	for _, n := range nodes {
		keys = append(keys, outputKey(m.ID, n.Name, action.Script), outputKey(m.ID, n.Name, action.Reboot))
	}
	stored, err := s.outputs.GetAll(ctx, keys)
	logs := map[string]string{}
	for _, n := range nodes {
		logs[n.Name] = stored[outputKey(m.ID, n.Name, action.Script)] + stored[outputKey(m.ID, n.Name, action.Reboot)]
	}
	return logs, err
}
