// Package params reads the query parameters that pages and the API share.
package params

import (
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/views/form"
)

// Decode fills a struct of texts by its schema tags. It trims each value, and joins those of one name with commas.
func Decode[T any](values url.Values) T {
	joined := url.Values{}
	for name, given := range form.Trimmed(values) {
		joined.Set(name, strings.Join(lo.Compact(given), ","))
	}
	return form.Decode[T](joined)
}

// Query decodes the request's query.
func Query[T any](c echo.Context) T { return Decode[T](c.QueryParams()) }

// Names lists the parameters that Query reads.
func Names[T any]() (names []string) {
	for field := range reflect.TypeFor[T]().Fields() {
		if name := field.Tag.Get("schema"); name != "-" {
			names = append(names, name)
		}
	}
	return names
}

// Number reads a whole number within bounds from the query.
func Number(c echo.Context, name string, fallback, least, most int) (int, error) {
	text := c.QueryParam(name)
	if text == "" {
		return fallback, nil
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < least || number > most {
		return 0, fault.New(fault.Invalid, "bad-parameter", "%s must be a whole number from %d to %d, not %q.", name, least, most, phrase.Clip(text, 32))
	}
	return number, nil
}

// Flag reads true or false from the query. A misspelt dry run must not pass for a real one.
func Flag(c echo.Context, name string) (bool, error) {
	set, err := strconv.ParseBool(c.QueryParam(name))
	if err != nil && c.QueryParams().Has(name) {
		return false, fault.New(fault.Invalid, "bad-parameter", "%s must be true or false, not %q.", name, phrase.Clip(c.QueryParam(name), 32))
	}
	return set, nil
}

// DeletePods reads the API's consent for the pods that an edit has Kubernetes delete, and for doing that in a freeze.
func DeletePods(c echo.Context) (consent rules.Consent, err error) {
	for name, loss := range map[string]rules.Loss{"deletePods": rules.LossDeleted, "despiteFreeze": rules.LossFreeze} {
		given, err := Flag(c, name)
		if err != nil {
			return nil, err
		}
		if given {
			consent = consent.With(loss, rules.AnyPod)
		}
	}
	return consent, nil
}

// WorkloadName reads a workload's namespace, and its Kind/name, from the path.
func WorkloadName(c echo.Context) (namespace, name string) {
	return c.Param("namespace"), c.Param("kind") + "/" + c.Param("name")
}
