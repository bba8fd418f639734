package semantics

import (
	"fmt"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/test/must"
)

// TestInitialRegisters checks how work-items learn their ids, and that arguments can arrive in registers.
func TestInitialRegisters(t *testing.T) {
	t.Parallel()
	for _, on := range plainTargets {
		for _, preload := range []bool{false, true} {
			if preload && on.is&cdna == 0 {
				continue
			}
			t.Run(fmt.Sprint(on.id, "-preload=", preload), func(t *testing.T) {
				object := assemble(t, on, 64, false, "start.s", map[string]any{"Preload": preload})
				onEveryEngine(t, on, object, func(t *testing.T, m *machine) {
					out, other := m.allocate(16*64), m.allocate(1)
					must.OK(t, m.run("start", [3]uint32{1, 1, 1}, [3]uint32{5, 3, 4}, other, out, other))
					address := mem.AddressOf(other)
					for i, got := range mem.At[[5 * 3 * 4][4]uint32](mem.AddressOf(out)) {
						want := [4]uint32{uint32(i % 5), uint32(address), uint32(address >> 32), 0}
						if on.is != gfx1030 { // ten bits for each axis
							want[0] |= uint32(i/5%3<<10 | i/15<<20)
						}
						if got != want {
							t.Fatalf("work-item %d has %#x, want %#x", i, got, want)
						}
					}
				})
			})
		}
	}
}
