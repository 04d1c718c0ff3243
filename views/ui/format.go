package ui

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
)

const (
	// Dash stands for a value that is absent.
	Dash = "–"
	// HighPercent is where a bar first changes colour.
	HighPercent = 80
	// FullPercent is where it changes colour again.
	FullPercent = 95
)

// OrDash puts a dash in place of no text.
func OrDash(text string) string { return cmp.Or(text, Dash) }

// Age says how long ago a time was, as kubectl does.
func Age(t time.Time) string { return AgeAt(t, time.Now()) }

// AgeAt is Age as seen from another time than the present.
func AgeAt(t, now time.Time) string {
	if t.IsZero() {
		return "unknown"
	}
	return duration.ShortHumanDuration(max(now.Sub(t), 0))
}

// FormatDuration rounds a duration for reading.
func FormatDuration(d time.Duration) string {
	if d < time.Second {
		return "under 1s"
	}
	return duration.HumanDuration(d)
}

// ResourceTitle is the heading for a resource.
func ResourceTitle(name corev1.ResourceName) string {
	switch name {
	case corev1.ResourceMemory:
		return "Memory"
	case corev1.ResourcePods:
		return "Pods"
	case corev1.ResourceEphemeralStorage:
		return "Ephemeral storage"
	}
	return allocation.Title(name)
}

// FormatAllocatable formats a node's allocatable or capacity, of which 0 CPU or memory means that it isn't reported.
func FormatAllocatable(name corev1.ResourceName, value int64) string {
	if value == 0 && (name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourcePods) {
		return "unknown"
	}
	return allocation.Format(name, value)
}

// PartOfWhole gives a share as two amounts in the resource's unit.
func PartOfWhole(name corev1.ResourceName, share allocation.Share) string {
	return allocation.Format(name, share.Part) + " of " + FormatAllocatable(name, share.Whole)
}

// Width is a share as an SVG length, cut off at the bar's end.
func Width(share allocation.Share) string { return PercentLength(share.Percent()) }

// PercentLength is a percentage as an SVG length.
func PercentLength(percent float64) string {
	return strconv.FormatFloat(min(percent, 100), 'f', 1, 64) + "%"
}

// FillTone colours a bar by how full it is.
func FillTone(share allocation.Share) string {
	percent := share.Percent()
	switch {
	case percent >= FullPercent:
		return "bad"
	case percent >= HighPercent:
		return "warn"
	}
	return ""
}

// Overcommitted reports whether limits exceed what is allocatable.
func Overcommitted(r capacity.Resource) bool {
	return r.Limits.Known() && r.Limits.Part > r.Limits.Whole
}

func limitsTone(r capacity.Resource) string {
	if Overcommitted(r) {
		return "warn"
	}
	return ""
}

// DescribeResource is the text that stands for a gauge.
func DescribeResource(r capacity.Resource) string {
	var used, limits string
	if r.Usage != nil {
		used = ", used " + allocation.Format(r.Name, r.Usage.Part) + " (" + r.Usage.String() + ")"
	}
	if r.Limits.Part > 0 {
		limits = ", limits " + allocation.Format(r.Name, r.Limits.Part) + " (" + r.Limits.String() + ")"
	}
	return ResourceTitle(r.Name) + ": requests " + PartOfWhole(r.Name, r.Requests) + " (" + r.Requests.String() + ")" + used + limits
}

// CPUAndMemory are the two resources that tables have columns for.
var CPUAndMemory = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// FormatAmounts lists amounts of resources, each in its unit.
func FormatAmounts(requests allocation.Amounts) string {
	var parts []string
	for name, amount := range requests.All() {
		if amount > 0 {
			parts = append(parts, allocation.Format(name, amount)+" "+allocation.Title(name))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

// Requested is the share of a node's resource that pods have requested.
func Requested(node *cluster.Node, name corev1.ResourceName) allocation.Share {
	return allocation.Share{Part: node.Requests.Get(name), Whole: node.Allocatable.Get(name)}
}

// JoinWithDots joins the parts that aren't empty.
func JoinWithDots(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}

// BytesOf gives a share of bytes as two amounts.
func BytesOf(share allocation.Share) string {
	return PartOfWhole(corev1.ResourceEphemeralStorage, share)
}

// Classes stands for class={ … } in what every row of a list has. templ's own makes a map each time,
// which came to a third of the nodes page's garbage.
func Classes(names ...string) templ.OrderedAttributes {
	return templ.OrderedAttributes{{Key: "class", Value: strings.TrimSpace(strings.Join(names, " "))}}
}

// OtherTenants counts what the caller may not see.
func OtherTenants(count int, noun string) string {
	return phrase.Count(count, noun) + " of other tenants"
}

// OfYours follows a count that leaves out the pods of other tenants.
func OfYours(ctx context.Context) string {
	if IsTenant(ctx) {
		return " of yours"
	}
	return ""
}
