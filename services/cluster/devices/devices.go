// Package devices counts GPUs and other devices, whether a device plugin or a DRA driver offers them. It is pure.
package devices

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Stock is the devices of one resource and model.
type Stock struct {
	// Resource is the name that pods request, or else the name of the DRA driver. Model may be empty.
	Resource corev1.ResourceName
	Model    string
	// Free includes the Unschedulable ones, which are tainted, or on a node that is cordoned or not Ready.
	Total, Free, Unschedulable int64
	// LargestFree is the most that are free on one schedulable node, which is LargestOn.
	LargestFree int64
	LargestOn   string
	Nodes       int
	// Holders have the most first.
	Holders []Holder
}

// Holder is a workload that has devices.
type Holder struct {
	// Workload is Kind/name. Both are empty for the sum of other tenants.
	Namespace, Workload string
	Count               int64
}

const claimPrefix = "ResourceClaim/"

// IsClaim reports whether the holder is a claim that no pod uses.
func (h Holder) IsClaim() bool { return strings.HasPrefix(h.Workload, claimPrefix) }

// Inventory is the devices of some nodes.
type Inventory struct {
	// Stocks are by resource and model.
	Stocks []Stock
	// Unreadable lists the resources of DRA that Nodeyard may not list. Its devices are then left out.
	Unreadable []cluster.Resource
}

// Count sums the devices of some nodes. With shared, it adds those that belong to no one node.
func Count(model *cluster.Model, nodes []*cluster.Node, shared bool) Inventory {
	counter, sums := NewCounter(model), map[kind]*sum{}
	add := func(node *cluster.Node, blocks map[kind]*block) {
		for k, b := range blocks {
			if sums[k] == nil {
				sums[k] = &sum{Stock: Stock{Resource: k.resource, Model: k.model}, held: map[holderName]int64{}}
			}
			sums[k].add(node, b)
		}
	}
	for _, node := range nodes {
		add(node, counter.blocksOn(node))
	}
	if shared {
		add(nil, counter.draBlocks(nil))
	}
	inventory := Inventory{Unreadable: counter.unreadable}
	for s := range maps.Values(sums) {
		inventory.Stocks = append(inventory.Stocks, s.finish())
	}
	slices.SortFunc(inventory.Stocks, func(a, b Stock) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Model, b.Model))
	})
	return inventory
}

type sum struct {
	Stock
	held map[holderName]int64
}

// add takes a nil node for the devices that several can reach.
func (s *sum) add(node *cluster.Node, b *block) {
	usable := b.usable()
	if node != nil && (!node.Ready() || node.Cordoned()) {
		usable = 0
	}
	s.Total += b.total
	s.Free += b.free()
	s.Unschedulable += b.free() - usable
	for name, count := range b.held {
		s.held[name] += count
	}
	if node == nil {
		return
	}
	s.Nodes++
	if usable > s.LargestFree {
		s.LargestFree, s.LargestOn = usable, node.Name
	}
}

func (s *sum) finish() Stock {
	for name, count := range s.held {
		s.Holders = append(s.Holders, Holder{name.namespace, name.workload, count})
	}
	slices.SortFunc(s.Holders, func(a, b Holder) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload))
	})
	return s.Stock
}

// Narrow sums the holders in the namespaces that are not seen into a last one.
func (i Inventory) Narrow(sees func(namespace string) bool) Inventory {
	i.Stocks = slices.Clone(i.Stocks)
	for at := range i.Stocks {
		var shown []Holder
		var others Holder
		for _, holder := range i.Stocks[at].Holders {
			if sees(holder.Namespace) {
				shown = append(shown, holder)
			} else {
				others.Count += holder.Count
			}
		}
		if others.Count > 0 {
			shown = append(shown, others)
		}
		i.Stocks[at].Holders = shown
	}
	return i
}
