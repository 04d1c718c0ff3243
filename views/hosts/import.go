package hosts

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
)

// ImportPage is a file of hosts, and what importing it would do.
type ImportPage struct {
	hosts.ImportResult
	// Text is the file, decoded.
	Text    string
	Problem string
	// TooLargeToShow is set if Text was left out, so that the file must be sent again.
	TooLargeToShow bool
}

var fieldTitles = map[inventory.Field]string{
	inventory.InternalIPField: "Internal IP", inventory.ExternalIPField: "External IP", inventory.RoleField: "Role",
	inventory.LabelField: "Label", inventory.CPUField: "CPU", inventory.MemoryField: "Memory",
}

func (p ImportPage) hasChanges() bool { return p.Count(hosts.Unchanged) < len(p.Hosts) }

// changedHosts has those that lose something first, then the other updated ones, then the new ones, since only the first rows are shown.
func (p ImportPage) changedHosts() []*hosts.Imported {
	var losing, updated, created []*hosts.Imported
	for i := range p.Hosts {
		switch host := &p.Hosts[i]; {
		case len(host.NodeChanges) > 0:
			losing = append(losing, host)
		case host.Effect == hosts.Created:
			created = append(created, host)
		case host.Effect == hosts.Updated && slices.ContainsFunc(host.Changes(), inventory.Change.Removes):
			losing = append(losing, host)
		case host.Effect == hosts.Updated:
			updated = append(updated, host)
		}
	}
	return slices.Concat(losing, updated, created)
}

// removals sums up what all hosts lose, the most common first.
func (p ImportPage) removals() []string {
	losers := map[string][]string{}
	for _, host := range p.Hosts {
		if host.Effect != hosts.Updated {
			continue
		}
		for _, change := range host.Changes() {
			if change.Removes() {
				losers[removed(change)] = append(losers[removed(change)], host.Name)
			}
		}
	}
	lines := slices.SortedFunc(maps.Keys(losers), func(a, b string) int { return cmp.Or(len(losers[b])-len(losers[a]), cmp.Compare(a, b)) })
	for i, what := range lines {
		lines[i] = fmt.Sprintf("%s, from %s", what, phrase.List(losers[what], ", "))
	}
	return lines
}

func removed(change inventory.Change) string {
	if change.Field == inventory.RoleField || change.Field == inventory.LabelField {
		name, _, _ := strings.Cut(change.Old, "=")
		return fieldTitles[change.Field] + " " + name
	}
	return fieldTitles[change.Field]
}

func linesText(ignored inventory.Ignored) string {
	lines := make([]string, len(ignored.Lines))
	for i, line := range ignored.Lines {
		lines[i] = strconv.Itoa(line)
	}
	if ignored.Count > len(lines) {
		return fmt.Sprintf("%s (%d times in all)", strings.Join(lines, ", "), ignored.Count)
	}
	return strings.Join(lines, ", ")
}
