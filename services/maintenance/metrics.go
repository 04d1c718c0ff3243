package maintenance

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/store"
)

var (
	storedGauge      = prometheus.NewDesc("nodeyard_maintenances", "Stored maintenances.", []string{"state"}, nil)
	needsPersonGauge = prometheus.NewDesc("nodeyard_maintenance_needs_person", "Maintenances that are paused, or that wait for a person.", nil, nil)
	nodeGauge        = prometheus.NewDesc("nodeyard_node_in_maintenance", "1 from a node's cordon until it has recovered; else absent.", []string{"node"}, nil)
)

// Metrics reports the maintenances, and the nodes that they have out.
func (s *Service) Metrics() prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, state := range []State{Running, Paused, Succeeded, Cancelled} {
			count := len(s.Headings(func(h store.Heading) bool { return h.State == string(state) }))
			out <- prometheus.MustNewConstMetric(storedGauge, prometheus.GaugeValue, float64(count), string(state))
		}
		out <- prometheus.MustNewConstMetric(needsPersonGauge, prometheus.GaugeValue, float64(lo.CountBy(s.UnderWay(), (*Maintenance).NeedsPerson)))
		_, takenOut := s.ByNode()
		for node := range takenOut {
			out <- prometheus.MustNewConstMetric(nodeGauge, prometheus.GaugeValue, 1, node)
		}
	})
}
