package inventory

import (
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"strings"
)

// row is one record of a sheet, from line to lastLine. It has no cells if err is set.
type row struct {
	cells          []string
	line, lastLine int
	err            error
}

func newReader(from io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(from)
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = separator != '\t'
	reader.ReuseRecord = true
	return reader
}

// rowsOf yields rows whose cells are good until the next. A row past the limit is the last.
func rowsOf(text string, separator rune) iter.Seq[row] {
	return func(yield func(row) bool) {
		limited := &io.LimitedReader{R: strings.NewReader(text)}
		reader := newReader(limited, separator)
		for line := 1; ; {
			// The library takes no limit, so it is given no more than one row may have.
			limited.N = 2 * maxRowBytes
			start := reader.InputOffset()
			cells, err := reader.Read()
			taken := text[start:reader.InputOffset()]
			source := strings.TrimLeft(taken, "\n")
			line += len(taken) - len(source)
			if len(source) > maxRowBytes || limited.N == 0 && source != "" {
				yield(row{line: line, err: tooLong(line, "The row, or a quote that it leaves open,", maxRowBytes)})
				return
			}
			if errors.Is(err, io.EOF) && limited.N > 0 {
				return
			}
			if source == "" {
				continue
			}
			r := row{line: line, lastLine: line + strings.Count(strings.TrimSuffix(source, "\n"), "\n")}
			r.cells, r.err = checkQuotes(cells, err, source, separator)
			if !yield(r) {
				return
			}
			line = r.lastLine + 1
		}
	}
}

var errOpenQuote = Invalid(`A quoted cell is not closed, or text follows its closing quote. Within quotes, write " as "".`)

// checkQuotes lets a quote within an unquoted cell stand, as in 19" rack. That one can't take in other rows.
func checkQuotes(cells []string, err error, source string, separator rune) ([]string, error) {
	if err == nil {
		return cells, nil
	}
	if !errors.Is(err, csv.ErrBareQuote) {
		return nil, errOpenQuote
	}
	reader := newReader(strings.NewReader(source+"\n"), separator)
	reader.LazyQuotes = true
	cells, err = reader.Read()
	if err != nil || strings.HasSuffix(cells[len(cells)-1], "\n") {
		return nil, errOpenQuote
	}
	return cells, nil
}
