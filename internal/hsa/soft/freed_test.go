package soft

import (
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
)

func TestTheQuarantineIsBounded(t *testing.T) {
	const size = 64 << 20
	r, err := New(Config{Quarantine: true, MemoryBytes: 2 * size})
	must.OK(t, err)
	defer r.Close()
	pool := r.Agents()[1].Pools()[0]
	for range quarantineBudget / (2 * size) { // with its gaps, each takes over three times its size
		addr, err := pool.Allocate(size)
		if err != nil || r.Free(addr) != nil {
			t.Fatal(err)
		}
		if grave, ok := r.Freed(addr + size - 1); !ok || grave.Base != addr {
			t.Fatalf("the block at %#x is remembered as %v", addr, grave)
		}
	}
	var mapped uint64
	for s := range r.memory.heap.slabs {
		mapped += uint64(len(s.mapping))
	}
	if mapped == 0 || mapped > quarantineBudget {
		t.Errorf("%d bytes are mapped", mapped)
	}
}
