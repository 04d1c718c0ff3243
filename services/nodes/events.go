package nodes

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const eventsTimeout = 10 * time.Second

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
func (e Event) RepeatsAudit() bool { return e.Reason == auditEventReason }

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

// Events returns a node's Events, newest first, as of a few seconds ago. Don't change them.
func (s *Service) Events(ctx context.Context, name string) ([]Event, error) {
	all, err := s.events.Get(ctx, name, func(ctx context.Context) ([]Event, error) { return s.ReadEvents(ctx, name) })
	if err != nil && ctx.Err() != nil {
		return nil, fault.New(fault.Unavailable, "events-pending", "The API server has not sent the events yet.")
	}
	return all, err
}

// ReadEvents asks the API server each time.
// Events of objects without a namespace are in default, and naming it spares the server a scan of all.
func (s *Service) ReadEvents(ctx context.Context, name string) ([]Event, error) {
	ctx, cancel := context.WithTimeout(ctx, eventsTimeout)
	defer cancel()
	list, err := s.conn.Client.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{
		FieldSelector: fields.Set{"involvedObject.kind": "Node", "involvedObject.name": name}.String(),
	})
	if err != nil {
		return nil, s.conn.Explain(err, "list", "events in namespace default")
	}
	events := make([]Event, len(list.Items))
	for i, e := range list.Items {
		// Events of the newer API count in a series instead.
		series := ptr.Deref(e.Series, corev1.EventSeries{})
		events[i] = Event{
			Time: cmp.Or(series.LastObservedTime.Time, e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time).UTC(),
			Type: e.Type, Reason: e.Reason, Message: phrase.Clip(e.Message, 1000),
			Source: cmp.Or(e.Source.Component, e.ReportingController), Count: max(series.Count, e.Count, 1),
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return b.Time.Compare(a.Time) })
	return events, nil
}
