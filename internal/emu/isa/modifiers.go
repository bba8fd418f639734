package isa

import (
	"cmp"

	"github.com/doorbell/doorbell/internal/emu/isa/internal/layout"
)

// Values of the first source field that announce a second word.
const (
	dpp8Marker         Reg = 233
	dpp8InactiveMarker Reg = 234
	sdwaMarker         Reg = 249
	dpp16Marker        Reg = 250
)

var extensions = [A0]Form{dpp8Marker: DPP8, dpp8InactiveMarker: DPP8, sdwaMarker: SDWA, dpp16Marker: DPP16}

func field(bits uint64, low, width uint) uint32 { return uint32(bits>>low) & (1<<width - 1) }
func bit(bits uint64, n uint) bool              { return bits>>n&1 != 0 }

func signedField(bits uint64, low, width uint) int32 {
	return int32(int64(bits<<(64-low-width)) >> (64 - width))
}

// decodeModifiers reads all but the opcode and the operand fields. The next word may be an extension.
func (in *Inst) decodeModifiers(format *layout.Format, all layout.Bits, next uint32) error {
	if in.traits&opaque != 0 {
		return nil
	}
	var err error
	switch bits := all.Low; in.Format {
	case SOP1, SOPC:
		in.decodeScalarImmediate(bits)
	case SOPK, SOPP:
		in.Imm = signedField(bits, 0, 16)
	case VOP1, VOP2, VOPC:
		err = in.decodeShortVector(bits)
	case VOP3:
		err = cmp.Or(in.decodeDPP(next), in.decodeVOP3(bits))
	case VOP3P:
		if in.IsMatrix() {
			return in.decodeMatrix(bits)
		}
		err = in.decodeDPP(next)
		in.decodeVOP3P(bits)
	case SMEM, DS, Flat, Global, Scratch, MUBUF, MTBUF:
		return in.decodeMemory(format, all)
	default:
	}
	if in.traits&accumulatorSrc0 != 0 && !in.Src[0].toAccumulator() {
		return ErrOperand
	}
	if in.traits&accumulatorDst != 0 {
		in.Dst.toAccumulator()
	}
	return err
}

func (o *Operand) toAccumulator() bool {
	if !o.Reg.IsVector() {
		return false
	}
	o.Reg += A0 - V0
	return true
}

// decodeScalarImmediate serves the instructions that keep a number in the field of a source.
func (in *Inst) decodeScalarImmediate(bits uint64) {
	switch in.Op {
	case SSendmsgRtnB32, SSendmsgRtnB64:
		in.Imm = int32(field(bits, 0, 8))
	case SSetGprIdxOn:
		in.Imm = int32(field(bits, 8, 8))
	default:
	}
}

func (in *Inst) decodeShortVector(bits uint64) error {
	if in.Src[0].Reg == sdwaMarker {
		return in.decodeSDWA(bits)
	}
	err := in.decodeDPP(uint32(bits >> 32))
	if in.Form == DPP16 {
		in.Src[0].Neg, in.Src[0].Abs = bit(bits, 52), bit(bits, 53)
		in.Src[1].Neg, in.Src[1].Abs = bit(bits, 54), bit(bits, 55)
	}
	// Only 128 registers can be named by halves, and the next bit picks the half.
	const highHalf = 128
	for i, o := range [...]*Operand{&in.Src[0], &in.Src[1], &in.Src[2], &in.Dst} {
		if in.namesHalf(i) && o.Reg >= V0+highHalf {
			o.Reg, in.OpSel = o.Reg-highHalf, in.OpSel|1<<i
		}
	}
	return cmp.Or(err, in.checkSignModifiers())
}

// namesHalf reports whether an operand, numbered as in OpSel, is written as half of a register.
func (in *Inst) namesHalf(i int) bool { return in.traits&(halfSrc0<<i) != 0 }

// decodeDPP reads the extension, if the first source announces one.
func (in *Inst) decodeDPP(word uint32) error {
	bits, marker := uint64(word), in.Src[0].Reg
	if marker != dpp16Marker && marker != dpp8Marker && marker != dpp8InactiveMarker {
		return nil
	}
	in.Form, in.Size, in.Src[0].Reg = extensions[marker], in.Size+4, V0+Reg(field(bits, 0, 8))
	valid := in.family.hasDPP8
	if in.Form == DPP8 {
		in.DPP = DPP{Control: field(bits, 8, 24), FetchInactive: marker != dpp8Marker, RowMask: 15, BankMask: 15}
	} else {
		in.DPP = DPP{
			Control: field(bits, 8, 9), FetchInactive: bit(bits, 18) && in.family.hasDPP8, BoundCtrl: bit(bits, 19),
			BankMask: uint8(field(bits, 24, 4)), RowMask: uint8(field(bits, 28, 4)),
		}
		_, valid = in.pattern()
	}
	if !valid || in.traits&hasDPP == 0 {
		return ErrModifier
	}
	return nil
}

// decodeSel maps the encoding, in which 6 is the whole register, to Sel, in which 0 is.
func decodeSel(v uint32) (sel Sel, ok bool) { return Sel(v+1) % 7, v < 7 }

func (in *Inst) decodeSDWA(bits uint64) error {
	in.Form, in.Size = SDWA, 8
	in.Src[0].Reg = V0 + Reg(field(bits, 32, 8))
	valid := in.traits&hasSDWA != 0
	for i := range uint(2) {
		if o, at := &in.Src[i], 48+8*i; o.Present() {
			sel, ok := decodeSel(field(bits, at, 3))
			o.Sel, o.Sext, o.Neg, o.Abs = sel, bit(bits, at+3), bit(bits, at+4), bit(bits, at+5)
			if bit(bits, at+7) {
				o.Reg -= V0
			}
			valid = valid && ok
		}
	}
	if in.Format != VOPC {
		sel, ok := decodeSel(field(bits, 40, 3))
		in.Dst.Sel, in.DstUnused = sel, Unused(field(bits, 43, 2))
		in.Clamp, in.Omod = bit(bits, 45), Omod(field(bits, 46, 2))
		valid = valid && ok && in.DstUnused <= UnusedPreserve && (sel == Dword || in.traits&wholeSDWADst == 0)
	} else if bit(bits, 47) && in.SDst.Present() {
		in.SDst.Reg = Reg(field(bits, 40, 7))
	}
	if !valid {
		return ErrModifier
	}
	return in.checkSignModifiers()
}

func (in *Inst) decodeVOP3(bits uint64) error {
	if in.traits&truthTable != 0 {
		in.Imm = int32(field(bits, 59, 2)<<6 | field(bits, 8, 3)<<3 | field(bits, 61, 3))
		bits &^= 3<<59 | 7<<8 | 7<<61
	}
	in.Clamp, in.Omod = bit(bits, 15), Omod(field(bits, 59, 2))
	carries := in.SDst.Present() && in.Dst.Present() // the mask's field displaces abs and op_sel
	// Clang 15 sets neg and abs along with the flags of these instructions, where they mean nothing.
	if !in.permutesRows() {
		for i := range uint(3) {
			in.Src[i].Neg, in.Src[i].Abs = bit(bits, 61+i), bit(bits, 8+i) && !carries
		}
	}
	if !carries {
		in.OpSel = uint8(field(bits, 11, 4))
	}
	if in.selectParts(); in.traits&swapsLanes != 0 {
		in.OpSel &= 3
	} else if in.traits&hasOpSel == 0 { // v_cndmask_b16 picks halves, though LLVM prints no op_sel for it
		in.OpSel &= uint8(in.traits / halfSrc0 & 15)
	}
	// Cards ignore an output modifier that an instruction has no use for.
	if in.traits&hasClamp == 0 {
		in.Clamp = false
	}
	if in.traits&hasOmod == 0 {
		in.Omod = NoOmod
	}
	return in.checkSignModifiers()
}

// selectParts gives a conversion of small floats the selectors that SDWA would have for its op_sel.
func (in *Inst) selectParts() {
	switch {
	case in.traits&selectsDstByte != 0:
		in.Dst.Sel, in.DstUnused = Byte0+Sel(in.OpSel>>2), UnusedPreserve
	case in.traits&hasByteSel != 0:
		in.Src[0].Sel = Byte0 + Sel(in.OpSel&1<<1|in.OpSel>>1&1)
	case in.traits&selectsSrcByte != 0:
		in.Src[0].Sel = Byte0 + Sel(in.OpSel&3)
	case in.traits&selectsSrcWord != 0:
		in.Src[0].Sel = Word0 + Sel(in.OpSel&1)
	}
}

// permutesRows reports whether OpSel holds two flags of DPP instead of selecting halves.
func (in *Inst) permutesRows() bool {
	return in.Op == VPermlane16B32 || in.Op == VPermlanex16B32 ||
		in.Op == VPermlane16VarB32 || in.Op == VPermlanex16VarB32
}

// checkSignModifiers refuses neg and abs where nobody has published what they do.
func (in *Inst) checkSignModifiers() error {
	anyNumber := in.Format == VOP3 && (in.family.negatesIntegers || in.isMove())
	for i := range 3 {
		o := &in.Src[i]
		if (o.Neg || o.Abs) && !o.Type.isFloat() && (!anyNumber || !o.Present() || o.Type == Mask) {
			return ErrModifier
		}
	}
	return nil
}

// isMove reports whether the instruction copies what may be a float. LLVM has no syntax for negating that.
func (in *Inst) isMove() bool { return in.Op == VMovB16 || in.Op == VMovB32 || in.Op == VMovB64 }

// isMixed reports whether a VOP3P instruction works on one value of either precision in each source. OpSelHi then
// marks the sources that are halves.
func (in *Inst) isMixed() bool { return in.Format == VOP3P && in.Src[0].Type == F16 }

// packedSelectors returns the op_sel and the op_sel_hi of VOP3P.
func packedSelectors(bits uint64) (low, high uint8) {
	return uint8(field(bits, 11, 3)), uint8(field(bits, 59, 2) | field(bits, 14, 1)<<2)
}

// hidesOpSel reports whether a VOP3P instruction is a dot product of bytes or nibbles. Cards pick the halves of its
// sources as for any packed one, though LLVM has no syntax for that.
func (in *Inst) hidesOpSel() bool {
	return in.traits&hasOpSel == 0 && in.Src[0].Type == B32 && in.Src[2].Type == B32
}

func (in *Inst) decodeVOP3P(bits uint64) {
	used := uint8(3)
	if in.Src[2].Present() {
		used = 7
	}
	if in.traits&(accumulatorSrc0|accumulatorDst) != 0 {
		return
	}
	in.Clamp = bit(bits, 15)
	low, high := packedSelectors(bits)
	in.OpSel, in.OpSelHi, in.NegHi = low&used, high&used, uint8(field(bits, 8, 3))&used
	if in.traits&hasOpSel == 0 && !in.hidesOpSel() {
		in.OpSel, in.OpSelHi = 0, used
	}
	for i := range uint(3) {
		in.Src[i].Neg = bit(bits, 61+i) && in.Src[i].Present()
		in.Src[i].Abs = bit(bits, 8+i) && in.isMixed()
	}
	if in.isMixed() {
		in.NegHi = 0
	}
}
