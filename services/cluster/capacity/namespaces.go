package capacity

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
)

// Namespace is what one namespace's unfinished pods take.
type Namespace struct {
	Name             string
	Pods             int
	Requests, Limits allocation.Amounts
	// Used is nil if none of its pods was measured.
	Used *allocation.Amounts
}

// Requested is the namespace's request for a resource. For "pods" it is their number.
func (n *Namespace) Requested(name corev1.ResourceName) int64 {
	if name == corev1.ResourcePods {
		return int64(n.Pods)
	}
	return n.Requests.Get(name)
}

func (n *Namespace) add(pod *cluster.Pod, readings *usage.Readings) {
	n.Pods++
	n.Requests.Accumulate(pod.Spec.Requests)
	n.Limits.Accumulate(pod.Spec.Limits)
	if readings == nil {
		return
	}
	if used := readings.Pod(pod); used != nil {
		n.addUsed(&used.Total)
	}
}

func (n *Namespace) addUsed(used *allocation.Amounts) {
	if used != nil {
		n.Used = new(ptr.Deref(n.Used, allocation.Amounts{}).Plus(*used))
	}
}

// ByNamespace sums pods that come by namespace, and puts the largest CPU request first. With nil readings it leaves usage out.
func ByNamespace(pods iter.Seq[*cluster.Pod], readings *usage.Readings) (namespaces []*Namespace) {
	var current *Namespace
	for pod := range pods {
		if pod.Finished() {
			continue
		}
		if current == nil || current.Name != pod.Namespace {
			current = &Namespace{Name: pod.Namespace}
			namespaces = append(namespaces, current)
		}
		current.add(pod, readings)
	}
	slices.SortStableFunc(namespaces, func(a, b *Namespace) int { return cmp.Compare(b.Requests.CPU, a.Requests.CPU) })
	return namespaces
}

// OtherTenants names the row of the namespaces that a caller may not see. No namespace can have that name.
const OtherTenants = "other tenants"

// Fold sums the namespaces that are not seen into one last row, so that the rows still add up.
func Fold(namespaces []*Namespace, sees func(namespace string) bool) (rows []*Namespace) {
	others := &Namespace{Name: OtherTenants}
	for _, namespace := range namespaces {
		if sees(namespace.Name) {
			rows = append(rows, namespace)
			continue
		}
		others.Pods += namespace.Pods
		others.Requests = others.Requests.Plus(namespace.Requests)
		others.Limits = others.Limits.Plus(namespace.Limits)
		others.addUsed(namespace.Used)
	}
	if others.Pods == 0 {
		return rows
	}
	return append(rows, others)
}
