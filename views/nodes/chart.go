package nodes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/timeline"
	timelineviews "github.com/nodeyard/nodeyard/views/timeline"
	"github.com/nodeyard/nodeyard/views/ui"
)

// A chart is drawn on a square of this side, which its element stretches.
const chartSide = 1000

// chart is one resource's history.
type chart struct {
	usage.History
	name   corev1.ResourceName
	points []usage.Point
	// top is the amount at the upper edge, and step that between two ticks.
	top, step int64
}

type chartLine struct {
	Class, Title string
	of           func(usage.Point) *int64
}

var chartLines = []chartLine{
	{"allocatable", "allocatable", func(p usage.Point) *int64 { return p.Allocatable }},
	{"limit", "limits", func(p usage.Point) *int64 { return p.Limits }},
	{"requests", "requests", func(p usage.Point) *int64 { return p.Requests }},
	{"used", "used", func(p usage.Point) *int64 { return p.Usage }},
}

func chartsOf(h usage.History) []chart {
	charts := []chart{{History: h, name: corev1.ResourceCPU, points: h.CPU}, {History: h, name: corev1.ResourceMemory, points: h.Memory}}
	for i := range charts {
		highest := int64(1)
		for _, line := range chartLines {
			highest = max(highest, charts[i].peak(line))
		}
		charts[i].step = tickStep(charts[i].name, highest)
		charts[i].top = (highest + charts[i].step - 1) / charts[i].step * charts[i].step
	}
	return charts
}

// peak is negative if the line has no point.
func (c chart) peak(line chartLine) int64 {
	peak := int64(-1)
	for _, point := range c.points {
		if amount := line.of(point); amount != nil {
			peak = max(peak, *amount)
		}
	}
	return peak
}

func (c chart) describePeak(line chartLine) string {
	if peak := c.peak(line); peak >= 0 {
		return line.Title + " " + allocation.Format(c.name, peak)
	}
	return line.Title + " unknown"
}

func (c chart) x(t time.Time) float64 {
	return chartSide * t.Sub(c.From).Seconds() / c.To.Sub(c.From).Seconds()
}

// tickStep is a round amount, of which at most four reach the highest: a power of two of memory, and of CPU 1, 2 or 5 times a power of ten.
func tickStep(name corev1.ResourceName, highest int64) int64 {
	const mostSteps = 4
	base, multiples := int64(10), []int64{1, 2, 5}
	if name == corev1.ResourceMemory {
		base, multiples = 2, []int64{1}
	}
	for unit := int64(1); ; unit *= base {
		for _, multiple := range multiples {
			if step := unit * multiple; step > (highest-1)/mostSteps {
				return step
			}
		}
	}
}

// ticks are the amounts on the upright axis, from the top.
func (c chart) ticks() (amounts []int64) {
	for amount := c.top; amount >= 0; amount -= c.step {
		amounts = append(amounts, amount)
	}
	return amounts
}

func (c chart) y(amount int64) float64 { return chartSide * (1 - float64(amount)/float64(c.top)) }

// readout is what one column of a chart says under the pointer.
type readout struct {
	Time time.Time
	Text string
}

// readouts describe each of the chart's equal columns: its sample of the highest use, and its timeline entries. One without either is empty.
func (c chart) readouts(marks []timeline.Mark) []readout {
	const columns = 60
	columnOf := func(t time.Time) int { return min(max(int(c.x(t)*columns/chartSide), 0), columns-1) }
	use := func(point *usage.Point) int64 { return ptr.Deref(point.Usage, 0) }
	var shown [columns]*usage.Point
	for i := range c.points {
		point := &c.points[i]
		if at := columnOf(point.Time); shown[at] == nil || use(point) >= use(shown[at]) {
			shown[at] = point
		}
	}
	readouts := make([]readout, columns)
	for at, point := range shown {
		if point != nil {
			readouts[at] = readout{point.Time, c.describe(*point)}
		}
	}
	for _, m := range marks {
		if r := &readouts[columnOf(m.Time)]; !strings.Contains(r.Text, timelineviews.KindTitles[m.Kind]) {
			r.Time, r.Text = cmp.Or(r.Time, m.Time), ui.JoinWithDots(r.Text, timelineviews.KindTitles[m.Kind])
		}
	}
	return readouts
}

func (c chart) describe(point usage.Point) string {
	var parts []string
	for _, line := range slices.Backward(chartLines) {
		if amount := line.of(point); amount != nil {
			parts = append(parts, line.Title+" "+allocation.Format(c.name, *amount))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no figures")
}

// path breaks where a figure is missing. Each stretch begins with a dot, so that a lone point shows.
func (c chart) path(line chartLine) string {
	var path strings.Builder
	var last time.Time
	for _, point := range c.points {
		amount := line.of(point)
		if amount == nil {
			last = time.Time{}
			continue
		}
		x, y := c.x(point.Time), c.y(*amount)
		if point.Time.Sub(last) > c.Step*3/2 {
			fmt.Fprintf(&path, "M%.0f %.0fh0", x, y)
		} else {
			fmt.Fprintf(&path, "L%.0f %.0f", x, y)
		}
		last = point.Time
	}
	return path.String()
}
