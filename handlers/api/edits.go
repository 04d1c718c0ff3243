package api

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes"
)

// Taint is a node's taint.
type Taint struct {
	Key    string             `json:"key"`
	Value  string             `json:"value"`
	Effect corev1.TaintEffect `json:"effect"`
}

// BulkRequest is one action on a selection of nodes.
type BulkRequest struct {
	Nodes        []string         `json:"nodes"`
	Action       nodes.Action     `json:"action"`
	Labels       nodes.LabelPatch `json:"labels"`
	AddTaints    []Taint          `json:"addTaints"`
	RemoveTaints []Taint          `json:"removeTaints"`
	Reason       string           `json:"reason"`
	KeepNode     *bool            `json:"keepNode"`
}

// BulkResult is how the action went on one node.
type BulkResult struct {
	Node   string  `json:"node"`
	OK     bool    `json:"ok"`
	Code   *string `json:"code"`
	Detail *string `json:"detail"`
	// NotFound names the labels and taints that were to be removed, and that the node didn't have.
	NotFound []string `json:"notFound,omitempty"`
	// Warnings are about its cordon.
	Warnings []Reason `json:"warnings,omitempty"`
}

// Victim is a pod that an edit would have Kubernetes delete.
type Victim struct {
	Namespace    string   `json:"namespace"`
	Name         string   `json:"name"`
	Node         string   `json:"node"`
	Budgets      []string `json:"budgets"`
	AfterSeconds int64    `json:"afterSeconds"`
	// DaemonSet is set if the pod goes because that DaemonSet no longer selects the node.
	DaemonSet string `json:"daemonSet,omitempty"`
	// Lost is what goes for good with it.
	Lost []Reason `json:"lost"`
}

func taintOf(t corev1.Taint) Taint { return Taint{t.Key, t.Value, t.Effect} }

func (t Taint) core() corev1.Taint { return corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect} }

func victimOf(v nodes.PodDeletion) Victim {
	return Victim{v.Namespace, v.Name, v.Node, each(v.Budgets, func(b *cluster.Budget) string { return b.Name }), v.AfterSeconds, v.DaemonSet, each(v.Lost, reasonOf)}
}

func (a *API) getLabels(r request) (labels.Set, error) {
	row, err := a.Query.Row(r.caller(), r.name())
	if err != nil {
		return nil, err
	}
	return labels.Merge(row.Labels, nil), nil
}

func (a *API) patchLabels(r request, patch nodes.LabelPatch) (labels.Set, error) {
	if err := a.Nodes.Edit(r.ctx(), r.caller(), r.name(), nodes.Edit{Labels: patch}, r.deletePods); err != nil {
		return nil, err
	}
	return a.getLabels(r)
}

// allLabels is documented as a plain set of labels. It is read as a patch, so that a null leaves its label out and doesn't set it to "".
type allLabels nodes.LabelPatch

func (a *API) putLabels(r request, wanted allLabels) (labels.Set, error) {
	if err := a.Nodes.ReplaceLabels(r.ctx(), r.caller(), r.name(), nodes.LabelPatch(wanted), r.deletePods); err != nil {
		return nil, err
	}
	return a.getLabels(r)
}

func (a *API) getTaints(r request) ([]Taint, error) {
	row, err := a.Query.Row(r.caller(), r.name())
	if err != nil {
		return nil, err
	}
	return each(row.Spec.Taints, taintOf), nil
}

// wantedTaints keeps a missing list nil, which the service tells from an empty one.
func wantedTaints(given []Taint) []corev1.Taint {
	if given == nil {
		return nil
	}
	return each(given, Taint.core)
}

func (a *API) putTaints(r request, given []Taint) ([]Taint, error) {
	if err := a.Nodes.ReplaceTaints(r.ctx(), r.caller(), r.name(), wantedTaints(given), r.deletePods); err != nil {
		return nil, err
	}
	return a.getTaints(r)
}

func (a *API) previewTaints(r request, given []Taint) (List[Victim], error) {
	victims, err := a.Query.PreviewTaints(r.caller(), r.name(), wantedTaints(given))
	return wholeList(victims, victimOf), err
}

func (b BulkRequest) bulk() nodes.Bulk {
	return nodes.Bulk{
		Nodes: b.Nodes, Action: b.Action, Reason: b.Reason, KeepNode: b.KeepNode,
		Edit: nodes.Edit{Labels: b.Labels, AddTaints: each(b.AddTaints, Taint.core), RemoveTaints: each(b.RemoveTaints, Taint.core)},
	}
}

func bulkResultOf(result nodes.Result) BulkResult {
	if result.Err == nil {
		return BulkResult{Node: result.Node, OK: true, NotFound: result.NotFound}
	}
	cause := fault.From(result.Err)
	return BulkResult{Node: result.Node, Code: &cause.Code, Detail: &cause.Message}
}

func (a *API) applyBulk(r request, body BulkRequest) (List[BulkResult], error) {
	warnings := map[string][]Reason{}
	if body.Action == nodes.Cordoning {
		for _, warning := range a.Query.CordonWarnings(r.caller(), lo.FromPtr(body.KeepNode), body.Nodes...) {
			warnings[warning.Object.Name] = append(warnings[warning.Object.Name], reasonOf(warning))
		}
	}
	bulk := body.bulk()
	bulk.Consent = r.deletePods
	results, err := a.Nodes.ApplyBulk(r.ctx(), r.caller(), bulk)
	return wholeList(results, func(result nodes.Result) BulkResult {
		answer := bulkResultOf(result)
		answer.Warnings = warnings[result.Node]
		return answer
	}), err
}

func (a *API) previewBulk(r request, body BulkRequest) (List[Victim], error) {
	victims, err := a.Query.PreviewBulk(r.caller(), body.bulk())
	return wholeList(victims, victimOf), err
}
