package readiness

import (
	"cmp"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// A StatefulSet has no progress deadline, so it gets a Deployment's default.
const progressDeadline = 10 * time.Minute

// subject is a pod, and what a row's words and fix need to know of its workload.
type subject struct {
	*cluster.Pod
	builder    *Builder
	controller cluster.Controller
	rollingOut bool
	// confined is true if its replacement can run on no other node.
	confined bool
}

func (b *Builder) subjectOf(pod *plan.Pod) subject {
	s := subject{Pod: pod.Pod, builder: b, controller: b.model.ControllerOf(pod.PodMeta), confined: pod.Fit == plan.No}
	s.rollingOut = s.controller.RollingOut
	if s.rollingOut && pod.Owner.Is(appsv1.GroupName, "StatefulSet") {
		s.rollingOut = b.model.AnyPodOwnedBy(pod.Owner.UID, func(sibling *cluster.Pod) bool {
			if sibling.Deletion != nil {
				return b.now.Sub(sibling.Deletion.Due) < progressDeadline
			}
			return b.now.Sub(time.Unix(sibling.Created, 0)) < progressDeadline
		})
	}
	return s
}

func (s subject) key() workloadKey { return workloadKey{s.Namespace, s.WorkloadOrSelf()} }

// acceptanceOf also reads the pod's own annotation, which is all that a bare pod or an operator's has.
func (s subject) acceptanceOf(code rules.Code) string {
	return cmp.Or(s.controller.Accepted.Reason(string(code)), s.Spec.Accepted.Reason(string(code)))
}

func (s subject) created() time.Time { return time.Unix(s.Created, 0) }

// replicas is how many pods its own controller wants, or 0 if that is unknown.
func (s subject) replicas() int {
	if workload, _ := s.builder.model.WorkloadOf(s.PodMeta); workload != nil {
		return workload.Replicas
	}
	return 0
}

// hasAllReplicas is false for a ReplicaSet that shares its Deployment's replicas with another.
func (s subject) hasAllReplicas() bool {
	deployment := s.builder.model.DeploymentOf(s.PodMeta)
	return deployment == nil || deployment.Replicas <= s.replicas()
}
