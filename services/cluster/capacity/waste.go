package capacity

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
)

// WasteBy is what the rows of waste stand for.
type WasteBy string

// The groupings.
const (
	WasteByNamespace WasteBy = "namespace"
	WasteByOwner     WasteBy = "owner"
	WasteByWorkload  WasteBy = "workload"
)

// WasteGroupings lists every grouping.
var WasteGroupings = []WasteBy{WasteByNamespace, WasteByOwner, WasteByWorkload}

// WasteName names a row. It has only the fields of its grouping, except that a workload has all three.
type WasteName struct {
	Namespace, Owner, Workload string
	// Others is set for the sum of the namespaces that the caller may not see.
	Others bool
}

// Waste sets what some unfinished pods request against what they use.
type Waste struct {
	WasteName
	Pods     int
	Requests allocation.Amounts
	// Measured counts the running pods that a sample has measured. Used is the sum of their averages, and MeasuredRequests what they request.
	Measured               int
	Used, MeasuredRequests allocation.Amounts
	// Unused is summed by workload, so that one that is over its request cancels no other's waste.
	Unused allocation.Amounts
	// Peak is the most that one pod was seen to use.
	Peak allocation.Amounts
	// From, Until and Samples come from the workload with the largest gap, since that is what the row mostly shows.
	From, Until time.Time
	Samples     int
	// gap ranks the row, and largestGap is that of the workload.
	gap, largestGap float64
}

func (w *Waste) add(other *Waste) {
	w.Pods += other.Pods
	w.Requests.Accumulate(other.Requests)
	if other.Measured == 0 {
		return
	}
	if w.Measured == 0 || other.largestGap > w.largestGap {
		w.From, w.Until, w.Samples, w.largestGap = other.From, other.Until, other.Samples, other.largestGap
	}
	w.Measured += other.Measured
	w.Used.Accumulate(other.Used)
	w.MeasuredRequests.Accumulate(other.MeasuredRequests)
	w.Unused.Accumulate(other.Unused)
	w.Peak = w.Peak.Max(other.Peak)
}

// WasteReport is the rows of one grouping, with the largest gap first, and their sum.
type WasteReport struct {
	By    WasteBy
	Rows  []*Waste
	Total Waste
}

// WasteSources are what the rows are made from.
type WasteSources struct {
	// Pods come by namespace and name.
	Pods        iter.Seq[*cluster.Pod]
	Allocatable allocation.Amounts
	AverageOf   func(*cluster.Pod) (usage.Average, bool)
	OwnerOf     func(*cluster.PodMeta) string
	Sees        func(namespace string) bool
}

// SumWaste ranks a gap by its share of the cluster's CPU or memory, whichever is larger. The row of other tenants is the last.
func SumWaste(from WasteSources, by WasteBy) WasteReport {
	report, rows := WasteReport{By: by}, map[WasteName]*Waste{}
	var row *Waste
	for controller := range byController(from.Pods) {
		name, part := from.nameOf(controller.pod, by), controller.waste(from.AverageOf)
		part.largestGap = from.gapOf(&part)
		if row == nil || row.WasteName != name {
			row = rows[name]
		}
		if row == nil {
			row = &Waste{WasteName: name}
			rows[name], report.Rows = row, append(report.Rows, row)
		}
		row.add(&part)
		report.Total.add(&part)
	}
	for _, row := range report.Rows {
		row.gap = from.gapOf(row)
	}
	slices.SortFunc(report.Rows, func(a, b *Waste) int {
		if order := cmp.Or(cmp.Compare(b.gap, a.gap), cmp.Compare(b.Requests.CPU, a.Requests.CPU)); order != 0 {
			return order
		}
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Workload, b.Workload), strings.Compare(a.Owner, b.Owner))
	})
	return report
}

func (from WasteSources) gapOf(w *Waste) float64 {
	if w.Others {
		return -1
	}
	unused := w.Unused
	return max(float64(unused.CPU)/float64(max(from.Allocatable.CPU, 1)), float64(unused.Memory)/float64(max(from.Allocatable.Memory, 1)))
}

func (from WasteSources) nameOf(pod *cluster.Pod, by WasteBy) WasteName {
	switch {
	case !from.Sees(pod.Namespace):
		return WasteName{Others: true}
	case by == WasteByOwner:
		return WasteName{Owner: from.OwnerOf(pod.PodMeta)}
	case by == WasteByWorkload:
		return WasteName{Namespace: pod.Namespace, Owner: from.OwnerOf(pod.PodMeta), Workload: pod.WorkloadOrSelf()}
	}
	return WasteName{Namespace: pod.Namespace}
}

// controllerPods sums the pods of one controller, of which pod is any.
type controllerPods struct {
	pod                       *cluster.Pod
	pods, running             int
	requests, runningRequests allocation.Amounts
}

// byController sums each run of one controller's pods, so that what is looked up by name is looked up once for many. A bare pod stands alone.
func byController(pods iter.Seq[*cluster.Pod]) iter.Seq[controllerPods] {
	return func(yield func(controllerPods) bool) {
		var run controllerPods
		for pod := range pods {
			if pod.Finished() {
				continue
			}
			if run.pod == nil || pod.Owner != run.pod.Owner || pod.Owner == nil {
				if run.pod != nil && !yield(run) {
					return
				}
				run = controllerPods{pod: pod}
			}
			run.add(pod)
		}
		if run.pod != nil {
			yield(run)
		}
	}
}

func (c *controllerPods) add(pod *cluster.Pod) {
	c.pods++
	c.requests.Accumulate(pod.Spec.Requests)
	if pod.Phase == corev1.PodRunning {
		c.running++
		c.runningRequests.Accumulate(pod.Spec.Requests)
	}
}

func (c *controllerPods) waste(averageOf func(*cluster.Pod) (usage.Average, bool)) Waste {
	w := Waste{Pods: c.pods, Requests: c.requests}
	if average, measured := averageOf(c.pod); measured {
		w.Measured = min(c.running, average.Pods)
		count, running := int64(w.Measured), int64(max(c.running, 1))
		w.MeasuredRequests = allocation.Amounts{CPU: c.runningRequests.CPU * count / running, Memory: c.runningRequests.Memory * count / running}
		w.Used = allocation.Amounts{CPU: average.Mean.CPU * count, Memory: average.Mean.Memory * count}
		w.Unused = w.MeasuredRequests.Minus(w.Used)
		w.Peak, w.From, w.Until, w.Samples = average.Peak, average.From, average.Until, average.Samples
	}
	return w
}
