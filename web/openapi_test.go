package web_test

import (
	"encoding/json"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web"
)

var described = sync.OnceValues(func() (*openapi3.T, error) {
	return openapi3.NewLoader().LoadFromFile(releasedAPI)
})

// checkDescribed holds every answer of the API, in every test, against the golden OpenAPI document.
// Fields that the document lacks are allowed.
func (a answer) checkDescribed(method, path string) {
	a.t.Helper()
	_, path, isAPI := strings.Cut(path, "/api/v1")
	kind, _, _ := strings.Cut(a.header.Get("Content-Type"), ";")
	if _, measuring := a.t.(*testing.B); measuring || !isAPI || a.header.Get("Content-Security-Policy") == "" {
		return
	}
	document, err := described()
	labtest.Must(a.t, err)
	schema := document.Components.Schemas["Problem"].Value
	if a.status < http.StatusBadRequest {
		response := operationAt(document, method, path).Responses.Status(a.status)
		if response == nil || (response.Value.Content[kind] == nil) != (a.body == "") {
			a.t.Fatalf("%s answered %d as %q, which the document lacks", a.asked, a.status, kind)
		}
		if kind != "application/json" {
			return
		}
		schema = response.Value.Content[kind].Schema.Value
	}
	var value any
	if err := json.Unmarshal([]byte(a.body), &value); err != nil {
		a.t.Fatalf("%s answered %.200s: %v", a.asked, a.body, err)
	}
	if err := schema.VisitJSON(value); err != nil {
		a.t.Errorf("%s differs from the document: %.600s", a.asked, err)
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

func TestTheOpenAPIDocumentIsValidAndHasEveryRouteAndNoOther(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	document, err := openapi3.NewLoader().LoadFromData([]byte(serve(t, pool.Kubeconfig).as(viewer).get("/api/v1/openapi.json").is(http.StatusOK).body))
	labtest.Must(t, err)
	labtest.Must(t, document.Validate(t.Context()))

	listed, served := sets.New[string](), sets.New[string]()
	for pattern, item := range document.Paths.Map() {
		for method := range item.Operations() {
			listed.Insert(method + " /api/v1" + strings.NewReplacer("{", ":", "}", "").Replace(pattern))
		}
	}
	for _, route := range web.RouteTable() {
		if strings.HasPrefix(route.Path, "/api/") {
			served.Insert(route.Method + " " + route.Path)
		}
	}
	if !listed.Equal(served) {
		t.Errorf("the document and the route table differ in %v", sets.List(listed.SymmetricDifference(served)))
	}
}
