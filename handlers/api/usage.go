package api

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/services/allocation"
	"github.com/nodeyard/nodeyard/services/usage"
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

// GetHistory returns a node's history.
func (a *API) GetHistory(c echo.Context) error {
	h, err := a.History.History(c.Request().Context(), c.Param("name"), c.QueryParam("range"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, History{int64(h.Step.Seconds()), append([]usage.Point{}, h.CPU...), append([]usage.Point{}, h.Memory...)})
}
