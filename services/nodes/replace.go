package nodes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// ReplaceLabels makes the given ones the node's labels, beside those that the system owns.
// One that is nil is left out. A label that someone adds while it runs is kept.
func (s *Service) ReplaceLabels(ctx context.Context, caller access.Caller, name string, given LabelPatch, consent rules.Consent) error {
	wanted := given.ApplyTo(nil)
	return s.replace(ctx, caller, name, "Labels set to "+wanted.String()+".", consent, func(state *cluster.NodeState) (Edit, error) {
		if given == nil {
			return Edit{}, fault.New(fault.Invalid, "bad-json", "Send the labels as an object; {} removes them all.")
		}
		patch := LabelPatch{}
		for key := range state.Labels {
			if !IsSystemLabel(key) && !wanted.Has(key) {
				patch[key] = nil
			}
		}
		for key, value := range wanted {
			current, has := state.Labels[key]
			if has && current == value {
				continue
			}
			if has && IsSystemLabel(key) {
				return Edit{}, fault.New(fault.Invalid, "bad-label", "The label %s belongs to the kubelet or a controller, so replacing the set keeps it. Change it with PATCH.", key)
			}
			patch[key] = &value
		}
		return Edit{Labels: patch}, nil
	})
}

// ReplaceTaints makes wanted the node's taints, beside those that the system owns.
// A taint that someone adds while it runs is kept.
func (s *Service) ReplaceTaints(ctx context.Context, caller access.Caller, name string, wanted []corev1.Taint, consent rules.Consent) error {
	return s.replace(ctx, caller, name, "Taints set to ["+Edit{AddTaints: wanted}.String()+"].", consent, func(state *cluster.NodeState) (Edit, error) {
		return TaintReplacement(state, wanted)
	})
}

// TaintReplacement is the edit that ReplaceTaints would make.
func TaintReplacement(state *cluster.NodeState, wanted []corev1.Taint) (edit Edit, err error) {
	if wanted == nil {
		return edit, fault.New(fault.Invalid, "bad-json", "Send the taints as a list; [] removes them all.")
	}
	for _, taint := range state.Spec.Taints {
		if !IsSystemTaint(taint.Key) && !slices.ContainsFunc(wanted, matchesKeyAndEffect(taint)) {
			edit.RemoveTaints = append(edit.RemoveTaints, taint)
		}
	}
	// System taints that the node already has are ignored, so that a client can send back the list that it read.
	edit.AddTaints = slices.DeleteFunc(slices.Clone(wanted), func(t corev1.Taint) bool {
		return IsSystemTaint(t.Key) && slices.ContainsFunc(state.Spec.Taints, equalsTaint(t))
	})
	return edit, edit.Check()
}

func (s *Service) replace(ctx context.Context, caller access.Caller, name, detail string, consent rules.Consent, editFor func(*cluster.NodeState) (Edit, error)) error {
	return s.operations.Do(ctx, caller, access.EditNodes, audit.Change{Action: "edit-node", Target: name, Detail: detail}, func(ctx context.Context) error {
		state, err := s.conn.ReadNodeState(ctx, name)
		if err != nil {
			return err
		}
		edit, err := editFor(state)
		if err != nil {
			return err
		}
		if err := s.CheckEdit(caller, []string{name}, edit, consent); err != nil {
			return err
		}
		return s.Apply(ctx, name, edit)
	})
}
