package contract_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/lab/contract"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestTheAPIMatchesItsGoldenFile(t *testing.T) {
	document, err := api.OpenAPI("")
	labtest.Must(t, err)
	var indented bytes.Buffer
	labtest.Must(t, json.Indent(&indented, append(document, '\n'), "", " "))
	contract.CheckGolden(t, harness.ReleasedAPI, indented.Bytes())
}

func TestMetricsMatchTheirGoldenFile(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	pool.Node()
	s := harness.Serve(t, pool.Kubeconfig)
	// Some metrics are absent while no node is out or due.
	ana := s.As(harness.Admin)
	ana.Maintain(`"nodes":["` + node + `"]`).Await("running: waiting")
	ana.Post("/api/v1/policies", `{"name":"a","when":"always","maintenance":{"labelSelector":"`+pool.Selector()+`",`+harness.WindowFrom(time.Hour)+`}}`).Is(http.StatusCreated)
	var exposition string
	// Usage is the last metric to appear. If it never does, the golden file's check names it.
	labtest.Soon(func() bool {
		exposition = s.As(harness.Viewer).Get("/metrics").Is(http.StatusOK).Body
		return strings.Contains(exposition, "nodeyard_node_usage{")
	})
	metrics, err := contract.FromMetrics(exposition, "nodeyard_")
	labtest.Must(t, err)
	contract.CheckGolden(t, "testdata/metrics.txt", metrics.Text())
}

// A stored record holds these codes and arguments, so a released one must stay as it is.
func TestTheCodesOfStoredSentencesMatchTheirGoldenFile(t *testing.T) {
	contract.CheckGolden(t, "testdata/messages.txt", []byte(strings.Join(phrase.Codes(), "\n")+"\n"))
}
