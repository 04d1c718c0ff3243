package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// gcPercent trades a little CPU for about a fifth of the peak memory, against Go's 100.
	gcPercent = 65
	// wantedMemory leaves room, within 500 MiB, for the binary and etcd's mapped file.
	wantedMemory = 410 << 20
)

// memoryLimitFor rises with a heap that outgrows wantedMemory anyway. At a fixed limit the collector would never rest.
func memoryLimitFor(liveBytes uint64) int64 {
	return int64(max(wantedMemory, 1.3*float64(liveBytes)))
}

// paceCollector sets the soft memory limit, now and after each collection.
func paceCollector() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetMemoryLimit(memoryLimitFor(live[0].Value.Uint64()))
	// Nothing keeps this pointer, so the next collection runs its cleanup.
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}

// tuneCollector leaves the collector alone if the environment has a setting for it.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(gcPercent)
		paceCollector()
	}
}
