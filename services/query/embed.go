package query

import (
	"context"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/devices"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/store"
)

// nodeSet is the nodes that have a name and match a label selector. An empty field leaves no node out.
type nodeSet struct{ name, selector string }

func (n nodeSet) isAll() bool { return n == nodeSet{} }

// in lists the set's nodes by name, and none if the selector doesn't parse. Don't change the slice.
func (n nodeSet) in(model *cluster.Model) []*cluster.Node {
	if n.isAll() {
		return model.Nodes()
	}
	selector, err := labels.Parse(n.selector)
	if err != nil {
		return nil
	}
	var candidates []*cluster.Node
	if n.name == "" {
		candidates = model.Nodes()
	} else if node := model.Node(n.name); node != nil {
		candidates = []*cluster.Node{node}
	}
	return lo.Filter(candidates, func(node *cluster.Node, _ int) bool { return selector.Matches(labels.Set(node.Labels)) })
}

// EmbedReader is all that an embed link can read: a method for each view, limited to the link's nodes or its namespace.
type EmbedReader struct {
	service *Service
	spec    embeds.Spec
	holder  access.Caller
	nodes   nodeSet
}

// Embed returns the reader for whoever holds a link with the spec.
func (s *Service) Embed(spec embeds.Spec) EmbedReader {
	return EmbedReader{service: s, spec: spec, holder: spec.Caller(), nodes: nodeSet{spec.Node, spec.LabelSelector}}
}

func (r EmbedReader) visibleNodes() []*cluster.Node { return r.nodes.in(r.service.from.Model) }

// SelectsNoNode reports whether the link has a label selector that no node matches.
func (r EmbedReader) SelectsNoNode() bool {
	return r.spec.LabelSelector != "" && len(r.visibleNodes()) == 0
}

// Nodes lists the link's nodes that match.
func (r EmbedReader) Nodes(q NodeQuery) (*Listing, error) {
	return r.service.listing(r.holder, r.visibleNodes(), q)
}

// Node reports a node that the link's selector leaves out like one that doesn't exist.
func (r EmbedReader) Node() (*NodeDetail, error) {
	if len(r.visibleNodes()) == 0 {
		return nil, cluster.NoSuchNode(r.spec.Node)
	}
	return r.service.Node(r.holder, r.spec.Node)
}

// Devices counts the devices of the link's nodes. Devices that belong to no one node count only if the link has all nodes.
func (r EmbedReader) Devices() devices.Inventory {
	return narrow(r.holder, devices.Count(r.service.from.Model, r.visibleNodes(), r.nodes.isAll()))
}

// Drains includes the drains of deleted nodes only if the link has all nodes.
func (r EmbedReader) Drains(ctx context.Context, page Page) (summaries []*drain.Summary, total int, err error) {
	names := lo.KeyBy(r.visibleNodes(), func(node *cluster.Node) string { return node.Name })
	headings := r.service.from.Drains.Headings(func(d store.Heading) bool { return r.nodes.isAll() || names[d.Subject] != nil })
	return r.service.pageOfDrains(ctx, r.holder, headings, page)
}

// Workloads reports on the workloads in the link's namespace.
func (r EmbedReader) Workloads(ctx context.Context, page Page) (reports []WorkloadReport, total int, err error) {
	return r.service.WorkloadReports(ctx, r.holder, WorkloadQuery{Namespace: r.spec.Namespace, PodSelector: r.spec.PodSelector}, page)
}

// Changes announces no change to a node that the link leaves out.
func (r EmbedReader) Changes() Stream[string] { return r.service.changesTo(r.nodes) }
