package textfile

import (
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var oneLine = strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "", "\n  ", "; ")

var goType = regexp.MustCompile(` not found in type [\w.]+`)

// ParseYAML refuses unknown keys, naming the line. An empty text leaves the value as it is.
func ParseYAML[T any](text string, value *T) error {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(value); err != nil && !errors.Is(err, io.EOF) {
		return errors.New(goType.ReplaceAllString(oneLine.Replace(err.Error()), " is not known"))
	}
	return nil
}

// ReadYAML is ParseYAML for a file.
func ReadYAML[T any](path string, value *T) error {
	text, err := Read(path)
	if err != nil {
		return err
	}
	return ParseYAML(text, value)
}
