package query

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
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

var sortKeys = map[string]func(lazyRow) sortKey{
	"name":   func(r lazyRow) sortKey { return sortKey{text: r.Name} },
	"cpu":    func(r lazyRow) sortKey { return byShare(r.Requests.CPU, r.Allocatable.CPU) },
	"memory": func(r lazyRow) sortKey { return byShare(r.Requests.Memory, r.Allocatable.Memory) },
	"pods":   func(r lazyRow) sortKey { return sortKey{number: float64(r.PodCount)} },
	"age":    func(r lazyRow) sortKey { return sortKey{number: -float64(r.CreationTimestamp.Unix())} },
	"zone":   func(r lazyRow) sortKey { return sortKey{unknown: r.Zone == "", text: r.Zone} },
	"roles":  func(r lazyRow) sortKey { return sortKey{unknown: len(r.Roles) == 0, text: strings.Join(r.Roles, ",")} },
	"status": func(r lazyRow) sortKey {
		switch {
		case !r.Ready():
			return sortKey{number: 0}
		case r.Cordoned():
			return sortKey{number: 1}
		}
		return sortKey{number: 2}
	},
	"version": func(r lazyRow) sortKey {
		v := r.Kubelet
		if v == nil {
			return sortKey{unknown: true}
		}
		return sortKey{number: float64(v.Major())*1e6 + float64(v.Minor())*1e3 + float64(v.Patch())}
	},
	"drainable": func(r lazyRow) sortKey {
		d := r.drainability()
		return sortKey{unknown: d.Verdict == "", number: float64(slices.Index(verdicts, string(d.Verdict))), text: d.Short}
	},
	"disk": func(r lazyRow) sortKey {
		fullest := r.disks().Fullest()
		return byShare(fullest.Part, fullest.Whole)
	},
}

// sortBuffers is a sort's working memory, which at 5,000 nodes is worth reusing.
type sortBuffers struct {
	keys      []sortKey
	positions []int
	unsorted  []*cluster.Node
}

var sortBufferPool = sync.Pool{New: func() any { return &sortBuffers{} }}

// sortNodes takes nodes in the order of their names, and keeps that order among equal keys.
func sortNodes(nodes []*cluster.Node, join *join, order string) error {
	if order == "" || order == "name" {
		return nil
	}
	column, reversed := strings.CutPrefix(order, "-")
	keyOf := sortKeys[column]
	// A column that is not shown can be sorted by too. A bare label's key can't, since that may be a slip.
	if added, valid := parseColumn(column); valid && added.Key == column {
		keyOf = added.sortKey
	}
	if keyOf == nil {
		return fault.CheckChoice("sort", order, slices.Sorted(maps.Keys(sortKeys)))
	}

	b := sortBufferPool.Get().(*sortBuffers)
	defer sortBufferPool.Put(b)
	b.unsorted = append(b.unsorted[:0], nodes...)
	b.keys, b.positions = b.keys[:0], b.positions[:0]
	for i, node := range nodes {
		b.keys = append(b.keys, keyOf(join.lazy(node)))
		b.positions = append(b.positions, i)
	}
	slices.SortFunc(b.positions, func(i, j int) int { return cmp.Or(compareKeys(&b.keys[i], &b.keys[j], reversed), i-j) })
	for i, position := range b.positions {
		nodes[i] = b.unsorted[position]
	}
	return nil
}

func compareKeys(a, b *sortKey, reversed bool) int {
	switch {
	case a.unknown && !b.unknown:
		return 1
	case b.unknown && !a.unknown:
		return -1
	}
	if reversed {
		a, b = b, a
	}
	if a.number != b.number {
		return cmp.Compare(a.number, b.number)
	}
	return strings.Compare(a.text, b.text)
}
