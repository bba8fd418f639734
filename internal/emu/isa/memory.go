package isa

import (
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa/internal/layout"
)

// noAddress in the field for a scalar base means that there is none. On gfx1030, which says that with Null, it means
// that a scratch instruction has no vector address either.
const noAddress Reg = 127

// returnHint is the bit of an atomic's temporal hint that asks for the old value.
const returnHint = 1

// decodeMemory reads the offset and the flags of a memory instruction, and settles which operands it has.
func (in *Inst) decodeMemory(format *layout.Format, bits layout.Bits) error {
	in.Imm, in.Memory = int32(format.Offset.Get(bits)), MemoryFlags(format.Flags.Get(bits.Low))
	in.Scope, in.Hint = Scope(format.Scope.Get(bits)), uint8(format.Hint.Get(bits))
	if format.Signed {
		in.Imm = signedField(uint64(in.Imm), 0, uint(format.Offset.Width))
	}
	noDataShare := !in.family.hasGDS && !strings.HasPrefix(in.Op.String(), "ds_gws_")
	if in.Memory&LDS != 0 && in.traits&loadsToLDS == 0 || in.Memory&GDS != 0 && noDataShare {
		return ErrModifier
	}
	if in.traits&alwaysLDS != 0 {
		in.Memory |= LDS
	}
	switch in.Format {
	case SMEM:
		in.decodeScalarMemory(bits.Low)
	case Flat, Global, Scratch:
		in.decodeFlat(format, bits)
	case MUBUF, MTBUF:
		in.BufferFormat = uint8(format.Data.Get(bits))
		in.decodeBuffer()
	default:
	}
	if in.Memory&accumulatorData != 0 {
		if in.Memory&GDS != 0 { // The waves' counters take their data from the field for an address.
			in.Src[0].toAccumulator()
		}
		in.Dst.toAccumulator()
		in.Src[1].toAccumulator()
		in.Src[2].toAccumulator()
	}
	return nil
}

// decodeScalarMemory sets OffEn if the instruction has an offset.
func (in *Inst) decodeScalarMemory(bits uint64) {
	hasOffset := in.Imm != 0 || in.family.HasScopeField
	if register := &in.Src[1]; in.family.hasOffsetFlags && register.Present() {
		switch hasOffset = bits&layout.ScalarHasOffset != 0; {
		case bits&layout.ScalarHasRegister != 0:
		case hasOffset:
			register.Reg = Null
		default:
			register.Reg = Reg(in.Imm & 0x7f)
		}
	}
	if in.Memory |= OffEn; !hasOffset {
		in.Memory, in.Imm = in.Memory&^OffEn, 0
	}
	if in.traits&(atomic|scalarStore) != 0 {
		if in.Src[2] = in.Dst; !in.returnsOld() {
			in.Dst = Operand{}
		}
	}
	if in.traits&prefetch != 0 {
		in.Src[2] = wordIf(true, FirstConstant+Reg(field(bits, 6, 5)))
	}
}

// returnsOld reports whether the instruction is an atomic that returns the old value.
func (in *Inst) returnsOld() bool {
	return in.traits&atomic != 0 && (in.Memory&GLC != 0 || in.Hint&returnHint != 0)
}

func (in *Inst) decodeFlat(format *layout.Format, bits layout.Bits) {
	if in.maintainsCache() {
		in.Imm = 0
		return
	}
	if in.traits&atomic != 0 && !in.returnsOld() || in.Memory&LDS != 0 {
		in.Dst = Operand{}
	}
	address, base := &in.Src[0], &in.Src[2]
	reg := in.family.register(Reg(format.Slots[layout.Src2].Get(bits)))
	hasBase := reg != Null
	if !in.family.hasNull || in.Format == Scratch && reg == noAddress {
		hasBase = reg != noAddress
	}
	switch {
	case in.Format == Global && !hasBase:
		*base = Operand{}
		if address.Present() {
			address.Type, address.Count = B64, 2
		}
	case in.Format == Scratch:
		hasAddress := in.Memory&vectorAddress != 0
		if format.Flags[layout.SVE] == 0 { // It has one or the other.
			hasAddress = !hasBase && (!in.family.hasNull || reg == Null)
		}
		*address, *base = wordIf(hasAddress, V0+Reg(format.Slots[layout.Src0].Get(bits))), wordIf(hasBase, reg)
	}
}

func (in *Inst) maintainsCache() bool {
	return in.Op == GlobalInv || in.Op == GlobalWb || in.Op == GlobalWbinv
}

func wordIf(present bool, r Reg) Operand {
	if !present {
		return Operand{}
	}
	return Operand{Reg: r, Type: B32, Count: 1}
}

func (in *Inst) decodeBuffer() {
	if !in.Src[2].Present() { // It writes back or invalidates a cache.
		if in.Imm, in.Memory = 0, in.Memory&(GLC|SC1); !in.family.hasCacheScopes {
			in.Memory = 0
		}
		return
	}
	if !in.Src[0].Present() {
		in.Memory &^= addressFlags
	}
	switch address := &in.Src[0]; in.Memory & (OffEn | IdxEn) {
	case 0:
		*address = Operand{}
	case OffEn | IdxEn:
		address.Type, address.Count = B64, 2
	default:
	}
	if in.Memory&TFE != 0 && in.traits&atomic == 0 { // a status follows the data
		in.Src[1].Count++
	}
	switch data := &in.Src[1]; {
	case in.Memory&LDS != 0:
		*data = Operand{}
	case in.traits&bufferLoad != 0:
		in.Dst, *data = *data, Operand{}
	case in.returnsOld():
		in.Dst = *data
	}
}
