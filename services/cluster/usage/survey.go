package usage

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

const (
	// A large cluster is read one namespace at a time, at no more than these rates.
	podsPerSecond     = 250
	requestsPerSecond = 5
	listTimeout       = time.Minute
)

// Survey measures every pod in turn, and keeps each workload's mean and peak.
type Survey struct {
	monitor *Monitor
	*Averages
}

// NewSurvey returns a survey that has seen nothing yet.
func NewSurvey(monitor *Monitor) *Survey { return &Survey{monitor: monitor, Averages: &Averages{}} }

// Run goes round the pods until ctx ends. In a small cluster it takes the monitor's readings, and asks for nothing itself.
func (s *Survey) Run(ctx context.Context) {
	var last *Readings
	for {
		s.monitor.Changes().Await(ctx, func() bool { return s.monitor.Readings().polled && s.monitor.Readings() != last })
		if ctx.Err() != nil {
			return
		}
		last = s.monitor.Readings()
		if last.Hint == "" && s.monitor.model.Freshness().Current() {
			s.goRound(ctx, last)
		}
	}
}

func (s *Survey) goRound(ctx context.Context, readings *Readings) {
	running, began, problem := s.runningPods(), time.Now(), ""
	for _, namespace := range slices.Sorted(maps.Keys(running)) {
		pods := running[namespace]
		if readings.hasAllPods {
			s.Record(time.Now(), pods, readings.total)
			continue
		}
		used, err := s.list(ctx, namespace)
		if err != nil {
			// The error itself may name a tenant's namespace.
			problem = "The metrics API did not list the pods of some namespaces. Check that it is healthy, and that Nodeyard may list pods.metrics.k8s.io."
			s.setHint(problem)
		} else {
			s.Record(time.Now(), pods, func(pod *cluster.Pod) (allocation.Amounts, bool) {
				amounts, measured := used[pod.Name]
				return amounts, measured
			})
		}
		delete(running, namespace)
		if !background.Sleep(ctx, max(time.Second/requestsPerSecond, time.Duration(len(pods))*time.Second/podsPerSecond)) {
			return
		}
	}
	s.setHint(problem)
	s.endRound(began)
}

func (s *Survey) runningPods() map[string][]*cluster.Pod {
	byNamespace := map[string][]*cluster.Pod{}
	for _, node := range s.monitor.model.Nodes() {
		for _, pod := range node.Pods {
			if pod.Phase == corev1.PodRunning {
				byNamespace[pod.Namespace] = append(byNamespace[pod.Namespace], pod)
			}
		}
	}
	return byNamespace
}

// list decodes one pod at a time, since the metrics API has no pages and one namespace may hold most of the cluster.
func (s *Survey) list(ctx context.Context, namespace string) (map[string]allocation.Amounts, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	body, err := s.monitor.client.RESTClient().Get().Namespace(namespace).Resource("pods").SetHeader("Accept", "application/json").Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()

	// The items are the only array in the answer.
	decoder := json.NewDecoder(body)
	for token := json.Token(nil); token != json.Delim('['); {
		if token, err = decoder.Token(); err != nil {
			return nil, err
		}
	}
	used := map[string]allocation.Amounts{}
	for decoder.More() {
		var pod metrics.PodMetrics
		if err := decoder.Decode(&pod); err != nil {
			return nil, err
		}
		if time.Since(pod.Timestamp.Time) < maxSampleAge {
			used[pod.Name] = usageOf(&pod).Total
		}
	}
	return used, nil
}
