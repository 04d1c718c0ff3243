package nodes

import (
	"fmt"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/views/ui"
)

// denseAbove is the number of nodes past which the map's tiles lose their text.
const denseAbove = 150

var heatThresholds = []float64{30, 60, ui.HighPercent, ui.FullPercent}

// tileClass colours a node by the fuller of CPU and memory.
func tileClass(node *cluster.Node) string {
	cpu, memory := ui.Requested(node, ui.CPUAndMemory[0]), ui.Requested(node, ui.CPUAndMemory[1])
	class := "tile heat-unknown"
	if cpu.Known() && memory.Known() {
		heat := 0
		for heat < len(heatThresholds) && max(cpu.Percent(), memory.Percent()) >= heatThresholds[heat] {
			heat++
		}
		class = fmt.Sprint("tile heat-", heat)
	}
	switch {
	case !node.Ready():
		return class + " down"
	case node.Cordoned():
		return class + " cordoned"
	}
	return class
}

func tileShares(node *cluster.Node) string {
	return fmt.Sprintf("CPU %s · Mem %s", ui.Requested(node, ui.CPUAndMemory[0]), ui.Requested(node, ui.CPUAndMemory[1]))
}

func tileState(node *cluster.Node) string {
	switch {
	case !node.Ready():
		return "Not ready"
	case node.Cordoned():
		return "Cordoned"
	}
	return ""
}
