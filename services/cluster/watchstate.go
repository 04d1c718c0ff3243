package cluster

import (
	"sync"
	"time"
)

// WatchState says whether changes to nodes and pods arrive as they happen.
type WatchState struct {
	Current bool
	// LostSince is when they stopped to. It is zero while they do, and before the first list.
	LostSince time.Time
}

type watchObservers struct {
	// mu keeps the calls in order.
	mu        sync.Mutex
	last      WatchState
	observers []func(WatchState)
}

// OnWatchState registers an observer, before the model is followed. It may read the model, but must not block.
func (m *Model) OnWatchState(observer func(WatchState)) {
	m.watch.observers = append(m.watch.observers, observer)
}

// publishWatchState must be called without the model's lock.
func (m *Model) publishWatchState() {
	m.watch.mu.Lock()
	defer m.watch.mu.Unlock()
	state := m.watchState()
	if state.Current == m.watch.last.Current {
		return
	}
	m.watch.last = state
	for _, observer := range m.watch.observers {
		observer(state)
	}
}

func (m *Model) watchState() WatchState {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, resource := range []Resource{connectivity, Nodes, Pods} {
		if state := m.syncStates[resource]; state.problem != nil {
			return WatchState{LostSince: state.since}
		}
	}
	return WatchState{Current: m.syncStates[Nodes].listed && m.syncStates[Pods].listed}
}
