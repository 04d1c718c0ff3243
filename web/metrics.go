package web

import (
	"net/http/pprof"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/semaphore"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/services/store"
)

// metrics is the server's own health, which /metrics serves beside a cluster's figures.
type metrics struct {
	registry *prometheus.Registry
	requests *prometheus.HistogramVec
	scrapes  *semaphore.Weighted
}

func newMetrics() *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), scrapes: semaphore.NewWeighted(4), requests: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "nodeyard_request_duration_seconds", Help: "How long answers took, sockets aside.", Buckets: prometheus.ExponentialBuckets(0.002, 3, 8),
	}, []string{"route", "code"})}
	m.registry.MustRegister(m.requests, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func addGauge(registry *prometheus.Registry, name, help string, constant prometheus.Labels, value func() float64) {
	registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: constant}, value))
}

func (s *Server) exportHealth() {
	registry, scope := s.metrics.registry, s.fleet.Server
	addGauge(registry, "nodeyard_store_age_seconds", "For how long the store's changes may have been missed; 0 while it is followed.", nil, func() float64 {
		if health := scope.Health(); health.Stale() {
			return time.Since(health.StaleSince).Seconds()
		}
		return 0
	})
	addGauge(registry, "nodeyard_store_unreadable_records", "Stored records that were found damaged or too new.", nil, func() float64 { return float64(scope.Health().Unreadable) })
	addGauge(registry, "nodeyard_store_bytes", "The size of the embedded store's database; 0 for an external one.", nil, func() float64 { return float64(s.fleet.Store.Size()) })
	addGauge(registry, "nodeyard_sockets", "Open websockets.", nil, func() float64 { return float64(s.sockets.Count()) })
}

// newClusterRegistry has the metrics of one cluster.
func newClusterRegistry(r *fleet.Runtime) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(r.Metrics...)
	addGauge(registry, "nodeyard_cache_age_seconds", "For how long the cluster's changes may have been missed; 0 while it is followed.", nil, func() float64 {
		if freshness := r.Model.Freshness(); freshness.Stale {
			return time.Since(freshness.Since).Seconds()
		}
		return 0
	})
	for _, state := range []drain.State{drain.Running, drain.Succeeded, drain.Failed, drain.Cancelled} {
		addGauge(registry, "nodeyard_drains", "Stored drains.", prometheus.Labels{"state": string(state)}, func() float64 {
			return float64(len(r.Drains.Headings(func(d store.Heading) bool { return d.State == string(state) })))
		})
	}
	return registry
}

// timeRequests labels by route, of which there are few, and never by path.
func (m *metrics) timeRequests(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		began := time.Now()
		if err := next(c); err != nil {
			c.Error(err)
		}
		if !c.IsWebSocket() {
			m.requests.WithLabelValues(c.Path(), strconv.Itoa(c.Response().Status)).Observe(time.Since(began).Seconds())
		}
		return nil
	}
}

// scrape serves the metrics. The readiness gauge names namespaces, so each caller gets their own.
func (s *clusterServer) scrape(c echo.Context) error {
	if !s.metrics.scrapes.TryAcquire(1) {
		return fault.New(fault.Unavailable, "busy", "Too many scrapes are under way. Try again in a moment.")
	}
	defer s.metrics.scrapes.Release(1)
	own := prometheus.NewRegistry()
	own.MustRegister(readiness.Gauge(s.runtime.ClusterID, s.readinessRows(c)))
	promhttp.HandlerFor(prometheus.Gatherers{s.metrics.registry, s.registry, own}, promhttp.HandlerOpts{DisableCompression: true}).ServeHTTP(c.Response(), c.Request())
	return nil
}

// readinessRows is empty while the cluster can't be read or can't say what the caller may see. The other metrics are needed most just then.
func (s *clusterServer) readinessRows(c echo.Context) []readiness.Row {
	if !s.runtime.Model.Freshness().Current() || s.narrowByRBAC(func(echo.Context) error { return nil })(c) != nil {
		return nil
	}
	found, _ := s.runtime.Query.Readiness(auth.Caller(c), query.ReadinessQuery{}) // An empty query is valid.
	return found.Rows
}

// profile serves Go's profiles. They hold stacks and counts, and no memory's content.
func (s *clusterServer) profile(c echo.Context) error {
	if err := s.runtime.Policy.Check(auth.Caller(c), access.Profile); err != nil {
		return err
	}
	if c.Param("profile") == "profile" {
		pprof.Profile(c.Response(), c.Request())
	} else {
		pprof.Handler(c.Param("profile")).ServeHTTP(c.Response(), c.Request())
	}
	return nil
}
