package cluster

import (
	"hash/maphash"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
)

// WorkloadName is a workload as people know it.
type WorkloadName struct{ Kind, Name string }

// String is as in Deployment/web.
func (n WorkloadName) String() string { return n.Kind + "/" + n.Name }

// ParseWorkloadName is the reverse of String.
func ParseWorkloadName(text string) WorkloadName {
	kind, name, _ := strings.Cut(text, "/")
	return WorkloadName{kind, name}
}

// Workload names the owner as people know it, such as Deployment/web.
func (p *PodMeta) Workload() string {
	if p.Owner == nil {
		return ""
	}
	return p.ownersWorkload().String()
}

func (p *PodMeta) ownersWorkload() WorkloadName {
	if p.Owner.Is(appsv1.GroupName, "ReplicaSet") {
		hash := p.Labels.Get(appsv1.DefaultDeploymentUniqueLabelKey)
		withDash, hasHash := strings.CutSuffix(p.Owner.Name, hash)
		if name, hasDash := strings.CutSuffix(withDash, "-"); hash != "" && hasHash && hasDash {
			return WorkloadName{"Deployment", name}
		}
	}
	return WorkloadName{p.Owner.Kind, p.Owner.Name}
}

// WorkloadName is that of its owner, or Pod/name for a bare pod.
func (p *Pod) WorkloadName() WorkloadName {
	if p.Owner == nil {
		return WorkloadName{"Pod", p.Name}
	}
	return p.ownersWorkload()
}

// WorkloadHash stands for the pod's namespace and WorkloadName, within one process.
func (p *Pod) WorkloadHash() uint64 {
	if p.workloadHash != 0 {
		return p.workloadHash
	}
	return p.WorkloadName().hashIn(p.Namespace)
}

func (n WorkloadName) hashIn(namespace string) uint64 {
	return maphash.Comparable(uidSeed, [3]string{namespace, n.Kind, n.Name})
}

// WorkloadOrSelf is WorkloadName as a text.
func (p *Pod) WorkloadOrSelf() string { return p.WorkloadName().String() }
