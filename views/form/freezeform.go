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
func (f FreezeForm) Request() (r freeze.Request, err error) {
	r = freeze.Request{Reason: f.Reason, Namespace: f.Namespace}
	if r.From, err = readLocalTime("The start", f.From, f.TimeZone); err != nil {
		return r, err
	}
	r.Until, err = readLocalTime("The end", f.Until, f.TimeZone)
	return r, err
}
