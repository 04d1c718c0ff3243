package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"
)

// Problem is an RFC 9457 problem.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// HostKey is the fingerprint that an SSH server showed.
	HostKey string `json:"hostKey,omitempty"`
}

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
	named, paths := schemas{}, map[string]map[string]method{}
	for _, o := range operations {
		verb, path, _ := strings.Cut(o.route, " ")
		if paths[path] == nil {
			paths[path] = map[string]method{}
		}
		paths[path][strings.ToLower(verb)] = o.describe(named)
	}
	pathsJSON, badPaths := json.Marshal(paths)
	schemasJSON, badSchemas := json.Marshal(named)
	return fmt.Appendf(nil, `{"openapi":"3.0.3","info":{"title":"Nodeyard","version":"1",`+
		`"description":"CPU is in millicores and all else in base units. Unknown is null."},"servers":[{"url":%q}],"security":[{"token":[]}],`+
		`"paths":%s,"components":{"securitySchemes":{"token":{"type":"http","scheme":"bearer"}},"schemas":%s}}`,
		base+"/api/v1", pathsJSON, schemasJSON), cmp.Or(badPaths, badSchemas)
}

func contentOf(named schemas, description string, t reflect.Type) *content {
	if t == nil {
		return &content{Description: description}
	}
	kind := map[reflect.Type]string{of[csvFile](): "text/csv", of[anyFile](): echo.MIMEOctetStream, of[Problem](): "application/problem+json"}[t]
	return &content{description, map[string]media{cmp.Or(kind, echo.MIMEApplicationJSON): {named.of(t)}}}
}

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

func (o operation) describe(named schemas) method {
	status := cmp.Or(o.status, http.StatusOK)
	m := method{Summary: o.summary, Responses: map[string]*content{
		strconv.Itoa(status): contentOf(named, http.StatusText(status), o.answer), "default": contentOf(named, "A problem", of[Problem]()),
	}}
	for _, match := range pathParameter.FindAllStringSubmatch(o.route, -1) {
		m.Parameters = append(m.Parameters, parameter{match[1], "path", true, &schema{Type: "string"}})
	}
	m.Parameters = append(m.Parameters, o.queryParameters()...)
	if o.body != nil {
		m.Body = contentOf(nil, "Every field may be left out, unless the answer says otherwise.", o.body)
	}
	if o.preview == nil {
		return m
	}
	if status != http.StatusOK {
		m.Responses["200"] = contentOf(named, "What a dry run found", o.preview)
	} else if o.preview != o.answer {
		m.Responses["200"].Media[echo.MIMEApplicationJSON] = media{&schema{AnyOf: []*schema{named.of(o.answer), named.of(o.preview)}}}
	}
	return m
}

func (o operation) queryParameters() (parameters []parameter) {
	ask := func(kind string, names ...string) {
		for _, name := range names {
			parameters = append(parameters, parameter{Name: name, In: "query", Schema: &schema{Type: kind}})
		}
	}
	ask("string", strings.Fields(o.query)...)
	if o.answer != nil && strings.HasPrefix(o.answer.Name(), "List[") && strings.HasPrefix(o.route, "GET") && !strings.Contains(o.route, ".") {
		ask("integer", "limit", "offset")
	}
	if o.preview != nil {
		ask("boolean", "dryRun")
	}
	return parameters
}

// GetOpenAPI serves the API's description.
func (a *API) GetOpenAPI(c echo.Context) error {
	document, err := OpenAPI(a.Site.Base)
	if err != nil {
		return err
	}
	return c.JSONBlob(http.StatusOK, document)
}
