package isa

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa/internal/layout"
)

// Inst is a decoded instruction. The operands of memory instructions are:
//
//	                     Src[0]   Src[1]   Src[2]      Src[3]
//	SMEM                 base     offset   data, or the length of a prefetch
//	DS                   address  data     second data
//	Flat Global Scratch  address  data     scalar base
//	MUBUF MTBUF          address  data     descriptor  scalar offset
//	MIMG                 address  data     descriptor  sampler
//
// An atomic has a Dst only if it returns the old value. The register of a SOPK instruction is Dst even if it is read.
type Inst struct {
	Op     Op
	Format Format
	Form   Form
	Size   uint8 // in bytes

	Dst  Operand
	SDst Operand // the lane mask that a comparison or a carry writes
	Src  [4]Operand

	Literal uint32
	Imm     int32 // the sign-extended 16 bits of SOPK and SOPP, a memory offset, or the truth table of v_bitop3

	Clamp     bool
	Omod      Omod
	OpSel     uint8 // bit i takes the high half of source i; bit 3 writes the high half of Dst
	OpSelHi   uint8 // as OpSel, for the high result of a packed operation
	NegHi     uint8 // bit i negates source i for the high result; Operand.Neg does for the low
	DstUnused Unused
	DPP       DPP
	Matrix    Matrix
	Image     Image

	Memory       MemoryFlags
	Scope        Scope // if the family HasScopeField
	Hint         uint8 // the temporal hint of such a family, as encoded
	BufferFormat uint8 // of MTBUF; see [Family.BufferFormat]

	traits traits
	family *Family
	second dualHalf
}

// dualHalf is what is its own of the second half of a VOPD instruction.
type dualHalf struct {
	op     Op
	dst    Operand
	src    [4]Operand
	traits traits
}

// Second returns the second half of a VOPD instruction, of which in is the first.
func (in *Inst) Second() Inst {
	y := in.second
	return Inst{
		Op: y.op, Format: VOPD, Size: in.Size, Dst: y.dst, Src: y.src, Literal: in.Literal,
		traits: y.traits, family: in.family,
	}
}

// Family returns the family that the instruction was decoded for.
func (in *Inst) Family() *Family { return in.family }

// ClearsHighHalf reports whether a 16-bit result clears the rest of its register, which otherwise is kept.
func (in *Inst) ClearsHighHalf() bool { return in.traits&clearsHighHalf != 0 }

// Form is the extension of a 32-bit vector encoding.
type Form uint8

// The forms.
const (
	Plain Form = iota
	SDWA       // operands are bytes or halves of registers
	DPP16      // Src[0] comes from another lane of a row of 16
	DPP8       // Src[0] comes from another lane of a group of 8
)

// Omod scales a floating-point result.
type Omod uint8

// The output modifiers.
const (
	NoOmod Omod = iota
	Mul2
	Mul4
	Div2
)

// Sel is the part of a register that an operand of SDWA, or of a conversion of small floats, uses.
type Sel uint8

// The parts of a register.
const (
	Dword Sel = iota
	Byte0
	Byte1
	Byte2
	Byte3
	Word0
	Word1
)

// Bits returns the position and the width of the part.
func (s Sel) Bits() (low, width uint) {
	switch {
	case s == Dword:
		return 0, 32
	case s >= Word0:
		return 16 * uint(s-Word0), 16
	}
	return 8 * uint(s-Byte0), 8
}

// Unused says what SDWA does to the rest of the destination.
type Unused uint8

// The treatments of the unused bits.
const (
	UnusedPad Unused = iota
	UnusedSext
	UnusedPreserve
)

// MemoryFlags are the one-bit modifiers of memory instructions.
type MemoryFlags uint16

// The flags, by AMD's names. gfx942 calls GLC sc0 and SLC nt, and gfx90a calls SC1 scc.
const (
	IdxEn MemoryFlags = 1 << layout.IdxEn
	OffEn MemoryFlags = 1 << layout.OffEn
	GLC   MemoryFlags = 1 << layout.GLC
	SLC   MemoryFlags = 1 << layout.SLC
	DLC   MemoryFlags = 1 << layout.DLC
	SC1   MemoryFlags = 1 << layout.SCC
	LDS   MemoryFlags = 1 << layout.LDS
	TFE   MemoryFlags = 1 << layout.TFE
	GDS   MemoryFlags = 1 << layout.GDS
	NV    MemoryFlags = 1 << layout.NV

	accumulatorData MemoryFlags = 1 << layout.Acc
	vectorAddress   MemoryFlags = 1 << layout.SVE
)

// Scope says among which waves an access is coherent, or how far a write-back or an invalidation reaches.
type Scope uint8

// The scopes, from the narrowest.
const (
	ScopeCU Scope = iota // a compute unit
	ScopeSE              // a shader engine
	ScopeDevice
	ScopeSystem
)

// Reg is the number of an operand: a register or a constant.
type Reg uint16

// The numbers are those of gfx10, in every family. Those below FirstConstant are scalar registers.
const (
	S0            Reg = 0
	VCC           Reg = 106
	TTMP0         Reg = 108
	M0            Reg = 124
	Null          Reg = 125
	Exec          Reg = 126
	FirstConstant Reg = 128
	SharedBase    Reg = 235
	SharedLimit   Reg = 236
	PrivateBase   Reg = 237
	PrivateLimit  Reg = 238
	ExitingWaveID Reg = 239
	VCCZ          Reg = 251
	ExecZ         Reg = 252
	SCC           Reg = 253
	LDSDirect     Reg = 254
	Literal       Reg = 255
	V0            Reg = 256
	A0            Reg = 512 // the accumulation registers, which are vector registers too

	lastPositive Reg = 192 // 64
	lastNegative Reg = 208 // -16
	firstFloat   Reg = 240
	lastFloat    Reg = 248
	vectorFile   Reg = 256 // registers
)

// IsVector reports whether r is a vector register.
func (r Reg) IsVector() bool { return r >= V0 }

// IsScalar reports whether r is a scalar register, or Null.
func (r Reg) IsScalar() bool { return r < FirstConstant }

// RangeName names count registers from r on, as in "v4" or "s[2:3]". It knows no special names, such as vcc.
func (r Reg) RangeName(count int) string {
	file, first := "s", r
	switch {
	case r >= A0:
		file, first = "a", r-A0
	case r >= V0:
		file, first = "v", r-V0
	case r >= TTMP0:
		file, first = "ttmp", r-TTMP0
	}
	if count == 1 {
		return fmt.Sprint(file, first)
	}
	return fmt.Sprintf("%s[%d:%d]", file, first, int(first)+count-1)
}

// Type is the type of an operand. It decides what a constant means, and which modifiers apply.
type Type uint8

// The types. Destinations and the operands of memory instructions are plain bits.
const (
	None Type = iota // the operand is absent
	B16
	B32
	B64
	B96
	B128
	B192
	B256
	B512
	B1024 // the accumulator of the largest matrix products
	I64   // extends the sign of a literal
	F16
	F32
	F64
	PackedB16
	PackedF16
	BF16
	PackedBF16
	PackedF32
	Mask // one bit a lane
)

var registerCounts = [...]uint8{
	B16: 1, B32: 1, B64: 2, B96: 3, B128: 4, B192: 6, B256: 8, B512: 16, B1024: 32, I64: 2, F16: 1, F32: 1, F64: 2,
	PackedB16: 1, PackedF16: 1, BF16: 1, PackedBF16: 1, PackedF32: 2, Mask: 1,
}

// Is16Bit reports whether the type fills half of a register.
func (t Type) Is16Bit() bool { return t == B16 || t == F16 || t == BF16 }

// isFloat reports whether the type takes the Neg and Abs modifiers.
func (t Type) isFloat() bool { return t >= F16 && t < Mask && t != PackedB16 }

// Operand is a source or a destination. The decoder has checked that all its registers exist.
type Operand struct {
	Reg            Reg
	Type           Type
	Count          uint8 // of consecutive registers; 0 if the operand is absent
	Sel            Sel
	Neg, Abs, Sext bool
	Indexed        bool // M0 is added to Reg. That depends on the wave's mode, so the decoder never sets it.
}

// resize makes the operand plain bits, in count registers.
func (o *Operand) resize(count uint8) {
	o.Type, o.Count = B32+Type(slices.Index(registerCounts[B32:], count)), count
}

// Present reports whether the instruction has the operand.
func (o Operand) Present() bool { return o.Type != None }

var inlineFloats = [...]struct {
	text   string
	half   uint16
	double float64
}{
	{"0.5", 0x3800, 0.5}, {"-0.5", 0xb800, -0.5}, {"1.0", 0x3c00, 1}, {"-1.0", 0xbc00, -1},
	{"2.0", 0x4000, 2}, {"-2.0", 0xc000, -2}, {"4.0", 0x4400, 4}, {"-4.0", 0xc400, -4},
	{"0.15915494", 0x3118, math.Float64frombits(0x3fc45f306dc9c882)}, // 1/2π
}

// Constant returns the bits of an operand that is an inline constant or the literal, before any modifier. For the C
// of a matrix product they are those of each element.
func (in *Inst) Constant(o Operand) (bits uint64, ok bool) {
	switch r := o.Reg; {
	case r == Literal && o.Type == F64:
		return uint64(in.Literal) << 32, true
	case r == Literal && o.Type == I64:
		return uint64(int32(in.Literal)), true
	case r == Literal:
		return uint64(in.Literal), true
	case r >= FirstConstant && r <= lastNegative && o.fitsWord():
		return uint64(uint32(inlineInteger(r))), true
	case r >= FirstConstant && r <= lastNegative:
		return uint64(inlineInteger(r)), true
	case !o.IsInlineFloat():
		return 0, false
	}
	switch f := inlineFloats[o.Reg-firstFloat]; {
	case in.Op == VPkFmacF16 && in.family.repeatsFmacHalf:
		return uint64(f.half) * 0x10001, true
	case (o.Type == F16 || o.Type == PackedF16) && in.traits&pseudoScalar == 0:
		return uint64(f.half), true
	case o.Type == BF16 || o.Type == PackedBF16:
		return uint64(math.Float32bits(float32(f.double)) >> 16), true
	case o.fitsWord() || o.Type == PackedF32: // 16-bit integer operations and v_s_* see the 32-bit pattern too
		return uint64(math.Float32bits(float32(f.double))), true
	default:
		return math.Float64bits(f.double), true
	}
}

// IsInlineFloat reports whether the operand is one of the inline constants that are floats.
func (o Operand) IsInlineFloat() bool { return o.Reg >= firstFloat && o.Reg <= lastFloat }

// fitsWord reports whether each value of the operand has at most 32 bits.
func (o Operand) fitsWord() bool {
	return o.Count == 1 || o.Type != Mask && registerCounts[o.Type] == 1
}

func inlineInteger(r Reg) int64 {
	if r <= lastPositive {
		return int64(r - FirstConstant)
	}
	return -int64(r - lastPositive)
}

// UsesExec reports whether EXEC picks the lanes in which the instruction takes effect.
func (in *Inst) UsesExec() bool {
	return in.Format >= VOP1 && in.traits&pseudoScalar == 0 && in.Op != VReadlaneB32 && in.Op != VWritelaneB32 &&
		!in.IsMatrix()
}

// Branches reports whether the instruction is a relative branch.
func (in *Inst) Branches() bool {
	return in.Format == SOPP && strings.Contains(in.Op.String(), "branch") ||
		in.Op == SSubvectorLoopBegin || in.Op == SSubvectorLoopEnd
}

// BranchTarget returns where a relative branch or call at the address pc leads.
func (in *Inst) BranchTarget(pc uint64) uint64 { return pc + 4 + uint64(4*int64(in.Imm)) }

// HardwareField returns the register and the run of its bits that s_getreg or s_setreg names.
func (in *Inst) HardwareField() (register uint8, low, width uint) {
	return uint8(in.Imm & 63), uint(in.Imm >> 6 & 31), uint(in.Imm>>11&31) + 1
}
