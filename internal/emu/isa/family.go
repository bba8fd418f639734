package isa

import (
	"cmp"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa/internal/layout"
)

// Family is an instruction set: its formats, its opcodes, and the features in which encodings differ. Package target
// says which processors have it.
type Family struct {
	Name string // of the first processor that had it, by which LLVM knows it

	HasWave32          bool // waves may have 32 lanes as well as 64
	HasStoreCounter    bool // stores count towards vscnt, not vmcnt
	HasSplitCounters   bool // each kind of operation has a [Counter], and an instruction that waits for it
	HasSplitBarriers   bool // a wave signals a barrier with one instruction, and waits for it with another
	HasScopeField      bool // memory instructions have a Scope and a Hint in place of cache bits
	SplitBufferFormats bool // a buffer's format is two fields: its components, and their kind

	hasNull         bool // there is a null register, which also stands for an absent scalar address
	swapsM0         bool // M0 and Null have each other's numbers
	hasLongLiterals bool // a literal may follow an encoding of 64 bits
	hasDPP8         bool // and the bit of DPP16 that fetches inactive lanes
	hasGDS          bool // any DS instruction may address the global data share, not only ds_gws_*
	hasOffsetFlags  bool // bits of a scalar memory instruction say whether it has an offset, a register, or both
	hasCacheScopes  bool // cache bits are a scope (sc0, sc1), which a write-back or an invalidation has too
	negatesIntegers bool // neg and abs of VOP3 are known to work on the top bit of any source
	repeatsFmacHalf bool // an inline float is in both halves of a source of v_pk_fmac_f16, not only the low one
	bareDPPCompares bool // a comparison with DPP is printed with no suffix
	bareLowHalves   bool // halves of registers are printed as such only where nothing else would show a high one

	layouts       []layout.Format
	dppPatterns   map[uint32]pattern
	registerNames map[Reg][2]string // of scalar registers that have a special use
	waitCounters  []counter         // of s_waitcnt, after joinWaits
	messages      names             // those that take no argument
	*tables
}

// The families.
var (
	GFX90A = &Family{
		Name: "gfx90a", layouts: layout.CDNA2, tables: &gfx90aTables,
		SplitBufferFormats: true, hasOffsetFlags: true,
		dppPatterns: cdnaPatterns, registerNames: cdnaRegisterNames, waitCounters: splitWaits(4), messages: cdnaMessages,
	}
	GFX942 = &Family{
		Name: "gfx942", layouts: layout.CDNA3, tables: &gfx942Tables,
		SplitBufferFormats: true, hasOffsetFlags: true, hasCacheScopes: true,
		dppPatterns: cdnaPatterns, registerNames: cdnaRegisterNames, waitCounters: splitWaits(4), messages: cdnaMessages,
	}
	GFX950 = &Family{
		Name: "gfx950", layouts: layout.CDNA3, tables: &gfx950Tables,
		SplitBufferFormats: true, hasOffsetFlags: true, hasCacheScopes: true,
		dppPatterns: cdnaPatterns, registerNames: cdnaRegisterNames, waitCounters: splitWaits(4), messages: cdnaMessages,
	}
	GFX1030 = &Family{
		Name: "gfx1030", layouts: layout.RDNA2, tables: &gfx1030Tables, HasWave32: true, HasStoreCounter: true,
		hasNull: true, hasLongLiterals: true, hasDPP8: true, hasGDS: true, bareDPPCompares: true,
		dppPatterns: rdnaPatterns, waitCounters: splitWaits(6),
		messages: names{
			1: "INTERRUPT", 4: "SAVEWAVE", 5: "STALL_WAVE_GEN", 6: "HALT_WAVES", 7: "ORDERED_PS_DONE",
			9: "GS_ALLOC_REQ", 10: "GET_DOORBELL", 11: "GET_DDID",
		},
	}
	GFX1100 = &Family{
		Name: "gfx1100", layouts: layout.RDNA3, tables: &gfx1100Tables, HasWave32: true, HasStoreCounter: true,
		hasNull: true, swapsM0: true, hasLongLiterals: true, hasDPP8: true, hasGDS: true, bareDPPCompares: true,
		repeatsFmacHalf: true, dppPatterns: rdnaPatterns, waitCounters: rdna3Waits, messages: rdna3Messages,
	}
	GFX1150 = &Family{
		Name: "gfx1150", layouts: layout.RDNA3, tables: &gfx1150Tables, HasWave32: true, HasStoreCounter: true,
		hasNull: true, swapsM0: true, hasLongLiterals: true, hasDPP8: true, hasGDS: true, bareDPPCompares: true,
		repeatsFmacHalf: true, dppPatterns: rdnaPatterns, waitCounters: rdna3Waits, messages: rdna3Messages,
	}
	GFX1200 = &Family{
		Name: "gfx1200", layouts: layout.RDNA4, tables: &gfx1200Tables, HasWave32: true, HasStoreCounter: true,
		HasSplitCounters: true, HasSplitBarriers: true, HasScopeField: true,
		hasNull: true, swapsM0: true, hasLongLiterals: true, hasDPP8: true, bareDPPCompares: true, bareLowHalves: true,
		negatesIntegers: true, repeatsFmacHalf: true, dppPatterns: rdnaPatterns, waitCounters: rdna3Waits,
		messages: names{
			1: "INTERRUPT", 2: "HS_TESSFACTOR", 3: "DEALLOC_VGPRS", 9: "GS_ALLOC_REQ", 128: "RTN_GET_DOORBELL",
			129: "RTN_GET_DDID", 130: "RTN_GET_TMA", 131: "RTN_GET_REALTIME", 132: "RTN_SAVE_WAVE", 133: "RTN_GET_TBA",
			134: "RTN_GET_TBA_TO_PC", 135: "RTN_GET_SE_AID_ID",
		},
	}

	// Families lists them all.
	Families = []*Family{GFX90A, GFX942, GFX950, GFX1030, GFX1100, GFX1150, GFX1200}
)

var rdna3Messages = names{
	1: "INTERRUPT", 2: "HS_TESSFACTOR", 3: "DEALLOC_VGPRS", 5: "STALL_WAVE_GEN", 6: "HALT_WAVES",
	9: "GS_ALLOC_REQ", 128: "RTN_GET_DOORBELL", 129: "RTN_GET_DDID", 130: "RTN_GET_TMA",
	131: "RTN_GET_REALTIME", 132: "RTN_SAVE_WAVE", 133: "RTN_GET_TBA", 134: "RTN_GET_TBA_TO_PC",
}

var cdnaMessages = names{
	1: "INTERRUPT", 4: "SAVEWAVE", 5: "STALL_WAVE_GEN", 6: "HALT_WAVES", 7: "ORDERED_PS_DONE",
	8: "EARLY_PRIM_DEALLOC", 9: "GS_ALLOC_REQ", 10: "GET_DOORBELL",
}

// Ops returns the operations of the family, in order.
func (f *Family) Ops() []Op {
	var ops []Op
	for _, table := range f.formats {
		for _, entry := range table.opcodes {
			if entry.op != Invalid {
				ops = append(ops, entry.op)
			}
		}
	}
	slices.Sort(ops)
	return slices.Compact(ops)
}

// Mnemonic returns the family's name for an operation.
func (f *Family) Mnemonic(op Op) string {
	if f != nil {
		byOp := func(own ownMnemonic, op Op) int { return cmp.Compare(own.op, op) }
		if i, found := slices.BinarySearchFunc(f.ownMnemonics, op, byOp); found {
			return f.ownMnemonics[i].name
		}
	}
	return op.String()
}

// BufferFormat names a buffer's data format by its components and their kind, as in "8_8_UNORM". It returns "" for
// a number that has no meaning. With SplitBufferFormats, the kind is the bits above the lowest four.
func (f *Family) BufferFormat(number uint8) string {
	name := f.bufferFormats.of(int(number))
	if !strings.Contains(name, "INVALID") && !strings.Contains(name, "RESERVED") {
		return name
	}
	return ""
}

// HardwareRegister names a register of s_getreg and s_setreg, as in "MODE", or returns "". A register has the same
// name in all families, though its fields may differ.
func (f *Family) HardwareRegister(number uint8) string {
	switch name := strings.TrimPrefix(f.hardwareRegisters.of(int(number)), "WAVE_"); name {
	case "SCRATCH_BASE_LO":
		return "FLAT_SCR_LO"
	case "SCRATCH_BASE_HI":
		return "FLAT_SCR_HI"
	default:
		return name
	}
}

// Message names a message of s_sendmsg, as in "INTERRUPT", or returns "".
func (f *Family) Message(number uint16) string { return f.messages.of(int(number)) }

// register turns the family's number of an operand into the common one.
func (f *Family) register(r Reg) Reg {
	if f.swapsM0 && (r == M0 || r == Null) {
		return M0 + Null - r
	}
	return r
}
