package store

// Page asks for a part of a list.
type Page struct {
	Offset, Limit int
	// OrLast gives the last page for an offset past the end, since a live list can shrink.
	OrLast bool
}

// Bounds returns the part's first index and the one after its last, in a list of total items.
func (p Page) Bounds(total int) (from, to int) {
	from = min(p.Offset, total)
	if p.OrLast && from == total {
		from = max(total-1, 0) / p.Limit * p.Limit
	}
	return from, min(from+p.Limit, total)
}

// IDs returns the IDs of the page's headings.
func (p Page) IDs(headings []Heading) []string {
	from, to := p.Bounds(len(headings))
	return IDs(headings[from:to])
}

// IDs returns the IDs of all headings.
func IDs(headings []Heading) []string {
	ids := make([]string, len(headings))
	for i, heading := range headings {
		ids[i] = heading.ID
	}
	return ids
}
