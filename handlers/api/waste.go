package api

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/cluster/devices"
	"github.com/nodeyard/nodeyard/services/planning/removable"
	"github.com/nodeyard/nodeyard/services/query"
)

// Waste sets requests against mean usage. It has the names of its grouping, and the namespace "other tenants" for their sum.
type Waste struct {
	Namespace *string `json:"namespace"`
	Owner     *string `json:"owner"`
	Workload  *string `json:"workload"`
	Pods      int     `json:"pods"`
	Requests  Amounts `json:"requests"`
	// Usage, Unused and PeakPerPod are of the MeasuredPods. They and the times are null if there is none.
	MeasuredPods int        `json:"measuredPods"`
	Usage        Amounts    `json:"usage"`
	Unused       Amounts    `json:"unused"`
	PeakPerPod   Amounts    `json:"peakPerPod"`
	Samples      int        `json:"samples"`
	SeenFrom     *time.Time `json:"seenFrom"`
	SeenUntil    *time.Time `json:"seenUntil"`
}

// Stranded is what is free on the nodes that have run out of one resource.
type Stranded struct {
	Exhausted corev1.ResourceName `json:"exhausted"`
	Nodes     int                 `json:"nodes"`
	Free      Amounts             `json:"free"`
}

// Devices counts the devices of one resource and model. Free includes the unschedulable ones.
type Devices struct {
	Resource      corev1.ResourceName `json:"resource"`
	Model         *string             `json:"model"`
	Total         int64               `json:"total"`
	Free          int64               `json:"free"`
	Unschedulable int64               `json:"unschedulable"`
	LargestFree   int64               `json:"largestFree"`
	LargestFreeOn *string             `json:"largestFreeOn"`
	Holders       []DeviceHolder      `json:"holders"`
}

// DeviceHolder is a workload that has devices, or the namespace "other tenants" for their sum.
type DeviceHolder struct {
	Namespace string  `json:"namespace"`
	Workload  *string `json:"workload"`
	Count     int64   `json:"count"`
}

// Removable is a set of nodes that can be removed together. Complete is false if the time ran out first.
type Removable struct {
	Nodes       []string   `json:"nodes"`
	Kept        []KeptNode `json:"kept"`
	Allocatable Amounts    `json:"allocatable"`
	MovedPods   int        `json:"movedPods"`
	Complete    bool       `json:"complete"`
	Warnings    []string   `json:"warnings"`
}

// KeptNode is why a node is not in that set.
type KeptNode struct {
	Node    string `json:"node"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

func wasteOf(w *capacity.Waste) Waste {
	out := Waste{
		Namespace: orNull(w.Namespace), Owner: orNull(w.Owner), Workload: orNull(w.Workload), Pods: w.Pods, Requests: amountsOf(w.Requests),
		MeasuredPods: w.Measured, Samples: w.Samples, SeenFrom: timeOrNull(w.From), SeenUntil: timeOrNull(w.Until),
	}
	if w.Others {
		out.Namespace = new(capacity.OtherTenants)
	}
	if w.Measured > 0 {
		out.Usage, out.Unused, out.PeakPerPod = amountsOf(w.Used), amountsOf(w.Unused), amountsOf(w.Peak)
	}
	return out
}

func strandedOf(s capacity.Stranded) Stranded {
	return Stranded{s.Exhausted, s.Nodes, amountsOf(s.Free)}
}

func devicesOf(s devices.Stock) Devices {
	holders := each(s.Holders, func(h devices.Holder) DeviceHolder {
		return DeviceHolder{cmp.Or(h.Namespace, capacity.OtherTenants), orNull(h.Workload), h.Count}
	})
	return Devices{s.Resource, orNull(s.Model), s.Total, s.Free, s.Unschedulable, s.LargestFree, orNull(s.LargestOn), holders}
}

func (a *API) getRemovable(r request) (Removable, error) {
	answer, err := a.Query.Removable(r.ctx(), r.caller(), params.Query[query.RemovableQuery](r))
	if err != nil {
		return Removable{}, err
	}
	return Removable{
		Nodes: each(answer.Nodes, func(node *cluster.Node) string { return node.Name }),
		Kept:  each(answer.Kept, func(kept removable.Kept) KeptNode { return KeptNode{kept.Node, string(kept.Code), kept.Message()} }),

		Allocatable: amountsOf(answer.Allocatable), MovedPods: answer.MovedPods, Complete: answer.Complete, Warnings: each(answer.Warnings(), same),
	}, nil
}
