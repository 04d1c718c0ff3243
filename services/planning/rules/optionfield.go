package rules

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// Option declares one of a drain's Options.
type Option struct {
	// Name is the same in JSON, in forms and in the audit log.
	Name string
	Field
	Section Section
	// Label is the input's, and Help is small print below it.
	Label, Help string
	// DefaultLabel describes the default, and OffLabel an OptOut that is off.
	DefaultLabel, OffLabel string
	// Choices are the values that a OneOf takes. The first is the default.
	Choices []Choice
}

// Choice is a value, and its label in the form.
type Choice struct{ Value, Label string }

// Section is an option's place in the drain's form.
type Section int

// The sections.
const (
	// ConsentSection is worded from the plan, with the pods that need the consent.
	ConsentSection Section = iota
	MainSection
	// AdvancedSection is folded away until one of its options is set.
	AdvancedSection
	// BypassSection is within the advanced one, for those who may bypass budgets.
	BypassSection
	// NoSection is for an option that only the API takes.
	NoSection
)

// IsConsent reports whether the option accepts a loss. No link sets it, not even that of a retry.
func (o Option) IsConsent() bool { return o.Section == ConsentSection || o.Section == BypassSection }

func (o Option) describe(value string) string {
	switch o.Kind {
	case Flag:
		return o.Name
	case Pods:
		return o.Name + "=" + phrase.Count(len(strings.Fields(value)), "pod")
	case Namespaces:
		return o.Name + "=" + phrase.Count(len(strings.Fields(value)), "namespace")
	case Text:
		return o.Name + "=" + strconv.Quote(value)
	default:
		return o.Name + "=" + value
	}
}

func (o Option) inWords(value string) string {
	switch o.Kind {
	case Flag:
		return o.Label
	case OptOut:
		value = strings.ToLower(o.OffLabel)
	case OneOf:
		if at := slices.IndexFunc(o.Choices, func(c Choice) bool { return c.Value == value }); at >= 0 {
			value = strings.ToLower(o.Choices[at].Label)
		}
	case Seconds:
		value += " s"
	case Pods:
		value = strconv.Itoa(len(strings.Fields(value)))
	case Namespaces:
		value = phrase.Count(len(strings.Fields(value)), "namespace")
	case Text, Count:
	}
	return o.Label + ": " + value
}

// OptionKind is the type of an option's value, which also gives its default.
type OptionKind int

// The kinds.
const (
	// Flag is false by default.
	Flag OptionKind = iota
	// OptOut is true by default.
	OptOut
	// Text is empty by default.
	Text
	// Count is 0 by default.
	Count
	// Seconds is unset by default, which differs from 0.
	Seconds
	// OneOf is one of the option's Choices.
	OneOf
	// Pods is a list of UIDs, separated by spaces, and nil by default.
	Pods
	// Namespaces is a list of names, separated by spaces, and nil by default.
	Namespaces
)

// Field reads and writes a field of Options as a form's text, in which "" is the default.
type Field struct {
	Kind OptionKind
	Get  func(Options) string
	Set  func(options *Options, text string) error
}

// Normalize trims what was typed, and drops a flag's text unless it is the opposite of the default.
func (f Field) Normalize(text string) string {
	if f.Kind == Flag && text != "true" || f.Kind == OptOut && text != "false" {
		return ""
	}
	return strings.TrimSpace(text)
}

func flagField(field func(*Options) *bool) Field {
	return Field{
		Kind: Flag,
		Get:  func(o Options) string { return textIf(*field(&o), "true") },
		Set: func(o *Options, text string) error {
			*field(o) = text == "true"
			return nil
		},
	}
}

func optOutField(field func(*Options) **bool) Field {
	return Field{
		Kind: OptOut,
		Get: func(o Options) string {
			value := *field(&o)
			return textIf(value != nil && !*value, "false")
		},
		Set: func(o *Options, text string) error {
			*field(o) = new(text != "false")
			return nil
		},
	}
}

// optionalFlagField is a choice between unset, true and false.
func optionalFlagField(field func(*Options) **bool) Field {
	return Field{
		Kind: OneOf,
		Get: func(o Options) string {
			if value := *field(&o); value != nil {
				return strconv.FormatBool(*value)
			}
			return ""
		},
		Set: func(o *Options, text string) error {
			*field(o) = nil
			if text != "" {
				*field(o) = new(text != "false")
			}
			return nil
		},
	}
}

func textField(field func(*Options) *string) Field {
	return Field{
		Kind: Text,
		Get:  func(o Options) string { return *field(&o) },
		Set: func(o *Options, text string) error {
			*field(o) = text
			return nil
		},
	}
}

func choiceField[T ~string](byDefault T, field func(*Options) *T) Field {
	return Field{
		Kind: OneOf,
		Get:  func(o Options) string { return textIf(*field(&o) != byDefault, string(*field(&o))) },
		Set: func(o *Options, text string) error {
			*field(o) = T(text)
			return nil
		},
	}
}

func podsField(field func(*Options) *[]types.UID) Field {
	return Field{
		Kind: Pods,
		Get:  func(o Options) string { return JoinUIDs(*field(&o)) },
		Set: func(o *Options, text string) error {
			*field(o) = SplitUIDs(text)
			return nil
		},
	}
}

func namespacesField(field func(*Options) *[]string) Field {
	return Field{
		Kind: Namespaces,
		Get:  func(o Options) string { return strings.Join(*field(&o), " ") },
		Set: func(o *Options, text string) error {
			*field(o) = slices.Collect(strings.FieldsSeq(text))
			return nil
		},
	}
}

// JoinUIDs writes UIDs as a form's text.
func JoinUIDs(uids []types.UID) string {
	texts := make([]string, len(uids))
	for i, uid := range uids {
		texts[i] = string(uid)
	}
	return strings.Join(texts, " ")
}

// SplitUIDs reads UIDs from a form's text. It is nil if there are none.
func SplitUIDs(text string) (uids []types.UID) {
	for uid := range strings.FieldsSeq(text) {
		uids = append(uids, types.UID(uid))
	}
	return uids
}

func countField(subject string, field func(*Options) *int) Field {
	return Field{
		Kind: Count,
		Get:  func(o Options) string { return textIf(*field(&o) != 0, strconv.Itoa(*field(&o))) },
		Set: func(o *Options, text string) error {
			count, err := parseNumber(subject, text)
			*field(o) = int(count)
			return err
		},
	}
}

func secondsField(subject string, field func(*Options) **int64) Field {
	return Field{
		Kind: Seconds,
		Get: func(o Options) string {
			if seconds := *field(&o); seconds != nil {
				return strconv.FormatInt(*seconds, 10)
			}
			return ""
		},
		Set: func(o *Options, text string) error {
			*field(o) = nil
			seconds, err := ParseSeconds(subject, text)
			if text != "" && err == nil {
				*field(o) = &seconds
			}
			return err
		},
	}
}

func textIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// parseNumber reads a number from a form, and takes "" for 0. The subject begins its error message.
func parseNumber(subject, text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, fault.New(fault.Invalid, "bad-option", "%s must be a whole number below two billion, not %q.", subject, phrase.Clip(text, 32))
	}
	return number, nil
}

// ParseSeconds reads a time from a form: a number of seconds, or a duration as kubectl takes it.
func ParseSeconds(subject, text string) (int64, error) {
	if seconds, err := parseNumber(subject, text); err == nil {
		return seconds, nil
	}
	duration, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || duration%time.Second != 0 {
		return 0, fault.New(fault.Invalid, "bad-option", "%s must be a whole number of seconds, or such as 5m or 1h30m, not %q.", subject, phrase.Clip(text, 32))
	}
	return int64(duration / time.Second), nil
}
