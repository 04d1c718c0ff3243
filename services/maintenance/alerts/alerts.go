// Package alerts asks Prometheus for its alerts, and for proof that its rules have run for long enough to be believed.
package alerts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/nodeyard/nodeyard/services/base/outbound"
)

const (
	surveyTimeout = 5 * time.Second
	maxSeries     = 1000
)

// Source is a Prometheus, and the query whose series are the alerts that count.
type Source struct {
	api   promv1.API
	query string
}

// NewSource returns nil if there is no address.
func NewSource(address, tokenFile, query string) (*Source, error) {
	if address == "" {
		return nil, nil
	}
	client, err := promapi.NewClient(promapi.Config{Address: address, Client: outbound.Client(tokenFile)})
	return &Source{api: promv1.NewAPI(wholeAnswers{client}), query: query}, err
}

// wholeAnswers refuses an answer that VictoriaMetrics marks as partial. Others say that in a warning.
type wholeAnswers struct{ promapi.Client }

func (c wholeAnswers) Do(ctx context.Context, request *http.Request) (*http.Response, []byte, error) {
	response, body, err := c.Client.Do(ctx, request)
	var answer struct {
		IsPartial bool `json:"isPartial"`
	}
	if err == nil && json.Unmarshal(body, &answer) == nil && answer.IsPartial {
		err = errors.New("its answer is partial")
	}
	return response, body, err
}

// Survey is what Prometheus has said at one time.
type Survey struct {
	Alerts []Alert
	// WarmingUp is set while an alert that should fire may not have come yet. WarmIn is how long that lasts, or 0 if that is not known.
	WarmingUp bool
	WarmIn    time.Duration
}

// Survey asks for the alerts. An answer that may lack some is an error.
func (s *Source) Survey(ctx context.Context) (Survey, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	alerts, err := s.alerts(ctx)
	if err != nil {
		return Survey{}, err
	}
	// The proof comes second, so that it can't be from before a restart that the alerts are from after.
	life, err := s.proofOfLife(ctx)
	if err != nil {
		return Survey{}, err
	}
	for i := range alerts {
		alerts[i].MayBeOlder = life.uptime > 0 && alerts[i].Age > life.uptime-life.warmUp
	}
	return Survey{Alerts: append(alerts, life.broken...), WarmingUp: life.warmingUp, WarmIn: life.warmIn()}, nil
}

var firingMatcher = regexp.MustCompile(`alertstate\s*=\s*["']firing["']`)

// alerts returns the query's series. If that selects firing alerts, it adds those that are pending.
func (s *Source) alerts(ctx context.Context) (alerts []Alert, err error) {
	query, pendingQuery := s.query, firingMatcher.ReplaceAllLiteralString(s.query, `alertstate="pending"`)
	if pendingQuery != s.query {
		// A line break ends any comment.
		query = fmt.Sprintf("(%s\n) or (%s\n)", s.query, pendingQuery)
	}
	series, err := s.vector(ctx, query)
	if err != nil || len(series) == 0 {
		return nil, err
	}
	starts, err := s.vector(ctx, fmt.Sprintf("time() - ALERTS_FOR_STATE and ignoring (alertstate) (%s\n)", query))
	if err != nil {
		return nil, err
	}
	ages := map[model.Fingerprint]time.Duration{}
	for _, start := range starts {
		// The start is cut to a whole second.
		ages[identityOf(start.Metric)] = max(seconds(float64(start.Value-1)), time.Nanosecond)
	}
	for _, sample := range series {
		alert := alertOf(sample.Metric, Firing)
		if pendingQuery != s.query && sample.Metric["alertstate"] == "pending" {
			alert.State = Pending
		}
		alert.Age = ages[identityOf(sample.Metric)]
		alerts = append(alerts, alert)
	}
	return alerts, nil
}

func identityOf(labels model.Metric) model.Fingerprint {
	labels = labels.Clone()
	delete(labels, model.MetricNameLabel)
	delete(labels, "alertstate")
	return labels.Fingerprint()
}

// vector asks by Prometheus' own clock.
func (s *Source) vector(ctx context.Context, query string) (model.Vector, error) {
	value, warnings, _, err := s.api.Query(ctx, query, time.Time{}, promv1.WithLimit(maxSeries))
	series, isVector := value.(model.Vector)
	switch {
	case err != nil:
		return nil, errors.New(outbound.ErrorText(err))
	case !isVector:
		return nil, errors.New("--maintenance-alert-query gives no instant vector")
	case len(series) >= maxSeries:
		return nil, fmt.Errorf("the query returns %d series or more", maxSeries)
	case len(warnings) > 0:
		return nil, errors.New("its answer may be incomplete: " + strings.Join(warnings, "; "))
	}
	return series, nil
}
