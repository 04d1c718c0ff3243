package views

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/allocation"
	"github.com/nodeyard/nodeyard/services/usage"
)

// A chart is drawn on a square of this side, which its element stretches.
const chartSide = 1000

// chart is one resource's history.
type chart struct {
	usage.History
	name   corev1.ResourceName
	points []usage.Point
	// top is the amount at the upper edge.
	top int64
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
		for _, line := range chartLines {
			charts[i].top = max(charts[i].top, charts[i].peak(line))
		}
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

func (c chart) describeEnd() string {
	if time.Since(c.To) < time.Minute {
		return "now"
	}
	return age(c.To) + " ago"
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
		x := c.x(point.Time)
		y := chartSide * (1 - float64(*amount)/float64(max(c.top, 1)))
		if point.Time.Sub(last) > c.Step*3/2 {
			fmt.Fprintf(&path, "M%.0f %.0fh0", x, y)
		} else {
			fmt.Fprintf(&path, "L%.0f %.0f", x, y)
		}
		last = point.Time
	}
	return path.String()
}
