package api

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

func (o operation) queryParameters() []parameter {
	var parameters []parameter
	add := func(kind string, names ...string) {
		for _, name := range names {
			parameters = append(parameters, parameter{Name: name, In: "query", Schema: &schema{Type: kind}})
		}
	}
	add("string", o.query...)
	if o.paged {
		add("integer", "limit", "offset")
	}
	if o.preview != nil {
		add("boolean", "dryRun")
	}
	if o.deletesPods {
		add("boolean", "deletePods", "despiteFreeze")
	}
	return parameters
}

var separators = strings.NewReplacer("_", "", "-", "")

// checkQuery keeps a route from ignoring a parameter that matters. A change refuses any that
// it doesn't take, such as dryRun. A read refuses one that is a misspelling of one that it takes.
func checkQuery(method string, given url.Values, known []parameter) error {
	for name := range given {
		if slices.ContainsFunc(known, func(p parameter) bool { return p.Name == name }) {
			continue
		}
		misspelt := slices.ContainsFunc(known, func(p parameter) bool { return strings.EqualFold(p.Name, separators.Replace(name)) })
		if misspelt || method != http.MethodGet {
			names := strings.Join(each(known, func(p parameter) string { return p.Name }), ", ")
			return fault.New(fault.Invalid, "bad-parameter", "This route has no parameter %q; it takes %s. Nothing was changed.", phrase.Clip(name, 64), cmp.Or(names, "none"))
		}
	}
	return nil
}
