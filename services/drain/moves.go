package drain

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/store"
)

// Moves names the pods of one drain's Summary.Moved. Those of all stored drains are kept in memory, so that a search reads no record.
type Moves struct {
	ID string
	// lines has a line for each pod: its workload as namespace/Kind/name, a space, and its name.
	// A last line, with no space, has the kinds in lower case.
	lines string
}

// movedNames is the part of a stored Summary that Moves needs.
type movedNames struct {
	ID    string      `json:"id"`
	Moved []movedName `json:"moved"`
}

type movedName struct {
	Workload string `json:"workload"`
	Pod      string `json:"pod"`
}

func movesOf(names movedNames, _ int) Moves {
	var lines, kinds []string
	for _, moved := range names.Moved {
		_, workload, _ := strings.Cut(moved.Workload, "/")
		lines = append(lines, moved.Workload+" "+moved.Pod)
		kinds = append(kinds, strings.ToLower(cluster.ParseWorkloadName(workload).Kind))
	}
	return Moves{ID: names.ID, lines: strings.Join(append(lines, strings.Join(lo.Uniq(kinds), ",")), "\n")}
}

// HasInAName reports whether a word in lower case is in a pod's namespace or name, or in the kind or name of its workload.
func (m Moves) HasInAName(word string) bool { return strings.Contains(m.lines, word) }

// All yields each pod's workload, as namespace/Kind/name, and the pod's name.
func (m Moves) All() iter.Seq2[string, string] {
	return func(yield func(workload, pod string) bool) {
		for line := range strings.SplitSeq(m.lines, "\n") {
			if workload, pod, isPod := strings.Cut(line, " "); isPod && !yield(workload, pod) {
				return
			}
		}
	}
}

// Moves has those of every stored drain, newest first. Just after the start it waits for the archived ones, unless the store is down.
func (s *Service) Moves(ctx context.Context) ([]Moves, error) {
	waiting, cancel := s.store.UntilDown(ctx)
	defer cancel()
	s.archivedMoves.Changes().Await(waiting, func() bool { return s.archivedMoves.Revision() > 0 })

	recent := lo.Map(s.drains.Digests(func(*Summary) bool { return true }), func(summary *Summary, _ int) Moves {
		return movesOf(movedNames{summary.ID, lo.Map(summary.Moved, func(m MovedPod, _ int) movedName { return movedName{m.Workload, m.Pod} })}, 0)
	})
	all := slices.Concat(recent, s.archivedMoves.All())
	slices.SortStableFunc(all, func(a, b Moves) int { return cmp.Compare(b.ID, a.ID) })
	return slices.CompactFunc(all, func(a, b Moves) bool { return a.ID == b.ID }), ctx.Err()
}

func newMovesMirror(scope *store.Scope) *store.Mirror[movedNames, Moves] {
	return store.NewLazyMirror(store.NewCollection[movedNames](scope, summariesName, 1), movesOf)
}
