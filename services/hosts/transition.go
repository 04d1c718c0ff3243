package hosts

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store"
)

// TransitionState is where a down or an up stands.
type TransitionState string

// The states of a transition.
const (
	TransitionRunning   TransitionState = "running"
	TransitionSucceeded TransitionState = "succeeded"
	TransitionFailed    TransitionState = "failed"
)

// Transition is a host's last down or up.
type Transition struct {
	Up      bool            `json:"up,omitempty"`
	State   TransitionState `json:"state"`
	Message string          `json:"message"`
	By      string          `json:"by"`
	// ByGroups were those of By, so that Kubernetes can be asked again before the Node is deleted.
	ByGroups access.Groups `json:"byGroups,omitempty"`
	Reason   string        `json:"reason,omitempty"`
	Started  time.Time     `json:"started"`

	Node    string    `json:"node,omitempty"`
	NodeUID types.UID `json:"nodeUID,omitempty"`
	// Drain is empty for a machine that is confirmed to be powered off.
	Drain string `json:"drain,omitempty"`
	// Despite are the members of the control plane that were out when an admin said to go ahead anyway.
	Despite []string `json:"despite,omitempty"`
	// DespiteFreezes are those that don't stop a down that has no drain.
	DespiteFreezes freeze.Override `json:"despiteFreezes,omitempty"`
	// Restored is set while it is from a backup, and waits for a person to resume it.
	Restored bool `json:"restored,omitempty"`
	// Deleting is set once the Node is saved and may have been deleted.
	Deleting bool `json:"deleting,omitempty"`
}

// TransitionRequest asks for a down or an up. Consent is for an up, and all else but the reason for a down.
type TransitionRequest struct {
	Reason  string        `json:"reason"`
	Options rules.Options `json:"options"`
	// Confirm is the host's name. It says that the machine is powered off, so that its Node is deleted without a drain.
	Confirm string `json:"confirm"`
	// Despite names the members of the control plane that may be out at the same time.
	Despite       []string        `json:"despite"`
	DespiteFreeze freeze.Override `json:"despiteFreeze"`
	// TypedName is the host's name as the person has typed it for Despite, or for an option that takes it.
	TypedName string `json:"-"`
	// Consent is for the pods that Kubernetes deletes once a Node that has registered again has its labels and taints back.
	Consent rules.Consent `json:"-"`
}

// MembersOutError is the cause of the refusal of a down whose Despite lacks a member.
type MembersOutError struct {
	// Members are all that are out.
	Members []string
}

func (e *MembersOutError) Error() string { return "out: " + strings.Join(e.Members, ", ") }

func (h *Host) holder() cluster.Holder { return cluster.Holder{Kind: cluster.ByShutdown, ID: h.Name} }

func nothingToDo(format string, args ...any) error {
	return fault.New(fault.Conflict, "nothing-to-do", format+" There is nothing to do.", args...)
}

// startTransition stores the intent; the transition controller carries it out.
func (s *Service) startTransition(ctx context.Context, caller access.Caller, name string, r TransitionRequest, up bool, begin func(context.Context, *Host, View) ([]store.TxnOp, error)) error {
	change := drain.Request{Node: Target(name), Reason: r.Reason, Options: r.Options, DespiteFreeze: r.DespiteFreeze}.Change("host-" + Transition{Up: up}.Direction())
	return s.operations.Do(ctx, caller, access.ManageHosts, change, func(ctx context.Context) error {
		return s.Amend(ctx, name, func(h *Host) ([]store.TxnOp, error) {
			before := s.view(s.snapshot(), new(*h))
			if err := h.CheckIdle(); err != nil {
				return nil, err
			}
			if err := s.model.Freshness().Err(); err != nil {
				return nil, err
			}
			if err := checkNotAutoscaled(before.Node); err != nil {
				return nil, err
			}
			h.Transition = Transition{Up: up, State: TransitionRunning, Message: "Starting.", By: caller.Name, ByGroups: caller.Groups, Reason: r.Reason, Started: s.config.Clock.Now().UTC()}
			if before.Node != nil {
				h.Transition.Node, h.Transition.NodeUID = before.Node.Name, before.Node.UID
			}
			return begin(ctx, h, before)
		})
	})
}

// Direction is "down" or "up".
func (m Transition) Direction() string {
	if m.Up {
		return "up"
	}
	return "down"
}

// GoingDown reports whether a down is under way.
func (h *Host) GoingDown() bool { return h.Transition.State == TransitionRunning && !h.Transition.Up }

// TakeDown drains a host's Node and then deletes it.
func (s *Service) TakeDown(ctx context.Context, caller access.Caller, name string, r TransitionRequest) error {
	return s.startTransition(ctx, caller, name, r, false, func(ctx context.Context, h *Host, v View) ([]store.TxnOp, error) {
		switch {
		case r.Options.PodSelector != "":
			return nil, fault.New(fault.Invalid, "bad-option", "Taking a host down drains all of its node, so it takes no podSelector.")
		case r.Confirm != "" && r.Confirm != name:
			return nil, fault.New(fault.NeedsConsent, "needs-confirmation", "To confirm, type the host's name exactly: %s.", name)
		case v.Node == nil && v.Status() != Running && v.Status() != Unknown:
			return nil, nothingToDo("%s has no Node and is not running.", name)
		case v.Node == nil:
			return nil, nil
		}
		if err := drain.CheckTypedName(r.Options, name, r.TypedName); err != nil {
			return nil, err
		}
		if err := s.operations.RBAC.Require(ctx, caller, rbac.OnNode("delete", v.Node.Name)); err != nil {
			return nil, err
		}
		if err := s.nodes.CheckMayDelete(ctx); err != nil {
			return nil, err
		}
		var err error
		if h.Transition.DespiteFreezes, err = s.nodes.FreezesOverNode(v.Node.Name).Admit(s.operations.Policy, caller, r.DespiteFreeze); err != nil {
			return nil, err
		}
		ops, err := s.reserve(ctx, h, r)
		switch {
		case err != nil:
			return nil, err
		case r.Confirm != "":
			return ops, s.nodes.CheckSilent(ctx, v.Node.NodeState)
		case v.Node.Readiness.Status == corev1.ConditionUnknown:
			// Even with no pod to evict, nothing says that its DaemonSet pods have stopped.
			return nil, fault.New(fault.NeedsConsent, "needs-confirmation", "The kubelet of %s is silent, so no drain can be confirmed. If the machine is powered off, type the host's name, or send it as \"confirm\".", name)
		}
		r.Options.DeletesNode = true
		prepared, err := s.drains.Prepare(ctx, caller, drain.Request{Node: v.Node.Name, Reason: r.Reason, Options: r.Options, Holder: h.holder(), DespiteFreeze: r.DespiteFreeze})
		if err != nil {
			return nil, err
		}
		h.Transition.Drain, h.Transition.Message = prepared.Drain.ID, "Draining "+v.Node.Name+"."
		return append(ops, prepared.Ops...), nil
	})
}

// reserve passes the guard, and returns the operations that keep the Node for the down.
func (s *Service) reserve(ctx context.Context, h *Host, r TransitionRequest) ([]store.TxnOp, error) {
	ops, err := s.disruption.Reserve(h.reservation())
	if err != nil {
		return nil, err
	}
	objections, admission, err := s.disruption.Admit(ctx, disruption.Request{Holder: h.holder(), Node: h.Transition.Node})
	switch {
	case err != nil:
		return nil, err
	case objections.LastSchedulable:
		return nil, objections.Err()
	case objections.Despite(r.Despite).Any() || objections.Any() && r.TypedName != h.Name:
		refusal := fault.New(fault.NeedsConsent, "needs-confirmation",
			"%s Taking %s down too can stop the cluster. To go ahead anyway, type the host's name, or name those members in \"despite\".", objections.Reason(), h.Name)
		return nil, refusal.Because(&MembersOutError{objections.PeerNames()})
	}
	h.Transition.Despite = objections.PeerNames()
	return append(ops, admission...), nil
}

func (h *Host) reservation() disruption.Reservation {
	node := []string{h.Transition.Node}
	return disruption.Reservation{Holder: h.holder(), Nodes: node, Out: node}
}

// DownObjections are the guard's against taking a host down now.
func (s *Service) DownObjections(v View) disruption.Objections {
	if v.Node == nil {
		return disruption.Objections{}
	}
	return s.disruption.Guard().Check(disruption.Request{Holder: v.holder(), Node: v.Node.Name})
}

// WasTakenDown reports whether a down, finished or not, has left something for an up to undo.
func (v View) WasTakenDown() bool {
	return v.Down || v.Saved != nil || v.Node != nil && v.Node.HeldBy(v.holder())
}

// BringUp makes a host's Node again, or undoes a down that failed.
func (s *Service) BringUp(ctx context.Context, caller access.Caller, name string, r TransitionRequest) error {
	return s.startTransition(ctx, caller, name, r, true, func(ctx context.Context, _ *Host, v View) ([]store.TxnOp, error) {
		if !v.WasTakenDown() {
			return nil, nothingToDo("%s was not taken down.", name)
		}
		if v.Saved == nil {
			return nil, nil
		}
		if err := s.operations.RBAC.Require(ctx, caller, rbac.OnNode("create", "")); err != nil {
			return nil, err
		}
		return nil, s.checkRestore(caller, *v.Saved, r.Consent.With(rules.LossFreeze, r.DespiteFreeze...))
	})
}

// checkRestore refuses to have pods deleted without consent from a Node that has registered again.
func (s *Service) checkRestore(caller access.Caller, saved nodes.Saved, consent rules.Consent) error {
	node := s.model.Node(saved.Name)
	if node == nil {
		return nil
	}
	deletions, err := s.nodes.PodDeletions([]string{node.Name}, saved.EditFor(node.NodeState))
	if err != nil {
		return err
	}
	return s.nodes.CheckDeletions(caller, deletions, consent)
}

func checkNotAutoscaled(node *cluster.Node) error {
	if node != nil && node.Autoscaler() != "" {
		return fault.New(fault.Conflict, "autoscaled", "%s owns %s, and deleting such a Node can destroy the machine. Drain it, or scale it there.", node.Autoscaler(), node.Name)
	}
	return nil
}
