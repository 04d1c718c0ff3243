package ui

// Paging is one page of a longer list.
type Paging struct {
	// Number counts from 1.
	Number, Size, Total int
}

// PagingOf describes a page of a list. A number past the end gives the last page, since a live list can shrink.
func PagingOf(total, number, size int) Paging {
	p := Paging{Size: size, Total: total}
	p.Number = max(min(number, p.pages()), 1)
	return p
}

// PageOf cuts a page out of a list.
func PageOf[T any](items []T, number, size int) ([]T, Paging) {
	p := PagingOf(len(items), number, size)
	return items[p.First()-1 : p.Last()], p
}

func (p Paging) pages() int { return (p.Total + p.Size - 1) / p.Size }

// First is the number of the page's first row.
func (p Paging) First() int { return (p.Number-1)*p.Size + 1 }

// Last is the number of the page's last row.
func (p Paging) Last() int { return min(p.Number*p.Size, p.Total) }
