package timeline

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
)

const unknownCause = "unknown"

// countedCauses bounds the label, since anyone who can change a pod's status can make up a reason.
var countedCauses = append(
	[]string{byNodeyard, byKubelet, byKernel, byScheduler, byTaintManager, byPodGC, byEvictionAPI},
	lo.Map(neighbours.Programs, func(program *neighbours.Program, _ int) string { return program.Name })...,
)

func newDisruptionCounter() *prometheus.CounterVec {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "nodeyard_disruptions_total", Help: "Disruptions of pods and nodes that this replica has written to the timeline.",
	}, []string{"kind", "cause"})
	for _, kind := range slices.Concat(PodDisruptions, NodeDisruptions) {
		counter.WithLabelValues(string(kind), unknownCause)
	}
	return counter
}

// Metrics counts the disruptions by kind and cause.
func (s *Service) Metrics() prometheus.Collector { return s.disruptions }

func (s *Service) count(entries []Entry) {
	for _, entry := range entries {
		if entry.Kind.DisruptsPod() || entry.Kind.DisruptsNode() {
			s.disruptions.WithLabelValues(string(entry.Kind), causeLabel(entry.Cause)).Inc()
		}
	}
}

func causeLabel(cause *Cause) string {
	switch {
	case cause == nil:
		return unknownCause
	case slices.Contains(countedCauses, cause.By):
		return cause.By
	}
	return "other"
}
