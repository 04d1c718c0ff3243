package workloads

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/query"
)

func describeReadiness(f capacity.Footprint) (tone, text string) {
	text = fmt.Sprintf("%d of %d Ready", f.Ready, f.Pods)
	switch {
	case f.Pods == 0:
		return "muted", "No pod runs"
	case f.Ready == 0:
		return "bad", text
	case f.Ready < f.Pods:
		return "warn", text
	}
	return "good", text
}

func describeSpread(f capacity.Footprint) string {
	var zones []string
	for _, zone := range f.Zones {
		zones = append(zones, fmt.Sprint(zone.Pods, " in ", cmp.Or(zone.Name, "no zone")))
	}
	switch {
	case f.Nodes == 0:
		return "On no node."
	case len(f.Zones) == 1 && f.Zones[0].Name == "":
		return "On " + phrase.Count(f.Nodes, "node") + "."
	}
	return "On " + phrase.Count(f.Nodes, "node") + ": " + strings.Join(zones, ", ") + "."
}

// spreadWarning is for several replicas that one failure would take together.
func spreadWarning(f capacity.Footprint) string {
	switch {
	case len(f.Zones) != 1 || f.Zones[0].Pods < 2:
		return ""
	case f.Nodes == 1:
		return "All on one node"
	case f.Zones[0].Name != "":
		return "All in one zone"
	}
	return ""
}

// describeUse compares what is used with the requests of the same pods.
func describeUse(f capacity.Footprint, name corev1.ResourceName) string {
	requested := "Requests " + allocation.Format(name, f.Requests.Get(name))
	switch pending := f.PendingRequests.Get(name); {
	case f.Pods == 0:
		return "None, with no pod."
	case f.Nodes == 0 && pending > 0:
		return "Requests " + allocation.Format(name, pending) + ", on no node yet."
	case pending > 0:
		requested += " on nodes and " + allocation.Format(name, pending) + " without one"
	case f.Requests.Get(name) == 0:
		requested = "Requests none"
	}
	if f.Measured == 0 {
		return requested + ". Its use is unknown."
	}
	used := allocation.Format(name, f.Used.Get(name))
	if share := useOfRequests(f, name); share.Known() {
		used += " (" + share.String() + ")"
	}
	if !f.MeasuredRequests.Equal(f.Requests) {
		return requested + ". Measured on " + phrase.Count(f.Measured, "pod") + ", which use " + used + "."
	}
	return requested + ", and uses " + used + "."
}

func useOfRequests(f capacity.Footprint, name corev1.ResourceName) allocation.Share {
	return allocation.Share{Part: f.Used.Get(name), Whole: f.MeasuredRequests.Get(name)}
}

func describeSurvival(s plan.Survival) (tone, label, sentence string) {
	drained := "If " + s.Node + " is drained, "
	switch s.Effect {
	case plan.EffectLost:
		return "bad", "Is lost", drained + "a pod ends for good."
	case plan.EffectOutage:
		return "bad", "Has an outage", drained + "no replica is Ready for a time."
	case plan.EffectBlocks:
		return "warn", "Blocks it", "A drain of " + s.Node + " can't remove it. It goes down with the node if that fails, or if someone overrides the block."
	case plan.EffectReduced:
		return "warn", "Loses a replica", drained + "a pod is not replaced elsewhere."
	case plan.EffectStartsOver:
		return "warn", "Starts over", drained + "and the drain doesn't wait, its work is done again."
	case plan.EffectUnknown:
		return "muted", "Unknown", drained + "it is not certain that its pods are replaced."
	case plan.EffectSurvives:
		return "good", "Survives", "Its pods find room elsewhere."
	case plan.EffectStays:
		return "muted", "Stays", "A drain leaves its pods where they are."
	}
	return "muted", "Not affected", "No pod of it runs."
}

func isBeingDrained(w *query.Workload) bool {
	return slices.ContainsFunc(w.Drains, func(d *drain.Summary) bool {
		return d.State == drain.Running && slices.ContainsFunc(w.Pods, func(pod *cluster.Pod) bool { return pod.Node == d.Node && !pod.Finished() })
	})
}
