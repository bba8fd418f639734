package isa

import (
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa/internal/layout"
)

// noAddress in the field for a scalar base means that there is none. On gfx1030, which says that with Null, it means
// that a scratch instruction has no vector address either.
const noAddress Reg = 127

// decodeMemory reads the offset and the flags of a memory instruction, and settles which operands it has.
func (in *Inst) decodeMemory(format *layout.Format, bits uint64) error {
	in.Imm, in.Memory = int32(format.Offset.Get(bits)), MemoryFlags(format.Flags.Get(bits))
	if format.Signed {
		in.Imm = signedField(bits, uint(format.Offset.Low), uint(format.Offset.Width))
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
		in.decodeScalarMemory(bits)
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
	hasOffset := in.Imm != 0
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
		if in.Src[2] = in.Dst; in.traits&atomic == 0 || in.Memory&GLC == 0 {
			in.Dst = Operand{}
		}
	}
}

func (in *Inst) decodeFlat(format *layout.Format, bits uint64) {
	if in.traits&atomic != 0 && in.Memory&GLC == 0 || in.Memory&LDS != 0 {
		in.Dst = Operand{}
	}
	address, base := &in.Src[0], &in.Src[2]
	reg := in.family.register(Reg(field(bits, 48, 7)))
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
		*address, *base = wordIf(hasAddress, V0+Reg(field(bits, 32, 8))), wordIf(hasBase, reg)
	}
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
	case in.traits&atomic != 0 && in.Memory&GLC != 0:
		in.Dst = *data
	}
}
