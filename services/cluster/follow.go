package cluster

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
)

// Resource is a kind of object that the model follows, named as in an RBAC rule.
type Resource string

// The model needs Nodes and Pods. Without permission for another resource,
// whatever depends on it is reported as unknown.
const (
	Nodes        Resource = "nodes"
	Pods         Resource = "pods"
	Namespaces   Resource = "namespaces"
	Budgets      Resource = "poddisruptionbudgets.policy"
	Deployments  Resource = "deployments.apps"
	ReplicaSets  Resource = "replicasets.apps"
	StatefulSets Resource = "statefulsets.apps"
	DaemonSets   Resource = "daemonsets.apps"
	Jobs         Resource = "jobs.batch"
	Claims       Resource = "persistentvolumeclaims"
	Volumes      Resource = "persistentvolumes"
	Attachments  Resource = "volumeattachments.storage.k8s.io"
	CSINodes     Resource = "csinodes.storage.k8s.io"

	PriorityClasses Resource = "priorityclasses.scheduling.k8s.io"
	Quotas          Resource = "resourcequotas"
	LimitRanges     Resource = "limitranges"

	HorizontalAutoscalers Resource = "horizontalpodautoscalers.autoscaling"

	// These three are served from Kubernetes 1.34 on.
	DeviceClasses  Resource = "deviceclasses.resource.k8s.io"
	ResourceSlices Resource = "resourceslices.resource.k8s.io"
	ResourceClaims Resource = "resourceclaims.resource.k8s.io"

	NodeEvents          Resource = "events in namespace default"
	PodEvents           Resource = "events"
	DeviceTaintRules    Resource = "devicetaintrules.resource.k8s.io"
	NodeClaims          Resource = "nodeclaims.karpenter.sh"
	VerticalAutoscalers Resource = "verticalpodautoscalers.autoscaling.k8s.io"

	// connectivity is not a resource. It is the key of the probe's sync state.
	connectivity Resource = "version"
)

// isAdvisory reports whether the model is fit to act on whatever becomes of the resource.
// A flood of Events, or a custom resource whose webhook is down, must not stop a drain.
func (r Resource) isAdvisory() bool {
	return r == NodeEvents || r == PodEvents || r == DeviceTaintRules || r == NodeClaims || r == VerticalAutoscalers
}

// mayBeUnserved holds for a resource that an old cluster lacks, or one without that add-on.
func (r Resource) mayBeUnserved() bool {
	return strings.HasSuffix(string(r), resourcev1.GroupName) || r == NodeClaims || r == VerticalAutoscalers
}

const (
	probeInterval      = 5 * time.Second
	probeTimeout       = 8 * time.Second
	permissionInterval = 30 * time.Second
)

// Follow returns a model, and the function that keeps it current until its context ends.
func Follow(conn *Connection) (*Model, func(context.Context)) {
	m := NewModel()
	core, apps, storage := conn.Client.CoreV1(), conn.Client.AppsV1(), conn.Client.StorageV1()
	reflectors := []*reflector{
		newReflector(m, Nodes, core.Nodes()),
		newPodReflector(m, core),
		newReflector(m, Namespaces, core.Namespaces()),
		newReflector(m, Budgets, conn.Client.PolicyV1().PodDisruptionBudgets("")),
		newReflector(m, Deployments, apps.Deployments("")),
		newReflector(m, ReplicaSets, apps.ReplicaSets("")),
		newReflector(m, StatefulSets, apps.StatefulSets("")),
		newReflector(m, DaemonSets, apps.DaemonSets("")),
		newReflector(m, Jobs, conn.Client.BatchV1().Jobs("")),
		newReflector(m, Claims, core.PersistentVolumeClaims("")),
		newReflector(m, Volumes, core.PersistentVolumes()),
		newReflector(m, Attachments, storage.VolumeAttachments()),
		newReflector(m, CSINodes, storage.CSINodes()),
		newReflector(m, PriorityClasses, conn.Client.SchedulingV1().PriorityClasses()),
		newReflector(m, Quotas, core.ResourceQuotas("")),
		newReflector(m, LimitRanges, core.LimitRanges("")),
		newReflector(m, DeviceClasses, conn.Client.ResourceV1().DeviceClasses()),
		newReflector(m, ResourceSlices, conn.Client.ResourceV1().ResourceSlices()),
		newReflector(m, ResourceClaims, conn.Client.ResourceV1().ResourceClaims("")),
		newReflector(m, DeviceTaintRules, conn.Client.ResourceV1().DeviceTaintRules()),
		newReflector(m, HorizontalAutoscalers, conn.Client.AutoscalingV2().HorizontalPodAutoscalers("")),
		newCustomReflector(m, VerticalAutoscalers, conn.Dynamic),
		newCustomReflector(m, NodeClaims, conn.Dynamic),
		newNodeEventReflector(m, core),
		newPodEventReflector(m, core),
	}
	for _, r := range reflectors {
		m.syncStates[r.resource] = syncState{}
	}
	return m, func(ctx context.Context) {
		m.checkMayRestart(ctx, conn)
		var running sync.WaitGroup
		running.Go(func() {
			for background.Sleep(ctx, permissionInterval) {
				m.checkMayRestart(ctx, conn)
			}
		})
		for _, r := range reflectors {
			running.Go(func() { r.run(ctx, conn) })
		}
		wait.UntilWithContext(ctx, func(ctx context.Context) { m.probe(ctx, conn) }, probeInterval)
		running.Wait()
	}
}

// probe notices what an open watch doesn't: a silent network, and credentials that have expired.
func (m *Model) probe(ctx context.Context, conn *Connection) {
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	answer, err := conn.Client.Discovery().RESTClient().Get().AbsPath("/version").Do(limited).Raw()
	var server struct{ GitVersion string }
	if json.Unmarshal(answer, &server) == nil {
		if parsed, err := version.ParseGeneric(server.GitVersion); err == nil {
			m.serverVersion.Store(parsed)
		}
	}
	if ctx.Err() != nil {
		return
	}
	var problem *fault.Error
	if err != nil && !LacksPermission(err) {
		problem = conn.Explain(err, "get", "its version")
	} else {
		m.lastProbeAnswer.Store(new(time.Now()))
	}
	m.setSyncState(connectivity, problem)
}

// ServerVersion is the API server's version, or nil until it has been read.
func (m *Model) ServerVersion() *version.Version { return m.serverVersion.Load() }
