package cpu

import (
	"errors"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/compile"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

func TestTheCacheServesOnlyTheSameCodeAndSettings(t *testing.T) {
	if len(Engines()) == 1 {
		t.Skip("this machine has no code generator")
	}
	const additions = 3000 // They fill several pages.
	cache := device.Cache{Dir: t.TempDir()}
	// run returns how far into its kernel a new GPU faults, after storing a sum.
	run := func(config Config, mayCompile bool, last uint64, end func(*assembler)) (sum uint32, offset int64, err error) {
		config.Cache = cache
		g := newTestGPU(t, config)
		if !mayCompile {
			g.maxEffort = 0
		}
		d, _ := g.load(func(a *assembler) {
			a.global(isa.GlobalLoadDword, 1, 0, 255, 0)
			a.vop1(isa.VMovB32, 2, vgpr+1)
			a.set(4, 1)
			for range additions {
				a.vop2(isa.VAddNcU32, 1, 4, 1)
				a.vop2(isa.VXorB32, 1, vgpr+2, 1)
			}
			a.set(4, last)
			a.vop2(isa.VAddNcU32, 1, 4, 1)
			a.global(isa.GlobalStoreDword, 1, 0, 255, 0)
			end(a)
		})
		err = g.Run(t.Context(), d)
		if fault, ok := errors.AsType[*device.Fault](err); ok {
			return *mem.At[uint32](d.Kernarg), fault.Offset, nil
		}
		return 0, 0, err
	}
	for name, end := range map[string]func(*assembler){
		"a trap": func(a *assembler) { a.sopp(isa.STrap, 2) },
		"a store": func(a *assembler) {
			a.set(1, 0)
			a.global(isa.GlobalStoreDword, 1, 0, 0, 0)
		},
	} {
		_, want, _ := run(Config{}, true, 5, end)
		if sum, offset, err := run(Config{}, false, 5, end); err != nil || sum != additions+5 || offset != want || want == 0 {
			t.Errorf("%s: the sum is %d and the fault at %#x, want %#x: %v", name, sum, offset, want, err)
		}
		for _, config := range []Config{{FastMath: true}, {WatchShared: ir.Watched}, {Target: "gfx1100"}} {
			if _, _, err := run(config, false, 5, end); !errors.Is(err, compile.ErrTooHard) {
				t.Errorf("%s: nothing had to be compiled for %+v: %v", name, config, err)
			}
		}
		if sum, _, err := run(Config{}, true, 6, end); err != nil || sum != additions+6 {
			t.Errorf("%s: after a change in the last page the sum is %d: %v", name, sum, err)
		}
	}
}
