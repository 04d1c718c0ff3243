package overview

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/allocation"
	"github.com/nodeyard/nodeyard/services/fault"
)

// sortKey orders by number, then text. Unknown values come last in both directions.
type sortKey struct {
	unknown bool
	number  float64
	text    string
}

func byShare(part, whole int64) sortKey {
	share := allocation.Share{Part: part, Whole: whole}
	return sortKey{unknown: !share.Known(), number: share.Percent()}
}

var sortKeys = map[string]func(Row) sortKey{
	"name":   func(r Row) sortKey { return sortKey{text: r.Name} },
	"cpu":    func(r Row) sortKey { return byShare(r.Requests.CPU, r.Allocatable.CPU) },
	"memory": func(r Row) sortKey { return byShare(r.Requests.Memory, r.Allocatable.Memory) },
	"pods":   func(r Row) sortKey { return sortKey{number: float64(r.PodCount)} },
	"age":    func(r Row) sortKey { return sortKey{number: -float64(r.CreationTimestamp.Unix())} },
	"zone":   func(r Row) sortKey { return sortKey{unknown: r.Zone == "", text: r.Zone} },
	"roles":  func(r Row) sortKey { return sortKey{unknown: len(r.Roles) == 0, text: strings.Join(r.Roles, ",")} },
	"status": func(r Row) sortKey {
		switch {
		case !r.Ready():
			return sortKey{number: 0}
		case r.Cordoned():
			return sortKey{number: 1}
		}
		return sortKey{number: 2}
	},
	"version": func(r Row) sortKey {
		v := r.Kubelet
		if v == nil {
			return sortKey{unknown: true}
		}
		return sortKey{number: float64(v.Major())*1e6 + float64(v.Minor())*1e3 + float64(v.Patch())}
	},
	"drainable": func(r Row) sortKey {
		o := r.Outlook()
		return sortKey{unknown: o.Verdict == "", number: float64(slices.Index(prospects, string(o.Verdict))), text: o.Short}
	},
	"disk": func(r Row) sortKey {
		fullest := r.Disks().Fullest()
		return byShare(fullest.Part, fullest.Whole)
	},
}

// sorted keeps rows with equal keys in the order of their names.
func sorted(rows []Row, order string, columns []Column) ([]Row, error) {
	column, reversed := strings.CutPrefix(order, "-")
	if order == "" || order == "name" {
		return rows, nil
	}
	keyOf := sortKeys[column]
	if at := slices.IndexFunc(columns, func(c Column) bool { return c.Key == column }); at >= 0 {
		keyOf = columns[at].sortKey
	}
	if keyOf == nil {
		return nil, fault.CheckChoice("sort", order, slices.Sorted(maps.Keys(sortKeys)))
	}
	keys, positions := make([]sortKey, len(rows)), make([]int, len(rows))
	for i, row := range rows {
		keys[i], positions[i] = keyOf(row), i
	}
	slices.SortFunc(positions, func(i, j int) int {
		a, b := &keys[i], &keys[j]
		switch {
		case a.unknown && !b.unknown:
			return 1
		case b.unknown && !a.unknown:
			return -1
		case reversed:
			a, b = b, a
		}
		if a.number != b.number {
			return cmp.Compare(a.number, b.number)
		}
		return cmp.Or(strings.Compare(a.text, b.text), i-j)
	})
	ordered := make([]Row, len(rows))
	for i, position := range positions {
		ordered[i] = rows[position]
	}
	return ordered, nil
}
