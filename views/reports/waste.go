package reports

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/views/ui"
)

var wasteTitles = map[capacity.WasteBy]string{capacity.WasteByNamespace: "Namespace", capacity.WasteByOwner: "Owner", capacity.WasteByWorkload: "Workload"}

// longEnoughToSize takes in a working day or a night.
const longEnoughToSize = 12 * time.Hour

func usedOfRequested(w *capacity.Waste, name corev1.ResourceName) allocation.Share {
	return allocation.Share{Part: w.Used.Get(name), Whole: w.MeasuredRequests.Get(name)}
}

// describeUnused rounds, since a mean has no exact last digit.
func describeUnused(w *capacity.Waste, name corev1.ResourceName) string {
	unused := w.Unused.Get(name)
	if name == corev1.ResourceCPU && unused >= 1000 {
		unused = (unused + 50) / 100 * 100
	}
	return allocation.Format(name, unused)
}

func describeSamples(w *capacity.Waste) string {
	switch {
	case w.Measured == 0:
		return "Not measured"
	case w.Samples == 1:
		return "1 sample"
	}
	return fmt.Sprint(ui.FormatDuration(w.Until.Sub(w.From)), ", ", w.Samples, " samples")
}

// describeCoverage says how far the usage can be trusted.
func describeCoverage(total *capacity.Waste, hint string) string {
	if total.Measured == 0 {
		return cmp.Or(hint, "No pod has been measured yet.")
	}
	caution := "A mean hides peaks, and a day hides the rest of the week."
	if total.Until.Sub(total.From) < longEnoughToSize {
		caution = "That is too short a time to size requests by."
	}
	return fmt.Sprintf("Usage is known for %d of %s. It is a mean, for the largest gap since %s. %s %s",
		total.Measured, phrase.Count(total.Pods, "pod"), phrase.FormatSecond(total.From), caution, hint)
}

func describeExhausted(s capacity.Stranded) string {
	if s.Exhausted == corev1.ResourcePods {
		return phrase.Count(s.Nodes, "node") + " at the limit of pods"
	}
	return phrase.Count(s.Nodes, "node") + " out of " + allocation.Title(s.Exhausted)
}
