package inventory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

// These bound the time and memory that one file can take.
const (
	// maxLines is as many rows as a spreadsheet has.
	maxLines = 1 << 20
	// maxRowBytes is for a row of a sheet, whose cells it bounds too, and a line of INI.
	maxRowBytes = 64 << 10
	// maxRecordBytes is for a host in JSON, which in the API's answers has its checks' messages.
	maxRecordBytes    = 256 << 10
	maxLabelsAndRoles = 250_000
	maxBadLines       = 200
)

// File is what was read of a file.
type File struct {
	Entries []Entry
	Ignored []Ignored

	// abandoned returns an error once nobody waits for the file.
	abandoned                func() error
	ignoredAt                map[ignoredKey]int
	badLines, labelsAndRoles int
}

// Entry is one host of a file. Err is set if its line can't be read.
type Entry struct {
	Draft
	// AddedRoles join the host's roles, where those of the draft replace them.
	AddedRoles []Role
	Line       int
	Err        error
}

// ApplyTo returns the spec as the entry leaves it.
func (e Entry) ApplyTo(s Spec) (Spec, error) {
	if e.Roles == nil {
		e.Roles = s.Roles
	}
	e.Roles = append(append([]Role{}, e.Roles...), e.AddedRoles...)
	return e.Draft.ApplyTo(s)
}

func badFile(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad-import", format, args...)
}

func tooLarge(format string, args ...any) error {
	return fault.New(fault.TooLarge, "import-too-large", format, args...)
}

func tooLong(line int, what string, limit int) error {
	return tooLarge("line %d: %s is longer than the limit of %d KiB.", line, what, limit>>10)
}

// add returns an error once the file is past a limit, and reading must stop.
func (f *File) add(entry Entry) error {
	f.Entries = append(f.Entries, entry)
	f.labelsAndRoles += len(entry.Labels) + len(entry.Roles)
	if entry.Err != nil {
		f.badLines++
	}
	switch {
	case f.badLines > maxBadLines:
		return badFile("%s\nThe file was not read past line %d.", Refusal(f.Entries[:len(f.Entries)-1]), entry.Line)
	case len(f.Entries) > MaxHosts:
		return ErrTooMany
	case f.labelsAndRoles > maxLabelsAndRoles:
		return tooLarge("A file holds at most 250,000 labels and roles in all. Split it before line %d.", entry.Line)
	}
	return f.abandoned()
}

func (f *File) addBadLine(line int, format string, args ...any) error {
	return f.add(Entry{Line: line, Err: Invalid(format, args...)})
}

// Refusal names each bad line, or is nil if there is none.
func Refusal(entries []Entry) error {
	var lines []string
	for _, entry := range entries {
		if entry.Err != nil {
			lines = append(lines, fmt.Sprintf("line %d: %s", entry.Line, entry.Err))
		}
	}
	lines = slices.Compact(lines)
	if len(lines) > maxBadLines {
		lines = append(lines[:maxBadLines], fmt.Sprintf("And %d more.", len(lines)-maxBadLines))
	}
	if len(lines) == 0 {
		return nil
	}
	return badFile("Nothing was imported. Fix these lines:\n%s", strings.Join(lines, "\n"))
}
