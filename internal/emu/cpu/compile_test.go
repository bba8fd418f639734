package cpu

import (
	"bytes"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/compile"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
)

// progressModule returns testdata/progress.bundle, whose kernels read globals, call through pointers and use the global
// data share.
func progressModule(g *testGPU) *image.Module {
	return must.Get(image.Select(must.ReadFile(g, "testdata/progress.bundle"), g.target))
}

func TestGeneratedCodeDoesNotDependOnWhereItsImageIs(t *testing.T) {
	if len(Engines()) == 1 {
		t.Skip("this machine has no code generator")
	}
	first, second := newTestGPU(t, Config{}), newTestGPU(t, Config{})
	module := progressModule(first)
	for _, k := range module.Kernels {
		generate := func(g *testGPU) []byte {
			base, text := g.loadModule(module)
			key := g.entry(base + k.DescriptorAddr)
			return must.Get(text.program(t.Context(), key, k.Name)).program.Code()
		}
		if code := generate(first); len(code) == 0 || !bytes.Equal(code, generate(second)) {
			t.Errorf("%s: the code differs", k.Name)
		}
	}
}

// whenSlow is a client that expects no other call than Slow.
type whenSlow struct {
	device.Client
	do func()
}

func (c whenSlow) Slow() { c.do() }

func TestJumpsGoToTargetsThatAreKnownBeforehand(t *testing.T) {
	g := newTestGPU(t, Config{})
	module := progressModule(g)
	base, text := g.loadModule(module)
	k, arguments := module.Kernel("spin"), mem.AddressOf(g.buffer) // the signal follows them
	*mem.At[[2]uint64](arguments) = [2]uint64{arguments + 32, 1}
	g.mustRun(&device.Dispatch{
		Descriptor: base + k.DescriptorAddr, Kernarg: arguments, PrivateSegmentSize: 1 << 10,
		GridSize: [3]uint32{1, 1, 1}, GroupSize: [3]uint16{1, 1, 1},
		Client: whenSlow{do: func() { mem.At[atomic.Uint64](arguments + 32).Store(2) }},
	})
	targets, jumps := must.Get(compile.JumpTargets(module, g.processor.Decoder(k.WaveSize))), 0
	for key := range text.programs.Range {
		if pc := key.(compile.Entry).PC - base; pc != k.CodeAddr {
			if jumps++; !slices.Contains(targets, pc) {
				t.Errorf("a wave jumped to %#x, which is not among %#x", pc, targets)
			}
		}
	}
	if jumps != 2 {
		t.Errorf("%d places were jumped to, want a function and the place that it returns to", jumps)
	}
}
