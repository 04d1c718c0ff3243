package usage

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func TestTheLastHourIsKeptWithGapsWhereUsageWasUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFakeCluster(t, "n1")
		c.serveNodeMetrics()
		recorder := NewRecorder(c.model, c.runMonitor(), nil)
		labtest.Background(t, recorder.Run)
		advance(90 * time.Second)
		c.addPod("web", "n1")
		advance(5 * time.Minute)

		h, err := recorder.History(t.Context(), "n1", "hour")
		labtest.Must(t, err)
		if len(h.CPU) != 8 || !h.From.Equal(h.CPU[0].Time) || !h.CPU[7].Time.Equal(time.Now()) {
			t.Fatalf("want seven samples and the present, got %+v", h)
		}
		if *h.CPU[1].Requests != 0 || *h.CPU[2].Requests != 500 || *h.CPU[0].Usage != 1500 || h.CPU[7].Usage != nil || *h.Memory[0].Allocatable != 8<<30 {
			t.Errorf("the history is %+v", h)
		}

		advance(2 * time.Hour)
		h, err = recorder.History(t.Context(), "n1", "")
		if err != nil || len(h.CPU) != samplesKept+1 || len(recorder.rounds) != samplesKept {
			t.Errorf("it shows %d points of %d rounds: %v", len(h.CPU), len(recorder.rounds), err)
		}
	})
}

func TestHistoryRefusesWhatItCannotAnswer(t *testing.T) {
	recorder := NewRecorder(newFakeCluster(t, "n1").model, nil, nil)
	for _, test := range []struct{ node, span, code string }{
		{"n2", "hour", "node-not-found"}, {"n1", "year", "bad-parameter"}, {"n1", "day", "no-prometheus"},
	} {
		if _, err := recorder.History(t.Context(), test.node, test.span); fault.From(err).Code != test.code {
			t.Errorf("%+v gave %v", test, err)
		}
	}
}

func TestLongerSpansComeFromPrometheus(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.FormValue("query")
		if !strings.Contains(query, `cluster_uid="id"`) || !strings.Contains(query, `node="n1"`) {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		values := `[200,"4"],[100,"2"]`
		if strings.Contains(query, usageMetric) {
			values = `[100,"0.25"],[200,"NaN"]`
		}
		_, _ = fmt.Fprintf(w, `{"status":"success","data":{"resultType":"matrix","result":[{"metric":{"resource":"cpu"},"values":[%s]}]}}`, values)
	}))
	defer server.Close()
	prometheus, err := NewPrometheus(server.URL, "", "id")
	labtest.Must(t, err)
	recorder := NewRecorder(newFakeCluster(t, "n1", "n2").model, nil, prometheus)

	h, err := recorder.History(t.Context(), "n1", "day")
	labtest.Must(t, err)
	if len(h.CPU) != 2 || len(h.Memory) != 0 || h.To.Sub(h.From) != 24*time.Hour || *h.CPU[0].Usage != 250 || h.CPU[1].Usage != nil || *h.CPU[1].Requests != 4000 {
		t.Errorf("the history is %+v", h)
	}
	if _, err := recorder.History(t.Context(), "n2", "day"); fault.From(err).Code != "prometheus-failed" {
		t.Errorf("a failed query gave %v", err)
	}
}
