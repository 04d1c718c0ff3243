package alerts

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhichAlertsAreAboutANode(t *testing.T) {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "worker-1"},
		Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: "192.0.2.1"}, {Address: "2001:db8::1"}}},
	}
	for _, c := range []struct {
		labels model.Metric
		about  bool
	}{
		{model.Metric{"node": "worker-1"}, true},
		{model.Metric{"node": "worker-10"}, false},
		{model.Metric{"instance": "192.0.2.1:9100"}, true},
		{model.Metric{"instance": "192.0.2.10:9100"}, false},
		{model.Metric{"instance": "[2001:db8::1]:9100"}, true},
		{model.Metric{"instance": "worker-1"}, true},
		{model.Metric{"node": "worker-2", "instance": "192.0.2.1:8080"}, false},
		{model.Metric{"exported_node": "worker-2", "node": "worker-1"}, false},
		{model.Metric{"service": "worker-1"}, false},
	} {
		if got := alertOf(c.labels).IsAbout(node); got != c.about {
			t.Errorf("%s: %t", c.labels, got)
		}
	}
}

func TestAnAnswerThatMayLackAlertsIsAnError(t *testing.T) {
	const sample = `{"metric":{"node":"a"},"value":[1,"1"]}`
	for body, want := range map[string]string{
		`{"status":"success","warnings":["a store is down"],"data":{"resultType":"vector","result":[]}}`:                  "may be incomplete: a store is down",
		`{"status":"success","data":{"resultType":"scalar","result":[1,"0"]}}`:                                            "gives no instant vector",
		`{"status":"success","data":{"resultType":"vector","result":[` + strings.Repeat(sample+",", 999) + sample + `]}}`: "1000 series or more",
		`<html>Sign in</html>`: "bad_response",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
		source, err := NewSource(server.URL, "", "ALERTS")
		if err == nil {
			_, err = source.Firing(t.Context())
		}
		server.Close()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
