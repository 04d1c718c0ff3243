package form

import (
	"net/url"
	"strings"

	"github.com/gorilla/schema"
	"github.com/samber/lo"
)

var decoder = func() *schema.Decoder {
	d := schema.NewDecoder()
	d.IgnoreUnknownKeys(true)
	return d
}()

// Decode fills a struct by its schema tags. A value that doesn't fit its field leaves the field zero, for the services to refuse.
func Decode[T any](values url.Values) (decoded T) {
	_ = decoder.Decode(&decoded, values)
	return decoded
}

// Trimmed returns the values without the spaces around each.
func Trimmed(values url.Values) url.Values {
	return lo.MapValues(values, func(given []string, _ string) []string {
		return lo.Map(given, func(text string, _ int) string { return strings.TrimSpace(text) })
	})
}
