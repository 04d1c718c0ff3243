package timeline

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
)

// This file finds causes in Kubernetes' Events. They only explain what has been observed, since anyone can write one.

const (
	// A program writes its Event a moment after its request.
	eventFollowsWithin = 3 * time.Second
	// An autoscaler may retry an eviction for some minutes after its Event.
	podEventExplainsFor = 5 * time.Minute
)

// findEvent returns the latest of a node's Events, which come newest first, of the table's first kind that has a meaning.
func findEvent(events []cluster.Event, means neighbours.Meaning, since time.Time) (cluster.Event, *neighbours.Program) {
	for _, program := range neighbours.Programs {
		for _, known := range program.Events {
			event, found := lo.Find(events, func(e cluster.Event) bool { return e.Time.After(since) && known.Matches(e.Reason, "", e.Source) })
			if found && known.Means == means {
				return event, program
			}
		}
	}
	return cluster.Event{}, nil
}

func causeOfNodeEvent(event cluster.Event, program *neighbours.Program) *Cause {
	if program == nil {
		return nil
	}
	return &Cause{By: program.Name, Evidence: msgHadEvent.With(phrase.Text(event.Reason)), Quote: phrase.Clip(event.Message, maxQuoteLength)}
}

func removalByEvent(events []cluster.Event, removed time.Time) *Cause {
	since := removed.Add(-eventExplainsFor)
	calledOff, _ := findEvent(events, neighbours.CallsOffRemoval, since)
	return causeOfNodeEvent(findEvent(events, neighbours.RemovesNode, later(since, calledOff.Time)))
}

// uncordonByRemover is for a write that has lifted the cordon together with a program's taint. That program has given up a removal.
func (s Sources) uncordonByRemover(c nodeChange, seen time.Time) *Cause {
	taint := neighbours.FindRemovalTaint(lo.Without(c.before.Taints, c.after.Taints...)...)
	if taint == nil || taint.Tentative || c.afterGap {
		return nil
	}
	cause := &Cause{By: taint.Program.Name, Evidence: msgLiftedWithTaint.With(phrase.Text(taint.Key))}
	events, _ := s.Model.NodeEvents(c.node.Name) // Without them, the write is evidence enough.
	if told := causeOfNodeEvent(findEvent(events, neighbours.CallsOffRemoval, seen.Add(-time.Minute))); told != nil && told.By == cause.By {
		cause.Evidence, cause.Quote = phrase.Join(cause.Evidence, told.Evidence), told.Quote
	}
	return cause
}

// eventsOf leaves out those of an earlier or a later node of the same name.
func (s Sources) eventsOf(node DeletedNode) ([]cluster.Event, error) {
	events, err := s.Model.NodeEvents(node.Node.Name)
	from, to := node.Node.CreationTimestamp.Time, node.Deleted.Add(settleFor)
	if successor := s.Model.Node(node.Node.Name); successor != nil && successor.CreationTimestamp.Time.Before(to) {
		to = successor.CreationTimestamp.Time
	}
	events = slices.DeleteFunc(events, func(e cluster.Event) bool { return e.Time.Before(from) || e.Time.After(to) })
	return events[:min(len(events), maxKeptEvents)], err
}

// removalByPodEvent is nil if no program has said that it removes the pod.
func removalByPodEvent(model *cluster.Model, pod *cluster.Pod, seen time.Time) *Cause {
	event, found := model.LatestPodEvent(pod.Namespace, pod.UID, neighbours.RemovesPod)
	if !found || seen.Sub(event.Time) > podEventExplainsFor {
		return nil
	}
	return &Cause{
		By: event.Program.Name, Evidence: msgPodHadEvent.With(phrase.Text(event.Reason)),
		Quote: phrase.Clip(event.Message, maxQuoteLength), QuotesOwnNamespace: true,
	}
}
