package hosts

import (
	"context"
	"reflect"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const transitionTick = 500 * time.Millisecond

// TransitionController carries downs and ups out. It is for the elected replica.
func (s *Service) TransitionController() controller.Controller {
	return controller.Controller{
		Name: "host transition", Watch: []*background.Signal{s.mirror.Changes()}, Debounce: transitionTick,
		Keys:          func() []string { return s.names((*Host).advances) },
		NewReconciler: controller.Stateless(s.reconcileTransition),
	}
}

func (h *Host) advances() bool {
	return h.Transition.State == TransitionRunning && !h.Transition.Restored
}

func (s *Service) reconcileTransition(ctx context.Context, work *controller.Work, name string) (time.Duration, error) {
	h := s.snapshot().host(name)
	if h == nil || !h.advances() || !s.model.Freshness().Current() {
		return transitionTick, nil
	}
	observed := s.observeTransition(ctx, h)
	for {
		next, action, err := s.stepTransition(ctx, work, h, observed)
		if err != nil || action == noAction || !work.Term.Valid() {
			return transitionTick, err
		}
		// The Node is deleted only once it is saved, and only as it was saved.
		if action == deleteNode {
			observed.err = s.nodes.Delete(ctx, observed.node)
		} else {
			observed.note, observed.err = s.restoreNode(ctx, &next)
		}
		h, observed.performed = &next, observed.err == nil
	}
}

func (s *Service) observeTransition(ctx context.Context, h *Host) (observed transitionObservation) {
	t := h.Transition
	if t.Up || t.Node == "" {
		return observed
	}
	if t.Drain != "" {
		observed.drain, observed.err = s.drains.Get(ctx, t.Drain)
		if observed.err != nil || observed.drain.State != drain.Succeeded {
			return observed
		}
		t.DespiteFreezes = observed.drain.DespiteFreezes
	}
	observed.frozen = len(s.nodes.FreezesOverNode(t.Node).Despite(t.DespiteFreezes)) > 0
	observed.node, observed.err = s.conn.ReadNodeState(ctx, t.Node)
	if fault.Is(observed.err, fault.NotFound) {
		observed.err = nil
	} else if observed.err == nil && observed.node.UID == t.NodeUID {
		observed.node, observed.err = s.checkDeletable(ctx, h, observed.node)
	}
	return observed
}

// checkDeletable looks again, since any time may have passed since the drain or the confirmation.
func (s *Service) checkDeletable(ctx context.Context, h *Host, node *cluster.NodeState) (*cluster.NodeState, error) {
	t := h.Transition
	if err := s.operations.RBAC.Require(ctx, access.Requester(t.By, t.ByGroups), rbac.OnNode("delete", t.Node)); err != nil {
		return nil, err
	}
	if t.Drain == "" {
		return node, s.nodes.CheckSilent(ctx, node)
	}
	objections, err := s.disruption.Recheck(ctx, disruption.Request{Holder: h.holder(), Node: t.Node})
	if err != nil {
		return nil, err
	}
	if objections = objections.Despite(t.Despite); objections.Any() {
		return nil, fault.New(fault.Conflict, "guard", "The Node was not deleted. %s", objections.Reason())
	}
	drained, err := s.drains.StillDrained(ctx, t.Drain)
	if err != nil {
		return nil, err
	}
	return drained.NodeState, checkNotAutoscaled(drained)
}

// stepTransition advances a host, and stores the result if it differs.
func (s *Service) stepTransition(ctx context.Context, work *controller.Work, h *Host, observed transitionObservation) (next Host, action transitionAction, err error) {
	// A delete always follows a commit, whose fence and checks then cover it.
	if next, action = advanceTransition(*h, observed); action != deleteNode && reflect.DeepEqual(next, *h) {
		return next, action, nil
	}
	var ended *audit.Entry
	err = s.Amend(ctx, h.Name, func(stored *Host) ([]store.TxnOp, error) {
		if stored.Transition.State != TransitionRunning || !stored.Transition.Started.Equal(h.Transition.Started) {
			return nil, fault.New(fault.Conflict, "transition-over", "The down or up has ended.")
		}
		// The step is taken again from the stored host, which an admin may have edited meanwhile.
		next, action = advanceTransition(*stored, observed)
		*stored = next
		t := next.Transition
		if t.State == TransitionRunning {
			return []store.TxnOp{work.Term.Fence()}, nil
		}
		change := audit.Change{Action: "host-" + t.Direction() + "-ended", Target: Target(h.Name), Reason: t.Reason, Detail: "Started by " + t.By + ". " + t.Message}
		ended = new(audit.NewEntry(work.Clock.Now(), audit.Automation, change, audit.Outcome(t.State)))
		return []store.TxnOp{work.Term.Fence(), s.disruption.Release(h.holder()), s.operations.Audit.Put(*ended)}, nil
	})
	if err == nil && ended != nil {
		s.operations.Audit.Announce(*ended)
	}
	return next, action, err
}

// restoreNode makes the saved Node again, if there is one, and lifts the down's hold.
func (s *Service) restoreNode(ctx context.Context, h *Host) (note string, err error) {
	name := h.Transition.Node
	if h.Saved != nil {
		name = h.Saved.Name
		if note, err = s.nodes.Restore(ctx, *h.Saved); err != nil {
			return "", err
		}
	}
	if name == "" {
		return "", nil
	}
	return note, s.nodes.Release(ctx, name, h.holder())
}
