package alerts

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
)

func TestWhichAlertsAreAboutAMachine(t *testing.T) {
	fake := clustertest.New()
	fake.SetNode("worker-1", func(node *corev1.Node) {
		node.Status.Addresses = []corev1.NodeAddress{{Address: "192.0.2.1"}, {Address: "2001:db8::1"}}
	})
	fake.RunDaemon("exporter", "worker-1")
	fake.Run("pg", "worker-1")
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
		{model.Metric{"node": "worker-1", "pod": "pg-0"}, false},
		{model.Metric{"node": "worker-1", "pod": "evicted-0"}, false},
		{model.Metric{"node": "worker-1", "namespace": "shop", "service": "pg", "instance": "10.0.0.5:9187"}, false},
		{model.Metric{"node": "worker-1", "persistentvolumeclaim": "data"}, false},
		{model.Metric{"instance": "192.0.2.1:9100", "namespace": "shop", "pod": "exporter-worker-1"}, true},
		{model.Metric{"node": "worker-1", "namespace": "monitoring", "instance": "192.0.2.1:9100"}, true},
		{model.Metric{"node": "worker-1", "namespace": "monitoring", "pod": "stack-kube-state-metrics-5d"}, true},
		{model.Metric{"node": "worker-1", "exported_pod": "pg-0", "pod": "stack-kube-state-metrics-5d"}, false},
	} {
		if got := alertOf(c.labels, Firing).IsAboutMachine(fake.Node("worker-1")); got != c.about {
			t.Errorf("%s: %t", c.labels, got)
		}
	}
}

// server is a Prometheus at noon. An empty field gives that of one which has long been up, with one rule and no alert.
type server struct {
	// alerts is the whole answer to the alerts' query. ages and newData are lists of samples.
	alerts, ages, newData string
	rules, started        string
}

const noon = "2026-01-02T12:00:00Z"

func vectorOf(samples string) string {
	return `{"status":"success","data":{"resultType":"vector","result":[` + samples + `]}}`
}

func ruleOf(name, severity string, forSeconds int, health, evaluated string) string {
	return fmt.Sprintf(`{"type":"alerting","name":%q,"labels":{"severity":%q},"duration":%d,"health":%q,"lastEvaluation":%q}`, name, severity, forSeconds, health, evaluated)
}

func (s server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body string
	switch query := r.FormValue("query"); {
	case strings.HasSuffix(r.URL.Path, "/rules"):
		body = `{"status":"success","data":{"groups":[{"interval":30,"rules":[` + cmp.Or(s.rules, ruleOf("Down", "critical", 300, "ok", noon)) + `]}]}}`
	case strings.HasSuffix(r.URL.Path, "/runtimeinfo") && s.started == "unknown":
		w.WriteHeader(http.StatusNotFound)
	case strings.HasSuffix(r.URL.Path, "/runtimeinfo"):
		body = `{"status":"success","data":{"startTime":"2026-01-02T` + cmp.Or(s.started, "00:00") + `:00Z"}}`
	case query == "vector(time())":
		body = vectorOf(fmt.Sprintf(`{"metric":{},"value":[1,"%d"]}`, time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC).Unix()))
	case strings.Contains(query, "offset"):
		body = vectorOf(s.newData)
	case strings.Contains(query, "ALERTS_FOR_STATE"):
		body = vectorOf(s.ages)
	default:
		body = cmp.Or(s.alerts, vectorOf(""))
	}
	_, _ = io.WriteString(w, body)
}

func TestOnlyAWholeAnswerFromRulesThatHaveRunIsBelieved(t *testing.T) {
	const sample = `{"metric":{"node":"a"},"value":[1,"1"]}`
	pending := vectorOf(`{"metric":{"__name__":"ALERTS","alertname":"Slow","alertstate":"pending"},"value":[1,"1"]}`)
	aged := func(seconds int) string {
		return fmt.Sprintf(`{"metric":{"alertname":"Slow"},"value":[1,"%d"]}`, seconds+1)
	}
	for name, c := range map[string]struct {
		server
		want string
	}{
		"all is well":            {server{}, "warm"},
		"a warning":              {server{alerts: `{"status":"success","warnings":["a store is down"],"data":{"resultType":"vector","result":[]}}`}, "its answer may be incomplete: a store is down"},
		"a partial answer":       {server{alerts: `{"status":"success","isPartial":true,"data":{"resultType":"vector","result":[]}}`}, "its answer is partial"},
		"a scalar":               {server{alerts: `{"status":"success","data":{"resultType":"scalar","result":[1,"0"]}}`}, "--maintenance-alert-query gives no instant vector"},
		"too many":               {server{alerts: vectorOf(strings.Repeat(sample+",", 999) + sample)}, "the query returns 1000 series or more"},
		"a sign-in page":         {server{alerts: `<html>Sign in</html>`}, "bad_response"},
		"only recording rules":   {server{rules: `{"type":"recording","name":"sum"}`}, "it has no alerting rules"},
		"it has just started":    {server{started: "11:58"}, "warm in 4m0s"},
		"it has run for the for": {server{started: "11:54"}, "warm"},
		"a for of hours":         {server{started: "11:50", rules: ruleOf("Full", "critical", 7200, "ok", noon)}, "warm in 6m0s"},
		"a warning's for":        {server{started: "11:50", rules: ruleOf("Down", "critical", 0, "ok", noon) + "," + ruleOf("Full", "warning", 900, "ok", noon)}, "warm"},
		"a rule has yet to run":  {server{rules: ruleOf("Down", "critical", 0, "unknown", "0001-01-01T00:00:00Z")}, "warm in 0s"},
		"its data is new":        {server{newData: sample, started: "unknown"}, "warm in 0s"},
		"it tells no start":      {server{started: "unknown"}, "warm"},
		"a rule that fails":      {server{rules: ruleOf("Down", "critical", 0, "err", noon)}, "Down broken for 0s, warm"},
		"rules that have hung":   {server{rules: ruleOf("Down", "critical", 0, "ok", "2026-01-02T11:50:00Z")}, "Down broken for 0s, warm"},
		"a pending alert":        {server{alerts: pending, ages: aged(60)}, "Slow pending for 1m0s, warm"},
		"one since the start":    {server{alerts: pending, ages: aged(1770), started: "11:30"}, "Slow pending for 29m30s or longer, warm"},
	} {
		prometheus := httptest.NewServer(c.server)
		source, err := NewSource(prometheus.URL, "", `ALERTS{alertstate="firing"}`)
		if err != nil {
			t.Fatal(err)
		}
		survey, err := source.Survey(t.Context())
		prometheus.Close()
		if got := describe(survey, err); got != c.want && (err == nil || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func describe(survey Survey, err error) (text string) {
	if err != nil {
		return err.Error()
	}
	for _, alert := range survey.Alerts {
		text += fmt.Sprintf("%s %s for %s", alert.Name, alert.State, alert.Age)
		if alert.MayBeOlder {
			text += " or longer"
		}
		text += ", "
	}
	if survey.WarmingUp {
		return text + "warm in " + survey.WarmIn.String()
	}
	return text + "warm"
}
