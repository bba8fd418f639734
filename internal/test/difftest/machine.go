package difftest

import (
	"context"
	"encoding/binary"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/image"
)

const (
	// dynamicStack is the scratch that a kernel gets for calls whose depth the compiler could not tell.
	dynamicStack = 16 << 10
	// Kernels take milliseconds.
	kernelTimeout = 30 * time.Second

	kernargBytes = 512
	packetBytes  = 64
)

// machine is a software GPU with one code object loaded.
type machine struct {
	gpu    *cpu.GPU
	memory mem.Table
	module *image.Module
	blocks [][]byte

	code, inputs, kernarg, packet []byte
}

func newMachine(target, engine string, module *image.Module) (_ *machine, err error) {
	m := &machine{module: module}
	defer func() {
		if err != nil {
			m.close()
		}
	}()
	for _, b := range []struct {
		block *[]byte
		label string
		size  int
	}{
		{&m.code, "code", int(module.LoadSize)}, {&m.inputs, "inputs", len(inputs())},
		{&m.kernarg, "arguments", kernargBytes}, {&m.packet, "packet", packetBytes},
	} {
		if *b.block, err = m.allocate(b.label, b.size, true); err != nil {
			return nil, err
		}
	}
	copy(m.inputs, inputs())
	binary.LittleEndian.PutUint64(m.kernarg, mem.AddressOf(m.inputs))
	copy(m.kernarg[16:], m.inputs[len(m.inputs)-binary.Size(arguments{}):])
	if err = module.Load(m.code, mem.AddressOf(m.code), nil); err != nil {
		return nil, err
	}
	if m.gpu, err = cpu.New(cpu.Config{Verify: true, Target: target, Memory: &m.memory, Engine: engine}); err != nil {
		return nil, err
	}
	m.gpu.LoadCode(mem.AddressOf(m.code), module.LoadSize)
	return m, nil
}

func (m *machine) close() {
	if m.gpu != nil {
		m.gpu.Close()
	}
	for _, block := range m.blocks {
		_ = mem.Unmap(block)
	}
}

func (m *machine) allocate(label string, size int, readOnly bool) ([]byte, error) {
	block, err := mem.Map(uint64(size))
	if err != nil {
		return nil, err
	}
	m.blocks = append(m.blocks, block)
	m.memory.Add(mem.Region{Base: mem.AddressOf(block), Size: uint64(size), Label: label, ReadOnly: readOnly})
	return block[:size], nil
}

// check runs a kernel, and returns how its results differ from the host's, or why it has none.
func (m *machine) check(ctx context.Context, r reference) (mismatch string, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	k := m.module.Kernel(r.name)
	if k == nil {
		return "", fmt.Errorf("the code object has no kernel %s", r.name)
	}
	want := r.memory[k.WaveSize]
	got, err := m.allocate("memory", len(want), false)
	if err != nil {
		return "", err
	}
	binary.LittleEndian.PutUint64(m.kernarg[8:], mem.AddressOf(got))
	d := device.Dispatch{
		Kernel: r.name, Descriptor: mem.AddressOf(m.code) + k.DescriptorAddr, GridSize: r.grid,
		Kernarg: mem.AddressOf(m.kernarg), Packet: mem.AddressOf(m.packet),
		GroupSegmentSize: k.Descriptor.GroupSegmentSize, PrivateSegmentSize: k.Descriptor.PrivateSegmentSize,
	}
	if k.DynamicStack {
		d.PrivateSegmentSize += dynamicStack
	}
	for axis, size := range r.group {
		d.GroupSize[axis] = uint16(size)
		// Code that moves private arrays to LDS reads the group's size from the packet.
		binary.LittleEndian.PutUint16(m.packet[4+2*axis:], uint16(size))
	}
	ctx, cancel := context.WithTimeout(ctx, kernelTimeout)
	defer cancel()
	if err := m.gpu.Run(ctx, &d); err != nil {
		return "", err
	}
	return difference(got, want), nil
}
