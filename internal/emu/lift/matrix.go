package lift

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// The matrix instructions. Their controls become ordinary operations on the operands of one ir.Product.

// matrixForm is what the mnemonic of a matrix instruction says.
type matrixForm struct {
	a, b, c         string // formats
	size, k, blocks int
}

var matrixMnemonic = regexp.MustCompile(
	`^v_(mfma|smfmac|wmma|swmmac)_([a-z0-9]+)_(\d+)x\d+x(\d+)(?:_(\d+)b)?_([a-z0-9]+)(?:_([a-z0-9]+))?$`)

func matrixEmitters() table {
	t := table{}
	for op := range isa.OpCount {
		parts := matrixMnemonic.FindStringSubmatch(op.String())
		if parts == nil {
			continue
		}
		number := func(i int) int {
			n, _ := strconv.Atoi(parts[i])
			return max(n, 1)
		}
		form := matrixForm{
			a: parts[6], b: cmp.Or(parts[7], parts[6]), c: parts[2], size: number(3), k: number(4), blocks: number(5),
		}
		if t[op] = form.mfma; parts[1] == "wmma" || parts[1] == "swmmac" {
			t[op] = form.wmma
		}
	}
	return t
}

var elementsByName = map[string]ir.Element{
	"f64": ir.ElemF64, "f32": ir.ElemF32, "xf32": ir.ElemXF32, "f16": ir.ElemF16, "bf16": ir.ElemBF16,
	"i32": ir.ElemI32, "i8": ir.ElemI8, "fp6": ir.ElemFP6, "bf6": ir.ElemBF6, "fp4": ir.ElemFP4,
}

// mixedFormats are those that CBSZ and BLGP choose in the f8f6f4 forms.
var mixedFormats = [...]ir.Element{ir.ElemFP8, ir.ElemBF8, ir.ElemFP6, ir.ElemBF6, ir.ElemFP4}

// elementFormat returns the format of source i, by its name in a mnemonic.
func (l *lifter) elementFormat(name string, i int) ir.Element {
	bySign := func(signed, unsigned ir.Element) ir.Element {
		if l.in.Src[i].Neg {
			return signed
		}
		return unsigned
	}
	switch name {
	case "fp8":
		return l.program.FP8
	case "bf8":
		return l.program.BF8
	case "iu8":
		return bySign(ir.ElemI8, ir.ElemU8)
	case "iu4":
		return bySign(ir.ElemI4, ir.ElemU4)
	case "f8f6f4":
		return mixedFormats[[...]uint8{l.in.Matrix.CBSZ, l.in.Matrix.BLGP}[i]]
	}
	return elementsByName[name]
}

// hasKnownFormats reports whether an f8f6f4 product avoids the reserved ones.
func hasKnownFormats(in *isa.Inst) bool {
	return int(max(in.Matrix.CBSZ, in.Matrix.BLGP)) < len(mixedFormats)
}

// describe returns the product. saturate is what the instruction or the mode asks for.
func (f matrixForm) describe(l *lifter, saturate bool) ir.Matrix {
	m := ir.Matrix{
		Arithmetic: ir.Arithmetic{A: l.elementFormat(f.a, 0), B: l.elementFormat(f.b, 1), C: l.elementFormat(f.c, 2)},
		Layout:     l.program.MatrixLayout, Size: f.size, K: f.k, Blocks: f.blocks,
		Sparse: l.in.IsSparse(), Scaled: l.in.Matrix.Scales[0].Present(),
	}
	switch {
	case m.A == ir.ElemF32 && (l.mode.flushesInputs(single) || l.mode.flushesResults(single)):
		m.Sum = ir.FlushedSum
	case m.A == ir.ElemF32 || m.A == ir.ElemF64:
	case saturate || !m.A.IsInteger() && !l.program.FastMath:
		m.Sum, m.Saturate = l.program.MatrixSum, saturate
	}
	return m
}

// allLanes returns the words of an operand. Matrix instructions ignore EXEC.
func (l *lifter) allLanes(o isa.Operand) []value {
	words := make([]value, o.Count)
	for i := range words {
		words[i] = l.word(o, i)
	}
	return words
}

// accumulator returns the words of C. A constant is in every element.
func (l *lifter) accumulator(e ir.Element) []value {
	if l.in.IsSparse() {
		return l.allLanes(l.in.Dst)
	}
	bits, constant := l.in.Constant(l.in.Src[2])
	if !constant {
		return l.allLanes(l.in.Src[2])
	}
	if e.Width() == 16 {
		bits = bits & 0xffff * 0x10001
	}
	words := l.split(l.Const(e.Type(), bits))
	return slices.Repeat(words, int(l.in.Dst.Count)/len(words))
}

// indexSet returns a sparse product's indices, of which a register may hold several sets.
func (l *lifter) indexSet(m ir.Matrix, key uint8) value {
	width := 2 * 32 * uint(l.in.Src[0].Count) / m.A.Width()
	return l.shr(l.word(l.in.Src[2], 0), uint(key)*width%32)
}

func (l *lifter) writeAllLanes(words []value) {
	l.written = l.Bool(true)
	l.writeWords(l.in.Dst, words)
}

func (f matrixForm) mfma(l *lifter) {
	m := f.describe(l, l.program.MatrixSaturates && l.mode&saturateHalves != 0)
	a, b, c := l.allLanes(l.in.Src[0]), l.allLanes(l.in.Src[1]), l.accumulator(m.C)
	var extra []value
	switch controls := l.in.Matrix; {
	case m.A == ir.ElemF64:
		var words []value
		for _, d := range l.Product(m, slices.Concat(l.doubles(c, 2), l.doubles(a, 0), l.doubles(b, 1))...) {
			words = append(words, l.split(d)...)
		}
		l.writeAllLanes(words)
		return
	case m.Sparse && controls.CBSZ&3 == 0:
		extra = []value{l.indexSet(m, controls.ABID)}
	case m.Sparse:
		extra = []value{l.indexSet(m, 0)}
	case m.Scaled:
		extra = []value{l.blockScale(0), l.blockScale(1)}
	case m.Blocks > 1:
		l.moveLanes(a, func(lane int) int { return broadcastLane(controls, m, lane) })
		fallthrough
	case m.A == ir.ElemF32 || l.program.MatrixMovesAnyB:
		l.moveLanes(b, func(lane int) int { return laneGroups[controls.BLGP][lane/16]*16 + lane%16 })
	}
	operands := slices.Concat(c, a, b, extra)
	l.flushAll(operands, m.Sum == ir.FlushedSum && l.mode.flushesInputs(single))
	d := l.Product(m, operands...)
	l.flushAll(d, m.Sum == ir.FlushedSum && l.mode.flushesResults(single))
	l.writeAllLanes(d)
}

func (l *lifter) flushAll(singles []value, flush bool) {
	for i := 0; flush && i < len(singles); i++ {
		singles[i] = l.flush(single, singles[i])
	}
}

// laneGroups gives, for each BLGP, the 16 lanes from which each 16 read B.
var laneGroups = [8][4]int{
	{0, 1, 2, 3}, {0, 1, 0, 1}, {2, 3, 2, 3}, {1, 2, 3, 0}, {0, 0, 0, 0}, {1, 1, 1, 1}, {2, 2, 2, 2}, {3, 3, 3, 3},
}

// broadcastLane returns the lane from which one reads A: each 2^CBSZ blocks share their block number ABID.
func broadcastLane(controls isa.Matrix, m ir.Matrix, lane int) int {
	sharing := 1 << controls.CBSZ
	if sharing > m.Blocks { // The manuals forbid it. This is what an MI300X does.
		return lane % 16
	}
	return lane&^((sharing-1)*m.Size) + int(controls.ABID)%sharing*m.Size
}

func (l *lifter) moveLanes(words []value, from func(lane int) int) {
	if lanes := l.laneTable(from); lanes != l.LaneID() {
		for i, w := range words {
			words[i] = l.Op(ir.Shuffle, w, lanes)
		}
	}
}

// doubles joins the words of source i, and applies its modifiers.
func (l *lifter) doubles(words []value, i int) (all []value) {
	for pair := range slices.Chunk(words, 2) {
		d := l.join(pair)
		if l.program.MatrixTakesAbs && l.in.Matrix.CBSZ>>i&1 != 0 {
			d = l.Abs(d)
		}
		if l.in.Src[i].Neg {
			d = l.Neg(d)
		}
		all = append(all, d)
	}
	return all
}

// blockScale returns the scale of A or of B, in the low byte. An inline float gives its exponent.
func (l *lifter) blockScale(i int) value {
	o := l.in.Matrix.Scales[i]
	const leastInteger, greatestInteger = -16, 64 // of the inline constants
	if bits, constant := l.in.Constant(o); constant && (int32(bits) < leastInteger || int32(bits) > greatestInteger) {
		return l.Exponent(l.word(o, 0))
	}
	return l.shr(l.word(o, 0), 8*uint(l.in.Matrix.ScaleBytes[i]))
}

func (f matrixForm) wmma(l *lifter) {
	m := f.describe(l, f.c == "i32" && l.in.Clamp || f.c == "f16" && l.mode&saturateHalves != 0)
	a, b, c := l.allLanes(l.in.Src[0]), l.allLanes(l.in.Src[1]), l.accumulator(m.C)
	var extra []value
	if m.Sparse {
		extra = []value{l.indexSet(m, l.in.OpSel&3)}
	}

	// Results of 16 bits fill their registers in pairs, or else take the half of each that op_sel picks.
	pairs, low := len(c) < m.Operands(l.lanes()).C, 16*uint(l.in.OpSel>>2&1)
	elements := make([]value, m.Operands(l.lanes()).C)
	for i := range elements {
		switch {
		case pairs:
			elements[i] = l.Item(c, 16, i)
		case m.C.Width() == 16:
			elements[i] = l.shr(c[i], low)
		default:
			elements[i] = c[i]
		}
	}
	if m.A.Width() == 16 {
		l.applySigns(a, elements, m.C)
	}
	d := l.Product(m, slices.Concat(elements, a, b, extra)...)
	for i := range c {
		switch {
		case pairs:
			d[i] = l.joinHalves(d[2*i], d[2*i+1])
		case m.C.Width() == 16:
			d[i] = l.insert(l.word(l.in.Dst, i), d[i], low, 16)
		}
	}
	l.writeAllLanes(d[:len(c)])
}

// applySigns applies neg_lo and neg_hi. Those of B go with the elements of A that they meet, so A takes both.
func (l *lifter) applySigns(a, c []value, e ir.Element) {
	signs, sign := uint64(l.in.NegHi^l.in.NegHi>>1)&1<<31, uint64(1)<<(e.Width()-1)
	if l.in.Src[0].Neg != l.in.Src[1].Neg {
		signs |= 1 << 15
	}
	for i := range a {
		a[i] = l.Imm(ir.Xor, a[i], signs)
	}
	for i := range c {
		if l.in.NegHi&4 != 0 {
			c[i] = l.Imm(ir.And, c[i], ^sign)
		}
		if l.in.Src[2].Neg {
			c[i] = l.Imm(ir.Xor, c[i], sign)
		}
	}
}
