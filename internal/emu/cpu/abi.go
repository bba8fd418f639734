package cpu

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/lift"
	"github.com/doorbell/doorbell/internal/emu/regfile"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/image"
)

// programKey is an address and what a program for it may take for granted. A kernel's initial registers are part of
// its program, so starting a wave writes none of them.
type programKey struct {
	pc    uint64
	mode  uint32
	lanes uint8
	// vectors is how many vector registers the wave has.
	vectors uint16
	fresh   bool // the wave starts here

	// For a fresh wave:
	rsrc2      uint32
	properties uint16
	preload    uint16 // which words of the arguments arrive in registers
	rowLanes   uint8  // see ir.Func.RowLanes
	full       bool   // every lane holds a work-item

	// For a wave that jumped here:
	scratchDescriptor bool // s[0:3] describe its scratch memory, as the calling convention has it
}

func field(register uint32, lowest, width int) uint32 { return register >> lowest & (1<<width - 1) }

// entryKey is the key of a kernel's start, short of what depends on the group's shape.
func entryKey(p *target.Processor, address uint64, d *image.Descriptor) programKey {
	const wave32 = 1 << 10
	key := programKey{
		pc: address + uint64(d.EntryOffset), lanes: 64, fresh: true, rsrc2: d.Rsrc2, properties: d.Properties,
		// Rounding and denormal modes, then DX10 clamp and IEEE mode.
		mode: field(d.Rsrc1, 12, 8) | field(d.Rsrc1, 21, 1)<<8 | field(d.Rsrc1, 23, 1)<<9,
	}
	if p.Family.HasWave32 && d.Properties&wave32 != 0 {
		key.lanes = 32
	}
	key.vectors = uint16(field(d.Rsrc1, 0, 6)+1) * 256 / uint16(key.lanes)
	if p.AccumOffset {
		key.vectors = uint16(field(d.Rsrc3, 0, 6)+1) * 4
	}
	if p.KernargPreload {
		key.preload = d.KernargPreload
	}
	if key.preloadedWords() > 0 {
		key.pc += preloadPrologue
	}
	return key
}

// preloadPrologue is the size of the code that loads the arguments where the firmware does not. It is skipped.
const preloadPrologue = 256

func (key programKey) preloadedWords() uint32 { return field(uint32(key.preload), 0, 7) }

func (key programKey) preloaded(b *regfile.Builder) (words []*ir.Value) {
	const mostUserScalars = 32
	b.At(key.pc)
	for i := range min(key.preloadedWords(), mostUserScalars) {
		offset := 4 * uint64(field(uint32(key.preload), 7, 9)+i)
		words = append(words, b.LoadScalar(4, b.Imm(ir.Add, b.Param(ir.KernargAddress), offset))...)
	}
	return words
}

// jumped returns the key of where a wave of this kernel has jumped to.
func (key programKey) jumped(w *wave.Wave) programKey {
	scalars := &w.Registers.Scalar
	return programKey{
		pc: w.Target, mode: scalars[lift.ModeRegister], lanes: key.lanes, vectors: key.vectors,
		scratchDescriptor: [4]uint32(scalars[:4]) == lift.ScratchDescriptor(int(key.lanes)),
	}
}

type initialValue func(b *regfile.Builder) []*ir.Value

func param(p ir.Parameter) initialValue {
	return func(b *regfile.Builder) []*ir.Value {
		v := b.Param(p)
		if v.Type == ir.I32 {
			return []*ir.Value{v}
		}
		return []*ir.Value{b.Op(ir.Lo, v), b.Op(ir.Hi, v)}
	}
}

// Each wave has scratch memory of its own, so all see it at the same address.
func zeros(count int) initialValue {
	return func(b *regfile.Builder) []*ir.Value { return []*ir.Value{b.I32(0), b.I32(0)}[:count] }
}

func scratchDescriptor(b *regfile.Builder) (words []*ir.Value) {
	for _, word := range lift.ScratchDescriptor(b.Func().Lanes) {
		words = append(words, b.I32(word))
	}
	return words
}

// groupInfo packs whether the wave is the first, its index, and how many the group has.
func groupInfo(b *regfile.Builder) []*ir.Value {
	index := b.Param(ir.WaveIndex)
	first := b.Imm(ir.Shl, b.Bit(b.Imm(ir.Eq, index, 0)), 31)
	return []*ir.Value{b.Op(ir.Or, b.Op(ir.Or, first, b.Imm(ir.Shl, index, 20)), b.Param(ir.WaveCount))}
}

// userScalars are what the bits of the descriptor's properties ask for, in order from s0.
var userScalars = [...]initialValue{
	scratchDescriptor, param(ir.PacketAddress), param(ir.QueueAddress), param(ir.KernargAddress),
	param(ir.DispatchID), zeros(2) /* flat scratch */, param(ir.PrivateSize),
}

// systemScalars follow them, each if its bit of RSRC2 is set.
var systemScalars = [...]struct {
	bit   int
	value initialValue
}{
	{7, param(ir.GroupX)}, {8, param(ir.GroupY)}, {9, param(ir.GroupZ)}, {10, groupInfo},
	{0, zeros(1) /* the wave's scratch offset */},
}

func (key programKey) setRegisters(b *regfile.Builder, p *target.Processor) {
	next := 0
	set := func(value initialValue) {
		for _, word := range value(b) {
			b.Set(ir.Scalar(next), word)
			next++
		}
	}
	if !key.fresh {
		if key.scratchDescriptor {
			set(scratchDescriptor)
		}
		return
	}
	for bit, value := range userScalars {
		if key.properties>>bit&1 != 0 {
			set(value)
		}
	}
	set(key.preloaded)
	next = int(field(key.rsrc2, 1, 5))
	for _, s := range systemScalars {
		if field(key.rsrc2, s.bit, 1) != 0 {
			set(s.value)
		}
	}

	b.Func().RowLanes = int(key.rowLanes)
	for axis := range min(3, 1+int(field(key.rsrc2, 11, 2))) {
		if p.PackedWorkItemIDs && axis > 0 {
			b.Set(ir.Vector(0), b.Op(ir.Or, b.Get(ir.Vector(0)), b.Imm(ir.Shl, b.WorkItem(axis), 10*uint64(axis))))
		} else {
			b.Set(ir.Vector(axis), b.WorkItem(axis))
		}
	}
	exec := b.Param(ir.LaunchedLanes)
	if key.full {
		exec = b.I64(b.Func().MaskType().Ones())
	}
	b.Set(lift.ExecLo, b.Op(ir.Lo, exec))
	b.Set(lift.ExecHi, b.Op(ir.Hi, exec))
}
