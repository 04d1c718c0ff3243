package nodes

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

const (
	maxSelection = 500
	nodesAtOnce  = 8
	// The answer must be out before the server's own timeout.
	bulkTimeout = 30 * time.Second
)

// Action is what is done to each node of a selection.
type Action string

// The actions.
const (
	Cordoning   Action = "cordon"
	Uncordoning Action = "uncordon"
	Editing     Action = "edit"
)

// Needs is the permission for the action.
func (a Action) Needs() access.Permission {
	if a == Editing {
		return access.EditNodes
	}
	return access.Operate
}

// Bulk is one action on a selection of nodes.
type Bulk struct {
	Nodes  []string
	Action Action
	Edit   Edit
	Reason string
	// KeepNode is for a cordon.
	KeepNode *bool
	// Consent is for the pods that Kubernetes deletes because of the edit.
	Consent rules.Consent
}

// Result is how the action went on one node.
type Result struct {
	Node string
	Err  error
	// NotFound names what the edit was to remove, and the node didn't have. Unchanged is set if that was all of the edit.
	NotFound  []string
	Unchanged bool
}

// Check refuses what would fail on every node.
func (b Bulk) Check() error {
	switch {
	case len(b.Nodes) == 0:
		return fault.New(fault.Invalid, "no-nodes", "The selection holds no node. Name or tick at least one.")
	case len(b.Nodes) > maxSelection:
		return fault.New(fault.Invalid, "too-many-nodes", "A selection holds at most %d nodes, not %d.", maxSelection, len(b.Nodes))
	case !slices.Contains([]Action{Cordoning, Uncordoning, Editing}, b.Action):
		return fault.New(fault.Invalid, "bad-action", "action must be cordon, uncordon or edit, not %q.", phrase.Clip(string(b.Action), 64))
	case b.Action == Editing && b.Edit.Empty(), b.Action != Editing && !b.Edit.Empty():
		return fault.New(fault.Invalid, "bad-action", "An edit needs a label or a taint, and a cordon or uncordon takes none.")
	case b.Action != Cordoning && b.KeepNode != nil:
		return fault.New(fault.Invalid, "bad-action", "keepNode goes only with a cordon.")
	}
	return cmp.Or(b.Edit.Check(), fault.CheckLength("reason", b.Reason, audit.MaxReasonLength))
}

// ApplyBulk acts on every node, also after one has failed. Each change is audited by itself.
func (s *Service) ApplyBulk(ctx context.Context, caller access.Caller, b Bulk) ([]Result, error) {
	change := audit.Change{Action: "bulk", Target: phrase.List(b.Nodes, ", "), Detail: b.Edit.String()}
	if err := s.operations.Authorize(ctx, caller, b.Action.Needs(), change); err != nil {
		return nil, err
	}
	if err := b.Check(); err != nil {
		return nil, err
	}
	names := sets.List(sets.New(b.Nodes...))
	// One node's lack of consent refuses all of them, so that the same request can be sent again with it.
	if err := s.CheckEdit(caller, names, b.Edit, b.Consent); err != nil {
		s.operations.Audit.RecordRefusal(ctx, caller.Name, change, err)
		return nil, err
	}
	deadline := time.Now().Add(bulkTimeout)
	results := make([]Result, len(names))
	var acting errgroup.Group
	acting.SetLimit(nodesAtOnce)
	for i, name := range names {
		acting.Go(func() error {
			results[i] = Result{Node: name, Err: fault.New(fault.Unavailable, "not-tried", "Not tried: the nodes before it took too long. Try again.")}
			if time.Now().Before(deadline) {
				results[i] = s.act(ctx, caller, name, b)
			}
			return nil
		})
	}
	return results, acting.Wait()
}

func (s *Service) act(ctx context.Context, caller access.Caller, name string, b Bulk) Result {
	switch b.Action {
	case Cordoning:
		return Result{Node: name, Err: s.Cordon(ctx, caller, name, CordonRequest{Reason: b.Reason, KeepNode: b.KeepNode})}
	case Uncordoning:
		return Result{Node: name, Err: s.Uncordon(ctx, caller, name, b.Reason)}
	default:
		return s.editAs(ctx, caller, name, b)
	}
}
