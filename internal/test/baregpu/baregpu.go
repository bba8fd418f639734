// Package baregpu runs the kernels of a code object straight on the software GPU, with no runtime in between.
package baregpu

import (
	"context"
	"encoding/binary"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
)

const kernargBytes, packetBytes = 512, 64

// Machine is a software GPU with one code object loaded.
type Machine struct {
	GPU    *cpu.GPU
	Module *image.Module
	Code   []byte // as loaded; call Reload after changing it

	// DynamicStack is the scratch that a kernel gets beyond what the compiler could count.
	DynamicStack uint32

	memory          mem.Table
	loaded          *cpu.Code
	blocks          [][]byte
	kernarg, packet []byte
}

// New returns a machine, which must be closed. It panics, as Allocate does, if the host has no memory left.
func New(config cpu.Config, module *image.Module) (_ *Machine, err error) {
	m := &Machine{Module: module}
	config.Memory = &m.memory
	if m.GPU, err = cpu.New(config); err != nil {
		return nil, err
	}
	m.Code = m.Allocate("code", int(module.LoadSize), true)
	m.kernarg, m.packet = m.Allocate("arguments", kernargBytes, true), m.Allocate("packet", packetBytes, true)
	if err = module.Load(m.Code, mem.AddressOf(m.Code), nil); err != nil {
		m.Close()
		return nil, err
	}
	m.loaded = m.GPU.LoadCode(mem.AddressOf(m.Code), module.LoadSize)
	return m, nil
}

// Close stops the GPU and frees its memory.
func (m *Machine) Close() {
	m.GPU.Close()
	for _, block := range m.blocks {
		_ = mem.Unmap(block)
	}
}

// Reload makes the GPU forget what it has compiled.
func (m *Machine) Reload() {
	m.loaded.Unload()
	m.loaded = m.GPU.LoadCode(mem.AddressOf(m.Code), m.Module.LoadSize)
}

// Allocate returns zeroed memory that kernels can reach. Faults name it by its label.
func (m *Machine) Allocate(label string, size int, readOnly bool) []byte {
	block := must.Get(mem.Map(uint64(size)))
	m.blocks = append(m.blocks, block)
	m.memory.Add(mem.Region{Base: mem.AddressOf(block), Size: uint64(size), Label: label, ReadOnly: readOnly})
	return block[:size]
}

// Run runs a kernel whose arguments are some buffers and then some bytes. The grid counts work-items.
func (m *Machine) Run(ctx context.Context, k *image.Kernel, grid, group [3]uint32, args [][]byte, rest []byte) error {
	for i, buffer := range args {
		binary.LittleEndian.PutUint64(m.kernarg[8*i:], mem.AddressOf(buffer))
	}
	copy(m.kernarg[8*len(args):], rest)
	d := device.Dispatch{
		Kernel: k.Name, Descriptor: mem.AddressOf(m.Code) + k.DescriptorAddr, GridSize: grid,
		Kernarg: mem.AddressOf(m.kernarg), Packet: mem.AddressOf(m.packet),
		GroupSegmentSize: k.Descriptor.GroupSegmentSize, PrivateSegmentSize: k.Descriptor.PrivateSegmentSize,
	}
	if k.DynamicStack {
		d.PrivateSegmentSize += m.DynamicStack
	}
	for axis, size := range group {
		d.GroupSize[axis] = uint16(size)
		// Code that moves private arrays to LDS reads the group's size from the packet.
		binary.LittleEndian.PutUint16(m.packet[4+2*axis:], uint16(size))
	}
	return m.GPU.Run(ctx, &d)
}
