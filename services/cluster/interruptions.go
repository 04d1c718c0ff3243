package cluster

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const maxDisruptionMessage = 300

// The reasons in a pod's status with which its kubelet ends it.
const (
	KubeletEvicted    = "Evicted"
	KubeletPreempting = "Preempting"
	KubeletShutdown   = "Terminated"
)

// admissionReasons are those with which a kubelet rejects a pod, besides OutOfcpu and the like. After a restart it may do so to one that runs.
var admissionReasons = []string{"UnexpectedAdmissionError", "NodeAffinity", "NodePorts", "TaintToleration", "TopologyAffinityError", "SMTAlignmentError"}

// Interruptions is what a pod's status says of its disruption and of OOM kills.
type Interruptions struct {
	// Disruption is nil unless something has set out to end the pod.
	Disruption *Disruption
	// OOMKills has the latest of each container.
	OOMKills []OOMKill
}

// Disruption has the reason of a pod's DisruptionTarget condition, the reason that its kubelet gave, or both.
type Disruption struct {
	TargetReason, KubeletReason string
	Message                     string
	Time                        time.Time
}

// IsRejection reports whether the kubelet has not admitted the pod.
func (d *Disruption) IsRejection() bool { return isRejection(d.KubeletReason) }

func isRejection(reason string) bool {
	return strings.HasPrefix(reason, "OutOf") || slices.Contains(admissionReasons, reason)
}

// OOMKill is the end of one run of a container. Runs count from 0.
type OOMKill struct {
	Container string
	Run       int32
	Time      time.Time
}

// Disruption takes a nil pod too.
func (p *Pod) Disruption() *Disruption {
	if p == nil || p.Interruptions == nil {
		return nil
	}
	return p.Interruptions.Disruption
}

// OOMKills takes a nil pod too.
func (p *Pod) OOMKills() []OOMKill {
	if p == nil || p.Interruptions == nil {
		return nil
	}
	return p.Interruptions.OOMKills
}

func interruptionsOf(pod *corev1.Pod) *Interruptions {
	disruption := disruptionOf(&pod.Status)
	kills := slices.Concat(oomKillsOf(pod.Status.InitContainerStatuses), oomKillsOf(pod.Status.ContainerStatuses))
	if disruption == nil && len(kills) == 0 {
		return nil
	}
	return &Interruptions{disruption, kills}
}

func disruptionOf(status *corev1.PodStatus) *Disruption {
	var d Disruption
	// A pod that is evicted for its own storage limit gets no condition.
	if status.Reason == KubeletEvicted || status.Reason == KubeletPreempting || status.Reason == KubeletShutdown || isRejection(status.Reason) {
		d.KubeletReason, d.Message = status.Reason, status.Message
	}
	for i := range status.Conditions {
		switch c := &status.Conditions[i]; {
		case c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue:
			d.TargetReason, d.Message, d.Time = c.Reason, c.Message, c.LastTransitionTime.UTC()
		case c.Type == corev1.PodReady && d.TargetReason == "":
			d.Time = c.LastTransitionTime.UTC()
		}
	}
	if d.TargetReason == "" && d.KubeletReason == "" {
		return nil
	}
	d.Message = phrase.Clip(d.Message, maxDisruptionMessage)
	return new(d)
}

func oomKillsOf(statuses []corev1.ContainerStatus) (kills []OOMKill) {
	wasKilled := func(state corev1.ContainerState) bool {
		return state.Terminated != nil && state.Terminated.Reason == "OOMKilled"
	}
	for i := range statuses {
		switch c := &statuses[i]; {
		case wasKilled(c.State):
			kills = append(kills, OOMKill{c.Name, c.RestartCount, c.State.Terminated.FinishedAt.UTC()})
		// The count rises only when the next run starts.
		case wasKilled(c.LastTerminationState) && c.State.Waiting != nil:
			kills = append(kills, OOMKill{c.Name, c.RestartCount, c.LastTerminationState.Terminated.FinishedAt.UTC()})
		case wasKilled(c.LastTerminationState):
			kills = append(kills, OOMKill{c.Name, c.RestartCount - 1, c.LastTerminationState.Terminated.FinishedAt.UTC()})
		}
	}
	return kills
}
