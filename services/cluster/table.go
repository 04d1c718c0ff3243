package cluster

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// table holds immutable values by group (a namespace, or a node) and name.
type table[V any] struct {
	mu     sync.RWMutex
	groups map[string]map[string]row[V]
	places map[types.UID]place
	// sorted holds groups by name until they change.
	sorted map[string][]*V
}

type row[V any] struct {
	uid   types.UID
	value *V
}

type place struct{ group, name string }

// sink is the part of a table that doesn't depend on its type.
type sink interface {
	remove(types.UID)
	retain(sets.Set[types.UID])
}

func (t *table[V]) put(uid types.UID, group, name string, value *V) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.groups == nil {
		t.groups, t.places, t.sorted = map[string]map[string]row[V]{}, map[types.UID]place{}, map[string][]*V{}
	}
	delete(t.sorted, group)
	if t.groups[group] == nil {
		t.groups[group] = map[string]row[V]{}
	}
	t.groups[group][name] = row[V]{uid, value}
	t.places[uid] = place{group, name}
}

func (t *table[V]) get(group, name string) *V {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.groups[group][name].value
}

// group returns a group's values by name. Don't change the slice.
func (t *table[V]) group(group string) []*V {
	t.mu.Lock()
	defer t.mu.Unlock()
	values := t.sorted[group]
	if values == nil && len(t.groups[group]) > 0 {
		for _, name := range slices.Sorted(maps.Keys(t.groups[group])) {
			values = append(values, t.groups[group][name].value)
		}
		t.sorted[group] = values
	}
	return values
}

func (t *table[V]) remove(uid types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.drop(uid)
}

func (t *table[V]) retain(keep sets.Set[types.UID]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for uid := range t.places {
		if !keep.Has(uid) {
			t.drop(uid)
		}
	}
}

func (t *table[V]) drop(uid types.UID) {
	at := t.places[uid]
	delete(t.places, uid)
	delete(t.sorted, at.group)
	// The name may by now belong to a successor.
	if t.groups[at.group][at.name].uid == uid {
		delete(t.groups[at.group], at.name)
	}
	if len(t.groups[at.group]) == 0 {
		delete(t.groups, at.group)
	}
}
