package inventory

import (
	"slices"
	"strings"

	"github.com/google/shlex"
)

func (f *File) readINI(text string) error {
	a := newAnsible(f)
	group, kind := "ungrouped", ""
	for number, line := range numberedLines(text) {
		if len(line) > maxRowBytes {
			return tooLong(number, "The line", maxRowBytes)
		}
		line = strings.TrimSpace(line)
		if line == "" || isComment(line) {
			continue
		}
		var err error
		if nextGroup, nextKind, found := iniSection(line); found {
			group, kind = nextGroup, nextKind
			err = a.readSection(group, kind, number)
		} else if kind == "vars" {
			err = a.readGroupVariable(group, line, number)
		} else {
			err = a.readMember(group, kind, line, number)
		}
		if err != nil {
			return err
		}
	}
	return a.finish()
}

func (a *ansible) readSection(group, kind string, number int) error {
	if !slices.Contains([]string{"", "hosts", "vars", "children"}, kind) {
		return a.addBadLine(number, "A section is [group], [group:children] or [group:vars].")
	}
	return a.addGroup("", group, number)
}

func (a *ansible) readGroupVariable(group, line string, number int) error {
	name, value, isPair := strings.Cut(line, "=")
	name = strings.TrimSpace(name)
	if !isPair || strings.ContainsAny(name, " \t") {
		a.ignore(Line, "", number, "In a section of variables, a line is key=value.")
		return nil
	}
	return a.addGroupVariable(group, variable{name, strings.Trim(value, " \t\"'"), number})
}

// readMember reads a host with its variables, or a child group.
func (a *ansible) readMember(group, kind, line string, number int) error {
	words, err := shlex.Split(strings.Join(strings.Fields(line), " "))
	if err != nil || !isHostAndPairs(words) {
		return a.addBadLine(number, "An Ansible line is a host, then key=value pairs, with every quote closed.")
	}
	variables := make([]variable, len(words)-1)
	for i, pair := range words[1:] {
		name, value, _ := strings.Cut(pair, "=")
		variables[i] = variable{name, value, number}
	}
	if kind != "children" {
		return a.addHosts(group, words[0], number, variables)
	}
	for _, v := range variables {
		a.ignore(Variable, v.name, number, "A line of children names a group, and nothing else.")
	}
	return a.addGroup(group, words[0], number)
}

func isHostAndPairs(words []string) bool {
	lacksEquals := func(word string) bool { return !strings.Contains(word, "=") }
	return len(words) > 0 && lacksEquals(words[0]) && !slices.ContainsFunc(words[1:], lacksEquals)
}
