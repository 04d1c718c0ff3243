package cluster

import (
	"reflect"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// targetTable holds immutable values by the node or the workload that each is about. An edit can change that target.
type targetTable[V any] struct {
	mu       sync.RWMutex
	byTarget map[string]row[V]
	targets  map[uidHash]string
}

// put reports whether the value is new. An autoscaler rewrites its status every few seconds, mostly in fields that are not kept.
func (t *targetTable[V]) put(object metav1.Object, target string, value *V) (changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byTarget == nil {
		t.byTarget, t.targets = map[string]row[V]{}, map[uidHash]string{}
	}
	uid := hashOf(object.GetUID())
	changed = !reflect.DeepEqual(t.byTarget[target].value, value)
	t.removeRow(uid)
	t.byTarget[target], t.targets[uid] = row[V]{uid, value}, target
	return changed
}

func (t *targetTable[V]) get(target string) *V {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byTarget[target].value
}

func (t *targetTable[V]) remove(object metav1.Object) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.removeRow(hashOf(object.GetUID()))
}

func (t *targetTable[V]) removeAllExcept(listed sets.Set[uidHash]) (removed int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for uid := range t.targets {
		if !listed.Has(uid) && t.removeRow(uid) {
			removed++
		}
	}
	return removed
}

func (t *targetTable[V]) removeRow(uid uidHash) (found bool) {
	target, found := t.targets[uid]
	delete(t.targets, uid)
	if found && t.byTarget[target].uid == uid {
		delete(t.byTarget, target)
	}
	return found
}
