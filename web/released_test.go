package web_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab/contract"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

const releasedAPI = "testdata/released/openapi.json"

func TestTheAPIMatchesItsGoldenFile(t *testing.T) {
	document, err := api.OpenAPI("")
	labtest.Must(t, err)
	var indented bytes.Buffer
	labtest.Must(t, json.Indent(&indented, append(document, '\n'), "", " "))
	contract.CheckGolden(t, releasedAPI, indented.Bytes())
}

func TestMetricsMatchTheirGoldenFile(t *testing.T) {
	pool, _ := newPool(t, labtest.Full)
	s := serve(t, pool.Kubeconfig)
	var exposition string
	// Usage is the last metric to appear. If it never does, the golden file's check names it.
	labtest.Soon(func() bool {
		exposition = s.as(viewer).get("/metrics").is(http.StatusOK).body
		return strings.Contains(exposition, "nodeyard_node_usage{")
	})
	metrics, err := contract.FromMetrics(exposition, "nodeyard_")
	labtest.Must(t, err)
	contract.CheckGolden(t, "testdata/released/metrics.txt", metrics.Text())
}
