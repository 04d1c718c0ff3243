package views

// Paging is one page of a longer list.
type Paging struct {
	// Number counts from 1.
	Number, Size, Total int
}

// PageOf cuts a page out of a list. A number past the end gives the last page, since a live list can shrink.
func PageOf[T any](items []T, number, size int) ([]T, Paging) {
	p := Paging{Size: size, Total: len(items)}
	p.Number = max(min(number, p.pages()), 1)
	return items[p.first()-1 : p.last()], p
}

func (p Paging) pages() int { return (p.Total + p.Size - 1) / p.Size }
func (p Paging) first() int { return (p.Number-1)*p.Size + 1 }
func (p Paging) last() int  { return min(p.Number*p.Size, p.Total) }
