package cluster

import (
	"crypto/sha256"
	"runtime"
	"sync"
	"weak"
)

// interner shares one value among all pods with the same content, for as long as any is left.
type interner[V any] struct {
	mu     sync.Mutex
	values map[[sha256.Size]byte]weak.Pointer[V]
}

func (in *interner[V]) get(content []byte, build func() *V) *V {
	key := sha256.Sum256(content)
	in.mu.Lock()
	defer in.mu.Unlock()
	if shared := in.values[key].Value(); shared != nil {
		return shared
	}
	if in.values == nil {
		in.values = map[[sha256.Size]byte]weak.Pointer[V]{}
	}
	value := build()
	in.values[key] = weak.Make(value)
	runtime.AddCleanup(value, in.forget, key)
	return value
}

func (in *interner[V]) forget(key [sha256.Size]byte) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.values[key].Value() == nil {
		delete(in.values, key)
	}
}
