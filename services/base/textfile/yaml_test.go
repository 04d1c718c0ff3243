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
	} {
		var value struct{ Name string }
		err := textfile.ParseYAML(text, &value)
		if got := fmt.Sprint(value.Name, " ", err); !strings.Contains(got, want) {
			t.Errorf("%q gives %s", text, got)
		}
	}
}
