package onboard

import (
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
)

const (
	// These bound one replica: so many runs install at once, and so many may be open in all.
	maxInstalling = 4
	maxOpen       = 100
)

// openRuns are the runs whose credentials this replica holds.
type openRuns struct {
	// A run has a place from before it connects until it is closed, and a turn while it installs.
	places, turns *semaphore.Weighted
	changes       background.Signal

	mu   sync.Mutex
	runs map[string]*run
}

func newOpenRuns() *openRuns {
	return &openRuns{places: semaphore.NewWeighted(maxOpen), turns: semaphore.NewWeighted(maxInstalling), runs: map[string]*run{}}
}

func (o *openRuns) takePlace() error {
	if !o.places.TryAcquire(1) {
		return fault.New(fault.TooMany, "queue-full", "%d onboardings are open, which is the limit. Wait for some to end.", maxOpen)
	}
	return nil
}

func (o *openRuns) add(r *run) {
	defer o.changes.Notify()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.runs[r.ID] = r
}

func (o *openRuns) remove(id string) {
	defer o.changes.Notify()
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.runs, id)
}

func (o *openRuns) get(id string) *run {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.runs[id]
}

func (o *openRuns) ids() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Keys(o.runs))
}
