package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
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
	message := goType.ReplaceAllString(oneLine.Replace(err.Error()), " is not known")
	return errors.New(wrongKind.ReplaceAllStringFunc(message, describeWrongKind))
}

var wrongKind = regexp.MustCompile("cannot unmarshal !!(\\w+)(?: `([^`]*)`)? into ([^;]+)")

func describeWrongKind(message string) string {
	parts := wrongKind.FindStringSubmatch(message)
	found, value, goKind := parts[1], strconv.Quote(parts[2]), parts[3]
	switch found {
	case "seq":
		value = "a list"
	case "map":
		value = "a mapping"
	}
	wanted := "a mapping of keys"
	switch {
	case strings.HasPrefix(goKind, "int"):
		wanted = "a whole number without quotes"
	case goKind == "bool":
		wanted = "true or false without quotes"
	case goKind == "string":
		wanted = "a text"
	case goKind == "time.Duration":
		wanted = "a length of time such as 30s"
	case strings.HasPrefix(goKind, "[]"):
		wanted = "a list"
	}
	return wanted + " is needed, not " + value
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
