// Package timeline draws what has happened to nodes and pods.
package timeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/services/timeline"
	"github.com/nodeyard/nodeyard/views/ui"
)

// KindTitles names each kind of entry.
var KindTitles = map[timeline.Kind]string{
	timeline.NodeAdded: "Joined", timeline.NodeRemoved: "Node deleted", timeline.NodeReady: "Ready", timeline.NodeNotReady: "Not ready",
	timeline.Rebooted: "Rebooted", timeline.Upgraded: "Version changed", timeline.Cordoned: "Cordoned", timeline.Uncordoned: "Uncordoned",
	timeline.Tainted: "Tainted", timeline.Untainted: "Taint removed", timeline.Pressure: "Problem", timeline.PressureEnded: "Problem ended",
	timeline.Evicted: "Evicted", timeline.Preempted: "Preempted", timeline.ShutDown: "Shut down", timeline.Deleted: "Pod deleted", timeline.OOMKilled: "OOM-killed",
	timeline.DrainStarted: "Drain started", timeline.DrainEnded: "Drain ended",
	timeline.MaintenanceStarted: "Maintenance", timeline.MaintenanceEnded: "Maintenance ended", timeline.Gap: "Gap",
}

// A node reports these of itself, so they need no cause.
var selfReported = []timeline.Kind{timeline.NodeAdded, timeline.NodeReady, timeline.Pressure, timeline.PressureEnded, timeline.Gap}

// KindTone colours a kind of entry by how much harm it means.
func KindTone(kind timeline.Kind) string {
	switch {
	case kind.DisruptsNode():
		return "bad"
	case kind.DisruptsPod():
		return "warn"
	case kind == timeline.NodeReady || kind == timeline.NodeAdded:
		return "good"
	}
	return "muted"
}

type kindChoice struct{ Value, Title string }

// kindChoices ends with the chosen value if that is none of the usual ones.
func kindChoices(chosen string) []kindChoice {
	choices := []kindChoice{
		{"", "All kinds"},
		{timeline.JoinKinds(timeline.PodDisruptions, ","), "Disruptions of pods"},
		{timeline.JoinKinds(timeline.NodeDisruptions, ","), "Disruptions of nodes"},
	}
	for _, kind := range timeline.Kinds {
		choices = append(choices, kindChoice{string(kind), KindTitles[kind]})
	}
	if !slices.ContainsFunc(choices, func(c kindChoice) bool { return c.Value == chosen }) {
		choices = append(choices, kindChoice{chosen, phrase.Clip(chosen, 40)})
	}
	return choices
}

// rowID goes by the oldest entry, so that a row stays open while it grows.
func rowID(row timeline.Row) string { return "entry-" + strconv.FormatInt(row[len(row)-1].Number, 10) }

func nodePathOf(rows query.TimelineRows, e timeline.Entry) string {
	if rows.OfFormerNodes.Has(e.Number) {
		return ui.FormerNodePath(e.Node, e.Time)
	}
	return ui.NodePath(e.Node)
}

// describeOutcome ends a story's sentence.
func describeOutcome(ctx context.Context, story timeline.Story, mayGoOn bool) string {
	parts := story.Pods
	if ui.IsTenant(ctx) {
		parts = lo.Map(parts, func(count string, _ int) string { return count + " in your namespaces" })
	}
	if mayGoOn {
		parts = lo.Map(parts, func(count string, _ int) string { return "at least " + count })
	}
	if story.Out > 0 {
		parts = append(parts, lo.Ternary(story.Lead.Kind == timeline.Pressure, "over after ", "back after ")+ui.FormatDuration(max(story.Out, time.Second)))
	}
	if len(parts) == 0 {
		return "."
	}
	return ": " + strings.Join(parts, ", ") + "."
}

// workOf finds the drain and the maintenance that a row's entries name.
func workOf(row timeline.Row) (drain, maintenance string) {
	for _, e := range row {
		drain, maintenance = cmp.Or(drain, e.Drain), cmp.Or(maintenance, e.Maintenance)
	}
	return drain, maintenance
}

// repeatsEvidence reports whether the entry above, which is the older one, has shown the same cause.
func repeatsEvidence(row timeline.Row, at int) bool {
	return at+1 < len(row) && row[at+1].Cause != nil && *row[at+1].Cause == *row[at].Cause
}

type preset struct {
	Title string
	Query query.TimelineQuery
}

var presets = []preset{
	{"Everything", query.TimelineQuery{}},
	{"Last hour", query.TimelineQuery{Since: "1h"}},
	{"Last 24 hours", query.TimelineQuery{Since: "24h"}},
	{"Disrupted pods", query.TimelineQuery{Since: "7d", Kind: timeline.JoinKinds(timeline.PodDisruptions, ",")}},
	{"Reboots", query.TimelineQuery{Kind: string(timeline.Rebooted)}},
	{"Deleted nodes", query.TimelineQuery{Kind: string(timeline.NodeRemoved)}},
}

func olderPath(q query.TimelineQuery, older int64) string {
	q.Before = strconv.FormatInt(older, 10)
	return ui.TimelinePath(q)
}

func withoutPage(q query.TimelineQuery) query.TimelineQuery {
	q.Before = ""
	return q
}

// stripColumn is one bucket of the strip, in percent of the drawing.
type stripColumn struct {
	X, Width, Path, Title string
	Gap                   bool
	Parts                 []stripPart
}

type stripPart struct{ Class, Y, Height string }

func stripPeak(strip timeline.Strip) (peak int) {
	for _, bucket := range strip.Buckets {
		peak = max(peak, bucket.Total())
	}
	return peak
}

// stripColumns leaves out the empty buckets.
func stripColumns(q query.TimelineQuery, strip timeline.Strip) (columns []stripColumn) {
	// A part is at least this high, so that one lost node shows beside a thousand evictions.
	const leastHeight = 5.0
	width, peak := 100/float64(len(strip.Buckets)), stripPeak(strip)
	for i, bucket := range strip.Buckets {
		if bucket.Total() == 0 && !bucket.Gap {
			continue
		}
		from, to := strip.Start(i), strip.Start(i+1)
		q.Since, q.Until, q.Before = phrase.FormatSecond(from), phrase.FormatSecond(to), ""
		column := stripColumn{
			X: ui.PercentLength(float64(i) * width), Width: ui.PercentLength(width * 0.85), Path: ui.TimelinePath(q), Gap: bucket.Gap,
			Title: fmt.Sprintf("From %s: %s of pods, %d of nodes, and %d more", phrase.FormatSecond(from), phrase.Count(bucket.Pods, "disruption"), bucket.Nodes, bucket.Others),
		}
		top := 100.0
		for _, part := range []struct {
			class string
			count int
		}{{"bad", bucket.Nodes}, {"warn", bucket.Pods}, {"other", bucket.Others}} {
			if part.count > 0 {
				height := max((100-2*leastHeight)*float64(part.count)/float64(peak), leastHeight)
				top -= height
				column.Parts = append(column.Parts, stripPart{part.class, ui.PercentLength(top), ui.PercentLength(height)})
			}
		}
		columns = append(columns, column)
	}
	return columns
}

// poolNames includes the chosen pool though it may have no node left, or the form would hide that filter.
func poolNames(ctx context.Context, chosen string) (names capacity.Names) {
	for _, pool := range ui.FrameOf(ctx).Pools {
		names.Add(pool.Name)
	}
	names.Add(chosen)
	return names
}
