package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
)

// Pod is what the pages and the planner need of a pod. It is immutable, and
// never holds a container's environment or arguments.
type Pod struct {
	*PodMeta
	Spec *Spec
	Name string
	UID  types.UID
	// Node is empty until the pod is scheduled.
	Node  string
	Phase corev1.PodPhase
	// Problem is set while the pod can't be scheduled or a container can't run.
	Problem  *PodProblem
	Deletion *Deletion
	// Restarts is nil until a container has been restarted.
	Restarts *Restarts
	// Interruptions is nil for most pods.
	Interruptions *Interruptions
	Claims        []string
	// Created is in Unix seconds. FirstVersion orders pods of the same second.
	Created      int64
	FirstVersion uint64
	// Started is when its kubelet took it up, in Unix seconds, or 0.
	Started int64
	// ReadySince is when it last became Ready, in Unix seconds by its node's clock. It is 0 unless the pod is Ready.
	ReadySince int64
	// IndexFailures counts the earlier failures of its index, in a Job with backoffLimitPerIndex.
	IndexFailures int32
	Ready         bool
}

// PodMeta is what selectors see of a pod. Pods of one template share it.
type PodMeta struct {
	Namespace string
	Labels    *Labels
	// Owner is the pod's controller, or nil for a bare pod.
	Owner *Owner
	// serial differs for each PodMeta of a model. PodMatcher indexes its cache by it.
	serial uint32
	// workloadHash caches WorkloadHash, or is 0.
	workloadHash uint64
}

// Owner is a pod's controller.
type Owner struct {
	Group, Kind, Name string
	UID               types.UID
}

// PodProblem is why a pod isn't running, in Kubernetes' words.
type PodProblem struct {
	Reason, Message string
	// Nominated is the node on which the scheduler is making room for the pod.
	Nominated string
}

// Deletion describes a terminating pod.
type Deletion struct {
	Due          time.Time
	GraceSeconds int64
	Finalizers   []string
}

// Key is namespace/name.
func (p *Pod) Key() string { return p.Namespace + "/" + p.Name }

// Finished reports whether the pod has succeeded or failed.
func (p *Pod) Finished() bool { return !allocation.TakesRoom(p.Phase) }

// Active reports whether the pod counts towards its controller's replicas.
func (p *Pod) Active() bool { return !p.Finished() && p.Deletion == nil }

// Status is one word for the pod, as in kubectl's STATUS column.
func (p *Pod) Status() string {
	switch {
	case p.Deletion != nil:
		return "Terminating"
	case p.Problem != nil && p.Node != "":
		return p.Problem.Reason
	case p.Phase == corev1.PodRunning && !p.Ready:
		return "Not ready"
	}
	return string(p.Phase)
}

// Is reports whether there is an owner, of that group and kind.
func (o *Owner) Is(group, kind string) bool { return o != nil && o.Group == group && o.Kind == kind }

// Operator is the program that the table of neighbours has for the owner's kind, or nil. It takes a nil owner too.
func (o *Owner) Operator() (*neighbours.Program, neighbours.Owner) {
	if _, builtIn := o.Resource(); o == nil || builtIn {
		return nil, neighbours.Owner{}
	}
	return neighbours.FindOwner(schema.GroupKind{Group: o.Group, Kind: o.Kind})
}

func byKey(a, b *Pod) int {
	if a.Namespace != b.Namespace {
		return strings.Compare(a.Namespace, b.Namespace)
	}
	if order := strings.Compare(a.Name, b.Name); order != 0 {
		return order
	}
	return cmp.Compare(a.UID, b.UID)
}

// NewPod turns a full pod into the model's form, without adding it to the model.
func (m *Model) NewPod(pod *corev1.Pod) *Pod {
	podMeta := m.internPodMeta(&pod.ObjectMeta)
	out := &Pod{
		PodMeta: podMeta, Spec: m.internSpec(pod, podMeta.Owner),
		Name: pod.Name, UID: pod.UID, Node: pod.Spec.NodeName, Phase: allocation.Intern(cmp.Or(pod.Status.Phase, corev1.PodPending)),
		Created: pod.CreationTimestamp.Unix(), FirstVersion: Version(pod), Problem: problemOf(pod), Restarts: restartsOf(pod),
		Interruptions: interruptionsOf(pod),
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			out.Ready, out.ReadySince = true, condition.LastTransitionTime.Unix()
		}
	}
	out.IndexFailures = indexFailuresOf(pod)
	if pod.Status.StartTime != nil {
		out.Started = pod.Status.StartTime.Unix()
	}
	if pod.DeletionTimestamp != nil {
		out.Deletion = &Deletion{Due: pod.DeletionTimestamp.Time, Finalizers: pod.Finalizers}
		if grace := pod.DeletionGracePeriodSeconds; grace != nil {
			out.Deletion.GraceSeconds = *grace
		}
	}
	for i := range pod.Spec.Volumes {
		if claim := pod.Spec.Volumes[i].PersistentVolumeClaim; claim != nil {
			out.Claims = append(out.Claims, claim.ClaimName)
		}
	}
	return out
}

// Version is an object's resource version as a number, which grows within one resource.
func Version(object metav1.Object) uint64 {
	version, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	return version
}

func (m *Model) internPodMeta(pod *metav1.ObjectMeta) *PodMeta {
	// content identifies the PodMeta. No namespace, label or name holds a 0 or 1 byte.
	content := append(make([]byte, 0, 256), pod.Namespace...)
	for _, key := range slices.Sorted(maps.Keys(pod.Labels)) {
		content = append(content, 0)
		content = append(content, key...)
		content = append(content, 0)
		content = append(content, pod.Labels[key]...)
	}
	owner := ownerOf(pod)
	if owner != nil {
		content = append(content, "\x01"+string(owner.UID)+owner.Group+"/"+owner.Kind+"/"+owner.Name...)
	}
	return m.podMetas.get(content, func() *PodMeta {
		meta := &PodMeta{Namespace: allocation.Intern(pod.Namespace), Labels: m.internLabels(pod.Labels), Owner: m.sharedOwner(owner), serial: m.podMetaCount.Add(1)}
		if owner != nil {
			meta.workloadHash = meta.ownersWorkload().hashIn(meta.Namespace)
		}
		return meta
	})
}

// sharedOwner returns the copy that the owner's other pods have, if there is one.
func (m *Model) sharedOwner(owner *Owner) *Owner {
	if owner == nil {
		return nil
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	if siblings := m.podsByOwner[owner.UID]; len(siblings) > 0 && *siblings[0].Owner == *owner {
		return siblings[0].Owner
	}
	owner.Group, owner.Kind = allocation.Intern(owner.Group), allocation.Intern(owner.Kind)
	return owner
}

func ownerOf(object metav1.Object) *Owner {
	controller := metav1.GetControllerOfNoCopy(object)
	if controller == nil {
		return nil
	}
	return newOwner(controller)
}

func newOwner(reference *metav1.OwnerReference) *Owner {
	group, _, hasGroup := strings.Cut(reference.APIVersion, "/")
	if !hasGroup {
		group = ""
	}
	return &Owner{Group: group, Kind: reference.Kind, Name: reference.Name, UID: reference.UID}
}

func problemOf(pod *corev1.Pod) *PodProblem {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && pod.Spec.NodeName == "" {
			return &PodProblem{Reason: c.Reason, Message: c.Message, Nominated: pod.Status.NominatedNodeName}
		}
	}
	if pod.Status.Reason != "" {
		return &PodProblem{Reason: pod.Status.Reason, Message: pod.Status.Message}
	}
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			if waiting := statuses[i].State.Waiting; waiting != nil && waiting.Reason != "" {
				return &PodProblem{Reason: waiting.Reason, Message: waiting.Message}
			}
		}
	}
	return nil
}

// ClaimNames lists every claim that the pod mounts, its ephemeral ones too.
func (p *Pod) ClaimNames() []string {
	names := slices.Clip(p.Claims)
	for i := range p.Spec.Volumes {
		if volume := &p.Spec.Volumes[i]; volume.Ephemeral != nil {
			names = append(names, p.Name+"-"+volume.Name)
		}
	}
	return names
}
