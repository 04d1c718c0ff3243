package capacity

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
)

// Footprint is where a workload's unfinished pods are, and what they take.
type Footprint struct {
	// Pods includes those that have no node yet. Ready leaves out those on a node that is not Ready.
	Pods, Ready int
	Nodes       int
	// Zones are sorted by name. The nodes without one share a zone with no name.
	Zones []Zone
	// Requests is of the pods that have a node, and PendingRequests of the others.
	Requests, PendingRequests allocation.Amounts
	// Used and MeasuredRequests are of the Measured pods, so that the two can be compared.
	Measured               int
	Used, MeasuredRequests allocation.Amounts
}

// Zone is a workload's part in one zone.
type Zone struct {
	Name  string `json:"name"`
	Pods  int    `json:"pods"`
	Nodes int    `json:"nodes"`
}

// FootprintOf sums up a workload's pods. nodeOf returns nil for a node that doesn't exist.
func FootprintOf(pods []*cluster.Pod, nodeOf func(name string) *cluster.Node, readings *usage.Readings) (f Footprint) {
	zones, nodes := map[string]Zone{}, sets.New[string]()
	for _, pod := range pods {
		if pod.Finished() {
			continue
		}
		f.Pods++
		node := nodeOf(pod.Node)
		if node == nil {
			f.PendingRequests = f.PendingRequests.Plus(pod.Spec.Requests)
			continue
		}
		if pod.Ready && pod.Active() && node.Ready() {
			f.Ready++
		}
		zone := zones[node.Zone]
		zone.Name = node.Zone
		zone.Pods++
		if !nodes.Has(node.Name) {
			zone.Nodes++
		}
		zones[node.Zone] = zone
		nodes.Insert(node.Name)
		f.addResources(pod, readings)
	}
	f.Nodes = len(nodes)
	f.Zones = slices.SortedFunc(maps.Values(zones), func(a, b Zone) int { return cmp.Compare(a.Name, b.Name) })
	return f
}

func (f *Footprint) addResources(pod *cluster.Pod, readings *usage.Readings) {
	f.Requests = f.Requests.Plus(pod.Spec.Requests)
	if used := readings.Pod(pod); used != nil {
		f.Measured++
		f.Used, f.MeasuredRequests = f.Used.Plus(used.Total), f.MeasuredRequests.Plus(pod.Spec.Requests)
	}
}
