package usage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/memo"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const (
	queryTimeout   = 5 * time.Second
	queryCachedFor = 15 * time.Second
	pointsPerChart = 240
)

var longSpans = map[string]time.Duration{"day": 24 * time.Hour, "week": 7 * 24 * time.Hour, "month": 30 * 24 * time.Hour}

// Prometheus is a server that scrapes Nodeyard's metrics.
type Prometheus struct {
	api       promv1.API
	clusterID string
	cache     *memo.Cache[historyKey, History]
}

type historyKey struct {
	node   string
	length time.Duration
}

// NewPrometheus returns a client, or nil if there is no address.
func NewPrometheus(address, tokenFile, clusterID string) (*Prometheus, error) {
	if address == "" {
		return nil, nil
	}
	client, err := promapi.NewClient(promapi.Config{Address: address, Client: outbound.Client(tokenFile)})
	return &Prometheus{api: promv1.NewAPI(client), clusterID: clusterID, cache: memo.New[historyKey, History](queryCachedFor)}, err
}

func (p *Prometheus) history(ctx context.Context, node string, length time.Duration) (History, error) {
	return p.cache.Get(ctx, historyKey{node, length}, func(ctx context.Context) (History, error) {
		ctx, cancel := context.WithTimeout(ctx, queryTimeout)
		defer cancel()
		now := time.Now().UTC().Truncate(time.Second).Add(time.Second) // Rounding down would miss the latest scrape.
		h := History{From: now.Add(-length), To: now, Step: length / pointsPerChart}
		points := map[corev1.ResourceName]map[model.Time]*Point{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}}
		for _, metric := range []string{allocatableMetric, requestsMetric, limitsMetric, usageMetric} {
			matrix, err := p.query(ctx, metric, node, h)
			if err != nil {
				return History{}, fault.New(fault.Unavailable, "prometheus-failed", "The query to Prometheus failed: %s.", phrase.Clip(outbound.ErrorText(err), 300))
			}
			for _, series := range matrix {
				if name := corev1.ResourceName(series.Metric["resource"]); points[name] != nil {
					addSamples(points[name], metric, series.Values, scaleOf(name))
				}
			}
		}
		h.CPU, h.Memory = inOrder(points[corev1.ResourceCPU]), inOrder(points[corev1.ResourceMemory])
		return h, nil
	})
}

// query takes each step's peak. The outer max counts several replicas once. Where a
// scrape adds a node label of its own, Prometheus renames ours to exported_node.
func (p *Prometheus) query(ctx context.Context, metric, node string, h History) (model.Matrix, error) {
	peak := func(matchers string) string {
		return fmt.Sprintf(`max_over_time(%s{cluster_uid=%q,resource=~"cpu|memory",%s}[%ds])`, metric, p.clusterID, matchers, int(h.Step.Seconds()))
	}
	query := fmt.Sprintf("max by (resource) (%s or %s)", peak(fmt.Sprintf(`node=%q,exported_node=""`, node)), peak(fmt.Sprintf("exported_node=%q", node)))
	value, _, _, err := p.api.QueryRange(ctx, query, promv1.Range{Start: h.From, End: h.To, Step: h.Step})
	matrix, isMatrix := value.(model.Matrix)
	if err == nil && !isMatrix {
		err = errors.New("the answer is no range of values")
	}
	return matrix, err
}

func addSamples(points map[model.Time]*Point, metric string, values []model.SamplePair, scale float64) {
	for _, sample := range values {
		value := math.Round(float64(sample.Value) * scale)
		if math.IsNaN(value) || value < 0 || value >= math.MaxInt64 {
			continue
		}
		if points[sample.Timestamp] == nil {
			points[sample.Timestamp] = &Point{Time: sample.Timestamp.Time().UTC()}
		}
		point := points[sample.Timestamp]
		amount := new(int64(value))
		switch metric {
		case allocatableMetric:
			point.Allocatable = amount
		case requestsMetric:
			point.Requests = amount
		case limitsMetric:
			point.Limits = amount
		case usageMetric:
			point.Usage = amount
		}
	}
}

func inOrder(points map[model.Time]*Point) (ordered []Point) {
	for _, at := range slices.Sorted(maps.Keys(points)) {
		ordered = append(ordered, *points[at])
	}
	return ordered
}
