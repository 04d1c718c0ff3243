package api

import (
	"io"
	"time"

	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/audit"
	"github.com/nodeyard/nodeyard/services/capacity"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/query"
)

// Capacity answers the capacity page's questions. Loss and Room are null unless asked for.
type Capacity struct {
	Groups     []Group     `json:"groups"`
	Namespaces []Namespace `json:"namespaces"`
	Pending    []Pod       `json:"pending"`
	Loss       *Loss       `json:"loss"`
	Room       *Room       `json:"room"`
}

// Group is the nodes that share a label's value.
type Group struct {
	Name          string `json:"name"`
	LabelSelector string `json:"labelSelector"`
	Totals
}

// Loss is what follows if some nodes vanish. Estimated counts those of the moved pods whose fit is not proved.
type Loss struct {
	Nodes     int          `json:"nodes"`
	Moved     int          `json:"moved"`
	Stranded  []PlannedPod `json:"stranded"`
	Lost      []PlannedPod `json:"lost"`
	Unknown   []PlannedPod `json:"unknown"`
	Estimated int          `json:"estimated"`
	Warnings  []Reason     `json:"warnings"`
}

// Room is how many more pods of a size fit, on how many nodes.
type Room struct {
	Pods  int `json:"pods"`
	Nodes int `json:"nodes"`
	// Requests is the size as it was understood.
	Requests      Amounts  `json:"requests"`
	MatchingNodes int      `json:"matchingNodes"`
	Warnings      []string `json:"warnings"`
}

// Workload is where a workload's pods run, and the ids of the drains that move or moved them.
type Workload struct {
	Namespace       string             `json:"namespace"`
	Name            string             `json:"name"`
	Pods            []Pod              `json:"pods"`
	Drains          []string           `json:"drains"`
	NextMaintenance *PlannedDisruption `json:"nextMaintenance"`
}

// PlannedDisruption is the first node of a workload's pods that a maintenance has yet to take.
type PlannedDisruption struct {
	Maintenance string `json:"maintenance"`
	Node        string `json:"node"`
	// ExpectedStart is null while the maintenance waits for a person.
	ExpectedStart *time.Time `json:"expectedStart"`
	// Pods counts those on that node, and LaterPods those on nodes that come later.
	Pods      int `json:"pods"`
	LaterPods int `json:"laterPods"`
}

// AuditEntry is one record of the audit log.
type AuditEntry struct {
	Time    time.Time     `json:"time"`
	Actor   string        `json:"actor"`
	Action  string        `json:"action"`
	Target  string        `json:"target"`
	Reason  string        `json:"reason"`
	Outcome audit.Outcome `json:"outcome"`
	Detail  string        `json:"detail"`
	Count   int           `json:"count"`
}

func (a *API) getCapacity(r request) (Capacity, error) {
	found, err := a.Query.Capacity(r.ctx(), r.caller(), params.CapacityQuery(r))
	if err != nil {
		return Capacity{}, err
	}
	answer := Capacity{
		Groups:     each(found.Groups, func(g capacity.Group) Group { return Group{g.Name, g.Selector, totalsOf(g.Totals)} }),
		Namespaces: each(found.Namespaces, namespaceOf), Pending: each(found.Pending, podOf),
	}
	if room := found.Room; room != nil {
		answer.Room = &Room{room.Pods, room.Nodes, amountsOf(room.Size.Requests), room.MatchingNodes, each(room.Warnings, same)}
	}
	if l := found.Loss; l != nil {
		answer.Loss = &Loss{
			Nodes: len(l.Nodes), Moved: l.Moved, Estimated: l.Estimated, Warnings: each(l.Warnings, reasonOf),
			Stranded: each(l.Stranded, plannedPodOf), Lost: each(l.Lost, plannedPodOf), Unknown: each(l.Unsure, plannedPodOf),
		}
	}
	return answer, nil
}

func (a *API) listWorkloads(r request) (List[Workload], error) {
	found, err := a.Query.Workloads(r.ctx(), r.caller(), params.WorkloadQuery(r))
	if err != nil {
		return List[Workload]{}, err
	}
	return pageOf(r, found, func(w *query.Workload) Workload {
		out := Workload{Namespace: w.Namespace, Name: w.Name, Pods: each(w.Pods, podOf), Drains: each(w.Drains, func(d *drain.Summary) string { return d.ID })}
		if next := w.NextMaintenance; next != nil {
			out.NextMaintenance = &PlannedDisruption{next.Maintenance.ID, next.Node, timeOrNull(next.Starts), next.Pods, next.LaterPods}
		}
		return out
	})
}

func (a *API) listAudit(r request) (List[AuditEntry], error) {
	page, err := askedPage(r)
	if err != nil {
		return List[AuditEntry]{}, err
	}
	shown, total, err := a.Query.AuditEntries(r.ctx(), r.caller(), r.QueryParam("q"), page)
	entries := each(shown, func(e *audit.Entry) AuditEntry {
		return AuditEntry{e.Time, e.Actor, e.Action, e.Target, e.Reason, e.Outcome, e.Detail, e.Count}
	})
	return List[AuditEntry]{Items: entries, Total: total}, err
}

func (a *API) backUp(r request, _ ignoredBody) (binaryFile, error) {
	write := func(to io.Writer) error { return a.Query.Backup(r.ctx(), r.caller(), to) }
	return binaryFile{name: "nodeyard.backup", timeout: query.BackupTimeout, write: write}, nil
}
