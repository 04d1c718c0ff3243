package inventory

import (
	"slices"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const (
	maxIgnoredNames = 100
	maxIgnoredLines = 10
)

// Part is a kind of thing in a file.
type Part string

// The parts.
const (
	Column   Part = "column"
	Line     Part = "line"
	Key      Part = "key"
	Variable Part = "variable"
	Group    Part = "group"
)

// Ignored is a part of a file that the import makes no use of. It never holds a value, which might be a password.
type Ignored struct {
	Kind Part `json:"kind"`
	// Name is empty for lines, and for the entry that counts what is past the limit of names.
	Name   string `json:"name"`
	Reason string `json:"reason"`
	// Count is the number of places where it stands, and Lines has the first few.
	Count int   `json:"count"`
	Lines []int `json:"lines"`
}

type ignoredKey struct {
	kind         Part
	name, reason string
}

const notAField = "It is not a field of a host."

func (f *File) ignore(kind Part, name string, line int, reason string) {
	key := ignoredKey{kind, phrase.Clip(name, 64), reason}
	at, listed := f.ignoredAt[key]
	if !listed && name != "" && len(f.Ignored) >= maxIgnoredNames {
		f.ignore(kind, "", line, "There are too many others to name each.")
		return
	}
	if !listed {
		at = len(f.Ignored)
		f.ignoredAt[key] = at
		f.Ignored = append(f.Ignored, Ignored{Kind: kind, Name: key.name, Reason: reason})
	}
	ignored := &f.Ignored[at]
	ignored.Count++
	if len(ignored.Lines) < maxIgnoredLines && !slices.Contains(ignored.Lines, line) {
		ignored.Lines = append(ignored.Lines, line)
	}
}
