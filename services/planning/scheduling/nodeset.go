package scheduling

// nodeSet has a bit for each nodeInfo.position. Nil is empty.
type nodeSet []uint64

const bitsPerWord = 64

func (s nodeSet) has(node *nodeInfo) bool {
	word := node.position / bitsPerWord
	return word < len(s) && s[word]&(1<<(node.position%bitsPerWord)) != 0
}

func (s *nodeSet) add(node *nodeInfo) {
	word := node.position / bitsPerWord
	if missing := word + 1 - len(*s); missing > 0 {
		*s = append(*s, make(nodeSet, missing)...)
	}
	(*s)[word] |= 1 << (node.position % bitsPerWord)
}

func (s nodeSet) intersects(other nodeSet) bool {
	for word := range min(len(s), len(other)) {
		if s[word]&other[word] != 0 {
			return true
		}
	}
	return false
}
