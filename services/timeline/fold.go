package timeline

import "time"

const (
	// Disruptions are folded if each follows the last within foldWithin, and there are at least foldFrom.
	foldWithin = 10 * time.Minute
	foldFrom   = 3
)

// Row is one entry, or several disruptions of one kind and cause on one node. The newest is first.
type Row []Entry

type foldKey struct {
	node, by, drain string
	kind            Kind
}

// fold makes up to limit rows of entries that are newest first, and returns how many entries those hold.
func fold(entries []Entry, limit int) (rows []Row, used int) {
	groups, open := make([]*Row, 0, len(entries)), map[foldKey]*Row{}
	for count := 0; used < len(entries); used++ {
		entry := entries[used]
		key := foldKey{node: entry.Node, drain: entry.Drain, kind: entry.Kind}
		if entry.Cause != nil {
			key.by = entry.Cause.By
		}
		group := open[key]
		if group == nil || !entry.Kind.DisruptsPod() || (*group)[len(*group)-1].Time.Sub(entry.Time) > foldWithin {
			group = &Row{}
			open[key] = group
		}
		switch size := len(*group) + 1; {
		case size < foldFrom && count == limit:
			return rowsOf(entries, groups), used
		case size < foldFrom:
			count++
		case size == foldFrom:
			count -= foldFrom - 2
		}
		*group = append(*group, entry)
		groups = append(groups, group)
	}
	return rowsOf(entries, groups), used
}

// rowsOf takes each entry's group. A group that is large enough stands where its newest entry does.
func rowsOf(entries []Entry, groups []*Row) (rows []Row) {
	for i, group := range groups {
		if len(*group) < foldFrom {
			rows = append(rows, Row{entries[i]})
		} else if (*group)[0].Number == entries[i].Number {
			rows = append(rows, *group)
		}
	}
	return rows
}
