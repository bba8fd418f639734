package semantics

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa"
)

// A productForm is a matrix instruction as its name describes it, for one size of wave. Its layouts are those of AMD's
// matrix instruction calculator, and for what that lacks, rocjitsu's.
//
// A lane group is as many lanes as the matrices have rows, times the blocks. An item is an element in a lane.
type productForm struct {
	op            isa.Op
	mnemonic      string
	chips         generation
	lanes         int
	size, blocks  int // M, which is also N
	depth         int // the terms of a sum: K, or half of it if A is sparse
	sparse, mixed bool
	a, b, result  numeric
}

var productName = regexp.MustCompile(
	`^v_(mfma|smfmac|wmma|swmmac)_([a-z0-9]+)_(\d+)x\d+x(\d+)_(?:(\d+)b_)?([a-z0-9]+)(?:_([a-z0-9]+))?$`)

func productForms(on *target, lanes int) (forms []productForm) {
	for _, op := range on.family().Ops() {
		name := productName.FindStringSubmatch(op.String())
		if name == nil {
			continue
		}
		number := func(text string) int { n, _ := strconv.Atoi(text); return max(n, 1) }
		typeOf := func(name string) numeric {
			if n, fnuz := fnuzNumerics[name]; fnuz && on.generation() == cdna3Chips {
				return n
			}
			return numerics[strings.Replace(name, "f8f6f4", "fp8", 1)]
		}
		f := productForm{
			op: op, mnemonic: on.family().Mnemonic(op), chips: on.generation(), lanes: lanes,
			size: number(name[3]), depth: number(name[4]), blocks: number(name[5]),
			sparse: name[1][0] == 's', mixed: name[6] == "f8f6f4",
			result: typeOf(name[2]), a: typeOf(name[6]), b: typeOf(cmp.Or(name[7], name[6])),
		}
		f.depth >>= bit(f.sparse)
		forms = append(forms, f)
	}
	return forms
}

func (f *productForm) isMFMA() bool { return f.chips >= cdna2Chips }

// withFormats returns an f8f6f4 form with the formats of two numbers.
func (f productForm) withFormats(a, b int) productForm {
	f.a, f.b = mixedNumerics[a], mixedNumerics[b]
	return f
}

// itemsOfA and the next two count what a lane holds.
func (f *productForm) itemsOfA() int {
	if f.chips == rdna3Chips {
		return f.depth
	}
	return max(f.depth*f.size*f.blocks/f.lanes, 32/f.a.width)
}

func (f *productForm) itemsOfB() int {
	if f.sparse {
		return 2 * f.depth * f.size / f.lanes
	}
	return f.itemsOfA()
}

func (f *productForm) itemsOfD() int { return f.size * f.size * f.blocks / f.lanes }

// resultStride is 2 where a 16-bit result has a register to itself.
func (f *productForm) resultStride() int {
	return 1 + int(bit(f.chips == rdna3Chips && f.result.width == 16))
}

func (f *productForm) resultRegisters() int {
	return f.itemsOfD() * f.resultStride() * f.result.width / 32
}

// A place is a lane, or a lane group, and an item there.
type place struct{ lane, item int }

// resultAt returns the lane and the item of an element of C and D.
func (f *productForm) resultAt(block, row, column int) place {
	groups := f.lanes / f.size
	switch {
	case f.result == f64Type && f.blocks > 1:
		return place{16*row + 4*block + column, 0}
	case f.result == f64Type, f.chips == rdna3Chips:
		return place{row%groups*16 + column, row / groups}
	case f.chips == rdna4Chips && f.lanes == 32:
		return place{row/8*16 + column, row % 8}
	case f.chips == rdna4Chips:
		return place{row/8*16 + row/4%2*32 + column, row % 4}
	}
	fourRows := (block*f.size + row) / 4
	return place{fourRows%groups*f.size + column, fourRows/groups*4 + row%4}
}

// factorAt returns the lane group and the item of the factor, of A or a dense B, that is added k-th. On RDNA 3 every
// group has them all.
func (f *productForm) factorAt(of numeric, k int) place {
	items := f.itemsOfA()
	switch {
	case f.mixed && of.width == 8:
		return place{k % (f.depth / 2) / 16, k/(f.depth/2)*16 + k%16}
	case f.chips == rdna4Chips && of.width == 16 && f.lanes == 32:
		return place{k / 4 % 2, k/8*4 + k%4}
	case f.chips == rdna4Chips && of.width < 16 && f.depth == 4*items:
		return place{k/items/2 + k/items%2*2, k % items}
	}
	return place{k / items, k % items}
}

// chosenAt returns the lane group and the item of B that an index chooses for a sparse A's item.
func (f *productForm) chosenAt(a place, index int) place {
	items := f.itemsOfA()
	if f.isMFMA() && items*f.a.width == 128 {
		groups, n := 64/f.size, 2*a.lane+a.item/(items/2)
		return place{n % groups, n/groups*items + a.item%(items/2)/2*4 + index}
	}
	n := a.item/2*4 + index
	return place{a.lane + n/f.itemsOfB()*2, n % f.itemsOfB()}
}

// indexSets is how many sets of a sparse A's indices a register holds.
func (f *productForm) indexSets() int { return 16 / f.itemsOfA() }

// A productOperand is registers, or an inline constant if that is not "".
type productOperand struct {
	first    register
	constant string
}

func (o productOperand) text(count int) string { return cmp.Or(o.constant, o.first.run(count)) }

// bits returns the constant as an element of a type.
func (o productOperand) bits(as numeric) uint64 {
	if n, err := strconv.Atoi(o.constant); err == nil {
		return field(uint64(n), 0, as.width)
	}
	v, _ := strconv.ParseFloat(o.constant, 64)
	if as.isInteger() {
		as = f32Type
	}
	return as.encode(v)
}

// A matrixProduct is an instruction with its operands and controls.
type matrixProduct struct {
	productForm
	waveKernel
	ofA, ofB, ofD register
	ofC           productOperand // the indices, if A is sparse

	cbsz, abid, blgp int // of an f64 form, BLGP is neg
	scales           []productOperand
	scaleBytes       [2]int

	neg, negHi      int
	highHalf, clamp bool
	indexKey        int
}

// spell sets the text.
func (p *matrixProduct) spell() {
	third := p.ofC.text(p.resultRegisters())
	if p.sparse {
		third = p.ofC.text(1)
	}
	p.text = fmt.Sprintf("%s %s, %s, %s, %s", p.mnemonic, p.ofD.run(p.resultRegisters()),
		p.ofA.run(p.itemsOfA()*p.a.width/32), p.ofB.run(p.itemsOfB()*p.b.width/32), third)
	number := func(name string, n int) {
		if n != 0 {
			p.text += fmt.Sprint(" ", name, ":", n)
		}
	}
	bits := func(name string, n int) {
		if n != 0 {
			p.text += fmt.Sprintf(" %s:[%d,%d,%d]", name, n&1, n>>1&1, n>>2)
		}
	}
	if a, b := p.scaleBytes[0], p.scaleBytes[1]; p.scales != nil {
		p.text = strings.Replace(p.text, "mfma", "mfma_scale", 1) +
			fmt.Sprintf(", %s, %s op_sel:[%d,%d,0] op_sel_hi:[%d,%d,0]", p.scales[0].text(1), p.scales[1].text(1),
				a&1, b&1, a>>1, b>>1)
	}
	number("cbsz", p.cbsz)
	number("abid", p.abid)
	if p.result == f64Type {
		bits("neg", p.blgp)
	} else {
		number("blgp", p.blgp)
	}
	number("index_key", p.indexKey)
	bits("op_sel", int(bit(p.highHalf))<<2)
	bits("neg_lo", p.neg)
	bits("neg_hi", p.negHi)
	if p.clamp {
		p.text += " clamp"
	}
}

// laneOfA returns the lane that CBSZ and ABID put in the place of another.
func (p *matrixProduct) laneOfA(lane int) int {
	sharing := 1 << p.cbsz
	switch {
	case p.blocks == 1 || p.result == f64Type:
		return lane
	case sharing > p.blocks:
		return lane % 16
	}
	return (lane/p.size/sharing*sharing+p.abid%sharing)*p.size + lane%p.size
}

// laneOfB does the same for BLGP.
func (p *matrixProduct) laneOfB(lane int) int {
	switch {
	case p.result == f64Type || p.blocks == 1 && p.a != f32Type && p.chips != cdna2Chips:
		return lane
	case p.blgp >= 4:
		return 16*(p.blgp-4) + lane%16
	}
	return [...]int{lane, lane % 32, 32 + lane%32, (lane + 16) % 64}[p.blgp]
}

// signs returns what is done to A, B or C, by its number. Of packed factors it matters whether A's item is odd.
func (p *matrixProduct) signs(operand, item int) (abs, neg bool) {
	has := func(bits int) bool { return bits>>operand&1 == 1 }
	switch {
	case p.result == f64Type:
		return has(p.cbsz) && p.chips == cdna4Chips, has(p.blgp)
	case p.a.width != 16:
		return false, false
	case operand == 2:
		return has(p.negHi), has(p.neg)
	case item%2 == 1:
		return false, has(p.negHi)
	}
	return false, has(p.neg)
}

func (x factor) signed(abs, neg bool) factor {
	if abs {
		x.value = math.Abs(x.value)
	}
	if neg {
		x.value = -x.value
	}
	return x
}

// input decodes an element of an operand, by its number.
func (p *matrixProduct) input(operand int, of numeric, bits uint64) factor {
	if of.codes == unsignedInteger && p.neg>>operand&1 == 1 {
		of.codes = signedInteger
	}
	return of.decode(bits)
}

func (p *matrixProduct) summation() *summation {
	s := &summation{of: p.a, to: p.result, mode: p.mode}
	if p.b.width > p.a.width {
		s.of = p.b
	}
	switch {
	case p.result.isInteger():
		s.step, s.saturates = (*summation).integerStep, p.clamp || p.chips >= cdna3Chips && p.mode&saturatesOverflow != 0
		s.size = cmp.Or(map[generation]int{rdna3Chips: 16 / p.a.width, rdna4Chips: p.depth / 2, cdna4Chips: 16}[p.chips],
			p.depth)
	case s.of == f32Type || s.of == f64Type:
		s.step, s.size = (*summation).fusedStep, 1
	case p.chips == rdna3Chips:
		s.step, s.size = (*summation).rdna3Step, 2
	case p.chips == rdna4Chips:
		s.step, s.size = (*summation).rdna4Step, 64/s.of.width
	case p.chips == cdna2Chips:
		s.step, s.size, s.flushesC = (*summation).cdna2Step, p.itemsOfA(), true
	case p.chips == cdna3Chips:
		s.step, s.size = (*summation).cdna3Step, 128/s.of.width
	default:
		s.step, s.size = (*summation).cdna4Step, map[int]int{16: 8, 8: 16, 6: 32, 4: 32}[s.of.width]
	}
	return s
}

// An innerProduct is what goes into one element of D.
type innerProduct struct {
	at     place // in items of the result's own width
	terms  []term
	c      float64
	scales []int
}

// resultPlace is resultAt in items of the result's own width.
func (p *matrixProduct) resultPlace(block, row, column int) place {
	at := p.resultAt(block, row, column)
	return place{at.lane, at.item*p.resultStride() + int(bit(p.highHalf))}
}

// addend is where C is.
func (p *matrixProduct) addend() productOperand {
	if p.sparse {
		return productOperand{first: p.ofD}
	}
	return p.ofC
}

// innerProducts yields each in turn. Its slices last until the next.
func (p *matrixProduct) innerProducts(w *waveRegisters, yield func(x *innerProduct)) {
	// The factors of each lane, as an even item of A meets them and as an odd one does.
	var a, b [64][2][]factor
	for lane := range p.lanes {
		for item := range p.itemsOfA() {
			x := p.input(0, p.a, w.item(p.laneOfA(lane), p.ofA, p.a.width, item))
			a[lane][0] = append(a[lane][0], x.signed(p.signs(0, item)))
		}
		for item := range p.itemsOfB() {
			x := p.input(1, p.b, w.item(p.laneOfB(lane), p.ofB, p.b.width, item))
			for odd := range 2 {
				b[lane][odd] = append(b[lane][odd], x.signed(p.signs(1, odd)))
			}
		}
	}
	x := innerProduct{terms: make([]term, p.depth)}
	for n := range p.blocks * p.size {
		block, row := n/p.size, n%p.size
		inA, inB := p.factorsOfRow(w, block, row)
		for column := range p.size {
			for k := range x.terms {
				x.terms[k] = term{a[inA[k].lane][0][inA[k].item], b[inB[k].lane+column][inA[k].item%2][inB[k].item]}
			}
			x.at, x.scales = p.resultPlace(block, row, column), p.scalesOf(w, row, column, x.scales[:0])
			c := w.item(x.at.lane, p.addend().first, p.result.width, x.at.item)
			if p.ofC.constant != "" {
				c = p.ofC.bits(p.result)
			}
			x.c = p.input(2, p.result, c).signed(p.signs(2, 0)).value
			yield(&x)
		}
	}
}

// factorsOfRow returns the lanes and the items of a row's factors, and of those that they meet in the first column.
func (p *matrixProduct) factorsOfRow(w *waveRegisters, block, row int) (inA, inB []place) {
	firstLane := func(group int) int {
		if p.chips == rdna3Chips {
			return p.resultAt(block, row, 0).lane
		}
		return (group*p.blocks + block) * p.size
	}
	set := p.indexKey
	if p.isMFMA() && p.cbsz&3 == 0 {
		set = p.abid
	}
	for k := range p.depth {
		a, b := p.factorAt(p.a, k), p.factorAt(p.b, k)
		lane := firstLane(a.lane) + row
		if p.sparse {
			b = p.chosenAt(a, int(w.item(lane, p.ofC.first, 2, set%p.indexSets()*p.itemsOfA()+a.item)))
		}
		inA, inB = append(inA, place{lane, a.item}), append(inB, place{firstLane(b.lane), b.item})
	}
	return inA, inB
}

// scalesOf appends the exponent by which each 32 terms are scaled.
func (p *matrixProduct) scalesOf(w *waveRegisters, row, column int, scales []int) []int {
	if p.scales == nil {
		return nil
	}
	scale := func(side, lane int) int {
		if o := p.scales[side]; o.constant != "" {
			return int(field(o.bits(f32Type), 23, 8))
		}
		return int(w.item(lane, p.scales[side].first, 8, p.scaleBytes[side]))
	}
	for n := range p.depth / 32 {
		if a, b := scale(0, n*p.size+row), scale(1, n*p.size+column); a == 0xff || b == 0xff {
			scales = append(scales, nanScale)
		} else {
			scales = append(scales, a+b-2*127)
		}
	}
	return scales
}

// model returns the registers that the instruction must leave.
func (p *matrixProduct) model(before *waveRegisters) *waveRegisters {
	after, s := *before, p.summation()
	p.innerProducts(before, func(x *innerProduct) {
		after.setItem(x.at.lane, p.ofD, p.result.width, x.at.item, p.result.encode(s.add(x.terms, x.c, x.scales)))
	})
	return &after
}
