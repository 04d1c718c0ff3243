package textfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/services/base/textfile"
)

func TestNoPartOfAYAMLFileIsDroppedInSilence(t *testing.T) {
	for text, want := range map[string]string{
		"":                        " <nil>",
		"---\nname: a\n---\n":     "a <nil>",
		"name: a\n---\nname: b\n": "line 2: a second document",
		"name: a\n---\n[\n":       "line 3",
		"nmae: a\n":               "line 1: field nmae is not known",
		"seconds: \"1200\"\n":     `line 1: a whole number without quotes is needed, not "1200"`,
		"name: [a]\n":             "line 1: a text is needed, not a list",
	} {
		var value struct {
			Name    string
			Seconds int64
		}
		err := textfile.ParseYAML(text, &value)
		if got := fmt.Sprint(value.Name, " ", err); !strings.Contains(got, want) {
			t.Errorf("%q gives %s", text, got)
		}
	}
}
