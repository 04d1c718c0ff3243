package textfile

import (
	"bytes"
	"encoding/csv"
	"regexp"
	"time"
)

// A spreadsheet that splits at semicolons or tabs starts a new cell after one, so those count too.
var formulaStart = regexp.MustCompile(`(^|[;\t\r\n])([\s"]*[=+\-@＝＋－＠])`)

// Sheet is CSV that spreadsheets open as UTF-8, and in which no cell is a formula.
func Sheet(rows [][]string) []byte {
	out := bytes.NewBufferString("\ufeff")
	writer := csv.NewWriter(out)
	writer.UseCRLF = true
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = formulaStart.ReplaceAllString(cell, "$1'$2")
		}
		_ = writer.Write(cells) // Writing to a buffer never fails.
	}
	writer.Flush()
	return out.Bytes()
}

// TimeCell is in RFC 3339 and UTC, or empty for the zero time.
func TimeCell(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
