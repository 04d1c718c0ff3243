package fault

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// CheckLength refuses input past a limit, and text that isn't UTF-8.
func CheckLength(what, text string, limit int) error {
	if !utf8.ValidString(text) {
		return New(Invalid, "not-utf8", "The %s is not UTF-8 text.", what)
	}
	if length := utf8.RuneCountInString(text); length > limit {
		return New(Invalid, "too-long", "The %s has %d characters; the limit is %d. Shorten it.", what, length, limit)
	}
	return nil
}

// CheckChoice refuses a parameter that is set to none of its choices.
func CheckChoice[T ~string](name string, value T, choices []T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	listed := strings.ReplaceAll(strings.Trim(fmt.Sprint(choices), "[]"), " ", ", ")
	return New(Invalid, "bad-parameter", "%s must be one of %s, not %q.", name, listed, phrase.Clip(string(value), 64))
}
