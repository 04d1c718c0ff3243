package usage

import (
	"encoding/json"
	"io"
	"math"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// DiskStatus says how much is known of a node's disks.
type DiskStatus string

// The statuses. A node is also NotRequested until its kubelet has first been asked.
const (
	DisksOK           DiskStatus = "ok"
	DisksPartial      DiskStatus = "partial"
	DisksUnavailable  DiskStatus = "unavailable"
	DisksNotRequested DiskStatus = "notRequested"
)

// Disks is how full a node's filesystems are. One that isn't Known was not reported.
type Disks struct {
	Status          DiskStatus
	Root, Container allocation.Share
	// Problem says why they are unavailable.
	Problem string
}

// Fullest is the fuller of the two.
func (d Disks) Fullest() allocation.Share { return fuller(d.Root, d.Container) }

func fuller(a, b allocation.Share) allocation.Share {
	if !a.Known() || b.Percent() > a.Percent() {
		return b
	}
	return a
}

type filesystem struct{ CapacityBytes, AvailableBytes, UsedBytes *uint64 }

// share prefers capacity less available: usedBytes leaves out reserved blocks, and on imageFs all but the images.
func (f filesystem) share() allocation.Share {
	var used uint64
	switch {
	case f.CapacityBytes == nil || *f.CapacityBytes > math.MaxInt64:
		return allocation.Share{}
	case f.AvailableBytes != nil && *f.AvailableBytes <= *f.CapacityBytes:
		used = *f.CapacityBytes - *f.AvailableBytes
	case f.UsedBytes != nil:
		used = min(*f.UsedBytes, *f.CapacityBytes)
	default:
		return allocation.Share{}
	}
	return allocation.Share{Part: int64(used), Whole: int64(*f.CapacityBytes)}
}

// ReadSummary reads a kubelet's /stats/summary.
func ReadSummary(body io.Reader) Disks {
	const maxBytes = 16 << 20
	var summary struct {
		Node struct {
			Fs      filesystem
			Runtime struct{ ImageFs, ContainerFs filesystem }
		}
	}
	if err := json.NewDecoder(io.LimitReader(body, maxBytes)).Decode(&summary); err != nil {
		return Disks{Status: DisksUnavailable, Problem: "The kubelet's summary can't be read: " + phrase.Clip(err.Error(), 200) + "."}
	}
	// The two are often one filesystem, so their sum would count it twice.
	d := Disks{Status: DisksOK, Root: summary.Node.Fs.share(), Container: fuller(summary.Node.Runtime.ImageFs.share(), summary.Node.Runtime.ContainerFs.share())}
	switch {
	case !d.Root.Known() && !d.Container.Known():
		d.Status = DisksUnavailable
		d.Problem = "The kubelet reports no filesystem."
	case !d.Root.Known() || !d.Container.Known():
		d.Status = DisksPartial
	}
	return d
}
