package x86

import "math"

// Form is an instruction and how its operands are encoded.
type Form struct {
	name string
	// layout has a letter for each operand: r for ModRM.reg, m for ModRM.rm, v for VEX.vvvv, i for an immediate,
	// 4 for a register in the immediate byte, and o for one in the opcode.
	layout   string
	scheme   scheme
	prefix   uint8 // 1: 66, 2: F3, 3: F2
	opMap    uint8 // 1: 0F, 2: 0F38, 3: 0F3A
	opcode   byte
	digit    uint8 // ModRM.reg, where no operand goes there
	w        width
	long     bool  // VEX.L, where no vector operand decides it
	wideImm  bool  // the immediate has 32 bits
	shortImm byte  // the opcode for an immediate that fits 8 bits
	tuple    uint8 // see disp8Scale

	toMemory, withImm *Form // take over if the first operand is memory, or the last an immediate
}

type scheme uint8

const (
	legacy scheme = iota
	vex
	evex
	either // EVEX if an operand needs it
)

type width uint8

const (
	w0 width = iota
	w1
	bySize // 1 if a general operand has 8 bytes
	inEVEX // 1 in EVEX and 0 in VEX
)

// The fractions of a vector that a memory operand can be. Smaller values of tuple are its size in bytes.
const (
	fullVector    = 0
	halfVector    = 0x81
	quarterVector = 0x82
)

// disp8Scale returns the size of the memory operand, which EVEX multiplies a one-byte displacement by.
func (f *Form) disp8Scale(vectorSize uint8) int64 {
	if f.tuple == fullVector || f.tuple >= halfVector {
		return int64(vectorSize >> (f.tuple & 3))
	}
	return int64(f.tuple)
}

// fields are the operands of one instruction, sorted by where they go.
type fields struct {
	reg, v     uint8
	rm, imm    Operand
	size       uint8 // of the widest general operand
	vectorSize uint8
	mask       uint8
	zero       bool
	needsEVEX  bool
}

// Emit encodes an instruction.
func (a *Assembler) Emit(f *Form, operands ...Operand) {
	switch {
	case f.withImm != nil && operands[len(operands)-1].kind == immediate:
		f = f.withImm
	case f.toMemory != nil && operands[0].kind == memory:
		f = f.toMemory
	}
	if len(operands) != len(f.layout) {
		panic("BUG: wrong number of operands for " + f.name)
	}
	if a.Listing != nil {
		boxed := make([]any, len(operands))
		for i, o := range operands {
			boxed[i] = o
		}
		a.list(f.name, boxed...)
	}
	x := fields{reg: f.digit}
	for i := range operands {
		x.add(f, f.layout[i], &operands[i])
	}
	if x.size == 0 && x.rm.kind == memory {
		x.size = x.rm.size
	}
	opcode, immSize := f.opcode, 0
	switch {
	case !x.imm.Exists():
	case f.shortImm != 0 && fitsInt8(x.imm.value):
		opcode, immSize = f.shortImm, 1
	case f.wideImm:
		immSize = 4
	default:
		immSize = 1
	}

	scale := int64(1)
	switch {
	case f.scheme == legacy:
		opcode = a.legacyPrefix(f, &x, opcode)
	case f.scheme == evex || f.scheme == either && x.needsEVEX:
		a.evexPrefix(f, &x)
		scale = f.disp8Scale(x.vectorSize)
	default:
		a.vexPrefix(f, &x)
	}
	if f.layout == "o" {
		a.Bytes(opcode | x.rm.reg&7)
		return
	}
	a.Bytes(opcode)
	a.modRM(x.reg, &x.rm, scale, immSize)
	a.integer(x.imm.value, immSize)
}

func (a *Assembler) integer(value int64, size int) {
	for i := range size {
		a.code = append(a.code, byte(value>>(8*i)))
	}
}

func (x *fields) add(f *Form, place byte, o *Operand) {
	if o.kind == 0 || o.kind == memory && place != 'm' || (o.kind == immediate) != (place == 'i') {
		panic("BUG: wrong kind of operand for " + f.name)
	}
	switch place {
	case 'r':
		x.reg = o.reg
	case 'v':
		x.v = o.reg
	case 'm', 'o':
		x.rm = *o
	case 'i':
		x.imm = *o
	case '4':
		x.imm = Imm(int(o.reg) << 4)
	}
	switch {
	case o.kind == general:
		x.size = max(x.size, o.size)
	case o.kind == vector:
		x.vectorSize = max(x.vectorSize, o.size)
		x.needsEVEX = x.needsEVEX || o.size == 64 || o.reg >= 16
	case o.vsib:
		x.vectorSize = max(x.vectorSize, o.vsize)
	}
	if o.mask != 0 {
		x.mask, x.zero, x.needsEVEX = o.mask, o.zero, true
	}
}

func fitsInt8(n int64) bool { return n >= math.MinInt8 && n <= math.MaxInt8 }

func flag(set bool, position int) byte {
	if set {
		return 1 << position
	}
	return 0
}

// extensions returns the bits R, X and B, which extend register numbers past 7.
func (x *fields) extensions() byte {
	r := x.reg >> 3 & 1 << 2
	if x.rm.kind != memory {
		return r | x.rm.reg>>4&1<<1 | x.rm.reg>>3&1
	}
	return r | flag(x.rm.index != noRegister && x.rm.index&8 != 0, 1) | flag(x.rm.reg != rip && x.rm.reg&8 != 0, 0)
}

func (x *fields) wide(f *Form, isEVEX bool) bool {
	return f.w == w1 || f.w == bySize && x.size == 8 || f.w == inEVEX && isEVEX
}

// legacyPrefix returns the opcode, which is another for bytes. Only AL, CL, DL and BL serve as byte registers.
func (a *Assembler) legacyPrefix(f *Form, x *fields, opcode byte) byte {
	if f.w == bySize && x.size == 2 {
		a.Bytes(0x66)
	}
	if f.prefix != 0 {
		a.Bytes([...]byte{1: 0x66, 2: 0xf3, 3: 0xf2}[f.prefix])
	}
	if rex := x.extensions() | flag(x.wide(f, false), 3); rex != 0 {
		a.Bytes(0x40 | rex)
	}
	if f.opMap != 0 {
		a.Bytes(0x0f)
	}
	if f.w == bySize && x.size == 1 {
		return opcode &^ 1
	}
	return opcode
}

func (a *Assembler) vexPrefix(f *Form, x *fields) {
	rxb, w := x.extensions(), flag(x.wide(f, false), 7)
	last := ^x.v&15<<3 | flag(f.long || x.vectorSize == 32, 2) | f.prefix
	if rxb&3 == 0 && w == 0 && f.opMap == 1 {
		a.Bytes(0xc5, ^rxb&4<<5|last)
		return
	}
	a.Bytes(0xc4, ^rxb<<5|f.opMap, w|last)
}

func (a *Assembler) evexPrefix(f *Form, x *fields) {
	highV := x.v&16 != 0 || x.rm.vsib && x.rm.index&16 != 0
	a.Bytes(0x62,
		^x.extensions()<<5|^x.reg&16|f.opMap,
		flag(x.wide(f, true), 7)|^x.v&15<<3|4|f.prefix,
		flag(x.zero, 7)|x.vectorSize/32<<5|flag(!highV, 3)|x.mask)
}

func (a *Assembler) modRM(reg uint8, rm *Operand, scale int64, immSize int) {
	const viaSIB, needsDisplacement = 4, 5
	reg = reg & 7 << 3
	switch {
	case rm.kind != memory:
		a.Bytes(0xc0 | reg | rm.reg&7)
		return
	case rm.reg == rip:
		a.Bytes(reg | needsDisplacement)
		a.refer(Label(rm.value), immSize)
		return
	}
	base, mod, displacement, size := rm.reg&7, byte(0x80), rm.value, 4
	if rm.value == 0 && base != needsDisplacement {
		mod, size = 0, 0
	} else if rm.value%scale == 0 && fitsInt8(rm.value/scale) {
		mod, displacement, size = 0x40, rm.value/scale, 1
	}
	switch {
	case rm.index != noRegister:
		a.Bytes(mod|reg|viaSIB, rm.scale<<6|rm.index&7<<3|base)
	case base == viaSIB:
		a.Bytes(mod|reg|viaSIB, viaSIB<<3|base)
	default:
		a.Bytes(mod | reg | base)
	}
	a.integer(displacement, size)
}
