package inventory_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/services/hosts/inventory"
)

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestAFilePastALimitIsRefusedBeforeItTakesMuchMemory(t *testing.T) {
	const size = 2 << 20
	fill := func(unit string) string { return strings.Repeat(unit, size/len(unit)) }
	doubling := "all:\n  hosts:\n  vars:\n    l0: &l0 {a: 1}\n"
	for level := range 30 {
		doubling += fmt.Sprintf("    l%d: &l%d {<<: [*l%d, *l%d]}\n", level+1, level+1, level, level)
	}
	for name, test := range map[string]struct{ content, refusal string }{
		"commas":                  {fill(","), "no CSV with a header"},
		"commas under a header":   {"name,ip\n" + fill(","), "line 2: The row, or a quote that it leaves open, is longer than the limit of 64 KiB"},
		"cells over many lines":   {"name,ip\n" + fill(",,,,\"\n\""), "line 2: The row"},
		"a quote left open":       {"name,ip\na,\nb,\"" + fill("c,\n"), "line 3: The row, or a quote"},
		"lines of =":              {fill("=\n"), "not read past line 201"},
		"empty lines":             {fill("\n"), "1,048,576 lines"},
		"one line of variables":   {"[web]\na " + fill("k=v "), "line 2: The line is longer"},
		"groups":                  {numbered("[g%d]\n", 50_001), "50,000 groups"},
		"variables of a range":    {"[web]\nweb[1:20000] " + numbered("v%d=1 ", 60), "1,000,000 times"},
		"a YAML list":             {"all:\n  hosts:\n" + fill("  - a\n"), "200,000 keys and list items"},
		"a YAML list on one line": {"all:\n  hosts: [" + fill("a,") + "]", "200,000 keys and list items"},
		"merges that double":      {doubling + "web: *l30\n", "1,000,000 times"},
		"a JSON list of numbers":  {"[{}," + fill("1,") + "1]", "not read past line 1"},
		"a JSON object":           {"{" + numbered(`"k%d":1,`, 2000) + `"items":[]}`, "1,000 keys"},
		"a JSON host":             {`{"name":"a","roles":[` + fill(`"",`) + `""]}`, "line 1: The host is longer"},
		"roles":                   {"name,roles\n" + numbered("h%d,"+strings.Repeat("a ", 25_000)+"\n", 11), "250,000 labels and roles"},
	} {
		content := []byte(test.content)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := inventory.Parse(t.Context(), content)
		runtime.ReadMemStats(&after)
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || !strings.Contains(err.Error(), test.refusal) || allocated > 80 {
			t.Errorf("%s: allocated %d MiB, and gave %.200v", name, allocated, err)
		}
	}
}

func TestTheListOfWhatIsIgnoredIsBoundedAndStillCountsAll(t *testing.T) {
	file, err := inventory.Parse(t.Context(), []byte("a\n[all:vars]\n"+numbered("v%d=1\n", 5000)))
	if err != nil {
		t.Fatal(err)
	}
	counted := 0
	for _, ignored := range file.Ignored {
		counted += ignored.Count
	}
	if len(file.Ignored) != 101 || counted != 5000 || len(file.Ignored[100].Lines) != 10 {
		t.Errorf("%d entries count %d variables", len(file.Ignored), counted)
	}
}
