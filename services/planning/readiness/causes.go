package readiness

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// cause is what a Finding means for a row.
type cause struct {
	code     rules.Code
	severity Severity
	title    string
	// since is when Kubernetes' own records show it to have held, or zero.
	since time.Time
	// mayBeTransient is set if an ordinary rollout can bring it about.
	mayBeTransient bool
	// fix is called once for a row, and not for each of its pods.
	fix func() Fix
}

func advise(text string) func() Fix { return func() Fix { return Fix{Advice: text} } }

func nodeCause(node *cluster.Node, f rules.Finding) (cause, bool) {
	switch {
	case f.Code == rules.TooManyPods:
		return cause{code: f.Code, severity: Blocks, title: "Too many pods on a node", fix: advise("Delete its finished pods.")}, true
	case f.Code == rules.NodeNotReady && f.Severity == rules.Delay:
		fix := advise("Repair the node. If it is powered off, mark it out of service.")
		return cause{code: f.Code, severity: Slows, title: "Node not Ready", since: node.Readiness.LastTransitionTime.Time, fix: fix}, true
	}
	return cause{}, false
}

// causeOf reports false for a Finding that gives no row: a note, a fit that is unknown, or one that another Finding covers.
func (s subject) causeOf(f rules.Finding) (cause, bool) {
	var c cause
	switch f.Code {
	case rules.BudgetBlocks, rules.BudgetWaits:
		c = s.budgetCause(f.Arguments.(rules.BudgetForecast), f.Severity)
	case rules.BudgetOverlap:
		c = cause{severity: Blocks, title: "PodDisruptionBudgets overlap", fix: advise("Delete all but one of the PodDisruptionBudgets, or narrow their selectors so that one covers each pod.")}
	case rules.BudgetShutsAtMinimum:
		c = s.minimumCause(f.Arguments.(rules.AutoscalerMinimum))
	case rules.CannotMigrate:
		c = cause{severity: Blocks, title: "The virtual machine can't migrate", fix: advise("Move its disks to ReadWriteMany claims, or agree on a time to stop it.")}
	case rules.SharesVolume:
		fix := advise("Give each pod a claim of its own, or use a ReadWriteMany one. Otherwise keep the pods on one node with a pod affinity.")
		c = cause{severity: Outage, title: "Pods share a ReadWriteOnce volume", mayBeTransient: true, fix: fix}
	case rules.LastReplica:
		c = s.lastReplicaCause(f.Arguments.(rules.ReadyReplicas).Count)
	case rules.Unmanaged:
		c = cause{severity: Loss, title: "Bare pod", since: s.created(), fix: advise("Run it under a Deployment, a StatefulSet or a Job, or delete it if it is a leftover.")}
	case rules.Orphaned:
		c = cause{severity: Loss, title: "Its DaemonSet is gone", fix: advise("Create the DaemonSet again, or delete the pod.")}
	case rules.EmptyDir:
		c = s.emptyDirCause()
	case rules.ReturnsWithNode:
		fix := advise("Move its data to a volume that other nodes can attach. Until then, upgrade this node in place, since replacing it loses the data.")
		c = cause{severity: Outage, title: "Data in a local volume", since: s.created(), fix: fix}
	case rules.Protected:
		c = s.protectionCause(f.Arguments.(rules.Protection), f.Severity)
	case rules.JobFails:
		c = cause{severity: Loss, title: "An eviction fails the Job", fix: func() Fix { return s.allowRetries(f.Arguments.(rules.JobForecast)) }}
	case rules.RunLost:
		c = cause{severity: Loss, title: "Runs only once", since: s.created(), fix: advise("Let drains wait for it to finish, or run it as a Job, which tries again.")}
	case rules.FitsNowhere, rules.Crowded:
		fix := advise("Add a node that it fits on, lower its requests, or relax the rule that the message names.")
		c = cause{severity: Blocks, title: "Fits on no other node", mayBeTransient: true, fix: fix}
	case rules.ComesBack:
		c = s.comesBackCause(f)
	case rules.NotAdmitted:
		c = cause{severity: Blocks, title: "Would not be made again", mayBeTransient: isAboutQuota(f), fix: func() Fix { return s.admit(f) }}
	case rules.MayNotBeReplaced:
		if _, aboutOrder := f.Arguments.(rules.Predecessor); !aboutOrder {
			c = cause{severity: Outage, title: "May not be made again", mayBeTransient: true, fix: func() Fix { return s.admit(f) }}
		}
	case rules.WaitsForOrdinal:
		fix := advise("Make the earlier pod Ready, and able to move. A StatefulSet that needs no order can be created with podManagementPolicy: Parallel.")
		c = cause{severity: Blocks, title: "Waits for an earlier pod", mayBeTransient: true, fix: fix}
	default:
	}
	c.code = f.Code
	return c, c.severity != ""
}

func (s subject) budgetCause(forecast rules.BudgetForecast, severity rules.Severity) cause {
	budget := forecast.Budget
	c := cause{severity: Slows, title: "A PodDisruptionBudget holds it back", since: budget.ClosedSince, mayBeTransient: true}
	if severity == rules.Obstacle {
		c.severity, c.title = Blocks, "A PodDisruptionBudget can't open"
	}
	patch := func(advice, spec string) func() Fix {
		return func() Fix { return Fix{advice, patchBudget(budget, spec)} }
	}
	switch forecast.State {
	case rules.NeedsAllPods:
		c.mayBeTransient = false
		// maxUnavailable needs a controller that has a scale.
		spec := fmt.Sprint("maxUnavailable: null\nminAvailable: ", max(budget.ExpectedPods-1, 0))
		if s.Owner.Is(appsv1.GroupName, "ReplicaSet") || s.Owner.Is(appsv1.GroupName, "StatefulSet") {
			spec = "minAvailable: null\nmaxUnavailable: 1"
		}
		c.fix = patch("Let the PodDisruptionBudget spare one pod.", spec)
	case rules.NoController:
		c.fix = patch("Give the PodDisruptionBudget a whole number of pods to keep.", fmt.Sprint("maxUnavailable: null\nminAvailable: ", max(budget.CurrentHealthy-1, 0)))
	case rules.HoldsUnreadyPod:
		c.fix = patch("Repair the unready pod, or let the PodDisruptionBudget give up unready pods.", "unhealthyPodEvictionPolicy: AlwaysAllow")
	case rules.TooFewReplacements:
		c.fix = advise("Let its pods run on other nodes. Its other rows say what keeps them from that.")
	case rules.Throttles:
		c.fix = advise("Spread its pods over more nodes, or let the PodDisruptionBudget spare more of them at once.")
	default:
		c.fix = advise(rules.Finding{Arguments: rules.BudgetRefusal{Budget: budget, State: forecast.State}}.Advice())
	}
	return c
}

func (s subject) minimumCause(minimum rules.AutoscalerMinimum) cause {
	return cause{severity: Blocks, title: "A PodDisruptionBudget shuts when scaled down", fix: func() Fix {
		advice := "Let the PodDisruptionBudget spare one pod at any scale, or raise the minimum of HorizontalPodAutoscaler " + minimum.Autoscaler.Name + "."
		return Fix{advice, patchBudget(minimum.Budget, "minAvailable: null\nmaxUnavailable: 1")}
	}}
}

func (s subject) lastReplicaCause(ready int) cause {
	wanted := s.replicas()
	switch {
	case !s.hasAllReplicas():
		return cause{}
	case wanted > ready:
		return cause{severity: Outage, title: "Too few Ready replicas", mayBeTransient: true, fix: advise("Find out why its other replicas are not Ready.")}
	case ready > 1:
		return cause{severity: Outage, title: "All replicas on one node", mayBeTransient: true, fix: s.spreadOverNodes}
	}
	return cause{severity: Outage, title: "Single replica", mayBeTransient: true, fix: s.addReplica}
}

func (s subject) addReplica() Fix {
	deployment := s.builder.model.DeploymentOf(s.PodMeta)
	if deployment == nil || deployment.Recreates || len(s.Claims) > 0 || s.confined || len(s.builder.model.HostPathsOf(s.Pod)) > 0 {
		return Fix{Advice: "If it can run as several replicas, add one on another node. Otherwise agree on a time for the gap."}
	}
	if autoscaler := s.builder.model.HorizontalAutoscalerOf(s.PodMeta); autoscaler != nil {
		advice := "HorizontalPodAutoscaler " + autoscaler.Name + " sets its replicas. If it can run twice, raise that minimum to 2."
		return Fix{advice, patchMinimum(s.Namespace, autoscaler, 2)}
	}
	return s.patchSpread("If it can run twice, add a replica on another node.", "replicas: 2\n", corev1.LabelHostname)
}

func (s subject) emptyDirCause() cause {
	if len(s.Spec.EmptyDirsWithData()) == 0 {
		return cause{}
	}
	return cause{severity: Loss, title: "Data in an emptyDir", since: s.created(), fix: s.moveLocalData}
}

func (s subject) hostPathCause() cause {
	return cause{code: HostPath, severity: Loss, title: "Data in a hostPath", since: s.created(), fix: s.moveLocalData}
}

func (s subject) moveLocalData() Fix {
	const advice = "Move the data to a volume that other nodes can attach."
	names := slices.Concat(s.Spec.EmptyDirs(), s.Spec.HostPaths)
	if len(s.builder.model.HostPathsOf(s.Pod)) > len(s.Spec.HostPaths) {
		return Fix{Advice: advice}
	}
	return s.patchAnnotations(advice+" If nothing there is worth keeping, say so with the cluster autoscaler's annotation.", quote(strings.Join(names, ",")), cluster.AutoscalerDisposableVolumes)
}

func (s subject) protectionCause(protection rules.Protection, severity rules.Severity) cause {
	if protection.RunsToEnd {
		return cause{severity: Slows, title: "Runs to an end", since: s.created(), fix: advise("Let it finish before the upgrade. A drain that doesn't wait loses the work done so far.")}
	}
	c := cause{severity: Slows, title: "Asks not to be evicted", fix: func() Fix {
		what := lo.Ternary(len(s.Spec.DoNotEvictKeys) > 1, "each of its annotations that ask for that", "the annotation")
		return s.patchAnnotations("Remove "+what+", if the pod can be moved after all.", "null", s.Spec.DoNotEvictKeys...)
	}}
	if severity == rules.Obstacle {
		c.severity = Blocks
	}
	return c
}

func (s subject) allowRetries(forecast rules.JobForecast) Fix {
	const forNextJobs = "give new Jobs a podFailurePolicy that ignores the DisruptionTarget condition."
	job, _ := s.builder.model.WorkloadOf(s.PodMeta)
	if forecast.Effect != rules.OutOfRetries || job == nil {
		return Fix{Advice: "Let this Job finish before the upgrade, and " + forNextJobs}
	}
	limit := fmt.Sprint("backoffLimit: ", job.Job.FailedPods+max(job.Replicas, forecast.Evictions))
	return Fix{"Give this Job a retry for each of its pods, and " + forNextJobs, manifest("batch/v1", "Job", s.Namespace, s.Owner.Name, "spec:\n"+indent(limit))}
}

func (s subject) comesBackCause(f rules.Finding) cause {
	if f.Severity == rules.Obstacle {
		return cause{severity: Blocks, title: "Names its node", fix: func() Fix {
			return s.patchTemplate("Remove nodeName from its template, so that the scheduler chooses.", "", "spec:\n  nodeName: null")
		}}
	}
	fix := advise("Let the scheduler place it, and narrow its tolerations so that none matches node.kubernetes.io/unschedulable.")
	return cause{severity: Blocks, title: "May return to the cordoned node", fix: fix}
}

func isAboutQuota(f rules.Finding) bool {
	_, exceeded := f.Arguments.(rules.QuotaExceeded)
	return exceeded
}

func (s subject) admit(f rules.Finding) Fix {
	switch f.Arguments.(type) {
	case rules.MissingPriorityClass:
		return s.patchTemplate("Create the PriorityClass again, or take it out of the template.", "", "spec:\n  priorityClassName: null")
	case rules.PodSecurityViolation:
		return Fix{Advice: "Make the template meet the namespace's Pod Security level, or lower that level."}
	case rules.QuotaRequires:
		return Fix{Advice: "State that amount for each container, or give the namespace a LimitRange with a default."}
	case rules.QuotaExceeded:
		return Fix{Advice: "Raise the ResourceQuota, or lower what the namespace's pods request."}
	case rules.TerminatingNamespace:
		return Fix{Advice: "Find out what keeps the namespace from being deleted."}
	case rules.JobForecast:
		return Fix{Advice: "Let this Job finish before the upgrade."}
	}
	return Fix{Advice: "Remove the cause that its controller reports."}
}
