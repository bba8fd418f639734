package compile

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/lift"
	"github.com/doorbell/doorbell/internal/emu/regfile"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/image"
)

// Entry is where a region starts, and all that its code is specialised on. It is comparable, so it serves as the key of
// a cache. A kernel's initial registers are part of its code, so starting a wave writes none of them.
type Entry struct {
	PC    uint64
	Lanes uint8
	mode  uint32
	// vectors is how many vector registers the wave has.
	vectors uint16
	fresh   bool // the wave starts here

	// For a fresh wave:
	rsrc2      uint32
	properties uint16
	preload    uint16 // which words of the arguments arrive in registers
	Shape      ir.Shape
	Full       bool // every lane holds a work-item

	// For a wave that jumped here:
	scratchDescriptor bool // s[0:3] describe its scratch memory, as the calling convention has it
}

func field(register uint32, lowest, width int) uint32 { return register >> lowest & (1<<width - 1) }

// KernelEntry reads the descriptor at an address. The caller sets Shape and Full, which depend on the group's size.
func KernelEntry(p *target.Processor, address uint64, d *image.Descriptor) Entry {
	e := Entry{
		PC: address + uint64(d.EntryOffset), Lanes: 64, fresh: true, rsrc2: d.Rsrc2, properties: d.Properties,
		mode: initialMode(p.Architecture, d.Rsrc1),
	}
	if p.Family.HasWave32 {
		e.Lanes = uint8(d.WaveSize())
	}
	e.vectors = uint16(field(d.Rsrc1, 0, 6)+1) * 256 / uint16(e.Lanes)
	if p.AccumOffset {
		e.vectors = uint16(field(d.Rsrc3, 0, 6)+1) * 4
	}
	if p.KernargPreload {
		e.preload = d.KernargPreload
	}
	if e.preloadedWords() > 0 {
		e.PC += preloadPrologue
	}
	return e
}

func initialMode(p *target.Architecture, rsrc1 uint32) uint32 {
	mode := field(rsrc1, 12, 8) | field(rsrc1, 26, 1)<<23 // rounding and denormals, and the saturation of halves
	if !p.NoIEEEMode {
		mode |= field(rsrc1, 21, 1)<<8 | field(rsrc1, 23, 1)<<9 // DX10 clamp and IEEE mode
	}
	if p.PrivilegedState {
		mode |= 1 << 24 // ROCm starts waves with scalar prefetches enabled.
	}
	return mode
}

// preloadPrologue is the size of the code that loads the arguments where the firmware does not. It is skipped.
const preloadPrologue = 256

func (e Entry) preloadedWords() uint32 { return field(uint32(e.preload), 0, 7) }

func (e Entry) preloaded(b *regfile.Builder) (words []*ir.Value) {
	const mostUserScalars = 32
	b.At(e.PC)
	for i := range min(e.preloadedWords(), mostUserScalars) {
		offset := 4 * uint64(field(uint32(e.preload), 7, 9)+i)
		words = append(words, b.LoadScalar(4, b.Imm(ir.Add, b.Param(ir.KernargAddress), offset))...)
	}
	return words
}

// Jumped returns the entry for a wave of this kernel that has jumped to an address with these scalar registers.
func (e Entry) Jumped(pc uint64, scalars *[ir.NumScalars]uint32) Entry {
	return Entry{
		PC: pc, mode: scalars[lift.ModeRegister], Lanes: e.Lanes, vectors: e.vectors,
		scratchDescriptor: [4]uint32(scalars[:4]) == lift.ScratchDescriptor(int(e.Lanes)),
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

// The bits of RSRC2 that ask for system registers.
const wantsScratch, wantsX, wantsY, wantsZ, wantsInfo = 0, 7, 8, 9, 10

// systemScalars follow the user's, each if its bit of RSRC2 is set.
var systemScalars = [...]struct {
	bit   int
	value initialValue
}{
	{wantsX, param(ir.GroupX)}, {wantsY, param(ir.GroupY)}, {wantsZ, param(ir.GroupZ)}, {wantsInfo, groupInfo},
	{wantsScratch, zeros(1) /* the wave's scratch offset */},
}

func (e Entry) wants(bit int) bool { return field(e.rsrc2, bit, 1) != 0 }

// setGroupIDs fills the trap handler's registers. Compilers rely on Z being zero unless they ask for it.
func (e Entry) setGroupIDs(b *regfile.Builder) {
	const waveAt, hasYZ = 25, 1 << 30
	ttmp := func(n int) ir.Reg { return ir.Scalar(int(isa.TTMP0) + n) }
	yz, wave := b.I32(0), b.Imm(ir.Shl, b.Param(ir.WaveIndex), waveAt)
	if e.wants(wantsY) || e.wants(wantsZ) {
		yz, wave = b.Param(ir.GroupY), b.Imm(ir.Or, wave, hasYZ)
	}
	if e.wants(wantsZ) {
		yz = b.Op(ir.Or, yz, b.Imm(ir.Shl, b.Param(ir.GroupZ), 16))
	}
	b.Set(ttmp(7), yz)
	b.Set(ttmp(8), wave)
	b.Set(ttmp(9), b.Param(ir.GroupX))
}

func (e Entry) setRegisters(b *regfile.Builder, p *target.Architecture) {
	next := 0
	set := func(value initialValue) {
		for _, word := range value(b) {
			b.Set(ir.Scalar(next), word)
			next++
		}
	}
	if !e.fresh {
		if e.scratchDescriptor {
			set(scratchDescriptor)
		}
		return
	}
	for bit, value := range userScalars {
		if e.properties>>bit&1 != 0 {
			set(value)
		}
	}
	set(e.preloaded)
	next = int(field(e.rsrc2, 1, 5))
	if p.ArchitectedGroupIDs {
		if e.setGroupIDs(b); e.wants(wantsInfo) {
			set(param(ir.WaveCount))
		}
	} else {
		for _, s := range systemScalars {
			if e.wants(s.bit) {
				set(s.value)
			}
		}
	}
	if p.Family.HasSplitBarriers {
		b.Set(lift.SignalRegister, b.I32(0))
	}

	b.Func().Shape = e.Shape
	for axis := range min(3, 1+int(field(e.rsrc2, 11, 2))) {
		if p.PackedWorkItemIDs && axis > 0 {
			b.Set(ir.Vector(0), b.Op(ir.Or, b.Get(ir.Vector(0)), b.Imm(ir.Shl, b.WorkItem(axis), 10*uint64(axis))))
		} else {
			b.Set(ir.Vector(axis), b.WorkItem(axis))
		}
	}
	exec := b.Param(ir.LaunchedLanes)
	if e.Full {
		exec = b.I64(b.Func().MaskType().Ones())
	}
	b.Set(lift.ExecLo, b.Op(ir.Lo, exec))
	b.Set(lift.ExecHi, b.Op(ir.Hi, exec))
}
