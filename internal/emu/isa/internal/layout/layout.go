// Package layout says where the opcode and the operands lie in each instruction format of each GPU family. The
// decoder reads instructions through it, and the table generator builds its probes from it.
package layout

// Field is a run of bits in the first 64 of an instruction. The zero Field is absent and reads as 0.
type Field struct{ Low, Width uint8 }

// Get reads the field.
func (f Field) Get(bits uint64) uint32 { return uint32(bits>>f.Low) & (1<<f.Width - 1) }

// Put returns the bits that give the field the value v.
func (f Field) Put(v uint32) uint64 { return uint64(v&(1<<f.Width-1)) << f.Low }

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
	Data   Field // the data format of a typed buffer
	Extra  Field // how many more words an image instruction has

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
func (f *Format) OpcodeOf(bits uint64) uint32 {
	return f.Opcode.Get(bits) | f.OpcodeHigh.Get(bits)<<f.Opcode.Width
}

// Opcodes returns how many opcode numbers the format has room for.
func (f *Format) Opcodes() uint32 { return 1 << (f.Opcode.Width + f.OpcodeHigh.Width) }

// Encode returns an instruction with the given opcode number and every other field zero.
func (f *Format) Encode(opcode uint32) uint64 {
	return uint64(f.Bits) | f.Opcode.Put(opcode) | f.OpcodeHigh.Put(opcode>>f.Opcode.Width)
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
