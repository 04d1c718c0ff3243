package inventory

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/textfile"
)

var errNoHeader = badFile("The file is no JSON, no Ansible inventory, and no CSV with a header. A header has a name column, and any of internal IP, external IP, roles and labels.")

var (
	// sumRow needs a capital letter, so that an exported host named "total" is not skipped.
	sumRow      = regexp.MustCompile(`^((Grand [Tt]|Subt|T)otals?|TOTALS?|Sum|合计|总计):?$`)
	bareNumber  = regexp.MustCompile(`^[\d. ]+$`)
	placeholder = regexp.MustCompile(`^(?i:[-–—]|n/a|<none>)$`)
)

// The columns, with their spellings in lower case and without punctuation. An earlier spelling wins over a later one.
var columns = []struct {
	title     string
	spellings []string
	field     func(*Fields) **string
}{
	{"name", []string{"hostname", "name", "host", "nodename", "node", "servername", "server", "machine", "主机名", "名称"}, nil},
	{"internal IP", []string{"internalip", "internalipaddress", "internaladdress", "privateip", "internal", "ip", "ipaddress", "address", "ipv4", "内网ip"}, func(f *Fields) **string { return &f.InternalIP }},
	{"external IP", []string{"externalip", "externalipaddress", "externaladdress", "publicip", "external", "外网ip", "公网ip"}, func(f *Fields) **string { return &f.ExternalIP }},
	{"roles", []string{"roles", "role", "角色"}, func(f *Fields) **string { return &f.Roles }},
	{"labels", []string{"labels", "label", "tags", "标签"}, func(f *Fields) **string { return &f.Labels }},
	{"cpu", []string{"cpu", "cpus", "cores", "vcpu", "vcpus", "cpucores"}, func(f *Fields) **string { return &f.CPU }},
	{"memory", []string{"memory", "ram", "memorygib", "memorygb", "memorymib", "memorymb", "ramgib", "ramgb", "rammib", "rammb"}, func(f *Fields) **string { return &f.Memory }},
}

// Sheet writes specs as CSV that Parse reads back.
func Sheet(specs []Spec) []byte {
	rows := make([][]string, len(specs)+1)
	for _, column := range columns {
		rows[0] = append(rows[0], column.title)
	}
	for i, spec := range specs {
		fields := FieldsOf(spec)
		rows[i+1] = []string{fields.Name}
		for _, column := range columns[1:] {
			rows[i+1] = append(rows[i+1], **column.field(&fields))
		}
	}
	return textfile.Sheet(rows)
}

func (f *File) readSheet(text string) error {
	h := findHeader(text)
	if h.known == 0 {
		return errNoHeader
	}
	for r := range rowsOf(text, h.separator) {
		if fault.Is(r.err, fault.TooLarge) {
			return r.err
		}
		if err := f.readRow(h, r); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) readRow(h header, r row) error {
	firstText := slices.IndexFunc(r.cells, hasText)
	switch {
	case r.err == nil && firstText < 0:
		return nil
	case r.line < h.line:
		f.ignore(Line, "", r.line, "It stands above the header.")
	case r.line == h.line:
		f.ignoreColumns(h)
	case r.err != nil:
		return f.add(Entry{Line: r.line, Err: r.err})
	case strings.HasPrefix(strings.TrimSpace(r.cells[firstText]), "#"):
		f.ignore(Line, "", r.line, "It starts with #, so it is a comment. Remove the # to import it.")
	case slices.Equal(r.cells, h.cells):
		f.ignore(Line, "", r.line, "It repeats the header.")
	case sumRow.MatchString(strings.TrimSpace(r.cells[0])):
		f.ignore(Line, "", r.line, "It is a row of totals.")
	default:
		f.ignoreCells(h, r)
		draft, err := h.read(r.cells)
		return f.add(Entry{Draft: draft, Line: r.line, Err: err})
	}
	return nil
}

func hasText(cell string) bool { return strings.TrimSpace(cell) != "" }

func (f *File) ignoreColumns(h header) {
	for at, title := range h.cells {
		if !hasText(title) || slices.Contains(h.at, at) {
			continue
		}
		reason := "The columns that are read are name, internal IP, external IP, roles, labels, CPU and memory."
		for i, column := range columns {
			if slices.Contains(column.spellings, h.spellings[at]) {
				reason = fmt.Sprintf("Column %d is read as %s instead.", h.at[i]+1, column.title)
			}
		}
		f.ignore(Column, strings.TrimSpace(title), h.line, reason)
	}
}

// ignoreCells notes what the header doesn't show: cells under no title, and lines that lie within an ignored cell.
func (f *File) ignoreCells(h header, r row) {
	for at, cell := range r.cells[:min(len(r.cells), len(h.cells))] {
		if !hasText(cell) || slices.Contains(h.at, at) {
			continue
		}
		if !hasText(h.cells[at]) {
			f.ignore(Column, strconv.Itoa(at+1), r.line, "It has no title.")
		}
		if strings.Contains(cell, "\n") {
			f.ignore(Line, "", r.lastLine, "It ends a quoted cell that starts on an earlier line. Nothing within the quotes is read as a host.")
		}
	}
}

func (h header) read(cells []string) (Draft, error) {
	if len(cells) > len(h.cells) && slices.ContainsFunc(cells[len(h.cells):], hasText) {
		return Draft{}, Invalid("It has more cells than the header. Put quotes around a cell that holds %q.", h.separator)
	}
	// A row that was cut short must not pass for one whose empty cells clear their fields.
	if slices.Max(h.at) >= len(cells) {
		return Draft{}, Invalid("It ends after %s, before the column %q. End it with %q for each empty cell; an empty cell clears its field.",
			phrase.Count(len(cells), "cell"), strings.TrimSpace(h.cells[len(cells)]), h.separator)
	}
	// A copy, so that a host doesn't keep its whole row in memory.
	cell := func(at int) string { return strings.Clone(strings.TrimSpace(cells[at])) }
	fields := Fields{Name: cell(h.at[0])}
	for i, column := range columns[1:] {
		if at := h.at[i+1]; at >= 0 {
			*column.field(&fields) = new(placeholder.ReplaceAllString(cell(at), ""))
		}
	}
	if h.memoryUnit != "" && bareNumber.MatchString(*fields.Memory) {
		*fields.Memory += h.memoryUnit
	}
	return fields.Draft()
}
