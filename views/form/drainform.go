// Package form reads forms as they were typed, and draws their fields and ticks.
package form

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/views/ui"
)

// DrainForm is the drain's form as it was typed, so that an error loses nothing.
type DrainForm struct {
	Reason string
	Ticked rules.Consent
	// options has the text of each option that has a field of its own.
	options url.Values
}

// ReadDrainForm reads the form from a link or a request's body.
func ReadDrainForm(values url.Values) DrainForm {
	f := DrainForm{Reason: strings.TrimSpace(values.Get("reason")), Ticked: ReadTicks(values, tickedLosses...), options: url.Values{}}
	for _, option := range rules.AllOptions {
		if option.Section != rules.NoSection && option.Section != rules.ConsentSection {
			f.options.Set(option.Name, option.Normalize(values.Get(option.Name)))
		}
	}
	return f
}

// ConsentOptions are the options that the ticks give.
func (f DrainForm) ConsentOptions() rules.Options {
	return rules.Options{}.Accepting(f.Ticked)
}

// DrainFormOf fills the form for a retry. Consent isn't carried over, since the pods may have changed.
func DrainFormOf(reason string, options rules.Options) DrainForm {
	f := DrainForm{Reason: reason, options: url.Values{}}
	for _, option := range rules.AllOptions {
		if !option.IsConsent() && option.Section != rules.NoSection {
			f.options.Set(option.Name, option.Get(options))
		}
	}
	return f
}

// Options turns the form into a drain's options. The error names the first bad field, and the options then lack every bad field.
func (f DrainForm) Options() (options rules.Options, err error) {
	for _, option := range rules.AllOptions {
		problem := f.check(option)
		if problem == nil {
			problem = option.Set(&options, f.text(option.Name))
		}
		err = cmp.Or(err, problem)
	}
	return options.Accepting(f.Ticked), err
}

// check judges one field by itself, so that its error can stand beside it.
func (f DrainForm) check(option rules.Option) error {
	var alone rules.Options
	if err := option.Set(&alone, f.text(option.Name)); err != nil {
		return err
	}
	_, err := alone.Check()
	return err
}

// problems has the message of each bad field.
func (f DrainForm) problems() (messages []string) {
	for _, option := range rules.AllOptions {
		if err := f.check(option); err != nil {
			messages = append(messages, err.Error())
		}
	}
	return messages
}

func (f DrainForm) field(option rules.Option) Field {
	return Field{Title: option.Label, Name: option.Name, Value: f.text(option.Name), Placeholder: option.DefaultLabel, Problem: problemText(f.check(option))}
}

func problemText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (f DrainForm) text(option string) string { return f.options.Get(option) }

// IsSet reports whether anything was typed or chosen.
func (f DrainForm) IsSet(option string) bool { return f.text(option) != "" }

// WaitingForNewNodes returns the form with that option ticked.
func (f DrainForm) WaitingForNewNodes() DrainForm {
	f.options = lo.Assign(f.options, url.Values{rules.OptionWaitForNewNodes: {"true"}})
	return f
}

// values are for a link to the form, so they give no consent. They include empty ones, which withQuery drops.
func (f DrainForm) values() url.Values {
	values := WithoutConsent(f.options)
	values.Set("reason", f.Reason)
	return values
}

// HasAdvanced reports whether any of the options that are folded away is set.
func (f DrainForm) HasAdvanced() bool {
	return slices.ContainsFunc(rules.AllOptions, func(option rules.Option) bool {
		folded := option.Section == rules.AdvancedSection || option.Section == rules.BypassSection
		return folded && f.IsSet(option.Name)
	})
}

// OptionsIn lists a section's options of some kinds.
func OptionsIn(section rules.Section, kinds ...rules.OptionKind) []rules.Option {
	return lo.Reject(rules.AllOptions, func(option rules.Option, _ int) bool {
		return option.Section != section || !slices.Contains(kinds, option.Kind)
	})
}

// OptionsNamed lists the one option that has the name.
func OptionsNamed(name string) []rules.Option {
	return lo.Filter(rules.AllOptions, func(option rules.Option, _ int) bool { return option.Name == name })
}

// PlanPath is the confirmation of a node's drain, with its form filled in.
func PlanPath(node string, form DrainForm) string {
	return ui.WithQuery(ui.NodeDrainPath(node), form.values())
}

// DownPath is the confirmation of a host's down, with its form filled in.
func DownPath(host string, form DrainForm) string {
	return ui.WithQuery(ui.HostPath(host)+"/down", form.values())
}
