package nodes

import (
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// SplitArgs splits what was pasted for kubectl, and drops the shell's quotes.
func SplitArgs(text string) []string {
	unquoted := strings.NewReplacer(`"`, "", "'", "", "“", "", "”", "", "\\\n", " ", "\\\r\n", " ").Replace(text)
	words := strings.FieldsFunc(unquoted, func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == ';' })
	return slices.DeleteFunc(words, func(word string) bool { return word == "--overwrite" })
}

// ParseLabels reads key=value and key-, as kubectl label does.
func ParseLabels(text string) (LabelPatch, error) {
	patch := LabelPatch{}
	for _, word := range SplitArgs(text) {
		key, value, err := parseLabel(word)
		if err != nil {
			return nil, err
		}
		if _, twice := patch[key]; twice {
			return nil, fault.New(fault.Invalid, "bad-label", "The label %q is given twice.", phrase.Clip(key, 100))
		}
		patch[key] = value
	}
	return patch, Edit{Labels: patch}.Check()
}

// parseLabel returns a nil value for a removal.
func parseLabel(word string) (key string, value *string, err error) {
	if key, value, found := strings.Cut(word, "="); found {
		return key, &value, nil
	}
	if key, found := strings.CutSuffix(word, "-"); found {
		return key, nil, nil
	}
	return "", nil, fault.New(fault.Invalid, "bad-label", "%q is neither key=value, which sets a label, nor key-, which removes one.", phrase.Clip(word, 100))
}

// ParseTaints reads key=value:Effect, key:Effect, and either or a key alone followed by -, as kubectl taint does.
func ParseTaints(text string) (edit Edit, err error) {
	for _, word := range SplitArgs(text) {
		spec, removes := strings.CutSuffix(word, "-")
		pair, effect, hasEffect := strings.Cut(spec, ":")
		key, value, _ := strings.Cut(pair, "=")
		taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
		switch {
		case removes:
			edit.RemoveTaints = append(edit.RemoveTaints, taint)
		case hasEffect:
			edit.AddTaints = append(edit.AddTaints, taint)
		default:
			return Edit{}, fault.New(fault.Invalid, "bad-taint", "%q lacks an effect. Write key=value:NoSchedule, :PreferNoSchedule or :NoExecute.", phrase.Clip(word, 100))
		}
	}
	return edit, edit.Check()
}
