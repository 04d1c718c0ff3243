package policy

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
)

var (
	dueGauge  = prometheus.NewDesc("nodeyard_node_due_since_seconds", "The Unix time since which an enabled policy finds a node due; else absent.", []string{"node", "policy"}, nil)
	heldGauge = prometheus.NewDesc("nodeyard_policy_held", "1 while an enabled policy starts nothing until a person acts.", []string{"policy"}, nil)
)

// Metrics reports the nodes that are due, and the policies that are held.
func (s *Service) Metrics() prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, status := range s.List() {
			if !*status.Spec.Enabled {
				continue
			}
			out <- prometheus.MustNewConstMetric(heldGauge, prometheus.GaugeValue, lo.Ternary(status.HeldBy.IsZero(), 0.0, 1), status.Spec.Name)
			for _, n := range status.Due {
				out <- prometheus.MustNewConstMetric(dueGauge, prometheus.GaugeValue, float64(n.Since.Unix()), n.Name, n.Policy)
			}
		}
	})
}
