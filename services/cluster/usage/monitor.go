package usage

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

const (
	pollEvery   = 15 * time.Second // metrics-server's own resolution
	pollTimeout = 12 * time.Second
	// An older sample is of a node that no longer reports.
	maxSampleAge = 5 * time.Minute

	// The metrics API can't list one node's pods. Past listAllUpTo pods in the
	// cluster, only those of recently viewed nodes are fetched, one by one.
	listAllUpTo    = 3000
	viewedFor      = time.Minute
	maxPodsPerPoll = 500
	podsAtOnce     = 8
)

// Monitor polls the metrics API.
type Monitor struct {
	conn     *cluster.Connection
	model    *cluster.Model
	client   metricsclient.MetricsV1beta1Interface
	readings atomic.Pointer[Readings]
	changes  background.Signal

	mu sync.Mutex
	// viewed has when each node was last looked at, and viewedAlone each pod that was shown without its node.
	viewed      map[string]time.Time
	viewedAlone map[types.UID]time.Time
}

// NewMonitor returns a monitor with no readings yet.
func NewMonitor(conn *cluster.Connection, model *cluster.Model) (*Monitor, error) {
	client, err := metricsclient.NewForConfig(conn.Config)
	m := &Monitor{conn: conn, model: model, client: client, viewed: map[string]time.Time{}, viewedAlone: map[types.UID]time.Time{}}
	m.readings.Store(&Readings{Hint: "Live usage has not been read yet."})
	return m, err
}

// Readings returns the latest round.
func (m *Monitor) Readings() *Readings { return m.readings.Load() }

// Changes signals each new round.
func (m *Monitor) Changes() *background.Signal { return &m.changes }

// Viewed notes that someone is looking at a node's pods.
func (m *Monitor) Viewed(node string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.viewed[node] = time.Now()
}

// ViewedPods notes that someone is looking at a workload's pods.
func (m *Monitor) ViewedPods(pods []*cluster.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, pod := range pods[:min(len(pods), maxPodsPerPoll)] {
		m.viewedAlone[pod.UID] = time.Now()
	}
}

// Run polls until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	m.model.Changes().Await(ctx, func() bool { return m.model.Freshness().Synced })
	for ctx.Err() == nil {
		readings := m.poll(ctx)
		readings.polled = true
		m.readings.Store(readings)
		m.changes.Notify()
		background.Sleep(ctx, pollEvery)
	}
}

func (m *Monitor) poll(ctx context.Context) *Readings {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()

	nodes, err := m.client.NodeMetricses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return &Readings{Hint: m.hint(err, "nodes")}
	}
	r := &Readings{nodes: map[unique.Handle[string]]*allocation.Amounts{}, pods: map[podName]PodUsage{}}
	used := make([]allocation.Amounts, len(nodes.Items)) // Contiguous, since a list's totals read them all.
	for i := range nodes.Items {
		if node := &nodes.Items[i]; time.Since(node.Timestamp.Time) < maxSampleAge {
			used[i] = allocation.FromList(node.Usage)
			r.nodes[unique.Make(node.Name)] = &used[i]
		}
	}
	r.hasAllPods = m.model.Freshness().Pods <= listAllUpTo
	pods, err := m.podMetrics(ctx, r.hasAllPods)
	if err != nil {
		r.PodHint = m.hint(err, "pods")
	}
	for i := range pods {
		if pod := &pods[i]; time.Since(pod.Timestamp.Time) < maxSampleAge {
			r.pods[podName{pod.Namespace, pod.Name}] = usageOf(pod)
		}
	}
	return r
}

func (m *Monitor) hint(err error, resource string) string {
	if apierrors.IsNotFound(err) {
		return "No live usage: this cluster has no metrics API. Install metrics-server to see it."
	}
	return "No live usage of " + resource + ". " + m.conn.Explain(err, "list", resource+".metrics.k8s.io").Message
}

func (m *Monitor) podMetrics(ctx context.Context, all bool) ([]metrics.PodMetrics, error) {
	wanted := m.viewedPods()
	if all {
		list, err := m.client.PodMetricses("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		return list.Items, nil
	}
	// A pod without metrics keeps the zero timestamp, and is dropped as too old.
	measured := make([]metrics.PodMetrics, len(wanted))
	var fetching errgroup.Group
	fetching.SetLimit(podsAtOnce)
	for i, pod := range wanted {
		fetching.Go(func() error {
			one, err := m.client.PodMetricses(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
			if err == nil {
				measured[i] = *one
			} else if !apierrors.IsNotFound(err) {
				return err
			}
			return nil
		})
	}
	err := fetching.Wait()
	return measured, err
}

func (m *Monitor) viewedPods() []*cluster.Pod {
	m.mu.Lock()
	defer m.mu.Unlock()
	var pods []*cluster.Pod
	for name, at := range m.viewed {
		node := m.model.Node(name)
		if node == nil || time.Since(at) > viewedFor {
			delete(m.viewed, name)
			continue
		}
		for _, pod := range node.Pods {
			if pod.Phase == corev1.PodRunning && len(pods) < maxPodsPerPoll {
				pods = append(pods, pod)
			}
		}
	}
	for uid, at := range m.viewedAlone {
		switch pod := m.model.Pod(uid); {
		case pod == nil || time.Since(at) > viewedFor:
			delete(m.viewedAlone, uid)
		case pod.Phase == corev1.PodRunning && len(pods) < maxPodsPerPoll && m.viewed[pod.Node].IsZero():
			pods = append(pods, pod)
		}
	}
	return pods
}

func usageOf(pod *metrics.PodMetrics) PodUsage {
	used := PodUsage{Containers: make(map[string]allocation.Amounts, len(pod.Containers))}
	for _, container := range pod.Containers {
		used.Containers[container.Name] = allocation.FromList(container.Usage)
		used.Total = used.Total.Plus(used.Containers[container.Name])
	}
	return used
}
