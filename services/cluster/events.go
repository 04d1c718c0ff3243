package cluster

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
)

// AuditEventReason marks the Events that stand for entries of Nodeyard's audit log.
const AuditEventReason = "NodeyardAudit"

// Event is a Kubernetes Event about a node.
type Event struct {
	Time    time.Time `json:"time"`
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Source  string    `json:"source"`
	Count   int32     `json:"count"`
}

// RepeatsAudit reports whether the Event stands for an entry of the audit log.
func (e Event) RepeatsAudit() bool { return e.Reason == AuditEventReason }

// kubernetesReasons are the reasons of the kubelet's and the node controller's Events that speak of the node alone.
var kubernetesReasons = sets.New(
	"Starting", "RegisteredNode", "RemovingNode", "Rebooted", "Shutdown", "NodeReady", "NodeNotReady", "NodeSchedulable", "NodeNotSchedulable",
	"NodeAllocatableEnforced", "NodeHasSufficientMemory", "NodeHasInsufficientMemory", "NodeHasNoDiskPressure", "NodeHasDiskPressure",
	"NodeHasSufficientPID", "NodeHasInsufficientPID", "EvictionThresholdMet",
)

// Narrow drops the message of any other Event. Autoscalers and problem detectors name pods in theirs.
func (e Event) Narrow(func(namespace string) bool) Event {
	if !kubernetesReasons.Has(e.Reason) {
		e.Message = "Its message is shown only to those who may list pods in all namespaces."
	}
	return e
}

// NodeEvents returns the Events of the nodes that have had a name, newest first.
func (m *Model) NodeEvents(name string) ([]Event, error) {
	if m.IsLoading(NodeEvents) {
		return nil, fault.New(fault.Unavailable, "events-pending", "The API server has not sent the events yet.")
	}
	if err := m.ProblemWith(NodeEvents); err != nil {
		return nil, err
	}
	// A kubelet's first Events come before its Node.
	stored := slices.Concat(m.nodeEvents.about(unknownNodes, name), m.nodeEvents.about(name, name))
	events := make([]Event, len(stored))
	for i, e := range stored {
		events[len(stored)-1-i] = e.Event
	}
	slices.SortStableFunc(events, func(a, b Event) int { return b.Time.Compare(a.Time) })
	return events, nil
}

// LatestNodeEvent changes whenever a node gets an Event.
func (m *Model) LatestNodeEvent(name string) uint64 { return m.nodeEvents.versionOf(name) }

// EventChanges signals each change to the Events of nodes. Changes doesn't, since no work depends on them.
func (m *Model) EventChanges() *background.Signal { return &m.eventChanges }

// PodEvent is an Event of a pod that the table of neighbours explains. Anyone who may write Events in the pod's namespace
// can have made it up, so it may only explain what has been observed.
type PodEvent struct {
	Event
	Program *neighbours.Program
	Means   neighbours.Meaning
}

// LatestPodEvent returns the last to arrive of a pod's Events that have one of some meanings.
func (m *Model) LatestPodEvent(namespace string, pod types.UID, meanings ...neighbours.Meaning) (PodEvent, bool) {
	for _, e := range slices.Backward(m.podEvents.about(namespace, string(pod))) {
		if slices.Contains(meanings, e.Means) {
			return e.PodEvent, true
		}
	}
	return PodEvent{}, false
}

// putEvent keeps a pod's Event under the namespace in which it was written, so that no tenant can speak of another's pod.
func (m *Model) putEvent(e *corev1.Event) {
	switch about := e.InvolvedObject; resourceOf(e) {
	case NodeEvents:
		share, limit := about.Name, maxEventsOfNode
		if !m.hasNode(about.Name) {
			share, limit = unknownNodes, maxEventsOfUnknownNodes
		}
		m.nodeEvents.put(share, limit, storedEvent{PodEvent{Event: newEvent(e)}, hashOf(e.UID), clipped(about.Name, maxNameLength)})
		m.eventChanges.Notify()
	case PodEvents:
		if program, means := neighbours.FindPodEvent(e.Reason, e.Action, reporterOf(e)); program != nil {
			stored := storedEvent{PodEvent{newEvent(e), program, means}, hashOf(e.UID), clipped(string(about.UID), maxNameLength)}
			m.podEvents.put(e.Namespace, maxEventsOfNamespace, stored)
		}
	default:
	}
}

func (m *Model) deleteEvent(e *corev1.Event) {
	uid := hashOf(e.UID)
	isIt := func(stored storedEvent) bool { return stored.uid == uid }
	if resourceOf(e) == NodeEvents {
		m.nodeEvents.remove(isIt, e.InvolvedObject.Name, unknownNodes)
	} else {
		m.podEvents.remove(isIt, e.Namespace)
	}
}

func reporterOf(e *corev1.Event) string { return cmp.Or(e.Source.Component, e.ReportingController) }

func newEvent(e *corev1.Event) Event {
	// Events of the newer API count in a series instead.
	series := ptr.Deref(e.Series, corev1.EventSeries{})
	return Event{
		Time: cmp.Or(series.LastObservedTime.Time, e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time).UTC(),
		Type: clipped(e.Type, maxNameLength), Reason: clipped(e.Reason, maxNameLength), Message: clipped(e.Message, maxEventMessage),
		Source: clipped(reporterOf(e), maxNameLength), Count: max(series.Count, e.Count, 1),
	}
}

// clipped copies, since a part of a string keeps all of it in memory.
func clipped(text string, limit int) string { return strings.Clone(phrase.Clip(text, limit)) }

// newNodeEventReflector names the namespace default, which has the Events of objects that have none. That spares the server a scan of all.
func newNodeEventReflector(model *Model, core typedcorev1.CoreV1Interface) *reflector {
	r := newReflector(model, NodeEvents, core.Events(metav1.NamespaceDefault))
	r.fieldSelector = "involvedObject.kind=Node"
	return r
}

// newPodEventReflector reads no past Events, which would have the server scan all of them. It leaves out the two reporters that write most.
func newPodEventReflector(model *Model, core typedcorev1.CoreV1Interface) *reflector {
	list := func(ctx context.Context, _ metav1.ListOptions) (page, error) {
		first, err := core.Events("").List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			return page{}, err
		}
		return decodedPage(&corev1.EventList{ListMeta: metav1.ListMeta{ResourceVersion: first.ResourceVersion}}), nil
	}
	return &reflector{
		resource: PodEvents, list: list, watch: core.Events("").Watch, model: model,
		fieldSelector: "involvedObject.kind=Pod,source!=kubelet,source!=default-scheduler",
	}
}
