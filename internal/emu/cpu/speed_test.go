package cpu

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/gen/kernelc"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// compileMixed compiles testdata/speed.cu. Its kernel has no loop, and nearly every wave runs every instruction.
func compileMixed(tb testing.TB, rounds int) *image.Module {
	tb.Helper()
	testenv.Tool(tb, "clang-22")
	id := must.Get(image.ParseTarget(target.Names()[0]))
	options := kernelc.Options{Targets: []image.Target{id}, Defines: []string{fmt.Sprint("ROUNDS=", rounds)}}
	return must.Get(image.Select(must.Get(kernelc.Compile(tb.Context(), "testdata/speed.cu", options)), id))
}

// loadMixed returns a dispatch of one group of that kernel, its code, and how many instructions it has.
func (b *testGPU) loadMixed(module *image.Module) (d *device.Dispatch, code *Code, instructions int) {
	kernel, data := module.Kernel("mixed"), b.allocate(32<<10)
	binary.LittleEndian.PutUint64(b.buffer, mem.AddressOf(data))
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	base, code := b.loadModule(module)
	var in isa.Inst
	for text := mem.Bytes(base+kernel.CodeAddr, kernel.CodeSize); len(text) > 0; text = text[in.Size:] {
		must.OK(b, isa.Decoder{Family: isa.GFX1030}.Decode(&in, text))
		instructions++
	}
	return &device.Dispatch{
		Kernel: "mixed", Descriptor: base + kernel.DescriptorAddr, Kernarg: mem.AddressOf(b.buffer),
		GridSize: [3]uint32{256, 1, 1}, GroupSize: [3]uint16{256, 1, 1}, GroupSegmentSize: uint32(kernel.SharedBytes),
	}, code, instructions
}

// BenchmarkRun times one group, so one core.
func BenchmarkRun(b *testing.B) {
	const waves = 256 / 32
	module := compileMixed(b, 24)
	for _, engine := range Engines() {
		b.Run(engine, func(b *testing.B) {
			g := newTestGPU(b, Config{Engine: engine})
			d, _, instructions := g.loadMixed(module)
			for b.Loop() {
				must.OK(b, g.Run(b.Context(), d))
			}
			b.ReportMetric(float64(b.N*waves*instructions)/b.Elapsed().Seconds()/1e6, "M-wave-instructions/s")
		})
	}
}

// BenchmarkCompile times all from machine code to executable pages.
func BenchmarkCompile(b *testing.B) {
	for _, rounds := range []int{24, 240} {
		module := compileMixed(b, rounds)
		for _, engine := range Engines() {
			g := newTestGPU(b, Config{Engine: engine})
			d, code, instructions := g.loadMixed(module)
			key := g.entry(d.Descriptor)
			key.Shape, key.Full = ir.ShapeOf([3]uint32{256, 1, 1}, int(key.Lanes)), true
			b.Run(fmt.Sprint(instructions, "-instructions/", engine), func(b *testing.B) {
				for b.Loop() {
					must.Get(code.program(b.Context(), key, "mixed"))
					code.Unload()
					code = g.LoadCode(code.base, code.size)
				}
			})
		}
	}
}
