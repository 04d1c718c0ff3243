package usage

import (
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// The metrics of a node. CPU is in cores, and all else in base units.
const (
	allocatableMetric = "nodeyard_node_allocatable"
	requestsMetric    = "nodeyard_node_requests"
	limitsMetric      = "nodeyard_node_limits"
	usageMetric       = "nodeyard_node_usage"
)

// Exporter is the Prometheus collector of the nodes' figures.
type Exporter struct {
	model                               *cluster.Model
	monitor                             *Monitor
	allocatable, requests, limits, used *prometheus.Desc
}

// NewExporter labels every series with the cluster's identity, so that clusters can share a Prometheus.
func NewExporter(clusterID string, model *cluster.Model, monitor *Monitor) *Exporter {
	describe := func(name, what string) *prometheus.Desc {
		return prometheus.NewDesc(name, what+" CPU is in cores, and all else in base units.", []string{"node", "resource"}, prometheus.Labels{"cluster_uid": clusterID})
	}
	return &Exporter{
		model: model, monitor: monitor,
		allocatable: describe(allocatableMetric, "What the node offers to pods."), requests: describe(requestsMetric, "What its unfinished pods request."),
		limits: describe(limitsMetric, "The sum of its pods' limits."), used: describe(usageMetric, "What it uses, by the metrics API."),
	}
}

// Describe is for the registry.
func (e *Exporter) Describe(out chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{e.allocatable, e.requests, e.limits, e.used} {
		out <- description
	}
}

// Collect leaves out what is unknown or stale, so that a chart has a gap and not a wrong line.
func (e *Exporter) Collect(out chan<- prometheus.Metric) {
	if e.model.Freshness().Err() != nil {
		return
	}
	readings := e.monitor.Readings()
	for _, node := range e.model.Nodes() {
		used := readings.Node(node.NodeState)
		for name := range node.Allocatable.Max(node.Requests).All() {
			send := func(description *prometheus.Desc, amount int64) {
				out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(amount)/scaleOf(name), node.Name, string(name))
			}
			allocatable := node.Allocatable.Get(name)
			requested := node.Requests.Get(name)
			measurable := name == corev1.ResourceCPU || name == corev1.ResourceMemory
			if allocatable > 0 {
				send(e.allocatable, allocatable)
			}
			switch {
			case name == corev1.ResourcePods:
				send(e.requests, int64(node.PodCount))
			case measurable || allocatable+requested != 0:
				send(e.requests, requested)
				send(e.limits, node.Limits.Get(name))
			}
			if measurable && used != nil {
				send(e.used, used.Get(name))
			}
		}
	}
}

func scaleOf(name corev1.ResourceName) float64 {
	if name == corev1.ResourceCPU {
		return 1000
	}
	return 1
}
