package cpu

import (
	"bytes"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/compile"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
)

// loadedImage is testdata/progress.bundle at a new address, on a new GPU. Its kernels read globals, call through
// pointers and use the global data share.
type loadedImage struct {
	*GPU
	*image.Module
	base uint64
	text *Code
}

func loadImage(t *testing.T) loadedImage {
	t.Helper()
	l := loadedImage{GPU: must.Get(New(Config{Memory: new(mem.Table)}))}
	l.Module = must.Get(image.Select(must.Get(os.ReadFile("testdata/progress.bundle")), l.target))
	loaded := must.Get(mem.Map(l.LoadSize))
	t.Cleanup(func() { l.Close(); _ = mem.Unmap(loaded) })
	l.base = mem.AddressOf(loaded)
	if err := l.Load(loaded, l.base, nil); err != nil {
		t.Fatal(err)
	}
	l.memory.Add(mem.Region{Base: l.base, Size: l.LoadSize})
	text := l.Segments[slices.IndexFunc(l.Segments, func(s image.Segment) bool { return s.Executable })]
	l.text = l.LoadCode(l.base+text.Addr, text.Size)
	return l
}

func TestGeneratedCodeDoesNotDependOnWhereItsImageIs(t *testing.T) {
	if len(Engines()) == 1 {
		t.Skip("this machine has no code generator")
	}
	first, second := loadImage(t), loadImage(t)
	for _, k := range first.Kernels {
		generate := func(l loadedImage) []byte {
			descriptor := image.ReadDescriptor(mem.At[[image.DescriptorSize]byte](l.base + k.DescriptorAddr))
			key := compile.KernelEntry(l.processor, l.base+k.DescriptorAddr, &descriptor)
			key.RowLanes = 1
			return must.Get(l.text.program(t.Context(), key, k.Name)).program.Code()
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
	l := loadImage(t)
	k := l.Kernels[slices.IndexFunc(l.Kernels, func(k image.Kernel) bool { return k.Name == "spin" })]
	memory := must.Get(mem.Map(64)) // the arguments, and then the signal
	defer func() { _ = mem.Unmap(memory) }()
	arguments := mem.AddressOf(memory)
	*mem.At[[2]uint64](arguments) = [2]uint64{arguments + 32, 1}
	l.memory.Add(mem.Region{Base: arguments, Size: 64})
	d := &device.Dispatch{
		Descriptor: l.base + k.DescriptorAddr, Kernarg: arguments, PrivateSegmentSize: 1 << 10,
		GridSize: [3]uint32{1, 1, 1}, GroupSize: [3]uint16{1, 1, 1},
		Client: whenSlow{do: func() { mem.At[atomic.Uint64](arguments + 32).Store(2) }},
	}
	if err := l.Run(t.Context(), d); err != nil {
		t.Fatal(err)
	}
	targets, jumps := must.Get(compile.JumpTargets(l.Module, l.processor.Decoder(k.WaveSize))), 0
	for key := range l.text.programs.Range {
		if pc := key.(compile.Entry).PC - l.base; pc != k.CodeAddr {
			if jumps++; !slices.Contains(targets, pc) {
				t.Errorf("a wave jumped to %#x, which is not among %#x", pc, targets)
			}
		}
	}
	if jumps != 2 {
		t.Errorf("%d places were jumped to, want a function and the place that it returns to", jumps)
	}
}
