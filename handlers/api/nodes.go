package api

import (
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/query"
)

// Totals sums a set of nodes.
type Totals struct {
	Nodes         int       `json:"nodes"`
	Ready         int       `json:"ready"`
	Cordoned      int       `json:"cordoned"`
	PodCount      int       `json:"podCount"`
	Resources     Resources `json:"resources"`
	Architectures []string  `json:"architectures"`
}

// Cluster is the totals, and how far they can be trusted.
type Cluster struct {
	Totals
	Name       string             `json:"name"`
	Stale      bool               `json:"stale"`
	StaleSince *time.Time         `json:"staleSince"`
	Problem    *string            `json:"problem"`
	Unreadable []cluster.Resource `json:"unreadable"`
	Store      Store              `json:"store"`
}

// Store is how far this replica's knowledge of Nodeyard's own store can be trusted.
type Store struct {
	// StaleSince is null while the replica follows the store.
	StaleSince        *time.Time `json:"staleSince"`
	UnreadableRecords int        `json:"unreadableRecords"`
	// Advice is what an admin should do about the store's space.
	Advice *string `json:"advice"`
}

func totalsOf(t *capacity.Totals) Totals {
	return Totals{t.Nodes, t.Ready, t.Cordoned, t.Pods, resourcesOf(t), t.Architectures()}
}

// reasoned is embedded in confirmed, where its Go name shows in the message about a mistyped reason.
type reasoned struct {
	Reason string `json:"reason"`
}

func (a *API) listNodes(r request) (List[Node], error) {
	listing, err := a.Query.Nodes(r.caller(), params.Query[query.NodeQuery](r))
	if err != nil {
		return List[Node]{}, err
	}
	shown, err := askedItems(r, listing.Nodes)
	return List[Node]{Items: each(listing.Rows(shown), nodeOf), Total: len(listing.Nodes)}, err
}

func (a *API) exportNodes(r request) (csvFile, error) {
	listing, err := a.Query.Nodes(r.caller(), params.Query[query.NodeQuery](r))
	if err != nil {
		return csvFile{}, err
	}
	return csvFile{"nodes.csv", listing.Sheet()}, nil
}

func (a *API) getCluster(r request) (Cluster, error) {
	listing, err := a.Query.Nodes(r.caller(), params.Query[query.NodeQuery](r))
	if err != nil {
		return Cluster{}, err
	}
	status := a.Query.Status(r.caller())
	freshness := status.Freshness
	return Cluster{
		Totals: totalsOf(listing.Summary.Totals), Name: status.Cluster, Stale: freshness.Stale, StaleSince: timeOrNull(freshness.Since),
		Problem: orNull(freshness.Problem), Unreadable: each(freshness.Unreadable, same),
		Store: Store{timeOrNull(status.Store.StaleSince), status.Store.Unreadable, orNull(status.Store.Advice)},
	}, nil
}

func (a *API) getNode(r request) (NodeDetail, error) {
	detail, err := a.Query.Node(r.caller(), r.name())
	if err != nil {
		return NodeDetail{}, err
	}
	node := detailOf(detail)
	if heartbeat := a.Query.LastHeartbeat(r.ctx(), r.caller(), detail.Node); heartbeat != nil {
		node.LastHeartbeat = timeOrNull(heartbeat.At)
	}
	return node, nil
}

func (a *API) listEvents(r request) (List[cluster.Event], error) {
	events, err := a.Query.NodeEvents(r.ctx(), r.caller(), r.name())
	if err != nil {
		return List[cluster.Event]{}, err
	}
	return pageOf(r, events, same)
}

func (a *API) cordon(r request, body nodes.CordonRequest) (CordonedNode, error) {
	warnings := a.Query.CordonWarnings(r.caller(), lo.FromPtr(body.KeepNode), r.name())
	node, err := a.nodeAfter(r, a.Nodes.Cordon(r.ctx(), r.caller(), r.name(), body))
	return CordonedNode{node, each(warnings, reasonOf)}, err
}

func (a *API) uncordon(r request, body reasoned) (Node, error) {
	return a.nodeAfter(r, a.Nodes.Uncordon(r.ctx(), r.caller(), r.name(), body.Reason))
}

func (a *API) markOutOfService(r request, body nodes.OutOfServiceRequest) (Node, error) {
	return a.nodeAfter(r, a.Nodes.MarkOutOfService(r.ctx(), r.caller(), r.name(), body))
}

func (a *API) returnToService(r request, body reasoned) (Node, error) {
	return a.nodeAfter(r, a.Nodes.ReturnToService(r.ctx(), r.caller(), r.name(), body.Reason))
}

func (a *API) evict(r request, eviction drain.Eviction) (Node, error) {
	eviction.TypedName = r.name() // A script has typed it into the address.
	return a.nodeAfter(r, a.Drains.Evict(r.ctx(), r.caller(), r.name(), eviction))
}

// nodeAfter answers a change with its error, or else with the node as it is now.
func (a *API) nodeAfter(r request, changeErr error) (Node, error) {
	if changeErr != nil {
		return Node{}, changeErr
	}
	row, err := a.Query.Row(r.caller(), r.name())
	if err != nil {
		return Node{}, err
	}
	return nodeOf(row), nil
}
