package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/textfile"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
)

// A handler's body type is read as strict JSON, unless it is one of these.
type (
	// noBody is no body, or an empty object.
	noBody struct{}
	// ignoredBody is not read at all.
	ignoredBody struct{}
	// upload is a file's bytes.
	upload []byte
	// agentReport may have unknown fields, so that an agent may be newer than the server.
	agentReport struct{ heartbeat.Beat }
)

func readBody[B any](from io.Reader) (body B, err error) {
	switch into := any(&body).(type) {
	case *ignoredBody:
		return body, nil
	case *upload:
		*into, err = io.ReadAll(from)
		return body, err
	case *agentReport:
		if json.NewDecoder(from).Decode(&into.Beat) != nil {
			return body, fault.New(fault.Invalid, "bad-heartbeat", "The heartbeat is not the JSON that an agent sends.")
		}
		return body, nil
	default:
		return decodeStrictly[B](from)
	}
}

// decodeStrictly refuses unknown fields and trailing text. An empty body gives the zero value.
func decodeStrictly[B any](from io.Reader) (body B, err error) {
	text, err := io.ReadAll(from)
	if err != nil {
		return body, err
	}
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if len(text) == 0 {
		return body, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return body, explainJSON(err, text)
	}
	if decoder.InputOffset() < int64(len(text)) {
		return body, explainJSON(errors.New("text follows the object"), text)
	}
	return body, nil
}

func explainJSON(err error, text []byte) error {
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	if !isMistyped {
		return fault.New(fault.Invalid, "bad-json", "The body is not the JSON that this route takes: %s.", phrase.Clip(strings.TrimPrefix(err.Error(), "json: "), 200))
	}
	wanted, found := textfile.DescribeType(mistyped.Type), phrase.Clip(mistyped.Value, 64)
	if mistyped.Field != "" {
		return fault.New(fault.Invalid, "bad-json", "The field %s must be %s, not %s.", mistyped.Field, wanted, found)
	}
	before := text[max(mistyped.Offset-60, 0):min(mistyped.Offset, int64(len(text)))]
	return fault.New(fault.Invalid, "bad-json", "The body has %s where it needs %s, at the end of: %s", found, wanted, strings.ToValidUTF8(string(before), ""))
}
