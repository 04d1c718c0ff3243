package phrase

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Message is what a record stores in place of sentences: for each, a code and its arguments. String puts it into words.
// Messages are immutable, and can be compared with ==. The zero Message says nothing.
type Message struct {
	// encoded is the sentences as JSON arrays, with commas between them. Most messages are only copied and compared.
	encoded string
}

// Wording puts one kind of sentence into words.
type Wording struct {
	code string
	// text and fallback have {0} for the first argument, or {0 pod} for a number of pods.
	text, fallback string
}

// wordings is filled as packages are initialised, and only read afterwards.
var wordings = map[string]Wording{}

// Define declares a kind of sentence. Its code is stored, so a released one must stay, with the same arguments.
// The sentence is left out for a reader from whom one of its arguments is withheld.
func Define(code, text string) Wording { return DefineWithFallback(code, text, "") }

// DefineWithFallback also has words for a reader from whom an argument is withheld.
func DefineWithFallback(code, text, fallback string) Wording {
	if _, taken := wordings[code]; taken {
		panic("two sentences have the code " + code)
	}
	wordings[code] = Wording{code, text, fallback}
	return wordings[code]
}

// Fixed declares a sentence that has no arguments.
func Fixed(code, text string) Message { return Define(code, text).With() }

// DefineCount declares a number with words whose form depends on it, such as "1 pod is lost".
func DefineCount(code, one, many string) func(count int) Message {
	singular, plural := Fixed(code+".one", "1 "+one), Define(code, "{0} "+many)
	return func(count int) Message {
		if count == 1 {
			return singular
		}
		return plural.With(Number(count))
	}
}

// Codes lists every code, each with the placeholders of its arguments.
func Codes() (lines []string) {
	for _, code := range slices.Sorted(maps.Keys(wordings)) {
		lines = append(lines, strings.Join(append([]string{code}, placeholder.FindAllString(wordings[code].text, -1)...), " "))
	}
	return lines
}

// With makes a message of one sentence.
func (w Wording) With(arguments ...Argument) Message {
	return sentence{w.code, arguments}.message()
}

// Join puts messages one after the other.
func Join(messages ...Message) Message {
	var parts []string
	for _, message := range messages {
		if !message.IsZero() {
			parts = append(parts, message.encoded)
		}
	}
	return Message{strings.Join(parts, ",")}
}

// IsZero reports whether the message says nothing.
func (m Message) IsZero() bool { return m.encoded == "" }

func (m Message) String() string { return strings.Join(m.Sentences(), " ") }

// Sentences puts each sentence into words.
func (m Message) Sentences() (texts []string) {
	for _, s := range m.sentences() {
		if text := s.String(); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// Public withholds the private arguments.
func (m Message) Public() Message {
	return m.mapArguments(func(a Argument) Argument {
		if a.Private != nil {
			return Argument{Withheld: true}
		}
		return a
	})
}

// WithoutPeople withholds who has asked for something, and the reason that they gave.
func (m Message) WithoutPeople() Message {
	return m.mapArguments(func(a Argument) Argument {
		switch {
		case a.Person != nil:
			return Text("someone")
		case a.Reason != nil:
			return Argument{Withheld: true}
		}
		return a
	})
}

// Without leaves out the sentences of the same kind as those of another message.
func (m Message) Without(other Message) (kept Message) {
	unwanted := other.sentences()
	for _, s := range m.sentences() {
		if !slices.ContainsFunc(unwanted, func(u sentence) bool { return u.code == s.code }) {
			kept = Join(kept, s.message())
		}
	}
	return kept
}

// mapArguments also reaches those of nested messages. It drops the sentences that then say nothing.
func (m Message) mapArguments(change func(Argument) Argument) (mapped Message) {
	for _, s := range m.sentences() {
		for i, argument := range s.arguments {
			if argument.Nested != nil {
				s.arguments[i].Nested = new(argument.Nested.mapArguments(change))
			} else {
				s.arguments[i] = change(argument)
			}
		}
		if s.String() != "" {
			mapped = Join(mapped, s.message())
		}
	}
	return mapped
}

// storedText stands for the sentences that formats 1 and 2 stored. Nothing says whom they name, so they are private.
var storedText = Define("text", "{0}")

// StoredText makes a message of a text, as an older record has it.
func StoredText(text string) Message { return storedText.With(Argument{Private: &text}) }

// IsStoredText reports whether the message is from a record of format 1 or 2.
func (m Message) IsStoredText() bool { return strings.HasPrefix(m.encoded, `["text",`) }

// MarshalJSON writes a list of sentences.
func (m Message) MarshalJSON() ([]byte, error) { return []byte("[" + m.encoded + "]"), nil }

// UnmarshalJSON reads a list of sentences, or the text of an older record.
func (m *Message) UnmarshalJSON(data []byte) error {
	*m = Message{}
	if data[0] == '[' {
		m.encoded = string(bytes.TrimSpace(data[1 : len(data)-1]))
		return nil
	}
	var text string
	if err := json.Unmarshal(data, &text); err != nil || text == "" {
		return err
	}
	*m = StoredText(text)
	return nil
}
