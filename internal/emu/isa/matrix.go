package isa

// Matrix holds the controls of an MFMA or SMFMAC instruction. Those of WMMA and SWMMAC are the modifiers of VOP3P.
type Matrix struct {
	// As encoded. CBSZ and ABID broadcast a block of A, or pick the set of sparse indices, and BLGP moves the lanes of
	// B. In the f8f6f4 forms CBSZ is the format of A, BLGP that of B, and ABID is 1 if there are scales. Where BLGP
	// negates operands, Operand.Neg is set as well.
	CBSZ, ABID, BLGP uint8

	Scales     [2]Operand // of A and of B in v_mfma_scale_*, which has the Op of the product without scales
	ScaleBytes [2]uint8   // which byte of each is the scale
}

// IsMatrix reports whether the instruction is a matrix product. Src[0] is then A, and Src[1] is B. Src[2] is C, with
// the Type of one element and the Count of Dst, unless the product [Inst.IsSparse].
func (in *Inst) IsMatrix() bool { return in.traits&(mfma|wmma) != 0 }

// IsSparse reports whether the A of a matrix product is sparse. Src[2] then holds its indices, and Dst is also C.
func (in *Inst) IsSparse() bool { return in.traits&sparse != 0 }

// sizeMatrices sets the counts of a product or a transposing load that the table does not give: it has those of the
// family's smallest wave.
func (in *Inst) sizeMatrices(wave64 bool) {
	if wave64 && in.traits&spreadsDst != 0 {
		in.Dst.halve()
	}
	if wave64 && in.traits&spreadsFactors != 0 {
		in.Src[0].halve()
		in.Src[1].halve()
	}
	if in.IsMatrix() && !in.IsSparse() {
		in.Src[2].Count = in.Dst.Count
	}
}

func (o *Operand) halve() { o.resize(max(o.Count/2, 1)) }

// mixedCounts has the registers of an f8f6f4 operand, by its format: fp8, bf8, fp6, bf6, fp4, and three reserved.
var mixedCounts = [8]uint8{8, 8, 6, 6, 4, 8, 8, 8}

func (in *Inst) decodeMatrix(bits uint64) error {
	a, b, c := &in.Src[0], &in.Src[1], &in.Src[2]
	_, constant := in.Constant(*c)
	if !a.Reg.IsVector() || !b.Reg.IsVector() || !c.Reg.IsVector() && (!constant || c.Reg == Literal || in.IsSparse()) {
		return ErrOperand
	}
	if in.traits&(wmma|negatesByBLGP) != 0 {
		a.Neg, b.Neg, c.Neg = bit(bits, 61), bit(bits, 62), bit(bits, 63)
	}
	if in.traits&wmma != 0 {
		in.Clamp, in.NegHi = bit(bits, 15), uint8(field(bits, 8, 3))
		in.OpSel, in.OpSelHi = packedSelectors(bits)
		return nil
	}
	in.Matrix = Matrix{CBSZ: uint8(field(bits, 8, 3)), ABID: uint8(field(bits, 11, 4)), BLGP: uint8(field(bits, 61, 3))}
	if in.traits&mixedFormats != 0 {
		a.resize(mixedCounts[in.Matrix.CBSZ])
		b.resize(mixedCounts[in.Matrix.BLGP])
	}
	if bit(bits, 59) {
		a.toAccumulator()
	}
	if bit(bits, 60) {
		b.toAccumulator()
	}
	if bit(bits, 15) {
		if in.Dst.toAccumulator(); !in.IsSparse() {
			c.toAccumulator()
		}
	}
	return nil
}

// decodeScaled joins v_mfma_ld_scale_b32 with the product that follows it, if there is one that takes scales.
func (d Decoder) decodeScaled(in *Inst, rest []byte) {
	const productSize, usesScales = 8, 1
	var product Inst
	err := d.decode(&product, rest[:min(len(rest), productSize)])
	if err != nil || product.traits&mixedFormats == 0 || product.Matrix.ABID != usesScales {
		return
	}
	for i := range product.Matrix.Scales {
		product.Matrix.Scales[i] = Operand{Reg: in.Src[i].Reg, Type: B32, Count: 1}
		product.Matrix.ScaleBytes[i] = in.OpSel>>i&1 | in.OpSelHi>>i&1<<1
	}
	product.Size += in.Size
	*in = product
}

func (in *Inst) isScaled() bool { return in.Matrix.Scales[0].Present() }

func (p *printer) matrix() {
	in := p.in
	p.operands(in.Dst, in.Src[0], in.Src[1], in.Src[2])
	if in.traits&wmma != 0 {
		if in.IsSparse() {
			p.number("index_key", int32(in.OpSel))
		} else if in.traits&hasOpSel != 0 {
			p.bitList("op_sel", in.OpSel, 0, 3)
			p.bitList("op_sel_hi", in.OpSelHi, 7, 3)
		}
		p.bitList("neg_lo", in.negated(), 0, 3)
		p.bitList("neg_hi", in.NegHi, 0, 3)
		p.flag(in.Clamp, "clamp")
		return
	}
	if bytes := in.Matrix.ScaleBytes; in.isScaled() {
		p.operands(in.Matrix.Scales[:]...)
		p.bitList("op_sel", bytes[0]&1|bytes[1]&1<<1, 0, 3)
		p.bitList("op_sel_hi", bytes[0]>>1|bytes[1]&2, 7, 3)
	}
	p.number("cbsz", int32(in.Matrix.CBSZ))
	if !in.isScaled() {
		p.number("abid", int32(in.Matrix.ABID))
	}
	if in.traits&negatesByBLGP != 0 {
		p.bitList("neg", in.negated(), 0, 3)
	} else {
		p.number("blgp", int32(in.Matrix.BLGP))
	}
}
