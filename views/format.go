package views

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
	dash = "–"
	// The percentages at which a bar changes colour.
	highPercent = 80
	fullPercent = 95
)

func orDash(text string) string { return cmp.Or(text, dash) }

func age(t time.Time) string { return ageAt(t, time.Now()) }

func ageAt(t, now time.Time) string {
	if t.IsZero() {
		return "unknown"
	}
	return duration.ShortHumanDuration(max(now.Sub(t), 0))
}

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func formatDuration(d time.Duration) string {
	if d < time.Second {
		return "under 1s"
	}
	return duration.HumanDuration(d)
}

func resourceTitle(name corev1.ResourceName) string {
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

// formatAllocatable formats a node's allocatable or capacity, of which 0 CPU or memory means that it isn't reported.
func formatAllocatable(name corev1.ResourceName, value int64) string {
	if value == 0 && (name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourcePods) {
		return "unknown"
	}
	return allocation.Format(name, value)
}

func partOfWhole(name corev1.ResourceName, share allocation.Share) string {
	return allocation.Format(name, share.Part) + " of " + formatAllocatable(name, share.Whole)
}

// width is a share as an SVG length, cut off at the bar's end.
func width(share allocation.Share) string { return percentLength(share.Percent()) }

func percentLength(percent float64) string {
	return strconv.FormatFloat(min(percent, 100), 'f', 1, 64) + "%"
}

func fillTone(share allocation.Share) string {
	percent := share.Percent()
	switch {
	case percent >= fullPercent:
		return "bad"
	case percent >= highPercent:
		return "warn"
	}
	return ""
}

func overcommitted(r capacity.Resource) bool {
	return r.Limits.Known() && r.Limits.Part > r.Limits.Whole
}

func limitsTone(r capacity.Resource) string {
	if overcommitted(r) {
		return "warn"
	}
	return ""
}

func describeResource(r capacity.Resource) string {
	var used, limits string
	if r.Usage != nil {
		used = ", used " + allocation.Format(r.Name, r.Usage.Part) + " (" + r.Usage.String() + ")"
	}
	if r.Limits.Part > 0 {
		limits = ", limits " + allocation.Format(r.Name, r.Limits.Part) + " (" + r.Limits.String() + ")"
	}
	return resourceTitle(r.Name) + ": requests " + partOfWhole(r.Name, r.Requests) + " (" + r.Requests.String() + ")" + used + limits
}

// cpuAndMemory are the two resources that tables have columns for.
var cpuAndMemory = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

func formatAmounts(requests allocation.Amounts) string {
	var parts []string
	for name, amount := range requests.All() {
		if amount > 0 {
			parts = append(parts, allocation.Format(name, amount)+" "+allocation.Title(name))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func requested(node *cluster.Node, name corev1.ResourceName) allocation.Share {
	return allocation.Share{Part: node.Requests.Get(name), Whole: node.Allocatable.Get(name)}
}

// joinWithDots joins the parts that aren't empty.
func joinWithDots(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}

func bytesOf(share allocation.Share) string {
	return partOfWhole(corev1.ResourceEphemeralStorage, share)
}

// classes stands for class={ … } in what every row of a list has. templ's own makes a map each time,
// which came to a third of the nodes page's garbage.
func classes(names ...string) templ.OrderedAttributes {
	return templ.OrderedAttributes{{Key: "class", Value: strings.TrimSpace(strings.Join(names, " "))}}
}

// otherTenants counts what the caller may not see.
func otherTenants(count int, noun string) string {
	return phrase.Count(count, noun) + " of other tenants"
}

// ofYours follows a count that leaves out the pods of other tenants.
func ofYours(ctx context.Context) string {
	if isTenant(ctx) {
		return " of yours"
	}
	return ""
}
