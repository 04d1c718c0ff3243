package capacity

import "slices"

// Names is a sorted set. It is quicker than a map for the few zones, roles or architectures of many nodes.
type Names []string

// Add ignores the empty name.
func (n *Names) Add(name string) {
	// For a short set, testing equality is quicker than a binary search.
	const scanned = 8
	if name == "" || slices.Contains((*n)[:min(len(*n), scanned)], name) {
		return
	}
	if at, found := slices.BinarySearch(*n, name); !found {
		*n = slices.Insert(*n, at, name)
	}
}
