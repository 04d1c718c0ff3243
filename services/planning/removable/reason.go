package removable

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

// Code names a kind of Reason for programs.
type Code string

// What keeps a node whichever others go.
const (
	ControlPlane      Code = "controlPlane"
	NotReady          Code = "notReady"
	AsksToStay        Code = "asksToStay"
	HasDRADevices     Code = "draDevices"
	LocalVolume       Code = "localVolume"
	HostPath          Code = "hostPath"
	VolumesUnreadable Code = "volumesUnreadable"
	Pinned            Code = "pinned"
)

// What keeps it out of the set that was found.
const (
	NotTogether Code = "notTogether"
	Headroom    Code = "headroom"
	LastNodes   Code = "lastNodes"
	SetIsFull   Code = "setIsFull"
	NotExamined Code = "notExamined"
)

// Kept is a node that stays.
type Kept struct {
	Node string
	Reason
}

// Reason is why nodes can't go. It is zero if they can.
type Reason struct {
	Code Code
	// Finding goes with Pinned and NotTogether, Outage with Headroom, Pod with that and HostPath, and Volume with LocalVolume.
	// What belongs to another tenant is left out of each.
	Finding rules.Finding
	Outage  scheduling.Outage
	Pod     *cluster.Pod
	Volume  *cluster.Volume
}

func (r Reason) narrow(sees func(namespace string) bool) Reason {
	r.Finding = r.Finding.Narrow(sees)
	if r.Pod != nil && !sees(r.Pod.Namespace) {
		r.Pod = nil
	}
	if r.Volume != nil && !sees(r.Volume.ClaimNamespace()) {
		r.Volume = nil
	}
	return r
}

var fixedMessages = map[Code]string{
	ControlPlane:      "It is a member of the control plane or of etcd.",
	NotReady:          "It is not Ready, so no drain of it can be confirmed.",
	AsksToStay:        "An annotation asks autoscalers to keep it.",
	HasDRADevices:     "It offers devices through dynamic resource allocation, which the plan doesn't count.",
	VolumesUnreadable: "Nodeyard may not list " + string(cluster.Volumes) + ", so it can't tell whether the node holds data.",
	LastNodes:         fmt.Sprintf("Fewer than %d schedulable nodes would be left.", minNodesLeft),
	SetIsFull:         fmt.Sprintf("The set already has the %d nodes that one plan takes. Ask again once they are gone.", plan.MaxNodes),
	NotExamined:       "The time ran out before it was examined.",
}

// Message calls the node "it".
func (r Reason) Message() string {
	switch {
	case r.Code == Pinned:
		return rules.Headline{Finding: r.Finding}.Message()
	case r.Code == NotTogether:
		return "It can't go together with the others. " + rules.Headline{Finding: r.Finding}.Message()
	case r.Code == Headroom:
		return fmt.Sprintf("It is needed as headroom. If %s failed too, %s might find no node.", describeOutage(r.Outage), describePod(r.Pod))
	case r.Code == HostPath:
		return fmt.Sprintf("It may hold data of %s, which writes to a hostPath.", describePod(r.Pod))
	case r.Code == LocalVolume && r.Volume == nil:
		return "It holds a local volume of another tenant."
	case r.Code == LocalVolume:
		return fmt.Sprintf("It holds the data of claim %s, in the local volume %s.", r.Volume.Claim, r.Volume.Name)
	}
	return fixedMessages[r.Code]
}

// Warnings say where the answer promises less than it may seem to.
func (a *Answer) Warnings() (warnings []string) {
	if !a.Complete {
		warnings = append(warnings, "The time ran out. These nodes are proved, and more may be able to go. A label selector narrows the search.")
	}
	var devices []string
	for name, amount := range a.Allocatable.All() {
		if allocation.IsDevice(name) && amount > 0 {
			devices = append(devices, allocation.Format(name, amount)+" "+string(name))
		}
	}
	if len(devices) > 0 {
		warnings = append(warnings, "This also gives up "+strings.Join(devices, ", ")+". No pod needs those now, but one that comes later may.")
	}
	managed := lo.Filter(a.Nodes, func(node *cluster.Node, _ int) bool { return node.Autoscaler() != "" })
	if len(managed) > 0 {
		warnings = append(warnings, fmt.Sprintf("An autoscaler or the cloud decides on %s. Lower the pool's size or limit there, or it may add a node for each that you remove.",
			phrase.List(lo.Map(managed, func(node *cluster.Node, _ int) string { return node.Name }), ", ")))
	}
	if a.DevicesUnreadable {
		warnings = append(warnings, "Nodeyard may not list "+string(cluster.ResourceSlices)+", so a node with idle devices may be listed as spare.")
	}
	if short := a.ShortToday; short != nil {
		warnings = append(warnings, fmt.Sprintf("Even with all nodes, %s would find no room if %s failed. Removing the nodes listed here makes no failure worse.",
			describePod(short.Pod), describeOutage(short.Outage)))
	}
	return warnings
}

func describeOutage(outage scheduling.Outage) string {
	if outage.Zone != "" {
		return "zone " + outage.Zone
	}
	return outage.Node
}

func describePod(pod *cluster.Pod) string {
	if pod == nil {
		return "a pod of another tenant"
	}
	return pod.Key()
}
