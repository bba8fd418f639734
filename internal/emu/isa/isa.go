// Package isa decodes AMD GPU machine code. Start at [Decoder.Decode], which fills in an [Inst].
//
// An instruction comes out normalised. Its operation is one [Op] of an enumeration that all families share, whatever
// its encoding: the 32-bit, 64-bit, SDWA and DPP forms of v_add_f32 are all [VAddF32]. Operands that an encoding only
// implies, such as VCC, are explicit, and each carries its type and its modifiers.
//
// Families that name an operation differently share its Op, which is named as on gfx1030 if that has it. The
// matrix products of CDNA are named as on gfx942.
//
// A family is the layout of its formats (internal/layout), its features (family.go), and a table of its opcodes, which
// internal/tablegen learns from LLVM's disassembler. Instructions print as LLVM prints them, and tests hold the two to
// each other.
package isa

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/isa/internal/layout"
)

//go:generate go run ./internal/tablegen

// Op is an operation, named after its mnemonic.
type Op uint16

// String returns the mnemonic, without the suffix of any encoding.
func (op Op) String() string {
	if op == Invalid || op >= OpCount {
		return "invalid"
	}
	return mnemonics[op]
}

// Lookup returns the operation that has a mnemonic, or [Invalid].
func Lookup(mnemonic string) Op {
	if i, found := slices.BinarySearch(mnemonics[:], mnemonic); found {
		return Op(i)
	}
	return Invalid
}

// Format is the kind of encoding that an instruction had.
type Format uint8

// The formats, by AMD's names.
const (
	SOP1 Format = iota
	SOP2
	SOPC
	SOPK
	SOPP
	SMEM
	VOP1
	VOP2
	VOPC
	VOP3
	VOP3P
	VOPD
	DS
	Flat
	Global
	Scratch
	MUBUF
	MTBUF
	MIMG
	EXP
	VINTRP
)

// tables is the generated part of a family. It has no maps, which would be built when the program starts.
type tables struct {
	formats                          []formatTable // parallel to the layouts
	ownMnemonics                     []ownMnemonic // in the order of their operations
	hardwareRegisters, bufferFormats names
}

// ownMnemonic is a family's name for an operation, where that differs from Op.String.
type ownMnemonic struct {
	op   Op
	name string
}

// names lists things by their numbers.
type names []string

func (n names) of(number int) string {
	if number >= len(n) {
		return ""
	}
	return n[number]
}

type formatTable struct {
	format  Format
	opcodes []opcode // by opcode number
}

type opcode struct {
	op     Op
	types  signature
	traits traits
}

type signature [layout.Slots]Type

// traits are the peculiarities of an opcode's encoding.
type traits uint64

const (
	suffixed    traits = 1 << iota // printed with _e32 or _e64
	opaque                         // only the name and the size are decoded
	scalarDst                      // the field for a vector destination names a scalar register
	literalSrc0                    // this source is always a literal
	literalSrc1
	literalSrc2
	hexadecimal // a SOPP instruction whose immediate is always printed so
	immediate   // a SOPP instruction that uses its 16 bits
	twoOffsets  // a DS instruction with two addresses
	atomic
	bufferLoad // the data field is the destination
	loadsToLDS // it may have the LDS flag
	hasSDWA
	hasDPP
	hasClamp
	hasOmod
	hasOpSel
	scalarStore // the field for a destination names the data
	alwaysLDS   // it moves data between memory and the LDS
	clearsHighHalf
	halfSrc0 // this operand is half of a vector register
	halfSrc1
	halfSrc2
	halfDst
	accumulatorSrc0 // this operand is an accumulation register
	accumulatorDst
	fourSelectors  // op_sel is printed with four bits, though there are two sources
	wholeSDWADst   // SDWA selects no part of the destination
	selectsDstByte // the two high bits of op_sel pick the byte that is written
	selectsSrcByte // the two low bits of op_sel pick the byte of the first source
	selectsSrcWord // the lowest picks its half
	truthTable     // the fields of neg, abs and omod hold one
	swapsLanes     // op_sel holds two flags of DPP
	mfma           // a matrix product of CDNA
	wmma           // a matrix product of RDNA
	sparse
	negatesByBLGP
	mixedFormats   // CBSZ and BLGP give the formats of A and B, and so their sizes
	spreadsDst     // the result takes half as many registers in wave64
	spreadsFactors // and so do A and B
	hasByteSel     // op_sel is printed as byte_sel, and for a source its two bits are reversed
	pseudoScalar   // it runs once on the vector unit, from and to scalar registers
	prefetch       // the field for a destination is a length
)
