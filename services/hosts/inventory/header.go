package inventory

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A title or notes may stand above the header.
const headerWithin = 20

// header is the row of a sheet that names its columns.
type header struct {
	// at is where each of the columns stands in a row, or -1.
	at               []int
	cells, spellings []string
	known, line      int
	separator        rune
	// memoryUnit is the unit in a title such as "Memory (GB)", or empty.
	memoryUnit string
}

// findHeader takes the separator and the row that name the most columns.
func findHeader(text string) (best header) {
	for _, separator := range ",;\t|" {
		tried := 0
		for r := range rowsOf(text, separator) {
			if h := headerOf(r, separator); h.at[0] >= 0 && h.known > best.known {
				best = h
			}
			tried++
			if tried == headerWithin {
				break
			}
		}
	}
	return best
}

var unitInTitle = regexp.MustCompile(`[gm]i?b$`)

func headerOf(r row, separator rune) header {
	h := header{cells: slices.Clone(r.cells), spellings: make([]string, len(r.cells)), line: r.line, separator: separator}
	positions := map[string]int{}
	for at, cell := range slices.Backward(r.cells) {
		h.spellings[at] = spelling(cell)
		if h.spellings[at] != "" {
			positions[h.spellings[at]] = at
		}
	}
	for _, column := range columns {
		at := findColumn(positions, column.spellings)
		h.at = append(h.at, at)
		if at >= 0 {
			h.known++
		}
		if at >= 0 && column.title == "memory" {
			h.memoryUnit = unitInTitle.FindString(h.spellings[at])
		}
	}
	return h
}

func spelling(cell string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, cell)
}

// findColumn returns the position of the first of the spellings that the row has, or -1.
func findColumn(positions map[string]int, spellings []string) int {
	for _, wanted := range spellings {
		if at, found := positions[wanted]; found {
			return at
		}
	}
	return -1
}
