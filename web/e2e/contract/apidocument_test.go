package contract_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestTheOpenAPIDocumentIsValidAndHasEveryRouteAndNoOther(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	document, err := openapi3.NewLoader().LoadFromData([]byte(harness.Serve(t, pool.Kubeconfig).As(harness.Viewer).Get("/api/v1/openapi.json").Is(http.StatusOK).Body))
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
