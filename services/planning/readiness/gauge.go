package readiness

import "github.com/prometheus/client_golang/prometheus"

// Gauge counts the rows that are not accepted, for Prometheus.
func Gauge(clusterID string, rows []Row) prometheus.Collector {
	gauge := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "nodeyard_readiness_findings", Help: "Workloads that have a cause in the readiness report.", ConstLabels: prometheus.Labels{"cluster_uid": clusterID},
	}, []string{"namespace", "owner", "code", "severity"})
	for i := range rows {
		if row := &rows[i]; row.Acceptance() == "" {
			gauge.WithLabelValues(row.Namespace, row.Owner, string(row.Code), string(row.Severity)).Inc()
		}
	}
	return gauge
}
