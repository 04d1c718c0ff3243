package form

import (
	"net/url"

	"github.com/nodeyard/nodeyard/services/nodes/freeze"
)

// FreezeForm is a freeze's form as it was typed. Its times are by the clocks of TimeZone.
type FreezeForm struct {
	Reason    string `schema:"reason"`
	Namespace string `schema:"namespace"`
	From      string `schema:"from"`
	Until     string `schema:"until"`
	TimeZone  string `schema:"timeZone"`
}

// ReadFreezeForm reads the form from an address or a request's body.
func ReadFreezeForm(values url.Values) FreezeForm { return Decode[FreezeForm](Trimmed(values)) }

// Request turns the form into a request.
func (f FreezeForm) Request() (freeze.Request, error) {
	from, err := readLocalTime("The start", f.From, f.TimeZone)
	if err != nil {
		return freeze.Request{}, err
	}
	until, err := readLocalTime("The end", f.Until, f.TimeZone)
	return freeze.Request{Reason: f.Reason, Namespace: f.Namespace, From: forRequest(from.First), Until: forRequest(until.End())}, err
}
