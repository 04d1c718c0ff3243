package nodes

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

const maxEntries = 200

// LabelPatch sets labels, and removes those whose value is nil.
type LabelPatch map[string]*string

// ApplyTo returns the labels with the patch applied.
func (p LabelPatch) ApplyTo(set labels.Set) labels.Set { return cluster.Patched(set, p) }

// Edit is a change to a node's labels and taints. It names only what changes,
// so edits that are made at once don't undo each other.
type Edit struct {
	Labels LabelPatch
	// AddTaints replace those of the same key and effect. A removal without an effect takes every effect.
	AddTaints, RemoveTaints []corev1.Taint
}

// Empty reports whether the edit changes nothing on any node.
func (e Edit) Empty() bool { return e.size() == 0 }

func (e Edit) size() int { return len(e.Labels) + len(e.AddTaints) + len(e.RemoveTaints) }

// String is the edit as kubectl would take it.
func (e Edit) String() string {
	var words []string
	for _, key := range slices.Sorted(maps.Keys(e.Labels)) {
		if value := e.Labels[key]; value == nil {
			words = append(words, key+"-")
		} else {
			words = append(words, key+"="+*value)
		}
	}
	for _, taint := range e.AddTaints {
		words = append(words, taint.ToString())
	}
	for _, taint := range e.RemoveTaints {
		words = append(words, taint.ToString()+"-")
	}
	return strings.Join(words, " ")
}

// Check applies Kubernetes' rules.
func (e Edit) Check() error {
	if e.size() > maxEntries {
		return fault.New(fault.Invalid, "too-many-entries", "One edit takes at most %d labels and taints.", maxEntries)
	}
	for _, key := range slices.Sorted(maps.Keys(e.Labels)) {
		if err := CheckLabel(key, ptr.Deref(e.Labels[key], "")); err != nil {
			return err
		}
	}
	for i, taint := range e.AddTaints {
		if err := checkAddedTaint(taint, e.AddTaints[:i]); err != nil {
			return err
		}
	}
	for _, taint := range e.RemoveTaints {
		if err := e.checkRemovedTaint(taint); err != nil {
			return err
		}
	}
	return nil
}

// CheckLabel applies Kubernetes' rules to one label.
func CheckLabel(key, value string) error { return checkPair("label", key, value) }

func checkPair(kind, key, value string) error {
	const alphabet = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
	switch {
	case len(validation.IsQualifiedName(key)) > 0:
		return fault.New(fault.Invalid, "bad-"+kind, "The %s key %q is not valid. Use %s, after an optional prefix such as example.com/.", kind, phrase.Clip(key, 100), alphabet)
	case len(validation.IsValidLabelValue(value)) > 0:
		return fault.New(fault.Invalid, "bad-"+kind, "The value %q of %s %s is not valid. Leave it empty, or use %s.", phrase.Clip(value, 100), kind, key, alphabet)
	}
	return nil
}

var effects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}

func checkAddedTaint(taint corev1.Taint, earlier []corev1.Taint) error {
	if err := checkPair("taint", taint.Key, taint.Value); err != nil {
		return err
	}
	if err := checkEffect(taint); err != nil {
		return err
	}
	if IsSystemTaint(taint.Key) {
		return fault.New(fault.Invalid, "bad-taint", "The taint %s belongs to Kubernetes or a controller. Choose a key of your own.", taint.Key)
	}
	return checkNotAmong(taint, earlier)
}

func (e Edit) checkRemovedTaint(taint corev1.Taint) error {
	if err := checkPair("taint", taint.Key, taint.Value); err != nil {
		return err
	}
	if taint.Effect != "" {
		if err := checkEffect(taint); err != nil {
			return err
		}
	}
	return checkNotAmong(taint, e.AddTaints)
}

func checkEffect(taint corev1.Taint) error {
	if slices.Contains(effects, taint.Effect) {
		return nil
	}
	return fault.New(fault.Invalid, "bad-taint", "The effect of taint %s must be NoSchedule, PreferNoSchedule or NoExecute, not %q.", taint.Key, phrase.Clip(string(taint.Effect), 64))
}

func checkNotAmong(taint corev1.Taint, added []corev1.Taint) error {
	if slices.ContainsFunc(added, matchesKeyAndEffect(taint)) {
		return fault.New(fault.Invalid, "bad-taint", "The taint %s is given twice with one effect.", taint.Key)
	}
	return nil
}

// matchesKeyAndEffect takes a pattern without an effect to match every effect.
func matchesKeyAndEffect(pattern corev1.Taint) func(corev1.Taint) bool {
	return func(t corev1.Taint) bool {
		return t.Key == pattern.Key && (pattern.Effect == "" || pattern.Effect == t.Effect)
	}
}

func equalsTaint(taint corev1.Taint) func(corev1.Taint) bool {
	return func(t corev1.Taint) bool { return t.MatchTaint(&taint) && t.Value == taint.Value }
}

func (e Edit) taintsFor(state *cluster.NodeState) []corev1.Taint {
	taints := append([]corev1.Taint{}, state.Spec.Taints...)
	for _, taint := range e.RemoveTaints {
		taints = slices.DeleteFunc(taints, matchesKeyAndEffect(taint))
	}
	for _, taint := range e.AddTaints {
		if slices.ContainsFunc(taints, equalsTaint(taint)) {
			continue
		}
		if taint.Effect == corev1.TaintEffectNoExecute {
			taint.TimeAdded = new(metav1.Now())
		}
		taints = append(slices.DeleteFunc(taints, matchesKeyAndEffect(taint)), taint)
	}
	return taints
}

// Edit changes a node's labels and taints. Removing one that the node lacks is no error, so that a script can run twice.
func (s *Service) Edit(ctx context.Context, caller access.Caller, name string, edit Edit, consent rules.Consent) error {
	return s.editAs(ctx, caller, name, Bulk{Edit: edit, Consent: consent}).Err
}

// editAs makes the edit of a bulk action on one node.
func (s *Service) editAs(ctx context.Context, caller access.Caller, name string, b Bulk) Result {
	result, edit := Result{Node: name}, b.Edit
	change := audit.Change{Action: "edit-node", Target: name, Reason: b.Reason, Detail: edit.String()}
	result.Err = s.operations.Do(ctx, caller, access.EditNodes, change, func(ctx context.Context) error {
		if err := s.CheckEdit(caller, []string{name}, edit, b.Consent); err != nil {
			return err
		}
		before, err := s.apply(ctx, name, edit)
		if err != nil {
			return err
		}
		result.NotFound = edit.NotFound(before)
		result.Unchanged = len(result.NotFound) == edit.size()
		return nil
	})
	return result
}

// Apply makes an edit. It checks neither a role nor the edit: those are its caller's job.
func (s *Service) Apply(ctx context.Context, name string, edit Edit) error {
	_, err := s.apply(ctx, name, edit)
	return err
}

// apply returns the version of the node that it changed.
func (s *Service) apply(ctx context.Context, name string, edit Edit) (before *cluster.NodeState, err error) {
	_, err = s.edit(ctx, name, func(ctx context.Context, state *cluster.NodeState) (*corev1.Node, error) {
		before = state
		var patch mergePatch
		patch.Metadata.Labels = edit.Labels
		patch.Spec.Taints = new(edit.taintsFor(state))
		return s.patch(ctx, state, patch)
	})
	return before, err
}
