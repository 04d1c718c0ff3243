package rules

import "github.com/nodeyard/nodeyard/services/cluster"

// replaceFirstRule says whether a workload's only pod is replaced by a rollout instead of being evicted.
func replaceFirstRule(policy Policy, model *cluster.Model, pod *cluster.Pod) (Finding, bool) {
	if !policy.ReplaceFirst || !IsReplaced(pod) || pod.Owner.Kind == "Job" {
		return Finding{}, false
	}
	deployment := model.DeploymentOf(pod.PodMeta)
	if !isOnlyReplica(model, pod, deployment) {
		return Finding{}, false
	}
	if blocker := rolloutBlocker(model, pod, deployment); blocker != nil {
		return AboutPod(pod, CannotReplaceFirst, Warning, blocker), true
	}
	// The pod has a Deployment by now, so a nil one means that Deployments can't be read.
	if deployment == nil || !model.MayRestart() {
		return AboutPod(pod, MayNotRestart, Obstacle, nil), true
	}
	return AboutPod(pod, ReplacedFirst, Note, Rollout{Deployment: deployment}), true
}

func isOnlyReplica(model *cluster.Model, pod *cluster.Pod, deployment *cluster.Deployment) bool {
	if deployment != nil {
		return deployment.Replicas == 1
	}
	workload, known := model.WorkloadOf(pod.PodMeta)
	if !known {
		return len(model.PodsOwnedBy(pod.Owner.UID)) == 1
	}
	return workload != nil && workload.Replicas == 1
}

// rolloutBlocker is why a rollout can't start a new pod beside the old one, or nil.
func rolloutBlocker(model *cluster.Model, pod *cluster.Pod, deployment *cluster.Deployment) Arguments {
	if workload := WorkloadOf(pod); deployment == nil && workload.Kind != "Deployment" {
		return NotADeployment{Workload: workload}
	}
	if deployment != nil && deployment.SurgeBlocker != "" {
		return NoSurge{Deployment: deployment}
	}
	for _, name := range pod.Claims {
		if claim := model.Claim(pod.Namespace, name); claim == nil || !claim.Shared {
			return ExclusiveClaim{Claim: Object{Kind: KindClaim, Namespace: pod.Namespace, Name: name}}
		}
	}
	return nil
}

func ownedDeploymentRule(pod *cluster.Pod, restarted *cluster.Deployment) (Finding, bool) {
	if restarted == nil || restarted.Owner == nil {
		return Finding{}, false
	}
	owner := Object{Kind: restarted.Owner.Kind, Namespace: pod.Namespace, Name: restarted.Owner.Name}
	return AboutPod(pod, RestartMayBeUndone, Warning, DeploymentOwner{owner}), true
}
