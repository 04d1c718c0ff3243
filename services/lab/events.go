package lab

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// Report is what a program says in an Event.
type Report struct{ By, Reason, Action, Message string }

// OfNode is the Event about a node, as of now.
func (r Report) OfNode(name string) *corev1.Event {
	return r.event(metav1.NamespaceDefault, corev1.ObjectReference{Kind: "Node", Name: name})
}

// OfPod is the Event about a pod, as of now.
func (r Report) OfPod(namespace, name string, uid types.UID) *corev1.Event {
	return r.event(namespace, corev1.ObjectReference{Kind: "Pod", Namespace: namespace, Name: name, UID: uid})
}

func (r Report) event(namespace string, about corev1.ObjectReference) *corev1.Event {
	uid := uuid.NewUUID()
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: namespace, Name: about.Name + "." + string(uid), UID: uid},
		InvolvedObject: about, Source: corev1.EventSource{Component: r.By}, Type: corev1.EventTypeNormal,
		Reason: r.Reason, Action: r.Action, Message: r.Message, LastTimestamp: metav1.Now(), Count: 1,
	}
}

// Evict evicts a pod as another program would, which then says so in an Event.
func (l *Lab) Evict(ctx context.Context, pod *corev1.Pod, report Report) error {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	if err := l.Client.CoreV1().Pods(pod.Namespace).EvictV1(ctx, eviction); err != nil {
		return err
	}
	return l.Create(ctx, report.OfPod(pod.Namespace, pod.Name, pod.UID))
}
