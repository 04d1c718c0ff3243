package cluster

import (
	"cmp"
	"context"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Deployment is what a restart of a Deployment's rollout depends on.
type Deployment struct {
	Controller
	Name     string
	UID      types.UID
	Replicas int
	// SurgeBlocker says why a rollout would not keep the old pod until the new one is Ready, or is empty.
	SurgeBlocker string
	// Recreates is true if its strategy never runs an old and a new pod at once.
	Recreates bool
	// Owner is its controller, such as an operator's resource, or nil.
	Owner *Owner
	// RestartedAt is its template's RestartAnnotation, as of Generation.
	RestartedAt string
	Generation  int64
}

// RestartAnnotation is the one by which kubectl restarts a rollout.
const RestartAnnotation = "kubectl.kubernetes.io/restartedAt"

func (m *Model) newDeployment(d *appsv1.Deployment) *Deployment {
	out := &Deployment{
		Name: d.Name, UID: d.UID, Replicas: int(ptr.Deref(d.Spec.Replicas, 1)), Owner: ownerOf(d),
		RestartedAt: d.Spec.Template.Annotations[RestartAnnotation], Generation: d.Generation, Controller: m.newController(d, d.Spec.Selector),
	}
	out.RollingOut = deploymentRollsOut(d)
	scaled := func(value *intstr.IntOrString, roundUp bool) int {
		count, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(value, new(intstr.FromString("25%"))), out.Replicas, roundUp) // The server has validated it.
		return count
	}
	rolling := ptr.Deref(d.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	out.Recreates = d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
	switch {
	case out.Recreates:
		out.SurgeBlocker = "its strategy is Recreate"
	case d.Spec.Paused:
		out.SurgeBlocker = "its rollout is paused"
	// With no surge, Kubernetes makes one pod unavailable whatever the setting.
	case scaled(rolling.MaxUnavailable, false) > 0 || scaled(rolling.MaxSurge, true) == 0:
		out.SurgeBlocker = "its maxUnavailable or maxSurge lets the old pod stop first"
	}
	return out
}

// DeploymentOf returns the Deployment above a pod's ReplicaSet, or nil.
func (m *Model) DeploymentOf(pod *PodMeta) *Deployment {
	if set, _ := m.WorkloadOf(pod); set != nil && set.Parent.Is(appsv1.GroupName, "Deployment") {
		if d := m.deployments.get(pod.Namespace, set.Parent.Name); d != nil && d.UID == set.Parent.UID {
			return d
		}
	}
	return nil
}

// DeploymentsNamed returns the Deployments of that name in all namespaces.
func (m *Model) DeploymentsNamed(name string) []*Deployment { return m.deployments.named(name) }

// DeploymentPods returns the pods of all of a Deployment's ReplicaSets, in no order.
func (m *Model) DeploymentPods(namespace string, deployment types.UID) (pods []*Pod) {
	for _, set := range m.replicaSets.group(namespace) {
		if set.Parent != nil && set.Parent.UID == deployment {
			pods = append(pods, m.PodsOwnedBy(set.UID)...)
		}
	}
	return pods
}

// RestartPermission is the permission that restarting a rollout takes.
var RestartPermission = authorizationv1.ResourceAttributes{Verb: "patch", Group: appsv1.GroupName, Resource: "deployments"}

// MayRestart reports whether Nodeyard could restart a rollout, as of half a minute ago.
func (m *Model) MayRestart() bool { return !m.restartDenied.Load() && m.Readable(Deployments) }

func (m *Model) checkMayRestart(ctx context.Context, conn *Connection) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if allowed, err := conn.May(ctx, RestartPermission); err == nil {
		m.restartDenied.Store(!allowed)
	}
}
