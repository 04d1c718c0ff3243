package harness

import (
	"encoding/json"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

var described = sync.OnceValues(func() (*openapi3.T, error) {
	return openapi3.NewLoader().LoadFromFile(ReleasedAPI)
})

// checkDescribed holds every answer of the API, in every test, against the golden OpenAPI document.
// Fields that the document lacks are allowed.
func (a Answer) checkDescribed(method, path string) {
	a.t.Helper()
	_, path, isAPI := strings.Cut(path, "/api/v1")
	kind, _, _ := strings.Cut(a.Header.Get("Content-Type"), ";")
	if _, measuring := a.t.(*testing.B); measuring || !isAPI || a.Header.Get("Content-Security-Policy") == "" {
		return
	}
	document, err := described()
	labtest.Must(a.t, err)
	schema := document.Components.Schemas["Problem"].Value
	if a.Status < http.StatusBadRequest {
		response := operationAt(document, method, path).Responses.Status(a.Status)
		if response == nil || (response.Value.Content[kind] == nil) != (a.Body == "") {
			a.t.Fatalf("%s answered %d as %q, which the document lacks", a.Asked, a.Status, kind)
		}
		if kind != "application/json" {
			return
		}
		schema = response.Value.Content[kind].Schema.Value
	}
	var value any
	if err := json.Unmarshal([]byte(a.Body), &value); err != nil {
		a.t.Fatalf("%s answered %.200s: %v", a.Asked, a.Body, err)
	}
	if err := schema.VisitJSON(value); err != nil {
		a.t.Errorf("%s differs from the document: %.600s", a.Asked, err)
	}
}

func operationAt(document *openapi3.T, method, address string) *openapi3.Operation {
	address, _, _ = strings.Cut(address, "?")
	for _, pattern := range document.Paths.InMatchingOrder() {
		if matches, _ := path.Match(strings.NewReplacer("{name}", "*", "{id}", "*", "{namespace}", "*", "{kind}", "*").Replace(pattern), address); matches {
			if operation := document.Paths.Value(pattern).GetOperation(method); operation != nil {
				return operation
			}
		}
	}
	return &openapi3.Operation{Responses: openapi3.NewResponsesWithCapacity(0)}
}

// ReleasedAPI is the path of the golden OpenAPI document.
var ReleasedAPI = InProject("web/e2e/contract/testdata/openapi.json")
