// Package layout says where the opcode and the operands lie in each instruction format of each GPU family. The
// decoder reads instructions through it, and the table generator builds its probes from it.
package layout

import "encoding/binary"

// Bits are the first three words of an instruction.
type Bits struct {
	Low  uint64
	High uint32
}

// Read returns the bits at the start of code, which has at least one word. Those of missing words are zero.
func Read(code []byte) Bits {
	switch {
	case len(code) >= 12:
		return Bits{binary.LittleEndian.Uint64(code), binary.LittleEndian.Uint32(code[8:])}
	case len(code) >= 8:
		return Bits{Low: binary.LittleEndian.Uint64(code)}
	}
	return Bits{Low: uint64(binary.LittleEndian.Uint32(code))}
}

// Code returns the first words as machine code.
func (b Bits) Code(words uint8) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(nil, b.Low), b.High)[:4*words]
}

// Or returns b with more of its low bits set.
func (b Bits) Or(low uint64) Bits { return Bits{b.Low | low, b.High} }

// With returns b with the value v in a field.
func (b Bits) With(f Field, v uint32) Bits {
	mask := uint32(1)<<f.Width - 1
	if f.Low >= 64 {
		return Bits{b.Low, b.High&^(mask<<(f.Low-64)) | v&mask<<(f.Low-64)}
	}
	return Bits{b.Low&^(uint64(mask)<<f.Low) | uint64(v&mask)<<f.Low, b.High}
}

// Field is a run of bits in the first two words of an instruction, or in the third. The zero Field is absent and reads
// as 0.
type Field struct{ Low, Width uint8 }

// Get reads the field.
func (f Field) Get(b Bits) uint32 {
	if f.Low >= 64 {
		b.Low = uint64(b.High)
	}
	return uint32(b.Low>>(f.Low%64)) & uint32(uint64(1)<<(f.Width%64)-1)
}

// FirstVGPR is the operand number of v0.
const FirstVGPR = 256

// Slot is a field that holds an operand, whose number is Base + value<<Shift.
type Slot struct {
	Field
	Shift uint8
	Base  uint16
}

// The roles of the slots.
const (
	Dst = iota
	SDst
	Src0
	Src1
	Src2
	Src3
	Slots
)

// Format is one instruction format.
type Format struct {
	Name       string
	Mask, Bits uint32 // the first word belongs to the format if word&Mask == Bits
	Words      uint8  // without a literal or an extension
	Opcode     Field
	OpcodeHigh Field
	Slots      [Slots]Slot
	Hints      []uint64 // bits without which some opcodes are invalid or hide an operand

	// For a memory instruction:
	Offset Field
	Signed bool // the offset is
	Flags  Flags
	Scope  Field
	Hint   Field // the temporal hint
	Data   Field // the data format of a typed buffer
	Extra  Field // how many more words an image instruction has
	Image  *Image

	First *Format // the other half of a dual instruction, whose opcodes are among this one's
}

// The one-bit modifiers of memory instructions, by AMD's names.
const (
	IdxEn = iota
	OffEn
	GLC
	SLC
	DLC
	SCC
	NV // the data is not volatile
	LDS
	TFE
	GDS
	Acc // the data is in accumulation registers
	SVE // a scratch instruction has a vector address
	flagCount
)

// Flags gives the bit of each modifier, or 0 if the format lacks it.
type Flags [flagCount]uint8

// Get returns the modifiers that an instruction has set, each as the bit of its number.
func (f *Flags) Get(bits uint64) (set uint16) {
	for flag, at := range f {
		if at != 0 {
			set |= uint16(bits>>at&1) << flag
		}
	}
	return set
}

// Put returns the bit that sets a modifier.
func (f *Flags) Put(flag int) uint64 { return 1 << f[flag] &^ 1 }

// OpcodeOf returns the opcode number of an instruction.
func (f *Format) OpcodeOf(bits Bits) uint32 {
	return f.Opcode.Get(bits) | f.OpcodeHigh.Get(bits)<<f.Opcode.Width
}

// Opcodes returns how many opcode numbers the format has room for.
func (f *Format) Opcodes() uint32 { return 1 << (f.Opcode.Width + f.OpcodeHigh.Width) }

// Encode returns bits changed to be of this format, with the given opcode number.
func (f *Format) Encode(opcode uint32, bits Bits) Bits {
	bits.Low = bits.Low&^uint64(f.Mask) | uint64(f.Bits)
	return bits.With(f.Opcode, opcode).With(f.OpcodeHigh, opcode>>f.Opcode.Width)
}

// Find returns the index of the format of an instruction, or -1. Earlier formats take precedence.
func Find(formats []Format, word uint32) int {
	for i := range formats {
		if word&formats[i].Mask == formats[i].Bits {
			return i
		}
	}
	return -1
}

func plain(low, width uint8) Slot { return Slot{Field: Field{low, width}} }
func vgpr(low uint8) Slot         { return Slot{Field: Field{low, 8}, Base: FirstVGPR} }

func aligned(low, width, shift uint8) Slot { return Slot{Field: Field{low, width}, Shift: shift} }
