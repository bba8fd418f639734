package cpu

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/compile"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/gen/kernelc"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// mixedKernel is testdata/speed.cu, loaded. It has no loop, and nearly every wave runs every instruction.
type mixedKernel struct {
	table        mem.Table
	code         mem.Region
	dispatch     device.Dispatch
	instructions int
}

func loadMixed(tb testing.TB, rounds int) *mixedKernel {
	tb.Helper()
	testenv.Tool(tb, "clang-22")
	target, err := image.ParseTarget(Targets()[0])
	must.OK(tb, err)
	options := kernelc.Options{Targets: []image.Target{target}, Defines: []string{fmt.Sprint("ROUNDS=", rounds)}}
	bundle, err := kernelc.Compile(tb.Context(), "testdata/speed.cu", options)
	must.OK(tb, err)
	module, err := image.Select(bundle, target)
	must.OK(tb, err)

	const dataSize = 32 << 10
	memory, err := mem.Map(module.LoadSize + 2*dataSize)
	must.OK(tb, err)
	tb.Cleanup(func() { must.OK(tb, mem.Unmap(memory)) })
	kernarg, data, code := memory[:dataSize], memory[dataSize:2*dataSize], memory[2*dataSize:]
	must.OK(tb, module.Load(code, mem.AddressOf(code), nil))
	binary.LittleEndian.PutUint64(kernarg, mem.AddressOf(data))
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)

	kernel := module.Kernel("mixed")
	m := &mixedKernel{code: mem.Region{Base: mem.AddressOf(code), Size: module.LoadSize}, dispatch: device.Dispatch{
		Descriptor: mem.AddressOf(code) + kernel.DescriptorAddr, Kernarg: mem.AddressOf(kernarg),
		GridSize: [3]uint32{256, 1, 1}, GroupSize: [3]uint16{256, 1, 1}, GroupSegmentSize: uint32(kernel.SharedBytes),
	}}
	m.table.Add(mem.Region{Base: mem.AddressOf(memory), Size: uint64(len(memory))})
	var in isa.Inst
	decoder := isa.Decoder{Family: isa.GFX1030}
	for text := code[kernel.CodeAddr:][:kernel.CodeSize]; len(text) > 0; text = text[in.Size:] {
		must.OK(tb, decoder.Decode(&in, text))
		m.instructions++
	}
	return m
}

func (m *mixedKernel) open(tb testing.TB, engine string) *GPU {
	tb.Helper()
	g, err := New(Config{Memory: &m.table, Engine: engine})
	must.OK(tb, err)
	tb.Cleanup(g.Close)
	return g
}

// BenchmarkRun times one group, so one core.
func BenchmarkRun(b *testing.B) {
	const waves = 256 / 32
	m := loadMixed(b, 24)
	for _, engine := range Engines() {
		b.Run(engine, func(b *testing.B) {
			g := m.open(b, engine)
			g.LoadCode(m.code.Base, m.code.Size)
			for b.Loop() {
				must.OK(b, g.Run(b.Context(), &m.dispatch))
			}
			b.ReportMetric(float64(b.N*waves*m.instructions)/b.Elapsed().Seconds()/1e6, "M-wave-instructions/s")
		})
	}
}

// BenchmarkCompile times all from machine code to executable pages.
func BenchmarkCompile(b *testing.B) {
	for _, rounds := range []int{24, 240} {
		m := loadMixed(b, rounds)
		descriptor := image.ReadDescriptor(mem.At[[image.DescriptorSize]byte](m.dispatch.Descriptor))
		key := compile.KernelEntry(target.Processors[0], m.dispatch.Descriptor, &descriptor)
		key.RowLanes, key.Full = key.Lanes, true
		for _, engine := range Engines() {
			b.Run(fmt.Sprint(m.instructions, "-instructions/", engine), func(b *testing.B) {
				g := m.open(b, engine)
				for b.Loop() {
					code := g.LoadCode(m.code.Base, m.code.Size)
					if _, err := code.program(b.Context(), key, "mixed"); err != nil {
						b.Fatal(err)
					}
					code.Unload()
				}
			})
		}
	}
}
