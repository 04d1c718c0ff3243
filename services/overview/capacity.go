package overview

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/allocation"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/fault"
	"github.com/nodeyard/nodeyard/services/plan"
)

// CapacityQuery asks the capacity page's questions. Any field may be empty.
type CapacityQuery struct {
	GroupBy string
	// Lose is a label selector of nodes to imagine gone.
	Lose string
	// CPU and Memory are a pod's size, to be fitted on the nodes that On selects.
	CPU, Memory, On string
}

// Capacity is the answer. Loss and Room are nil unless asked for.
type Capacity struct {
	Totals     *Totals
	Groups     []Group
	Namespaces []*Namespace
	Pending    []*cluster.Pod
	Loss       *plan.Loss
	Room       *plan.Room
}

// Capacity sums the cluster up. With an error it still returns the parts that it could answer.
func (s *Service) Capacity(q CapacityQuery) (*Capacity, error) {
	listing, err := s.List(Query{}, labels.Everything())
	if err != nil {
		return nil, err
	}
	c := &Capacity{Totals: listing.Totals, Namespaces: byNamespace(listing.Rows, nil), Pending: s.model.Unscheduled()}
	if c.Groups, err = GroupBy(listing.Rows, q.GroupBy); err != nil {
		return c, err
	}
	if c.Loss, err = s.loss(q.Lose); err != nil {
		return c, err
	}
	c.Room, err = s.room(q)
	return c, err
}

func (s *Service) loss(text string) (loss *plan.Loss, err error) {
	selector, err := cluster.ParseSelector("selector of lost nodes", text)
	if err != nil || selector.Empty() {
		return nil, err
	}
	if loss = plan.NewWorld(s.model).Lose(selector); len(loss.Nodes) == 0 {
		return nil, fault.New(fault.Invalid, "no-nodes", "No node matches %q, so there is nothing to lose.", text)
	}
	return loss, nil
}

// A long exponent would keep the quantity parser busy for minutes.
var plainQuantity = regexp.MustCompile(`^[0-9.]{1,20}([A-Za-z]{0,2}|[eE][0-9]{1,2})$`)

func (s *Service) room(q CapacityQuery) (room *plan.Room, err error) {
	size := corev1.ResourceList{}
	for name, text := range map[corev1.ResourceName]string{corev1.ResourceCPU: q.CPU, corev1.ResourceMemory: q.Memory} {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		valid := plainQuantity.MatchString(text)
		if valid {
			size[name], err = resource.ParseQuantity(text)
		}
		if !valid || err != nil {
			return nil, fault.New(fault.Invalid, "bad-quantity", "%q is not an amount of %s. Write it as in a manifest, such as 500m or 2Gi.", fault.Clip(text, 64), allocation.Title(name))
		}
	}
	selector, err := cluster.ParseSelector("node selector", q.On)
	if err != nil || len(size) == 0 {
		return nil, err
	}
	return new(plan.NewWorld(s.model).RoomFor(allocation.FromList(size), selector)), nil
}
