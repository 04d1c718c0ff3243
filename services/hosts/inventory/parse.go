package inventory

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/nodeyard/nodeyard/services/base/textfile"
)

// Parse reads a file of any of the formats, which it tells apart by content. No error repeats a field that might be a password.
// It stops early with the error of ctx.
func Parse(ctx context.Context, content []byte) (*File, error) {
	if bytes.HasPrefix(content, []byte("PK\x03\x04")) || bytes.HasPrefix(content, []byte("\xd0\xcf\x11\xe0")) {
		return nil, badFile("This is a workbook or an archive. Save the sheet as CSV, and import that.")
	}
	text, err := textfile.Decode(content)
	if err != nil {
		return nil, badFile("The file can't be read: %v.", err)
	}
	text = strings.ReplaceAll(text, "\u00a0", " ") // It comes with text copied from a web page.
	file := &File{abandoned: ctx.Err, ignoredAt: map[ignoredKey]int{}}
	if err := file.read(text); err != nil {
		return nil, err
	}
	slices.SortStableFunc(file.Ignored, func(a, b Ignored) int { return cmp.Compare(a.Lines[0], b.Lines[0]) })
	if len(file.Entries) == 0 {
		return nil, noHosts(file.Ignored)
	}
	return file, nil
}

func (f *File) read(text string) error {
	switch {
	case isJSON(text):
		return f.readJSON(text)
	case strings.Count(text, "\n") > maxLines:
		return tooLarge("A file has at most 1,048,576 lines.")
	case hasLine(text, isINISection):
		return f.readINI(text)
	case hasLine(text, isYAMLSection):
		return f.readYAML(text)
	}
	err := f.readSheet(text)
	if errors.Is(err, errNoHeader) && !hasLine(text, hasCells) {
		return f.readINI(text)
	}
	return err
}

func noHosts(ignored []Ignored) error {
	if len(ignored) == 0 {
		return badFile("The file holds no host.")
	}
	last := ignored[len(ignored)-1]
	what := strings.TrimSpace(string(last.Kind) + " " + last.Name)
	return badFile("The file holds no host.\nline %d: The %s is ignored. %s", last.Lines[0], what, last.Reason)
}

// numberedLines counts from 1, and leaves out the line breaks.
func numberedLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.SplitSeq(text, "\n") {
			number++
			if !yield(number, line) {
				return
			}
		}
	}
}

func hasLine(text string, test func(line string) bool) bool {
	for line := range strings.SplitSeq(text, "\n") {
		if test(line) {
			return true
		}
	}
	return false
}

// isJSON tells a list of objects from a section of INI, which starts with a bracket too.
func isJSON(text string) bool {
	text = strings.TrimSpace(text)
	inList, isList := strings.CutPrefix(text, "[")
	inList = strings.TrimSpace(inList)
	return strings.HasPrefix(text, "{") || isList && (inList == "" || inList[0] == '{' || inList[0] == ']')
}

// iniSection reads a line such as [web] or [web:vars]. It is no regular expression, since it is tried on every line of every file.
func iniSection(line string) (group, kind string, found bool) {
	inside, opens := strings.CutPrefix(line, "[")
	inside, rest, closes := strings.Cut(inside, "]")
	group, kind, hasKind := strings.Cut(inside, ":")
	rest = strings.TrimSpace(rest)
	return group, kind, opens && closes && isWord(group, "_.-") && (!hasKind || isWord(kind, "_")) && (rest == "" || isComment(rest))
}

func isWord(text, punctuation string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(punctuation, r)
	})
}

func isINISection(line string) bool {
	_, _, found := iniSection(strings.TrimSpace(line))
	return found
}

func isYAMLSection(line string) bool {
	key, _, isPair := strings.Cut(line, ":")
	name := strings.TrimSpace(key)
	return isPair && (name == "hosts" || name == "children") && !strings.HasPrefix(key, name)
}

func isComment(line string) bool { return strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") }

func hasCells(line string) bool {
	return strings.ContainsAny(line, ",;") && !isComment(strings.TrimSpace(line))
}
