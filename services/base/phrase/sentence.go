package phrase

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"
)

// maxArgumentLength bounds what a record keeps of a text that someone else has written.
const maxArgumentLength = 1000

// Argument is one fact in a sentence. Its constructors set one field, which says who may read it.
type Argument struct {
	Text     *string        `json:"text,omitempty"`
	Private  *string        `json:"private,omitempty"`
	Person   *string        `json:"person,omitempty"`
	Reason   *string        `json:"reason,omitempty"`
	Number   *int           `json:"number,omitempty"`
	Duration *time.Duration `json:"duration,omitempty"`
	Time     *time.Time     `json:"time,omitempty"`
	// Zone goes with Time.
	Zone   string   `json:"zone,omitempty"`
	Nested *Message `json:"nested,omitempty"`
	// Commas goes with Nested.
	Commas   bool `json:"commas,omitempty"`
	Withheld bool `json:"withheld,omitempty"`
}

// Text is for what anyone may read who may read the record, such as the name of a node.
func Text(text string) Argument { return Argument{Text: new(Clip(text, maxArgumentLength))} }

// Private is for what can name a tenant: a pod, a volume, or any text that another program wrote.
func Private(text string) Argument { return Argument{Private: new(Clip(text, maxArgumentLength))} }

// Person is the name of someone who has asked for something.
func Person(name string) Argument { return Argument{Person: &name} }

// Reason is what a person has typed as one. It is shown in quotes.
func Reason(text string) Argument { return Argument{Reason: &text} }

// Number is a count.
func Number(count int) Argument { return Argument{Number: &count} }

// Duration is a length of time.
func Duration(length time.Duration) Argument { return Argument{Duration: &length} }

// Time is shown by the clocks of the zone that it has.
func Time(at time.Time) Argument { return Argument{Time: new(at.UTC()), Zone: at.Location().String()} }

// Nested is a whole message within a sentence.
func Nested(message Message) Argument { return Argument{Nested: &message} }

// Series is parts of a sentence, with commas between them.
func Series(parts []Message) Argument { return Argument{Nested: new(Join(parts...)), Commas: true} }

// inWords takes the noun that a number counts, if there is one.
func (a Argument) inWords(noun string) string {
	switch {
	case a.Number != nil && noun != "":
		return Count(*a.Number, noun)
	case a.Number != nil:
		return strconv.Itoa(*a.Number)
	case a.Duration != nil:
		return a.Duration.String()
	case a.Time != nil:
		zone, _ := time.LoadLocation(a.Zone) // A zone that is no longer known gives way to UTC.
		return FormatTime(a.Time.In(cmp.Or(zone, time.UTC)))
	case a.Reason != nil:
		return strconv.Quote(*a.Reason)
	case a.Nested != nil && a.Commas:
		return strings.Join(a.Nested.Sentences(), ", ")
	case a.Nested != nil:
		return a.Nested.String()
	}
	return ptr.Deref(cmp.Or(a.Text, a.Private, a.Person), "")
}

// sentence is stored as an array: its code, and then its arguments.
type sentence struct {
	code      string
	arguments []Argument
}

func (s sentence) message() Message {
	encoded := "[" + strconv.Quote(s.code)
	for _, argument := range s.arguments {
		data, _ := json.Marshal(argument) // An argument always encodes.
		encoded += "," + string(data)
	}
	return Message{encoded + "]"}
}

func (s *sentence) UnmarshalJSON(data []byte) error {
	var parts []json.RawMessage
	if err := json.Unmarshal(data, &parts); err != nil || len(parts) == 0 {
		return err
	}
	s.arguments = make([]Argument, len(parts)-1)
	for i, part := range parts[1:] {
		if err := json.Unmarshal(part, &s.arguments[i]); err != nil {
			return err
		}
	}
	return json.Unmarshal(parts[0], &s.code)
}

// sentences is empty for a message that is damaged.
func (m Message) sentences() (all []sentence) {
	if m.IsZero() || json.Unmarshal([]byte("["+m.encoded+"]"), &all) != nil {
		return nil
	}
	return all
}

var placeholder = regexp.MustCompile(`\{\d( [A-Za-z ]+)?\}`)

func (s sentence) String() string {
	wording := wordings[s.code]
	text := wording.text
	if slices.ContainsFunc(s.arguments, func(a Argument) bool { return a.Withheld }) {
		text = wording.fallback
	}
	return strings.TrimSpace(placeholder.ReplaceAllStringFunc(text, func(found string) string {
		at, noun := int(found[1]-'0'), strings.TrimSpace(found[2:len(found)-1])
		if at >= len(s.arguments) {
			return found
		}
		return s.arguments[at].inWords(noun)
	}))
}
