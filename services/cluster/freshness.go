package cluster

import (
	"maps"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

var errRelisting = fault.New(fault.Unavailable, "cluster-relisting", "Nodeyard lost its place in the cluster's changes and is reading them again.")

// syncState says how the list and watch of one resource are doing.
type syncState struct {
	listed  bool
	problem *fault.Error
	// since is when the problems may have begun.
	since time.Time
}

// Freshness says how far the model can be trusted.
type Freshness struct {
	// Synced is true once every resource has been read or refused.
	Synced bool
	// Nodes and Pods count what has been read so far.
	Nodes, Pods int
	// Stale is true while changes may be missed: since Since, because of Problem.
	Stale   bool
	Since   time.Time
	Problem string
	// Unreadable lists the resources for which the permission is missing.
	Unreadable []Resource
}

// Current reports whether the model is fit to act on.
func (f Freshness) Current() bool { return f.Synced && !f.Stale }

// Err is nil when the model is fit to act on.
func (f Freshness) Err() error {
	switch {
	case f.Stale:
		return fault.New(fault.Unavailable, "cluster-unreachable", "%s", f.Problem)
	case !f.Synced:
		return fault.New(fault.Unavailable, "syncing", "Nodeyard is still reading the cluster (%d nodes and %d pods so far). Try again in a moment.", f.Nodes, f.Pods)
	}
	return nil
}

// Freshness reports whether every resource is being followed.
func (m *Model) Freshness() Freshness {
	m.mu.RLock()
	defer m.mu.RUnlock()
	f := Freshness{Synced: true, Nodes: len(m.nodeNames), Pods: len(m.pods)}
	for _, resource := range slices.Sorted(maps.Keys(m.syncStates)) {
		state := m.syncStates[resource]
		if resource.isAdvisory() {
			continue
		}
		if state.unreadable(resource) {
			f.Unreadable = append(f.Unreadable, resource)
			continue
		}
		f.Synced = f.Synced && (state.listed || resource == connectivity)
		if state.problem != nil && (!f.Stale || state.since.Before(f.Since)) {
			f.Stale = true
			f.Since = state.since
			f.Problem = state.problem.Message
		}
	}
	return f
}

// Readable is false when the permission to follow the resource is missing.
func (m *Model) Readable(resource Resource) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return !m.syncStates[resource].unreadable(resource)
}

// ProblemWith says why the model lacks a resource that it has asked for, or is nil.
func (m *Model) ProblemWith(resource Resource) error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if state := m.syncStates[resource]; state.problem != nil && (!state.listed || state.unreadable(resource)) {
		return state.problem
	}
	return nil
}

// Watches reports whether a resource's changes arrive as they happen.
func (m *Model) Watches(resource Resource) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.syncStates[resource].listed && m.syncStates[resource].problem == nil
}

// IsLoading reports whether the first list of a resource is still on its way.
func (m *Model) IsLoading(resource Resource) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	state, followed := m.syncStates[resource]
	return followed && state == syncState{}
}

func (s syncState) unreadable(resource Resource) bool {
	return s.problem != nil && s.problem.Kind == fault.Forbidden && resource != Nodes && resource != Pods
}

func (m *Model) setSyncState(resource Resource, problem *fault.Error) {
	m.storeSyncState(resource, problem)
	m.publishWatchState()
}

func (m *Model) storeSyncState(resource Resource, problem *fault.Error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.syncStates[resource]
	after := syncState{listed: before.listed || problem == nil, problem: problem, since: before.since}
	if before.problem == nil && problem != nil {
		after.since = m.outageStart(resource)
	}
	if after != before {
		m.syncStates[resource] = after
		m.changes.Notify()
	}
}

// outageStart dates a new problem. A silent network is noticed only when the probe times out,
// so it counts from the probe's last answer, and so does every watch that fails because of it.
func (m *Model) outageStart(resource Resource) time.Time {
	if probe := m.syncStates[connectivity]; probe.problem != nil {
		return probe.since
	}
	if answered := m.lastProbeAnswer.Load(); resource == connectivity && answered != nil {
		return *answered
	}
	return time.Now()
}
