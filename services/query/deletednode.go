package query

import (
	"context"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/timeline"
)

// DeletedNode is a node as it was last seen, with its part of the timeline.
type DeletedNode struct {
	timeline.DeletedNode
	State *cluster.NodeState
	NodeTimeline
	// HasSuccessor is set if another node has its name now.
	HasSuccessor bool
}

// NodeTimeline is what a node's page shows of the timeline.
type NodeTimeline struct {
	Timeline   Excerpt
	ChartMarks []timeline.Mark
	// PredecessorRemoved is when an earlier node of the same name was deleted, or zero.
	PredecessorRemoved time.Time
}

func entriesOf(node string, lifetime timeline.Lifetime) timeline.Query {
	return timeline.Query{Node: node, From: lifetime.From, Before: lifetime.Before}
}

// nodeTimeline leaves out the ChartMarks.
func (s *Service) nodeTimeline(ctx context.Context, caller access.Caller, name string, lifetime timeline.Lifetime) NodeTimeline {
	return NodeTimeline{Timeline: s.excerpt(ctx, caller, entriesOf(name, lifetime), lifetime.Removal), PredecessorRemoved: lifetime.PredecessorRemoved}
}

// DeletedNode finds the node that had a name at a time, or with an empty one the last that had it. One that still exists is not found.
func (s *Service) DeletedNode(ctx context.Context, caller access.Caller, name, at string) (*DeletedNode, error) {
	moment, err := parseMoment("at", at, time.Now())
	if err != nil {
		return nil, err
	}
	last, lifetime, err := s.from.Timeline.DeletedNode(ctx, name, moment.First)
	if err != nil {
		return nil, err
	}
	if last == nil {
		return nil, cluster.NoSuchNode(phrase.Clip(name, 253))
	}
	found := &DeletedNode{DeletedNode: narrow(caller, *last), State: cluster.NewNodeState(last.Node), HasSuccessor: s.from.Model.Node(name) != nil}
	found.Events = s.visibleEvents(caller, last.Events)
	found.NodeTimeline = s.nodeTimeline(ctx, caller, name, lifetime)
	found.ChartMarks = s.marksOn(caller, entriesOf(name, lifetime), last.History)
	return found, nil
}
