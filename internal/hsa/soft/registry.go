package soft

import (
	"maps"
	"slices"
	"sync"
)

// registry is a map of live objects, safe for concurrent use. Unlike sync.Map it looks up numbers without allocating.
type registry[K comparable, V any] struct {
	limit int // 0 is none

	mu      sync.RWMutex
	objects map[K]V
}

// add returns false if the limit has been reached.
func (r *registry[K, V]) add(key K, object V) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.limit > 0 && len(r.objects) >= r.limit {
		return false
	}
	if r.objects == nil {
		r.objects = make(map[K]V)
	}
	r.objects[key] = object
	return true
}

// remove reports whether the key was there.
func (r *registry[K, V]) remove(key K) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, ok := r.objects[key]
	delete(r.objects, key)
	return ok
}

func (r *registry[K, V]) find(key K) (V, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	object, ok := r.objects[key]
	return object, ok
}

func (r *registry[K, V]) all() []V {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Values(r.objects))
}

// each visits every object, none of which is removed meanwhile.
func (r *registry[K, V]) each(visit func(V)) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, object := range r.objects {
		visit(object)
	}
}
