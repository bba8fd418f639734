package semantics

import (
	"context"
	"encoding/binary"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
)

// dynamicStack is the scratch that a kernel gets beyond what the compiler could count. LLVM takes the stack pointer,
// which counts the bytes of a whole wave, for the address of a variable-length array.
const dynamicStack = 64 << 10

// machine is a software GPU with one code object loaded.
type machine struct {
	tb     testing.TB
	gpu    *cpu.GPU
	memory mem.Table
	module *image.Module
	loaded *cpu.Code
	base   uint64

	code, args, packet []byte

	timeout     time.Duration // for one dispatch
	interrupted atomic.Bool
}

func newMachine(tb testing.TB, config cpu.Config, object []byte) *machine {
	tb.Helper()
	m := &machine{tb: tb, timeout: time.Minute}
	var err error
	if m.module, err = image.Parse(object); err != nil {
		tb.Fatal(err)
	}
	m.code = m.allocate(int(m.module.LoadSize))
	m.base, m.args, m.packet = mem.AddressOf(m.code), m.allocate(512), m.allocate(64)
	must.OK(tb, m.module.Load(m.code, m.base, nil))
	config.Memory, config.Interrupt = &m.memory, func() { m.interrupted.Store(true) }
	if m.gpu, err = cpu.New(config); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(m.gpu.Close)
	m.loaded = m.gpu.LoadCode(m.base, m.module.LoadSize)
	return m
}

// reload makes the GPU forget what it has compiled.
func (m *machine) reload() {
	m.loaded.Unload()
	m.loaded = m.gpu.LoadCode(m.base, m.module.LoadSize)
}

func (m *machine) allocate(size int) []byte {
	block, err := mem.Map(uint64(size))
	must.OK(m.tb, err)
	m.tb.Cleanup(func() { _ = mem.Unmap(block) })
	m.memory.Add(mem.Region{Base: mem.AddressOf(block), Size: uint64(size), Label: "test buffer"})
	return block[:size]
}

// upload returns device memory that holds the encoding of data.
func (m *machine) upload(data any) []byte {
	block := m.allocate(binary.Size(data))
	if _, err := binary.Encode(block, binary.LittleEndian, data); err != nil {
		m.tb.Fatal(err)
	}
	return block
}

func (m *machine) kernel(name string) *image.Kernel {
	k := m.module.Kernel(name)
	if k == nil {
		m.tb.Fatalf("no kernel %s", name)
	}
	return k
}

// run runs a kernel whose arguments are buffers.
func (m *machine) run(name string, groups [3]uint32, size [3]uint16, buffers ...[]byte) error {
	k := m.kernel(name)
	for i, buffer := range buffers {
		binary.LittleEndian.PutUint64(m.args[8*i:], mem.AddressOf(buffer))
	}
	d := device.Dispatch{
		Kernel: name, Descriptor: m.base + k.DescriptorAddr, GroupSize: size,
		Kernarg: mem.AddressOf(m.args), Packet: mem.AddressOf(m.packet),
		GroupSegmentSize: k.Descriptor.GroupSegmentSize, PrivateSegmentSize: k.Descriptor.PrivateSegmentSize,
	}
	if k.DynamicStack {
		d.PrivateSegmentSize += dynamicStack
	}
	for axis := range size {
		d.GridSize[axis] = groups[axis] * uint32(size[axis])
		binary.LittleEndian.PutUint16(m.packet[4+2*axis:], size[axis])
	}
	ctx, cancel := context.WithTimeout(m.tb.Context(), m.timeout)
	defer cancel()
	return m.gpu.Run(ctx, &d)
}
