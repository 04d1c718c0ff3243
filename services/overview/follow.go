package overview

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/change"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/usage"
)

const notifyGap = time.Second

// Interest is the nodes that a page shows: one, or all in a scope.
type Interest struct {
	Node  string
	Scope labels.Selector
}

// sight is enough to tell whether a page would differ. All of it is immutable, so pointers are compared.
type sight struct {
	synced, stale bool
	readings      *usage.Readings
	nodes         []nodeSight
}

type nodeSight struct {
	node    *cluster.Node
	drain   *drain.Summary
	outlook Outlook
	disks   usage.Disks
}

// Follow calls notify at once, and then whenever something of interest has
// changed, at most once a second. Changes outside the interest make no sound.
func (s *Service) Follow(ctx context.Context, interest Interest, notify func() error) error {
	everything := interest.Node == "" && interest.Scope.Empty()
	var last *sight
	for {
		model, readings := s.model.Changes().Changed(), s.usage.Changes().Changed()
		drains, others := s.drains.Changes().Changed(), s.changes.Changed()
		disks := s.disks.Changes().Changed()
		var now *sight
		if !everything {
			now = s.look(interest)
		}
		if last == nil || !now.equal(last) {
			if err := notify(); err != nil {
				return err
			}
		}
		last = now
		change.Pause(ctx, notifyGap)
		select {
		case <-model:
		case <-readings:
		case <-drains:
		case <-disks:
		case <-others:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Service) look(interest Interest) *sight {
	freshness := s.model.Freshness()
	now := &sight{synced: freshness.Synced, stale: freshness.Stale, readings: s.usage.Readings()}
	nodes := []*cluster.Node{s.model.Node(interest.Node)}
	if interest.Node == "" {
		nodes = s.model.Nodes()
	}
	for _, node := range nodes {
		if node != nil && interest.Scope.Matches(labels.Set(node.Labels)) {
			now.nodes = append(now.nodes, nodeSight{node, s.drains.RunningOn(node.Name), (*s.outlooks.Load())[node.Name], s.disks.Of(node.Name)})
		}
	}
	return now
}

func (s *sight) equal(other *sight) bool {
	return s.synced == other.synced && s.stale == other.stale && s.readings == other.readings && slices.Equal(s.nodes, other.nodes)
}
