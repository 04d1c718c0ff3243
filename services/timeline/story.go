package timeline

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// Story is what a row comes to. It has only what its entries say.
type Story struct {
	// Lead is the entry that matters most.
	Lead Entry
	// By is the program that has caused the lead, if that is known. A story of pods alone has one only if it caused all.
	By string
	// Pods counts the disrupted pods by kind, such as "12 pods evicted".
	Pods []string
	// Out is how long the node was cordoned, not Ready or under pressure. It is zero unless the row has both ends, and both were seen.
	Out time.Duration
}

// leadKinds has those first that say most about a story.
var leadKinds = []Kind{
	MaintenanceStarted, NodeRemoved, Rebooted, Upgraded, NodeAdded, DrainEnded, DrainStarted, Pressure, NodeNotReady, Cordoned,
	ShutDown, Evicted, Deleted, Preempted, OOMKilled, Uncordoned, NodeReady,
}

var participles = map[Kind]string{Evicted: "evicted", Preempted: "preempted", ShutDown: "shut down", Deleted: "deleted", OOMKilled: "killed for lack of memory"}

// Story sums the row up.
func (r Row) Story() Story {
	story := Story{Lead: r[0], Out: r.timeOut()}
	for _, kind := range slices.Backward(leadKinds) {
		if entry, found := lo.Find(r, func(e Entry) bool { return e.Kind == kind }); found {
			story.Lead = entry
		}
	}
	story.By = lo.FromPtr(story.Lead.Cause).By
	if story.Lead.Pod != "" && lo.SomeBy(r, func(e Entry) bool { return e.Pod != "" && lo.FromPtr(e.Cause).By != story.By }) {
		story.By = ""
	}
	for _, kind := range PodDisruptions {
		pods := lo.Uniq(lo.FilterMap(r, func(e Entry, _ int) (string, bool) { return e.Namespace + "/" + e.Pod, e.Kind == kind }))
		if len(pods) > 0 {
			story.Pods = append(story.Pods, phrase.Count(len(pods), "pod")+" "+participles[kind])
		}
	}
	return story
}

func (r Row) timeOut() time.Duration {
	var left, returned time.Time
	for _, pair := range [][]Kind{{Cordoned, Uncordoned}, {NodeNotReady, NodeReady}, {Pressure, PressureEnded}} {
		changes := lo.Filter(r, func(e Entry, _ int) bool { return slices.Contains(pair, e.Kind) })
		if len(changes) == 0 {
			continue
		}
		newest, oldest := changes[0], changes[len(changes)-1]
		isBalanced := 2*lo.CountBy(changes, func(e Entry) bool { return e.Kind == pair[0] }) == len(changes)
		if !isBalanced || newest.Kind != pair[1] || oldest.Kind != pair[0] || newest.AfterGap || oldest.AfterGap {
			return 0
		}
		if left.IsZero() || oldest.Time.Before(left) {
			left = oldest.Time
		}
		returned = later(returned, newest.Time)
	}
	return returned.Sub(left)
}

var verbs = map[Kind]string{NodeRemoved: "deleted", Rebooted: "rebooted", Cordoned: "cordoned"}

// Around returns the words before and after the name of the story's node. The latter have no full stop.
func (s Story) Around() (before, after string) {
	switch {
	case s.Lead.Pod != "":
		return "On", ""
	case s.By != "" && verbs[s.Lead.Kind] != "":
		return s.By + " " + verbs[s.Lead.Kind], ""
	case s.Lead.Kind == NodeNotReady:
		return "", "stopped being Ready"
	}
	return "", strings.TrimSuffix(s.Lead.What.String(), ".")
}
