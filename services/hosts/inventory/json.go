package inventory

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// record is a host of ours, from an export or from the API, or one of Rainbond's. Other fields, such as passwords, are ignored.
type record struct {
	Draft
	// CustomLabels are in the API's answers, whose labels include the system's.
	CustomLabels labels.Set `json:"customLabels"`

	HostName           string          `json:"host_name"`
	RainbondInternalIP *string         `json:"internal_ip"`
	RainbondExternalIP *string         `json:"external_ip"`
	Role               json.RawMessage `json:"role"`
	AnyRoles           json.RawMessage `json:"roles"`
}

// The keys under which an answer holds its records.
var wrappers = []string{"items", "hosts", "list", "bean", "data"}

// recordKeys are the keys of a record in lower case, each with the key that wins over it, if any.
var recordKeys = map[string]string{
	"name": "host_name", "host_name": "", "internalip": "", "internal_ip": "internalip", "externalip": "", "external_ip": "externalip",
	"roles": "", "role": "roles", "labels": "customlabels", "customlabels": "", "cpu": "", "memory": "",
}

// readJSON takes a record, a list, a wrapped one, or several of them in a row.
func (f *File) readJSON(text string) error {
	w := jsonWalk{File: f, text: text}
	err := w.values(span{end: len(text)}, 0)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return badFile("line %d: The JSON is not valid: %v.", 1+strings.Count(text[:min(int(syntax.Offset), len(text))], "\n"), syntax)
	}
	if fault.Is(err, fault.Internal) {
		return badFile("The JSON is not valid: %v.", err)
	}
	return err
}

const maxJSONValues = 1_000_000

// jsonWalk keeps track of where each record stands in the text.
type jsonWalk struct {
	*File
	text string
	// lines is the number of line breaks before the offset countedTo.
	lines, countedTo int
	valuesRead       int
}

// span is where a value stands in the text, with its key if it is in an object.
type span struct {
	key        string
	start, end int
}

// valueLength measures a value without copying it.
type valueLength int

func (l *valueLength) UnmarshalJSON(value []byte) error {
	*l = valueLength(len(value))
	return nil
}

// each visits the values of a list or an object, or at depth 0 those of the whole text. It skips null.
func (w *jsonWalk) each(within span, depth int, visit func(span) error) error {
	decoder := json.NewDecoder(strings.NewReader(w.text[within.start:within.end]))
	keyed := depth > 0 && w.text[within.start] == '{'
	if depth > 0 {
		_, _ = decoder.Token() // Skip the opening bracket.
	}
	for depth == 0 || decoder.More() {
		var value span
		if keyed {
			key, _ := decoder.Token() // The object is valid, so this is a string.
			value.key, _ = key.(string)
		}
		var length valueLength
		if err := decoder.Decode(&length); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		w.valuesRead++
		if w.valuesRead > maxJSONValues {
			return tooLarge("A JSON file has at most 1,000,000 keys and list items, not counting those within a host's fields.")
		}
		value.end = within.start + int(decoder.InputOffset())
		value.start = value.end - int(length)
		if w.text[value.start:value.end] == "null" {
			continue
		}
		if err := visit(value); err != nil {
			return err
		}
	}
	return nil
}

// lineOf is for offsets that never decrease.
func (w *jsonWalk) lineOf(offset int) int {
	w.lines += strings.Count(w.text[w.countedTo:offset], "\n")
	w.countedTo = offset
	return w.lines + 1
}

func (w *jsonWalk) values(list span, depth int) error {
	return w.each(list, depth, func(value span) error { return w.visit(value, depth+1) })
}

func (w *jsonWalk) visit(value span, depth int) error {
	const maxDepth, maxKeys = 4, 1000
	if depth <= maxDepth && w.text[value.start] == '[' {
		return w.values(value, depth)
	}
	if w.text[value.start] != '{' {
		return w.addBadLine(w.lineOf(value.start), "A host must be an object.")
	}
	var fields []span
	err := w.each(value, depth, func(field span) error {
		if len(fields) == maxKeys {
			return tooLarge("line %d: An object has at most 1,000 keys. Hosts stand in a list.", w.lineOf(value.start))
		}
		fields = append(fields, field)
		return nil
	})
	if err != nil {
		return err
	}
	if depth <= maxDepth && hasKey(fields, wrappers...) && !hasKey(fields, "name", "host_name") {
		return w.visitWrapper(fields, depth)
	}
	return w.visitRecord(value, fields)
}

func hasKey(fields []span, keys ...string) bool {
	return slices.ContainsFunc(fields, func(field span) bool { return slices.Contains(keys, field.key) })
}

func (w *jsonWalk) visitWrapper(fields []span, depth int) error {
	for _, field := range fields {
		if slices.Contains(wrappers, field.key) {
			if err := w.visit(field, depth+1); err != nil {
				return err
			}
		} else if field.key != "total" {
			w.ignore(Key, field.key, w.lineOf(field.start), "Hosts are read from the keys "+strings.Join(wrappers, ", ")+".")
		}
	}
	return nil
}

func (w *jsonWalk) visitRecord(value span, fields []span) error {
	entry := Entry{Line: w.lineOf(value.start)}
	if value.end-value.start > maxRecordBytes {
		return tooLong(entry.Line, "The host", maxRecordBytes)
	}
	// The decoder matches keys in any case, and takes the last.
	last := map[string]span{}
	for _, field := range fields {
		last[strings.ToLower(field.key)] = field
	}
	for _, field := range fields {
		key := strings.ToLower(field.key)
		winner, known := recordKeys[key]
		switch other, outranked := last[winner]; {
		case !known:
			w.ignore(Key, field.key, w.lineOf(field.start), notAField)
		case last[key] != field && w.text[field.start] != '{':
			w.ignore(Key, field.key, w.lineOf(field.start), "It is set again later.")
		case winner != "" && outranked:
			w.ignore(Key, field.key, w.lineOf(field.start), "The key "+phrase.Clip(other.key, 64)+" is read instead.")
		}
	}
	entry.Draft, entry.Err = readRecord([]byte(w.text[value.start:value.end]))
	return w.add(entry)
}

func readRecord(value json.RawMessage) (Draft, error) {
	var r record
	if err := json.Unmarshal(value, &r); err != nil {
		if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mistyped.Field != "" {
			return Draft{}, Invalid("The field %s has the wrong type.", strings.TrimPrefix(mistyped.Field, "Draft."))
		}
		return Draft{}, Invalid("A host must be an object.")
	}
	d := r.Draft
	d.Name = cmp.Or(r.HostName, d.Name)
	d.InternalIP = cmp.Or(d.InternalIP, r.RainbondInternalIP)
	d.ExternalIP = cmp.Or(d.ExternalIP, r.RainbondExternalIP)
	if r.CustomLabels != nil {
		d.Labels = r.CustomLabels
	}
	for _, roles := range []json.RawMessage{r.Role, r.AnyRoles} {
		if roles == nil {
			continue
		}
		if err := json.Unmarshal(roles, &d.Roles); err == nil {
			continue
		}
		var text string
		if err := json.Unmarshal(roles, &text); err != nil {
			return d, Invalid("The roles must be text or a list of text.")
		}
		d.Roles = parseRoles(text)
	}
	return d, nil
}
