package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"
)

type (
	method struct {
		Summary    string              `json:"summary"`
		Parameters []parameter         `json:"parameters,omitempty"`
		Body       *content            `json:"requestBody,omitempty"`
		Responses  map[string]*content `json:"responses"`
	}
	parameter struct {
		Name     string  `json:"name"`
		In       string  `json:"in"`
		Required bool    `json:"required,omitempty"`
		Schema   *schema `json:"schema"`
	}
	content struct {
		Description string           `json:"description"`
		Media       map[string]media `json:"content,omitempty"`
	}
	media struct {
		Schema *schema `json:"schema"`
	}
)

// OpenAPI is the API's description, for a server under a base path.
func OpenAPI(base string) ([]byte, error) {
	named := schemas{}
	paths := map[string]map[string]method{}
	for _, o := range new(API).operations() {
		if paths[o.path] == nil {
			paths[o.path] = map[string]method{}
		}
		paths[o.path][strings.ToLower(o.method)] = o.describe(named)
	}
	pathsJSON, pathsErr := json.Marshal(paths)
	schemasJSON, schemasErr := json.Marshal(named)
	return fmt.Appendf(nil, `{"openapi":"3.0.3","info":{"title":"Nodeyard","version":"1",`+
		`"description":"CPU is in millicores and all else in base units. Unknown is null."},"servers":[{"url":%q}],"security":[{"token":[]}],`+
		`"paths":%s,"components":{"securitySchemes":{"token":{"type":"http","scheme":"bearer"}},"schemas":%s}}`,
		base+prefix, pathsJSON, schemasJSON), cmp.Or(pathsErr, schemasErr)
}

func (a *API) getOpenAPI(r request) (encodedObject, error) {
	return OpenAPI(a.Site.BaseOf(r.Request()))
}

func (o operation) describe(named schemas) method {
	m := method{Summary: o.summary, Responses: map[string]*content{
		strconv.Itoa(o.status): contentOf(named, http.StatusText(o.status), o.answer),
		"default":              contentOf(named, "A problem", of[Problem]()),
	}}
	for _, match := range pathParameter.FindAllStringSubmatch(o.path, -1) {
		m.Parameters = append(m.Parameters, parameter{Name: match[1], In: "path", Required: true, Schema: &schema{Type: "string"}})
	}
	m.Parameters = append(m.Parameters, o.queryParameters()...)
	if o.body != nil {
		m.Body = contentOf(nil, "Every field may be left out, unless the answer says otherwise.", o.body)
	}
	if o.preview == nil {
		return m
	}
	if o.status != http.StatusOK {
		m.Responses["200"] = contentOf(named, "What a dry run found", o.preview)
	} else if o.preview != o.answer {
		m.Responses["200"].Media[echo.MIMEApplicationJSON] = media{&schema{AnyOf: []*schema{named.of(o.answer), named.of(o.preview)}}}
	}
	return m
}

func contentOf(named schemas, description string, t reflect.Type) *content {
	if t == nil {
		return &content{Description: description}
	}
	return &content{description, map[string]media{mediaTypeOf(t): {named.of(t)}}}
}

func mediaTypeOf(t reflect.Type) string {
	switch t {
	case of[csvFile]():
		return "text/csv"
	case of[markdownFile]():
		return "text/markdown"
	case of[binaryFile](), of[upload]():
		return echo.MIMEOctetStream
	case of[Problem]():
		return "application/problem+json"
	}
	return echo.MIMEApplicationJSON
}
