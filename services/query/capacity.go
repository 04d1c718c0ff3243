package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/cluster/devices"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

// CapacityQuery asks the capacity page's questions. Any field may be empty.
type CapacityQuery struct {
	GroupBy string `schema:"groupBy"`
	// Lose is a label selector of nodes to imagine gone.
	Lose string `schema:"lose"`
	// CPU, Memory and Resources are a pod's size, to be fitted on the nodes that On selects.
	CPU       string `schema:"cpu"`
	Memory    string `schema:"memory"`
	Resources string `schema:"resources"`
	On        string `schema:"on"`
	// Tolerates lists the taints that the pod tolerates.
	Tolerates string           `schema:"tolerates"`
	WasteBy   capacity.WasteBy `schema:"wasteBy"`
}

// Capacity is the answer. Loss and Room are nil unless asked for.
type Capacity struct {
	Totals     *capacity.Totals
	Groups     []capacity.Group
	Namespaces []*capacity.Namespace
	Waste      capacity.WasteReport
	// UsageHint says why pods are not measured, if the reason is known.
	UsageHint  string
	OwnerLabel string
	Stranded   []capacity.Stranded
	Devices    devices.Inventory
	Pending    []*cluster.Pod
	// OtherPending counts the pods of other tenants, which Pending leaves out.
	OtherPending int
	Loss         *plan.Loss
	Room         *Room
}

// Room is how many more pods of a size fit.
type Room struct {
	plan.Room
	Size capacity.PodSize
	// MatchingNodes counts those that the selector matches, whether or not they take pods.
	MatchingNodes int
	// Warnings say why the count may not answer the question that was meant.
	Warnings []string
}

// Capacity sums the cluster up. For a bad question it returns the error with the parts that it could answer.
func (s *Service) Capacity(ctx context.Context, caller access.Caller, q CapacityQuery) (*Capacity, error) {
	view := s.from.Model.View()
	nodes := view.Nodes
	readings := s.from.Usage.Readings()
	sees, pending := caller.Scope.Namespaces.Matcher(), s.from.Model.Unscheduled()
	c := &Capacity{Totals: s.summaryOfAll(nodes, readings).totals, Pending: cluster.PodsIn(pending, sees)}
	// The namespaces and the waste each read every pod, so they are summed side by side.
	var summing sync.WaitGroup
	defer summing.Wait()
	summing.Go(func() { c.Namespaces = capacity.Fold(capacity.ByNamespace(view.PodsOnNodes, nil), sees) })
	c.OtherPending = len(pending) - len(c.Pending)
	c.Stranded, c.Devices = capacity.SumStranded(nodes), narrow(caller, devices.Count(s.from.Model, nodes, true))
	c.UsageHint, c.OwnerLabel = cmp.Or(readings.Hint, readings.PodHint, s.from.Averages.Hint()), s.from.Model.OwnerLabel()
	err := fault.CheckChoice("wasteBy", q.WasteBy, capacity.WasteGroupings)
	if err != nil {
		return c, err
	}
	sources := capacity.WasteSources{
		Pods: view.PodsOnNodes, Allocatable: c.Totals.Allocatable(), AverageOf: s.from.Averages.Of, OwnerOf: s.from.Model.OwnerNameOf, Sees: sees,
	}
	summing.Go(func() { c.Waste = capacity.SumWaste(sources, cmp.Or(q.WasteBy, capacity.WasteByNamespace)) })
	if c.Groups, err = capacity.GroupBy(nodes, q.GroupBy, readings); err != nil {
		return c, err
	}
	if c.Loss, err = s.loss(ctx, caller, q.Lose); err != nil {
		return c, err
	}
	c.Room, err = s.room(q)
	return c, err
}

func (s *Service) loss(ctx context.Context, caller access.Caller, text string) (*plan.Loss, error) {
	selector, err := cluster.ParseSelector("selector of lost nodes", text)
	if err != nil {
		return nil, err
	}
	if selector.Empty() {
		return nil, nil
	}
	loss := plan.NewPlannerContext(ctx, s.from.Model).Lose(selector)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if len(loss.Nodes) == 0 {
		return nil, fault.New(fault.Invalid, "no-nodes", "No node matches %q, so there is nothing to lose.", text)
	}
	return narrow(caller, loss), nil
}

func (s *Service) room(q CapacityQuery) (*Room, error) {
	size, sizeErr := capacity.ParsePodSize(q.CPU, q.Memory, q.Resources)
	selector, selectorErr := cluster.ParseSelector("node selector", q.On)
	tolerations, taintsErr := capacity.ParseTolerations(q.Tolerates)
	if err := cmp.Or(sizeErr, selectorErr, taintsErr); err != nil || !size.Given() {
		return nil, err
	}
	planner := plan.NewPlanner(s.from.Model)
	matching := lo.Filter(planner.Nodes(), func(node *cluster.Node, _ int) bool { return selector.Matches(labels.Set(node.Labels)) })
	free := devices.NewCounter(s.from.Model).Free
	asked := scheduling.RoomQuestion{Requests: size.Requests, Selector: selector, Tolerations: tolerations}
	smallest := asked
	smallest.Requests = size.Requests.Min(allocation.Amounts{})
	room := &Room{Room: planner.RoomFor(asked, free), Size: size, MatchingNodes: len(matching), Warnings: size.Doubts(matching)}
	switch {
	case len(matching) == 0 && !selector.Empty():
		room.Warnings = append(room.Warnings, fmt.Sprintf("No node matches %q.", phrase.Clip(q.On, 200)))
	case len(matching) > 0 && planner.RoomFor(smallest, free).Nodes == 0:
		room.Warnings = append(room.Warnings, "Each of these nodes is not Ready, cordoned, tainted or at its limit of pods, so it takes no pod of any size.")
	default:
		room.Warnings = append(room.Warnings, s.resourcesNotOffered(size, matching)...)
	}
	return room, nil
}

func (s *Service) resourcesNotOffered(size capacity.PodSize, nodes []*cluster.Node) (warnings []string) {
	for _, name := range size.Others() {
		isStock := func(stock devices.Stock) bool { return stock.Resource == name }
		offers := func(node *cluster.Node) bool { return node.Allocatable.Get(name) > 0 }
		if !slices.ContainsFunc(nodes, offers) && !slices.ContainsFunc(devices.Count(s.from.Model, nodes, false).Stocks, isStock) {
			warnings = append(warnings, fmt.Sprintf("None of these nodes offers %s.", name))
		}
	}
	return warnings
}
