package api

import (
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
)

// Disks is how full a node's filesystems are.
type Disks struct {
	Status    usage.DiskStatus `json:"status"`
	Root      *Disk            `json:"root"`
	Container *Disk            `json:"container"`
	Message   *string          `json:"message"`
}

// Disk is one filesystem.
type Disk struct {
	Used     int64   `json:"used"`
	Capacity int64   `json:"capacity"`
	Percent  float64 `json:"percent"`
}

// History is a node's CPU and memory over time.
type History struct {
	StepSeconds int64         `json:"stepSeconds"`
	CPU         []usage.Point `json:"cpu"`
	Memory      []usage.Point `json:"memory"`
}

func disksOf(d usage.Disks) Disks {
	disk := func(share allocation.Share) *Disk {
		if !share.Known() {
			return nil
		}
		return &Disk{share.Part, share.Whole, share.Percent()}
	}
	return Disks{d.Status, disk(d.Root), disk(d.Container), orNull(d.Problem)}
}

func (a *API) getHistory(r request) (History, error) {
	h, err := a.Query.NodeHistory(r.ctx(), r.caller(), r.name(), r.QueryParam("range"))
	return historyOf(h), err
}

func historyOf(h usage.History) History {
	return History{StepSeconds: int64(h.Step.Seconds()), CPU: each(h.CPU, same), Memory: each(h.Memory, same)}
}
