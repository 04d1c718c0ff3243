// Package fault defines the few kinds of error that services return. Each
// carries a message that is safe to show, apart from the cause that is logged.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// Kind tells a caller what it can do about an error.
type Kind int

// The kinds of error.
const (
	Internal Kind = iota
	Invalid
	Unauthenticated
	Forbidden
	NotFound
	Conflict
	TooLarge
	NeedsConsent
	TooMany
	Unavailable
)

// Error is a failure with a stable code and a message that names the object,
// the cause and the way out.
type Error struct {
	Kind    Kind
	Code    string
	Message string
	Cause   error
	// Field is the path of the input that is wrong, such as maintenance.window, if that is known.
	Field string
	// Flag is the setting of the server that would put it right, if one would. A page leaves it out, since its reader seldom runs the server.
	Flag string
}

// New returns an Error with a formatted message.
func New(kind Kind, code, format string, args ...any) *Error {
	return &Error{Kind: kind, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Because returns a copy that remembers its cause.
func (e *Error) Because(cause error) *Error {
	caused := *e
	caused.Cause = cause
	return &caused
}

// SetBy returns a copy that names the server's flag.
func (e *Error) SetBy(flag string) *Error {
	named := *e
	named.Flag = flag
	return &named
}

func (e *Error) Error() string {
	if e.Flag == "" {
		return e.Message
	}
	return e.Message + " The server's flag is " + e.Flag + "."
}

func (e *Error) Unwrap() error { return e.Cause }

// From finds the Error in err. Any other error becomes Internal, its text hidden.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return New(Internal, "internal", "Something went wrong in Nodeyard. The server's log has the cause.").Because(err)
}

// At says in which field an error lies, outside any that it names already. It takes nil.
func At(field string, err error) error {
	if err == nil {
		return nil
	}
	placed := *From(err)
	placed.Field = strings.TrimSuffix(field+"."+placed.Field, ".")
	return &placed
}

// Is reports whether err is an Error of the given kind.
func Is(err error, kind Kind) bool {
	return err != nil && From(err).Kind == kind
}

// BadFlag refuses a setting at the start.
func BadFlag(format string, arguments ...any) error {
	return New(Invalid, "bad-flag", format, arguments...)
}
