package cluster

import (
	"hash/maphash"
	"iter"
	"maps"
	"slices"
	"sync"

	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// table holds immutable values by group (a namespace, or a node) and name.
type table[V any] struct {
	mu     sync.RWMutex
	groups map[string]map[string]row[V]
	// sorted caches each group's values, by name, until the group changes.
	sorted map[string][]*V
}

type row[V any] struct {
	uid   uidHash
	value *V
}

// uidHash tells objects apart in an eighth of the memory of a UID.
type uidHash uint64

var uidSeed = maphash.MakeSeed()

func hashOf(uid types.UID) uidHash { return uidHash(maphash.String(uidSeed, string(uid))) }

// placeOf is an object's namespace and name. A slice goes under its node.
// So does an attachment, with a digest for a name, since nothing looks up its long one.
func placeOf(object metav1.Object) (group, name string) {
	switch o := object.(type) {
	case *storagev1.VolumeAttachment:
		short := digestOf([]byte(o.Name))
		return o.Spec.NodeName, string(short[:])
	case *resourcev1.ResourceSlice:
		return ptr.Deref(o.Spec.NodeName, ""), o.Name
	}
	return object.GetNamespace(), object.GetName()
}

// anyTable is the part of a table that doesn't depend on its type.
type anyTable interface {
	remove(metav1.Object) bool
	removeAllExcept(listed sets.Set[uidHash]) (removed int)
}

func (t *table[V]) put(object metav1.Object, value *V) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.groups == nil {
		t.groups, t.sorted = map[string]map[string]row[V]{}, map[string][]*V{}
	}
	group, name := placeOf(object)
	delete(t.sorted, group)
	if t.groups[group] == nil {
		t.groups[group] = map[string]row[V]{}
	}
	t.groups[group][name] = row[V]{hashOf(object.GetUID()), value}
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

// all returns the values of all groups, by group and name.
func (t *table[V]) all() (values []*V) {
	t.mu.RLock()
	groups := slices.Sorted(maps.Keys(t.groups))
	t.mu.RUnlock()
	for _, group := range groups {
		values = append(values, t.group(group)...)
	}
	return values
}

// names returns the names of a group's values, in no order.
func (t *table[V]) names(group string) []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Keys(t.groups[group]))
}

// each yields a group's names and values, in no order. The loop's body must not use the model.
func (t *table[V]) each(group string) iter.Seq2[string, *V] {
	return func(yield func(string, *V) bool) {
		t.mu.RLock()
		defer t.mu.RUnlock()
		for name, row := range t.groups[group] {
			if !yield(name, row.value) {
				return
			}
		}
	}
}

// named returns the values of that name in all groups, in no order.
func (t *table[V]) named(name string) (values []*V) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, rows := range t.groups {
		if found, exists := rows[name]; exists {
			values = append(values, found.value)
		}
	}
	return values
}

// remove reports whether the table had the object. Its name may by now belong to a newer one.
func (t *table[V]) remove(object metav1.Object) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	group, name := placeOf(object)
	if kept, found := t.groups[group][name]; !found || kept.uid != hashOf(object.GetUID()) {
		return false
	}
	t.removeRow(group, name)
	return true
}

func (t *table[V]) removeAllExcept(listed sets.Set[uidHash]) (removed int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for group, rows := range t.groups {
		for name, kept := range rows {
			if !listed.Has(kept.uid) {
				t.removeRow(group, name)
				removed++
			}
		}
	}
	return removed
}

func (t *table[V]) removeRow(group, name string) {
	delete(t.sorted, group)
	delete(t.groups[group], name)
	if len(t.groups[group]) == 0 {
		delete(t.groups, group)
	}
}
