package semantics

import (
	"fmt"
	"maps"
	"slices"
	"strings"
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

// TestArchitectedGroupIDs checks the trap handler's registers, by the table in AMD's manual. LLVM takes Z for zero in a
// kernel that does not ask for it.
func TestArchitectedGroupIDs(t *testing.T) {
	t.Parallel()
	const waves = 3 * 2 * 3 * 4
	on := plainTargets[slices.IndexFunc(plainTargets, func(on *target) bool { return on.is&gfx1201 != 0 })]
	for _, asked := range []struct{ y, z uint32 }{{1, 0}, {0, 1}, {1, 1}} {
		object := assemble(t, on, 32, false, "ids.s", map[string]any{"Y": asked.y, "Z": asked.z})
		onEveryEngine(t, on, object, func(t *testing.T, m *machine) {
			out := m.allocate(16 * (1 + waves))
			clear(out)
			must.OK(t, m.run("ids", [3]uint32{2, 3, 4}, [3]uint32{70, 1, 1}, out))
			got, want := map[[4]uint32]int{}, map[[4]uint32]int{}
			for i, ids := range mem.At[[1 + waves][4]uint32](mem.AddressOf(out))[1:] {
				wave, x, y, z := uint32(i%3), uint32(i/3%2), uint32(i/6%3), uint32(i/18)
				got[ids]++
				want[[4]uint32{z*asked.z<<16 | y, 1<<30 | wave<<25, x, 3}]++
			}
			if !maps.Equal(got, want) {
				t.Errorf("asking for %+v gives %x, want %x", asked, got, want)
			}
			err := m.run("ids", [3]uint32{1, 1<<16 + 1, 1}, [3]uint32{1, 1, 1}, out)
			if err == nil || !strings.Contains(err.Error(), "65537 groups along Y; the limit is 65536") {
				t.Errorf("a grid whose ids do not fit gives the error %v", err)
			}
		})
	}
}
