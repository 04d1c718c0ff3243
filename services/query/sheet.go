package query

import (
	"math"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/textfile"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
)

// Sheet is the listing as CSV. Figures are whole numbers, which read alike in every locale, and unknown ones are empty.
func (l *Listing) Sheet() []byte {
	rows := make([][]string, len(l.Nodes)+1)
	add := func(title string, cell func(lazyRow) string) {
		rows[0] = append(rows[0], title)
		for i, node := range l.Nodes {
			rows[i+1] = append(rows[i+1], cell(l.join.lazy(node)))
		}
	}
	add("Node", func(r lazyRow) string { return r.Name })
	add("Ready", func(r lazyRow) string { return yesOrNo(r.Ready()) })
	add("Cordoned", func(r lazyRow) string { return yesOrNo(r.Cordoned()) })
	add("Cordoned by", func(r lazyRow) string { return joinHolds(r, func(h cluster.Hold) string { return h.By }) })
	add("Cordon reason", func(r lazyRow) string { return joinHolds(r, func(h cluster.Hold) string { return h.Reason }) })
	add("Roles", func(r lazyRow) string { return strings.Join(r.Roles, " ") })
	add("Zone", func(r lazyRow) string { return r.Zone })
	add("Spot", func(r lazyRow) string { return yesOrNo(r.Spot()) })
	add("Version", func(r lazyRow) string { return r.Status.NodeInfo.KubeletVersion })
	add("Created (UTC)", func(r lazyRow) string { return r.CreationTimestamp.UTC().Format(time.DateTime) })
	add("Pods", func(r lazyRow) string { return strconv.Itoa(r.PodCount) })
	add("Drainable", func(r lazyRow) string { return string(r.drainability().Verdict) })
	for _, column := range append([]Column{ResourceColumn(corev1.ResourceCPU), ResourceColumn(corev1.ResourceMemory)}, l.Summary.Columns...) {
		if column.IsResource() {
			addResource(add, column.Resource)
		} else {
			add(column.Title, func(r lazyRow) string { return column.Text(r.Node) })
		}
	}
	if l.Summary.HasDisks {
		add("Root disk (%)", func(r lazyRow) string { return wholePercent(r.disks().Root) })
		add("Container disk (%)", func(r lazyRow) string { return wholePercent(r.disks().Container) })
	}
	return textfile.Sheet(rows)
}

func addResource(add func(string, func(lazyRow) string), name corev1.ResourceName) {
	title := allocation.Title(name)
	unit, scale := "", 1.0
	if name == corev1.ResourceCPU {
		unit = " (millicores)"
	} else if allocation.IsBytes(name) {
		unit, scale = " (MiB)", 1<<20
	}
	number := func(amount int64, known bool) string {
		if !known {
			return ""
		}
		return strconv.FormatFloat(math.Round(float64(amount)/scale), 'f', 0, 64)
	}
	share := func(r lazyRow) allocation.Share { return capacity.Of(r.Node, nil).Resource(name).Requests }
	add(title+" allocatable"+unit, func(r lazyRow) string { return number(share(r).Whole, share(r).Known()) })
	add(title+" requests"+unit, func(r lazyRow) string { return number(share(r).Part, true) })
	add(title+" requests (%)", func(r lazyRow) string { return wholePercent(share(r)) })
	add(title+" limits"+unit, func(r lazyRow) string { return number(r.Limits.Get(name), true) })
	if name == corev1.ResourceCPU || name == corev1.ResourceMemory {
		add(title+" used"+unit, func(r lazyRow) string {
			if used := r.used(); used != nil {
				return number(used.Get(name), true)
			}
			return ""
		})
	}
}

func wholePercent(share allocation.Share) string {
	if !share.Known() {
		return ""
	}
	return strconv.FormatFloat(math.Round(share.Percent()), 'f', 0, 64)
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

func joinHolds(r lazyRow, field func(cluster.Hold) string) string {
	var parts []string
	for _, hold := range r.Holds {
		if text := field(hold); text != "" {
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, " / ")
}
