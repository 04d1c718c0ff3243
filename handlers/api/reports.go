package api

import (
	"io"
	"time"

	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
	"github.com/nodeyard/nodeyard/services/query"
)

// Capacity answers the capacity page's questions. Loss and Room are null unless asked for.
type Capacity struct {
	Groups     []Group     `json:"groups"`
	Namespaces []Namespace `json:"namespaces"`
	// Waste has at most the first 5,000 of WasteRows.
	Waste     []Waste    `json:"waste"`
	WasteRows int        `json:"wasteRows"`
	Stranded  []Stranded `json:"stranded"`
	Devices   []Devices  `json:"devices"`
	Pending   []Pod      `json:"pending"`
	// OtherPending counts the pods of other tenants, which Pending leaves out.
	OtherPending int   `json:"otherPending"`
	Loss         *Loss `json:"loss"`
	Room         *Room `json:"room"`
}

// Group is the nodes that share a label's value.
type Group struct {
	Name          string `json:"name"`
	LabelSelector string `json:"labelSelector"`
	Totals
}

// Loss is what follows if some nodes vanish. Estimated counts the moved pods whose fit is not proved.
type Loss struct {
	Nodes     int          `json:"nodes"`
	Moved     int          `json:"moved"`
	Stranded  []PlannedPod `json:"stranded"`
	Lost      []PlannedPod `json:"lost"`
	Unknown   []PlannedPod `json:"unknown"`
	Estimated int          `json:"estimated"`
	// EstimatedStranded counts the stranded pods that are not proved to fit nowhere.
	EstimatedStranded int      `json:"estimatedStranded"`
	Warnings          []Reason `json:"warnings"`
	// OtherPods counts the pods of other tenants, which the three lists leave out.
	OtherPods OtherLosses `json:"otherPods"`
}

// OtherLosses counts the pods of other tenants in a Loss.
type OtherLosses struct {
	Stranded int `json:"stranded"`
	Lost     int `json:"lost"`
	Unknown  int `json:"unknown"`
}

// Room is how many more pods of a size fit, on how many nodes.
type Room struct {
	Pods  int `json:"pods"`
	Nodes int `json:"nodes"`
	// Requests is the size as it was understood.
	Requests      Amounts  `json:"requests"`
	MatchingNodes int      `json:"matchingNodes"`
	Warnings      []string `json:"warnings"`
	// ByNode has those with most room first.
	ByNode []scheduling.NodeRoom `json:"byNode"`
}

// AuditEntry is one record of the audit log.
type AuditEntry struct {
	Cluster string        `json:"cluster"`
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
	found, err := a.Query.Capacity(r.ctx(), r.caller(), params.Query[query.CapacityQuery](r))
	if err != nil {
		return Capacity{}, err
	}
	answer := Capacity{
		Groups:     each(found.Groups, func(g capacity.Group) Group { return Group{g.Name, g.Selector, totalsOf(g.Totals)} }),
		Namespaces: each(found.Namespaces, namespaceOf), Pending: each(found.Pending, podOf), OtherPending: found.OtherPending,
		Waste: each(atMostAList(found.Waste.Rows), wasteOf), WasteRows: len(found.Waste.Rows),
		Stranded: each(found.Stranded, strandedOf), Devices: each(found.Devices.Stocks, devicesOf),
	}
	if room := found.Room; room != nil {
		answer.Room = &Room{room.Pods, room.Nodes, amountsOf(room.Size.Requests), room.MatchingNodes, each(room.Warnings, same), each(atMostAList(room.ByNode), same)}
	}
	if l := found.Loss; l != nil {
		answer.Loss = &Loss{
			Nodes: len(l.Nodes), Moved: l.Moved, Estimated: l.Estimated, EstimatedStranded: l.EstimatedStranded, Warnings: each(l.Warnings, reasonOf),
			Stranded: each(l.Stranded, plannedPodOf), Lost: each(l.Lost, plannedPodOf), Unknown: each(l.Unsure, plannedPodOf),
			OtherPods: OtherLosses{l.Others.Stranded, l.Others.Lost, l.Others.Unsure},
		}
	}
	return answer, nil
}

func (a *API) listAudit(r request) (List[AuditEntry], error) {
	page, err := askedPage(r)
	if err != nil {
		return List[AuditEntry]{}, err
	}
	shown, total, err := a.Query.AuditEntries(r.ctx(), r.caller(), params.Query[query.AuditQuery](r), page)
	cluster := a.Query.Status(r.caller()).Cluster
	entries := each(shown, func(e *audit.Entry) AuditEntry {
		return AuditEntry{cluster, e.Time, e.Actor, e.Action, e.Target, e.Reason, e.Outcome, e.Detail, e.Count}
	})
	return List[AuditEntry]{Items: entries, Total: total}, err
}

func (a *API) backUp(r request, _ ignoredBody) (binaryFile, error) {
	write := func(to io.Writer) error { return a.Query.Backup(r.ctx(), r.caller(), to) }
	return binaryFile{name: "nodeyard.backup", timeout: query.BackupTimeout, write: write}, nil
}
