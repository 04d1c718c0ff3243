package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// gcPercent trades a little CPU for about a fifth of the peak memory, against Go's 100.
	gcPercent = 65
	// wantedMemory leaves room, within 400 MiB, for the binary's own pages.
	wantedMemory = 320 << 20
	// containerShare leaves the rest of a container's limit to what Go doesn't count.
	containerShare = 0.85
)

// memoryLimitFor rises with a heap that outgrows wantedMemory anyway, since at a fixed limit the collector would never rest.
// It stays within a container's limit, where a busy collector is better than a kill. That is 0 if there is none.
func memoryLimitFor(liveBytes, containerBytes uint64) int64 {
	limit := max(wantedMemory, 1.3*float64(liveBytes))
	if containerBytes > 0 {
		limit = min(limit, containerShare*float64(containerBytes))
	}
	return int64(limit)
}

// paceCollector sets the soft memory limit, now and after each collection.
func paceCollector(containerBytes uint64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetMemoryLimit(memoryLimitFor(live[0].Value.Uint64(), containerBytes))
	// Nothing keeps this pointer, so the next collection runs its cleanup.
	runtime.AddCleanup(new(*byte), paceCollector, containerBytes)
}

// tuneCollector leaves the collector alone if the environment has a setting for it.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(gcPercent)
		containerBytes, _ := memlimit.FromCgroup() // With no cgroup or no limit it is 0.
		paceCollector(containerBytes)
	}
}
