package hosts

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
	"github.com/nodeyard/nodeyard/services/nodes"
)

// View is a host with its Node and its agent's report. Either may be nil.
type View struct {
	*Host
	Node   *cluster.Node
	Report *Report
}

// Condition is one part of a host's health. True means healthy, whatever the Node calls it.
type Condition struct {
	Name    string                 `json:"name"`
	Source  string                 `json:"source"`
	Status  corev1.ConditionStatus `json:"status"`
	Message string                 `json:"message"`
}

func (s *Service) view(snap *snapshot, h *Host) View {
	return View{h, s.nodeOf(snap, h), s.reportOf(h)}
}

func (s *Service) reportOf(h *Host) *Report {
	report, _ := s.reportMirror.Get(h.ID)
	return s.unstored.applyTo(h.ID, report, s.config.Clock.Now())
}

// Narrow returns a copy, as it is told to someone who sees only some namespaces.
func (v View) Narrow(sees func(namespace string) bool) View {
	if v.Node != nil {
		v.Node = v.Node.WithPodsIn(sees)
	}
	if v.Transition.State == TransitionFailed && v.Transition.Drain != "" {
		v.Host = new(*v.Host)
		v.Transition.Message = "The Node was not deleted. Why is shown only to those who may list pods in all namespaces."
	}
	return v
}

// lastBeat is the agent's last heartbeat, or zero.
func (v View) lastBeat() heartbeat.Beat {
	if v.Report == nil {
		return heartbeat.Beat{}
	}
	return v.Report.Beat
}

// Reporting reports whether the host's agent is reporting.
func (v View) Reporting() bool { return v.Report != nil && !v.Report.Lost && !v.Report.Stopping }

// Status is where the host stands.
func (v View) Status() Status {
	switch {
	case v.Down:
		return Offline
	case v.Report == nil || !v.Reporting() && v.Install == Installing:
		return cmp.Or(v.Install, NotInstalled)
	case v.Report.Lost:
		return Unknown
	case v.Report.Stopping || v.Has(inventory.Compute) && v.Node == nil:
		return Offline
	}
	return Running
}

// Conditions merges the conditions that the agent and Kubernetes report.
func (v View) Conditions() (conditions []Condition) {
	add := func(source, name string, status corev1.ConditionStatus, message string) {
		conditions = append(conditions, Condition{name, source, status, message})
	}
	switch {
	case v.Reporting():
		add("agent", "Agent", corev1.ConditionTrue, "")
	case v.Report != nil && v.Report.Lost:
		add("agent", "Agent", corev1.ConditionFalse, "It has gone silent.")
	case v.Report != nil:
		add("agent", "Agent", corev1.ConditionFalse, "It was stopped.")
	}
	for _, check := range v.lastBeat().Checks {
		if !v.Reporting() {
			check.Status, check.Message = corev1.ConditionUnknown, "Its agent doesn't report."
		}
		add("agent", check.Name, check.Status, check.Message)
	}
	if v.Node == nil {
		if v.Down || v.Has(inventory.Compute) && v.Report != nil {
			add("kubernetes", "Node", corev1.ConditionFalse, "The host is down, or has no Node.")
		}
		return conditions
	}
	add("kubernetes", "Ready", statusOf(v.Node.Ready()), v.Node.Readiness.Message)
	for _, c := range v.Node.Status.Conditions {
		if cluster.Pressures[c.Type] != "" && c.Status == corev1.ConditionUnknown {
			add("kubernetes", string(c.Type), c.Status, c.Message)
		} else if cluster.Pressures[c.Type] != "" {
			add("kubernetes", string(c.Type), statusOf(c.Status == corev1.ConditionFalse), c.Message)
		}
	}
	return conditions
}

func statusOf(healthy bool) corev1.ConditionStatus {
	if healthy {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

// Health sums the conditions up, with the first reason. With none it is Unknown.
func (v View) Health() (status corev1.ConditionStatus, reason string) {
	conditions := v.Conditions()
	for _, status := range []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionUnknown} {
		if at := slices.IndexFunc(conditions, func(c Condition) bool { return c.Status == status }); at >= 0 {
			return status, strings.TrimSuffix(conditions[at].Name+": "+conditions[at].Message, ": ")
		}
	}
	if len(conditions) == 0 {
		return corev1.ConditionUnknown, "It has no agent and no Node."
	}
	return corev1.ConditionTrue, ""
}

// Size is the Node's capacity, else what the agent found, else what was entered. 0 is unknown.
func (v View) Size() allocation.Amounts {
	var node allocation.Amounts
	if v.Node != nil {
		node = v.Node.Capacity
	}
	facts := v.lastBeat().Facts
	return allocation.Amounts{CPU: cmp.Or(node.CPU, facts.CPU, v.CPU), Memory: cmp.Or(node.Memory, facts.Memory, v.Memory)}
}

// AllLabels are the custom labels and the system's, which win a clash.
func (v View) AllLabels() labels.Set {
	all := nodeLabels(v.Spec)
	all[corev1.LabelHostname] = v.Name
	if facts := v.lastBeat().Facts; facts.OS != "" {
		all[corev1.LabelOSStable], all[corev1.LabelArchStable] = facts.OS, facts.Architecture
	}
	if v.Node != nil {
		for key, value := range v.Node.Labels {
			if nodes.IsSystemLabel(key) {
				all[key] = value
			}
		}
	}
	return all
}

// LabelsNotOnNode are the host's labels and roles that its Node lacks, or has with another value. The Node's system labels win.
func (v View) LabelsNotOnNode() labels.Set {
	if v.Node == nil {
		return nil
	}
	differing := nodeLabels(v.Spec)
	// A worker is a compute host, and a member of the control plane a manage host, with no label to say so.
	delete(differing, rolePrefix+string(impliedRole(v.Node)))
	maps.DeleteFunc(differing, func(key, wanted string) bool {
		value, has := v.Node.Labels[key]
		return has && (value == wanted || nodes.IsSystemLabel(key))
	})
	return differing
}

// Checks are the agent's, while it reports.
func (v View) Checks() []heartbeat.Check {
	if v.Reporting() {
		return v.Report.Checks
	}
	return nil
}
