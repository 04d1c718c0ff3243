// Package phrase shortens, counts and lists things within messages.
package phrase

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Clip shortens text from elsewhere, so that it can be stored or shown within a message.
func Clip(text string, runes int) string {
	if utf8.RuneCountInString(text) <= runes {
		return text
	}
	return string([]rune(text)[:runes-1]) + "…"
}

// Count writes "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List joins the first few items, and counts the rest.
func List(items []string, separator string) string {
	const shown = 5
	if len(items) <= shown {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:shown], separator), separator, len(items)-shown)
}

// Sentence ends text from elsewhere with one full stop.
func Sentence(text string) string { return strings.TrimRight(text, ". \n") + "." }
