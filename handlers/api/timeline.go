package api

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/services/timeline"
)

// TimelineEntry is one thing that has happened. A name that doesn't apply is null.
type TimelineEntry struct {
	// Number rises with time. Give it as before to page through a timeline that grows.
	Number    int64         `json:"number"`
	Time      time.Time     `json:"time"`
	Kind      timeline.Kind `json:"kind"`
	Node      *string       `json:"node"`
	Namespace *string       `json:"namespace"`
	Workload  *string       `json:"workload"`
	Pod       *string       `json:"pod"`
	// Cause is null if it is unknown.
	Cause   *Cause `json:"cause"`
	Message string `json:"message"`

	Drain       *string `json:"drain"`
	Maintenance *string `json:"maintenance"`
	// Count is more than 1 for a crash loop. Until is its last OOM kill, or the end of a gap.
	Count    int        `json:"count"`
	Until    *time.Time `json:"until"`
	AfterGap bool       `json:"afterGap"`
}

// Cause names a program, and never a person.
type Cause struct {
	By       string `json:"by"`
	Evidence string `json:"evidence"`
}

// DeletedNode is a node as it was last seen. Unseen is set if it went while Nodeyard was stopped.
type DeletedNode struct {
	Name       string                 `json:"name"`
	UID        string                 `json:"uid"`
	Created    time.Time              `json:"created"`
	Deleted    time.Time              `json:"deleted"`
	Unseen     bool                   `json:"unseen"`
	Labels     labels.Set             `json:"labels"`
	Taints     []Taint                `json:"taints"`
	Conditions []corev1.NodeCondition `json:"conditions"`
	Pods       []timeline.LastPod     `json:"pods"`
	OtherPods  int                    `json:"otherPods"`
	Events     []cluster.Event        `json:"events"`
	History    History                `json:"history"`
}

func timelineEntryOf(e timeline.Entry) TimelineEntry {
	out := TimelineEntry{
		Number: e.Number, Time: e.Time, Kind: e.Kind, Node: orNull(e.Node), Namespace: orNull(e.Namespace), Workload: orNull(e.Workload), Pod: orNull(e.Pod),
		Message: e.Message(), Drain: orNull(e.Drain), Maintenance: orNull(e.Maintenance), Count: e.Repeats + 1, Until: timeOrNull(e.Until), AfterGap: e.AfterGap,
	}
	if e.Cause != nil {
		out.Cause = &Cause{e.Cause.By, e.Cause.Explanation()}
	}
	return out
}

func (a *API) listTimeline(r request) (List[TimelineEntry], error) {
	page, err := askedPage(r)
	if err != nil {
		return List[TimelineEntry]{}, err
	}
	entries, total, err := a.Query.TimelineEntries(r.ctx(), r.caller(), params.Query[query.TimelineQuery](r), page)
	return List[TimelineEntry]{Items: each(entries, timelineEntryOf), Total: total}, err
}

func (a *API) exportTimeline(r request) (csvFile, error) {
	sheet, err := a.Query.TimelineSheet(r.ctx(), r.caller(), params.Query[query.TimelineQuery](r))
	return csvFile{"timeline.csv", sheet}, err
}

func (a *API) getDeletedNode(r request) (DeletedNode, error) {
	found, err := a.Query.DeletedNode(r.ctx(), r.caller(), r.name(), r.QueryParam("at"))
	if err != nil {
		return DeletedNode{}, err
	}
	node := found.Node
	return DeletedNode{
		Name: node.Name, UID: string(node.UID), Created: node.CreationTimestamp.UTC(), Deleted: found.Deleted, Unseen: found.Unseen,
		Labels: labels.Merge(node.Labels, nil), Taints: each(node.Spec.Taints, taintOf), Conditions: each(node.Status.Conditions, same),
		Pods: each(found.Pods, same), OtherPods: found.OtherPods, Events: each(found.Events, same), History: historyOf(found.History),
	}, nil
}
