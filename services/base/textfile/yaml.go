package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var oneLine = strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "", "\n  ", "; ")

var goType = regexp.MustCompile(` not found in type [\w.]+`)

// ParseYAML refuses unknown keys and a second document, naming the line. An empty text leaves the value as it is.
func ParseYAML[T any](text string, value *T) error {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	err := decoder.Decode(value)
	for err == nil {
		var next yaml.Node
		err = decoder.Decode(&next)
		if len(next.Content) > 0 && next.Content[0].ShortTag() != "!!null" {
			return fmt.Errorf("line %d: a second document starts here, and a file holds only one", next.Line)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return errors.New(goType.ReplaceAllString(oneLine.Replace(err.Error()), " is not known"))
}

// ReadYAML is ParseYAML for a file.
func ReadYAML[T any](path string, value *T) error {
	text, err := Read(path)
	if err != nil {
		return err
	}
	return ParseYAML(text, value)
}

// YAMLFiles names a folder's YAML files. It leaves out hidden ones, which editors and mounted ConfigMaps add.
func YAMLFiles(entries []fs.DirEntry) (names []string) {
	for _, entry := range entries {
		if kind := filepath.Ext(entry.Name()); (kind == ".yaml" || kind == ".yml") && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}
