package isa

// Values of the first source field that announce a second word.
const (
	dpp8Marker         Reg = 233
	dpp8InactiveMarker Reg = 234
	sdwaMarker         Reg = 249
	dpp16Marker        Reg = 250
)

// noAddress in the scalar base field of a scratch instruction means that there is no vector address either.
const noAddress Reg = 127

func field(bits uint64, low, width uint) uint32 { return uint32(bits>>low) & (1<<width - 1) }
func bit(bits uint64, n uint) bool              { return bits>>n&1 != 0 }

func signedField(bits uint64, low, width uint) int32 {
	return int32(int64(bits<<(64-low-width)) >> (64 - width))
}

func flagAt(bits uint64, n uint, flag MemoryFlags) MemoryFlags { return MemoryFlags(bits>>n&1) * flag }

// decodeModifiers reads all but the opcode and the operand fields.
func (in *Inst) decodeModifiers(bits uint64) error {
	if in.traits&opaque != 0 {
		return nil
	}
	switch in.Format {
	case SOPK, SOPP:
		in.Imm = signedField(bits, 0, 16)
		if in.traits&literalSrc0 != 0 {
			in.Src[0].Reg = Literal
		}
	case VOP1, VOP2, VOPC:
		return in.decodeShortVector(bits)
	case VOP3:
		return in.decodeVOP3(bits)
	case VOP3P:
		in.decodeVOP3P(bits)
	case SMEM:
		in.Imm, in.Memory = signedField(bits, 32, 21), flagAt(bits, 16, GLC)|flagAt(bits, 14, DLC)
	case DS:
		in.Imm, in.Memory = int32(field(bits, 0, 16)), flagAt(bits, 17, GDS)
	case Flat, Global, Scratch:
		in.decodeFlat(bits)
		return in.checkLDS()
	case MUBUF, MTBUF:
		in.decodeBuffer(bits)
		return in.checkLDS()
	case MIMG:
		in.Size += 4 * uint8(field(bits, 1, 2)) // addresses that are not in consecutive registers
	default:
	}
	return nil
}

func (in *Inst) decodeShortVector(bits uint64) error {
	switch {
	case in.traits&literalSrc1 != 0:
		in.Src[1].Reg, in.Src[2].Reg = Literal, in.Src[1].Reg
	case in.traits&literalSrc2 != 0:
		in.Src[2].Reg = Literal
	}
	switch marker := in.Src[0].Reg; marker {
	case sdwaMarker:
		return in.decodeSDWA(bits)
	case dpp16Marker:
		in.Form = DPP16
		in.DPP = DPP{
			Control: field(bits, 40, 9), FetchInactive: bit(bits, 50), BoundCtrl: bit(bits, 51),
			BankMask: uint8(field(bits, 56, 4)), RowMask: uint8(field(bits, 60, 4)),
		}
		in.Src[0].Neg, in.Src[0].Abs = bit(bits, 52), bit(bits, 53)
		in.Src[1].Neg, in.Src[1].Abs = bit(bits, 54), bit(bits, 55)
	case dpp8Marker, dpp8InactiveMarker:
		in.Form = DPP8
		in.DPP = DPP{Control: field(bits, 40, 24), FetchInactive: marker != dpp8Marker, RowMask: 15, BankMask: 15}
	default:
		return nil
	}
	in.Size, in.Src[0].Reg = 8, V0+Reg(field(bits, 32, 8))
	if in.traits&hasDPP == 0 || in.Form == DPP16 && !validControl(in.DPP.Control) {
		return ErrModifier
	}
	return in.checkFloatModifiers()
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
		valid = valid && ok && in.DstUnused <= UnusedPreserve
	} else if bit(bits, 47) && in.SDst.Present() {
		in.SDst.Reg = Reg(field(bits, 40, 7))
	}
	if !valid {
		return ErrModifier
	}
	return in.checkFloatModifiers()
}

func (in *Inst) decodeVOP3(bits uint64) error {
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
	if in.traits&hasOpSel == 0 {
		in.OpSel = 0
	}
	if in.Clamp && in.traits&hasClamp == 0 || in.Omod != NoOmod && in.traits&hasOmod == 0 {
		return ErrModifier
	}
	return in.checkFloatModifiers()
}

// permutesRows reports whether OpSel holds two flags of DPP instead of selecting halves.
func (in *Inst) permutesRows() bool { return in.Op == VPermlane16B32 || in.Op == VPermlanex16B32 }

func (in *Inst) checkFloatModifiers() error {
	for i := range 3 {
		if o := &in.Src[i]; (o.Neg || o.Abs) && !o.Type.IsFloat() {
			return ErrModifier
		}
	}
	return nil
}

// IsMixed reports whether a VOP3P instruction works on one value of either precision in each source. OpSelHi then
// marks the sources that are halves.
func (in *Inst) IsMixed() bool { return in.Format == VOP3P && in.Src[0].Type == F16 }

func (in *Inst) decodeVOP3P(bits uint64) {
	used := uint8(3)
	if in.Src[2].Present() {
		used = 7
	}
	in.Clamp = bit(bits, 15)
	in.OpSel, in.OpSelHi = uint8(field(bits, 11, 3))&used, uint8(field(bits, 59, 2)|field(bits, 14, 1)<<2)&used
	in.NegHi = uint8(field(bits, 8, 3)) & used
	if in.traits&hasOpSel == 0 {
		in.OpSel, in.OpSelHi = 0, used
	}
	for i := range uint(3) {
		in.Src[i].Neg = bit(bits, 61+i) && in.Src[i].Present()
		in.Src[i].Abs = bit(bits, 8+i) && in.IsMixed()
	}
	if in.IsMixed() {
		in.NegHi = 0
	}
}

func (in *Inst) checkLDS() error {
	if in.Memory&LDS != 0 && in.traits&loadsToLDS == 0 {
		return ErrModifier
	}
	return nil
}

func (in *Inst) decodeFlat(bits uint64) {
	in.Imm = signedField(bits, 0, 12)
	in.Memory = flagAt(bits, 12, DLC) | flagAt(bits, 13, LDS) | flagAt(bits, 16, GLC) | flagAt(bits, 17, SLC)
	if in.traits&atomic != 0 && in.Memory&GLC == 0 || in.Memory&LDS != 0 {
		in.Dst = Operand{}
	}
	address, base := &in.Src[0], &in.Src[2]
	switch reg := Reg(field(bits, 48, 7)); {
	case in.Format == Flat:
		in.Imm &= 0xfff // unsigned
	case in.Format == Global && reg == Null:
		*base = Operand{}
		if address.Present() {
			address.Type, address.Count = B64, 2
		}
	case in.Format == Global:
	case reg == noAddress:
		*address, *base = Operand{}, Operand{}
	case reg == Null:
		*address, *base = Operand{Reg: V0 + Reg(field(bits, 32, 8)), Type: B32, Count: 1}, Operand{}
	default:
		*address, *base = Operand{}, Operand{Reg: reg, Type: B32, Count: 1}
	}
}

func (in *Inst) decodeBuffer(bits uint64) {
	if !in.Src[2].Present() {
		return
	}
	in.Imm = int32(field(bits, 0, 12))
	in.Memory = flagAt(bits, 12, OffEn) | flagAt(bits, 13, IdxEn) | flagAt(bits, 14, GLC) | flagAt(bits, 15, DLC) |
		flagAt(bits, 54, SLC) | flagAt(bits, 55, TFE)
	if in.Format == MTBUF {
		in.BufferFormat = uint8(field(bits, 19, 7))
	} else {
		in.Memory |= flagAt(bits, 16, LDS)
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
