package isa

import (
	"fmt"
	"strings"
)

// String returns the instruction as LLVM prints it. One for graphics is only named.
func (in *Inst) String() string {
	p := printer{in: in}
	p.WriteString(in.Mnemonic())
	if in.Op == Invalid || in.traits&opaque != 0 {
		return p.String()
	}
	switch in.Format {
	case SOPK:
		p.sopk()
	case SOPP:
		p.sopp()
	case SMEM:
		p.smem()
	case DS:
		p.ds()
	case Flat, Global, Scratch:
		p.flat()
	case MUBUF, MTBUF:
		p.buffer()
	case MIMG:
		p.image()
	case VOPD:
		p.dual()
	default:
		if in.IsMatrix() {
			p.matrix()
		} else {
			p.alu()
		}
	}
	return p.String()
}

// Mnemonic returns the name of the operation with the suffix of its encoding, as in v_add_f32_e32.
func (in *Inst) Mnemonic() string {
	switch name := in.family.Mnemonic(in.Op); {
	case in.isScaled():
		return strings.Replace(name, "mfma", "mfma_scale", 1)
	case in.Form == SDWA:
		return name + "_sdwa"
	case in.Form != Plain && (in.Format == VOP3 || in.Format == VOP3P):
		return name + "_e64_dpp"
	case in.Form != Plain && in.Format == VOPC && in.family.bareDPPCompares:
		return name
	case in.Form != Plain:
		return name + "_dpp"
	case in.traits&suffixed == 0:
		return name
	case in.Format == VOP3:
		return name + "_e64"
	default:
		return name + "_e32"
	}
}

type printer struct {
	strings.Builder
	in      *Inst
	started bool // an operand has been printed
}

// item prints one of the list of operands.
func (p *printer) item(format string, args ...any) {
	if p.started {
		p.WriteByte(',')
	}
	p.started = true
	p.modifier(format, args...)
}

func (p *printer) modifier(format string, args ...any) { fmt.Fprintf(p, " "+format, args...) }

func (p *printer) flag(set bool, text string) {
	if set {
		p.WriteString(" " + text)
	}
}

// number prints a modifier whose default is 0.
func (p *printer) number(name string, value int32) {
	if value != 0 {
		p.modifier("%s:%d", name, value)
	}
}

// bitList prints a modifier that has n bits, unless they are the usual ones.
func (p *printer) bitList(name string, bits, usual uint8, n int) {
	if bits &= 1<<n - 1; bits != usual {
		p.modifier("%s:[%s]", name, digits(uint32(bits), 1, n))
	}
}

func (p *printer) operands(list ...Operand) {
	for _, o := range list {
		if o.Present() {
			p.item("%s", p.modified(o, ""))
		}
	}
}

func (p *printer) operandOrOff(o Operand) {
	if p.operands(o); !o.Present() {
		p.item("off")
	}
}

func (p *printer) modified(o Operand, half string) string {
	text := p.value(o) + half
	if p.in.Format == VOP3P && !p.in.isMixed() {
		return text
	}
	if !o.Type.isFloat() { // LLVM has no syntax for these.
		o.Neg, o.Abs = false, false
	}
	if o.Abs {
		text = "|" + text + "|"
	}
	switch _, constant := p.in.Constant(o); {
	case o.Neg && constant && !o.Abs && text[0] != 'l':
		return "neg(" + text + ")"
	case o.Neg:
		return "-" + text
	case o.Sext && !o.Type.isFloat():
		return "sext(" + text + ")"
	}
	return text
}

var registerNames = map[Reg][2]string{
	VCC: {"vcc_lo", "vcc"}, VCC + 1: {"vcc_hi"}, Exec: {"exec_lo", "exec"}, Exec + 1: {"exec_hi"}, M0: {"m0"},
	Null: {"null"}, SharedBase: {"src_shared_base"}, SharedLimit: {"src_shared_limit"},
	PrivateBase: {"src_private_base"}, PrivateLimit: {"src_private_limit"},
	ExitingWaveID: {"src_pops_exiting_wave_id"}, VCCZ: {"src_vccz"}, ExecZ: {"src_execz"}, SCC: {"src_scc"},
	LDSDirect: {"src_lds_direct"},
}

var cdnaRegisterNames = map[Reg][2]string{
	102: {"flat_scratch_lo", "flat_scratch"}, 103: {"flat_scratch_hi"},
	104: {"xnack_mask_lo", "xnack_mask"}, 105: {"xnack_mask_hi"},
}

func (p *printer) value(o Operand) string {
	names, ok := registerNames[o.Reg]
	if !ok && o.Count <= 2 {
		names, ok = p.in.family.registerNames[o.Reg]
	}
	if ok {
		if o.Count == 2 && names[1] != "" {
			return names[1]
		}
		return names[0]
	}
	if !o.Reg.IsScalar() && !o.Reg.IsVector() {
		return p.constant(o)
	}
	return o.Reg.RangeName(int(o.Count))
}

func (p *printer) constant(o Operand) string {
	if o.Type == F16 && p.in.Format == SOPC { // LLVM takes the halves of two scalar formats for integers.
		o.Type = B16
	} else if o.Type == F16 && p.in.Format == SOP1 {
		o.Type = B32
	}
	switch {
	case o.Reg == Literal:
		return p.literal(o)
	case o.Reg <= lastNegative:
		return fmt.Sprint(inlineInteger(o.Reg))
	case o.Type == B16 && p.in.Op != VLdexpF16 && p.in.Op != VCvtPkF32Fp8 && p.in.Op != VCvtPkF32Bf8:
		return fmt.Sprintf("%#x", inlineFloats[o.Reg-firstFloat].half)
	case o.Reg == lastFloat && !o.fitsWord() && o.Type != PackedF32:
		return "0.15915494309189532"
	}
	return inlineFloats[o.Reg-firstFloat].text
}

// literal puts lit() around one that could have been an inline constant.
func (p *printer) literal(o Operand) string {
	if o.Type == I64 {
		o.Type = B64
	}
	if p.in.Op == VCndmaskB16 { // its sources take the modifiers of floats, but LLVM prints them as integers
		o.Type = B16
	}
	bits, _ := p.in.Constant(o)
	mask := ^uint64(0)
	if o.Type.Is16Bit() {
		mask = 0xffff
	}
	if p.in.traits&(literalSrc1|literalSrc2) != 0 {
		return fmt.Sprintf("%#x", bits)
	}
	for o.Reg = FirstConstant; o.Reg <= lastFloat; o.Reg++ {
		if inline, ok := p.in.Constant(o); ok && inline&mask == bits&mask {
			if p.in.traits&literalSrc0 != 0 {
				return p.constant(o)
			}
			return fmt.Sprintf("lit(%#x)", p.in.Literal)
		}
	}
	return fmt.Sprintf("%#x", uint64(p.in.Literal)&mask)
}

var (
	omodNames   = [...]string{Mul2: "mul:2", Mul4: "mul:4", Div2: "div:2"}
	selNames    = [...]string{"DWORD", "BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1"}
	unusedNames = [...]string{"UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"}
)

func (p *printer) alu() {
	in := p.in
	p.operandOrHalf(in.Dst, 3)
	p.operands(in.SDst)
	for i, o := range in.Src[:3] {
		p.operandOrHalf(o, i)
	}
	p.scalarImmediate()
	if in.traits&truthTable != 0 && in.Imm > 10 {
		p.modifier("bitop3:%#x", in.Imm)
	} else if in.traits&truthTable != 0 {
		p.number("bitop3", in.Imm)
	}
	p.halves()
	p.flag(in.Clamp, "clamp")
	p.flag(in.Omod != NoOmod, omodNames[in.Omod])
	switch in.Form {
	case SDWA:
		if in.Dst.Present() && in.traits&wholeSDWADst == 0 {
			p.modifier("dst_sel:%s dst_unused:%s", selNames[in.Dst.Sel], unusedNames[in.DstUnused])
		}
		for i, o := range in.Src[:2] {
			p.flag(o.Present(), fmt.Sprintf("src%d_sel:%s", i, selNames[o.Sel]))
		}
	case DPP16, DPP8:
		p.dpp()
	case Plain:
	}
}

// operandOrHalf prints the operand that has bit i of OpSel.
func (p *printer) operandOrHalf(o Operand, i int) {
	bare := p.in.family.bareLowHalves && (p.in.OpSel == 0 || p.in.traits&hasOpSel != 0)
	if !p.in.namesHalf(i) || !o.Reg.IsVector() || bare {
		p.operands(o)
		return
	}
	p.item("%s", p.modified(o, [...]string{".l", ".h"}[p.in.OpSel>>i&1]))
}

func (p *printer) dual() {
	in := p.in
	if p.operands(in.Dst, in.Src[0], in.Src[1]); in.Src[2].Type != Mask {
		p.operands(in.Src[2])
	}
	if second := in.Second(); second.Op != Invalid {
		p.modifier(":: %s", &second)
	}
}

// negated returns a bit for each source that has Neg.
func (in *Inst) negated() (sources uint8) {
	for i, o := range in.Src {
		if o.Neg {
			sources |= 1 << i
		}
	}
	return sources
}

// halves prints the modifiers that have a bit for each source.
func (p *printer) halves() {
	in := p.in
	var sources int
	for _, o := range in.Src {
		if o.Present() {
			sources++
		}
	}
	if in.traits&fourSelectors != 0 {
		sources = 3
	}
	switch {
	case in.Format != VOP3 && in.Format != VOP3P, in.traits&(accumulatorSrc0|accumulatorDst) != 0,
		in.Op == VCndmaskB16:
	case in.traits&hasByteSel != 0:
		p.number("byte_sel", int32(max(in.Dst.Sel, in.Src[0].Sel)-Byte0))
	case in.traits&swapsLanes != 0:
		p.number("bound_ctrl", int32(in.OpSel>>1))
		p.number("fi", int32(in.OpSel&1))
	case in.permutesRows(), in.Format == VOP3 && !in.Dst.Present() && (in.Form != Plain || !in.SDst.Present()):
		p.bitList("op_sel", in.OpSel, 0, 2)
	case in.Format != VOP3P:
		p.bitList("op_sel", in.OpSel&(1<<sources-1)|in.OpSel>>3<<sources, 0, sources+1)
	case in.isMixed():
		p.bitList("op_sel", in.OpSel, 0, sources)
		p.bitList("op_sel_hi", in.OpSelHi, 0, sources)
	default:
		if !in.hidesOpSel() {
			p.bitList("op_sel", in.OpSel, 0, sources)
			p.bitList("op_sel_hi", in.OpSelHi, 1<<sources-1, sources)
		}
		p.bitList("neg_lo", in.negated(), 0, sources)
		p.bitList("neg_hi", in.NegHi, 0, sources)
	}
}
