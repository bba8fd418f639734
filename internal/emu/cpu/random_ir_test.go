package cpu

import (
	"math"
	"math/rand/v2"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/regfile"
)

// The memory of a random program.
const (
	randomDataSize    = 16 << 10
	randomSharedSize  = 4 << 10
	randomPrivateSize = 64
	randomVectors     = 24
	randomScalars     = 12
	randomOutputSize  = (randomVectors + randomScalars) * 4 * 256
)

// randomProgram writes IR in the manner of machine code: registers, an EXEC mask in a scalar, and masked writes.
// All that it computes is defined, so every engine must leave the same bytes behind.
type randomProgram struct {
	*regfile.Builder
	rng     *rand.Rand
	spare   int // the next scalar that is free for a saved mask or a counter
	vectors int // how many are in use, which sets the register pressure
}

const (
	randomExec     = randomScalars
	randomReserved = randomExec + 2
	randomCopied   = 200 // the first of four vector registers
)

func newRandomProgram(seed uint64, lanes int, shape ir.Shape, full bool) *ir.Func {
	p := &randomProgram{
		Builder: regfile.NewBuilder(lanes, true), rng: rand.New(rand.NewPCG(seed, 1)), spare: randomReserved,
	}
	p.Func().Shape = shape
	p.vectors = 3 + p.rng.IntN(randomVectors-2)
	p.setExec(p.Bool(true))
	if !full {
		launched := p.Param(ir.LaunchedLanes)
		p.Set(ir.Scalar(randomExec), p.Op(ir.Lo, launched))
		p.Set(ir.Scalar(randomExec+1), p.Op(ir.Hi, launched))
	}
	item := p.Op(ir.Add, p.Imm(ir.Mul, p.Param(ir.WaveIndex), uint64(lanes)), p.LaneID())
	for r := range randomScalars {
		p.Set(ir.Scalar(r), p.LoadScalar(4, p.global(p.I32(4*p.rng.Uint32N(1024))))[0])
	}
	for r := range p.vectors {
		offset := p.Imm(ir.Add, p.Imm(ir.Shl, item, 2), uint64(4*p.rng.IntN(2048)))
		p.Set(ir.Vector(r), p.Load(ir.Global, 4, p.global(offset), p.Bool(true))[0])
	}
	p.loadCopied(ir.Global)
	p.statements(3, 4+p.rng.IntN(40))
	for r := range p.vectors + randomScalars {
		register := ir.Vector(r)
		if r >= p.vectors {
			register = ir.Scalar(r - p.vectors)
		}
		offset := p.Imm(ir.Add, p.Imm(ir.Shl, item, 2), uint64(randomDataSize+r*4*256))
		if p.rng.IntN(4) > 0 { // Dead values give the optimizer work.
			p.Store(ir.Global, 4, p.global(offset), p.exec(), p.Get(register))
		}
	}
	p.End()
	return p.Finish()
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func edgeWord(rng *rand.Rand) uint32 {
	switch rng.IntN(4) {
	case 0:
		return pick[uint32](rng, 0, 1, 2, 31, 32, 63, 0xffff, 1<<31-1, 1<<31, ^uint32(0), ^uint32(7), 0x7f800000,
			0xff800000, 0x7fc00000, 0x7f800001, 0x00800000, 0x4f000000, 0x4f800000, 0xcf000000, 0x7ff00000, 0x41e00000)
	case 1:
		return math.Float32bits(float32(rng.NormFloat64() * 100))
	case 2:
		return rng.Uint32N(70)
	}
	return rng.Uint32()
}

func (p *randomProgram) global(offset *ir.Value) *ir.Value {
	return p.Op(ir.Add, p.Param(ir.KernargAddress), p.Op(ir.ZExt, offset))
}

func (p *randomProgram) maskIn(scalar int) *ir.Value {
	set := p.Get(ir.Scalar(scalar))
	if p.Func().Lanes == 64 {
		set = p.Op(ir.Pack, set, p.Get(ir.Scalar(scalar+1)))
	}
	return set
}

func (p *randomProgram) setMask(scalar int, set *ir.Value) {
	if set.Type == ir.I64 {
		p.Set(ir.Scalar(scalar+1), p.Op(ir.Hi, set))
		set = p.Op(ir.Lo, set)
	}
	p.Set(ir.Scalar(scalar), set)
}

func (p *randomProgram) exec() *ir.Value        { return p.Op(ir.Lanes, p.maskIn(randomExec)) }
func (p *randomProgram) setExec(mask *ir.Value) { p.setMask(randomExec, p.Op(ir.Ballot, mask)) }

func (p *randomProgram) write(v *ir.Value) {
	r := p.rng.IntN(p.vectors - 1)
	words := []*ir.Value{v}
	if v.Type == ir.I64 {
		words = []*ir.Value{p.Op(ir.Lo, v), p.Op(ir.Hi, v)}
	}
	for i, word := range words {
		p.Set(ir.Vector(r+i), p.Op(ir.Select, p.exec(), word, p.Get(ir.Vector(r+i))))
	}
}

func (p *randomProgram) leaf(t ir.Type, uniform bool) *ir.Value {
	switch n := p.rng.IntN(10); {
	case t == ir.I64 && n < 5 && !uniform:
		r := p.rng.IntN(p.vectors - 1)
		return p.Op(ir.Pack, p.Get(ir.Vector(r)), p.Get(ir.Vector(r+1)))
	case t == ir.I64 && n < 8:
		return p.Op(ir.Pack, p.leaf(ir.I32, uniform), p.leaf(ir.I32, uniform))
	case t == ir.I64:
		return p.Op(pick(p.rng, ir.ZExt, ir.SExt), p.leaf(ir.I32, uniform))
	case n < 2:
		return p.I32(edgeWord(p.rng))
	case n < 4 || uniform:
		return p.Get(ir.Scalar(p.rng.IntN(randomScalars)))
	case n == 4:
		return p.position(p.rng.IntN(5))
	}
	return p.Get(ir.Vector(p.rng.IntN(p.vectors)))
}

// float hides which NaN an operation gives.
func (p *randomProgram) float(v *ir.Value) *ir.Value {
	return p.Op(ir.Select, p.FCmp(ir.Unordered, v, v), p.Const(v.Type, v.Type.Ones()), v)
}

func (p *randomProgram) value(t ir.Type, uniform bool, depth int) *ir.Value {
	if depth == 0 {
		return p.leaf(t, uniform)
	}
	of := func(t ir.Type) *ir.Value { return p.value(t, uniform, p.rng.IntN(depth)) }
	switch p.rng.IntN(12) {
	case 0, 1, 2:
		op := pick(p.rng, ir.Add, ir.Sub, ir.Mul, ir.And, ir.Or, ir.Xor, ir.MinU, ir.MinS, ir.MaxU, ir.MaxS)
		return p.Op(op, of(t), of(t))
	case 3:
		return p.Op(pick(p.rng, ir.Shl, ir.Shr, ir.Sar), of(t), of(ir.I32))
	case 4:
		return p.Op(pick(p.rng, ir.PopCount, ir.LeadingZeros, ir.TrailingZeros, ir.ReverseBits), of(t))
	case 5:
		return p.Op(ir.Select, p.condition(uniform || p.rng.IntN(4) == 0, depth-1), of(t), of(t))
	case 6:
		return p.float(p.Op(pick(p.rng, ir.FAdd, ir.FSub, ir.FMul, ir.FDiv, ir.FMin, ir.FMax), of(t), of(t)))
	case 7:
		signed := func() *ir.Value { return p.Imm(ir.Xor, of(t), pick[uint64](p.rng, 0, 1)<<(t.Bits()-1)) }
		return p.float(pick(p.rng, p.Op(ir.FMA, signed(), signed(), signed()), p.Op(ir.FScale, of(t), of(ir.I32))))
	case 8:
		return p.float(p.Op(pick(p.rng, ir.FSqrt, ir.FFloor, ir.FCeil, ir.FTrunc, ir.FRoundEven), of(t)))
	}
	if t == ir.I64 {
		return p.wideValue(of)
	}
	return p.narrowValue(of, uniform)
}

func (p *randomProgram) wideValue(of func(ir.Type) *ir.Value) *ir.Value {
	switch p.rng.IntN(6) {
	case 3:
		x, y := of(ir.I64), of(ir.I32)
		hi := pick(p.rng, p.Op(ir.Hi, x), p.Op(ir.Sub, p.Op(ir.Hi, x), of(ir.I32)))
		borrow := p.Bit(p.Op(ir.LtU, p.Op(ir.Lo, x), y))
		return p.Op(ir.Pack, p.Op(ir.Sub, p.Op(ir.Lo, x), y), p.Op(ir.Sub, hi, borrow))
	case 4:
		x := of(ir.I64)
		return p.Op(ir.Pack, p.Not(p.Op(ir.Lo, x)), p.Not(p.Op(ir.Hi, x)))
	case 0:
		return p.float(p.Op(pick(p.rng, ir.F32ToF64, ir.S32ToF64, ir.U32ToF64), of(ir.I32)))
	case 1:
		lo, carry := p.AddCarry(of(ir.I32), of(ir.I32), nil)
		hi, _ := p.AddCarry(of(ir.I32), of(ir.I32), carry)
		return p.Op(ir.Pack, lo, hi)
	case 2:
		return p.Call(ir.TwoOverPiSegment, ir.Mode{}, of(ir.I64), of(ir.I32))
	}
	extend := pick(p.rng, ir.ZExt, ir.SExt)
	return p.Op(ir.Mul, p.Op(extend, of(ir.I32)), p.Op(extend, of(ir.I32)))
}

func (p *randomProgram) narrowValue(of func(ir.Type) *ir.Value, uniform bool) *ir.Value {
	anyLanes := func() *ir.Value { return p.value(ir.I32, false, 1) }
	switch n := p.rng.IntN(13); {
	case n == 0:
		return p.Op(pick(p.rng, ir.MulHiU, ir.MulHiS), of(ir.I32), of(ir.I32))
	case n == 1:
		return p.Op(pick(p.rng, ir.Lo, ir.Hi), of(ir.I64))
	case n == 2:
		return p.Op(pick(p.rng, ir.FToS32, ir.FToU32), of(pick(p.rng, ir.I32, ir.I64)))
	case n == 3:
		return p.float(p.Op(pick(p.rng, ir.S32ToF32, ir.U32ToF32, ir.F16ToF32), of(ir.I32)))
	case n == 4:
		return p.float(p.Op(ir.F64ToF32, of(ir.I64)))
	case n == 5:
		return p.float(p.Op(ir.F16ToF32, p.Op(ir.F32ToF16, of(ir.I32))))
	case n == 11:
		return p.dot(of)
	case n == 12: // The mask keeps it in range.
		return p.Op(ir.FToInt, p.Imm(ir.And, of(ir.I32), 0xcdffffff))
	case n == 6 || uniform:
		return p.Op(ir.ReadLane, anyLanes(), p.leaf(ir.I32, true))
	case n == 7:
		return p.Op(ir.WriteLane, anyLanes(), p.leaf(ir.I32, true), p.leaf(ir.I32, true))
	case n == 8:
		return p.Op(ir.Send, anyLanes(), anyLanes(), p.exec())
	}
	pattern := p.Table(ir.I32, func(int) uint64 { return p.rng.Uint64N(70) })
	return p.Op(ir.Shuffle, anyLanes(), pick(p.rng, anyLanes(), pattern))
}

// dot returns a chain of products, often of small bytes.
func (p *randomProgram) dot(of func(ir.Type) *ir.Value) *ir.Value {
	op, sum := pick(p.rng, ir.DotPairs, ir.DotBytesUU, ir.DotBytesUS, ir.DotBytesSS), of(ir.I32)
	small := pick[uint64](p.rng, 0xffffffff, 0x7f7f7f7f, 0x3f3f3f3f, 0x0f0f0f0f)
	extreme := pick[uint64](p.rng, 0, 0xffffffff)
	for range pick(p.rng, 1, 3, 10) {
		y := p.Imm(ir.Xor, p.Imm(ir.Or, of(ir.I32), extreme&0x7f7f7f7f), 0x7f7f7f7f)
		sum = p.Op(op, p.Imm(ir.And, p.Imm(ir.Or, of(ir.I32), extreme>>8), small), y, sum)
	}
	return sum
}

// position returns arithmetic on the work-item's position, such as kernels compute their indices by.
func (p *randomProgram) position(depth int) *ir.Value {
	if depth == 0 {
		return pick(p.rng, p.WorkItem(0), p.WorkItem(0), p.WorkItem(1), p.WorkItem(2), p.LaneID())
	}
	x, c := p.position(depth-1), pick(p.rng, 1<<p.rng.IntN(8)-1, 1<<p.rng.IntN(8), p.rng.Uint64N(100), -p.rng.Uint64N(70))
	switch p.rng.IntN(8) {
	case 0, 1:
		return p.Imm(pick(p.rng, ir.Shl, ir.Shr, ir.Sar), x, p.rng.Uint64N(6))
	case 2:
		return p.Op(pick(p.rng, ir.Add, ir.Sub, ir.Or, ir.Xor, ir.And), x, p.position(p.rng.IntN(depth)))
	case 3:
		return p.Op(pick(p.rng, ir.Add, ir.Or, ir.Xor), x, p.Imm(ir.Shl, p.leaf(ir.I32, true), p.rng.Uint64N(12)))
	case 4:
		wide := p.Op(ir.Add, p.Imm(ir.Mul, p.Op(pick(p.rng, ir.ZExt, ir.SExt), x), c), p.leaf(ir.I64, true))
		return p.Op(pick(p.rng, ir.Lo, ir.Hi), wide)
	}
	return p.Imm(pick(p.rng, ir.Add, ir.Mul, ir.And, ir.And, ir.Or, ir.Xor), x, c)
}

// outerProduct updates more sums than there are registers, a term at a time.
func (p *randomProgram) outerProduct() {
	rows, sums := 2+p.rng.IntN(4), make([]*ir.Value, 20)
	for i := range sums {
		sums[i] = p.leaf(ir.I32, false)
	}
	for range 2 + p.rng.IntN(4) {
		factors := p.Load(ir.Shared, 16, p.address(ir.Shared, 16, false), p.exec())
		for range 6 {
			factors = append(factors, p.leaf(ir.I32, false))
		}
		for i := range sums {
			sums[i] = p.Op(ir.FMA, factors[i/rows], factors[9-i%rows], sums[i])
		}
		if p.rng.IntN(3) == 0 {
			p.statements(1, 1)
		}
	}
	for _, sum := range sums {
		p.write(p.float(sum))
	}
}

func (p *randomProgram) condition(uniform bool, depth int) *ir.Value {
	t := pick(p.rng, ir.I32, ir.I32, ir.I64)
	of := func() *ir.Value { return p.value(t, uniform, p.rng.IntN(depth+1)) }
	switch n := p.rng.IntN(8); {
	case n == 0 && depth > 0:
		return p.Op(pick(p.rng, ir.And, ir.Or, ir.Xor), p.condition(uniform, depth-1), p.condition(uniform, depth-1))
	case n == 1 && depth > 0:
		return p.Not(p.condition(uniform, depth-1))
	case n == 2 && depth > 0:
		return p.Op(ir.Any, p.Op(ir.And, p.condition(false, depth-1), p.exec()))
	case n == 3:
		return p.FCmp(ir.Relation(p.rng.IntN(16)), of(), of())
	case n == 4 && t == ir.I32:
		return p.Op(ir.Carry, of(), of())
	}
	return p.Op(pick(p.rng, ir.Eq, ir.Ne, ir.LtU, ir.LeU, ir.LtS, ir.LeS), of(), of())
}

// offset returns an offset below a limit, which is a power of two, in one of the patterns that code generators
// treat specially. Once in a long while it is anything at all.
func (p *randomProgram) offset(size, limit int, aligned bool) *ir.Value {
	keep := uint64(limit/4 - 1)
	if aligned || p.rng.IntN(3) > 0 {
		keep &^= uint64(min(size, 8) - 1)
	}
	loose := 0 // what a record has beyond the field
	if !aligned {
		loose = p.rng.IntN(2*size + 1)
	}
	start := p.Imm(ir.And, p.leaf(ir.I32, true), keep)
	switch n := p.rng.IntN(200); {
	case n == 0:
		return p.leaf(ir.I32, false)
	case n >= 170:
		at := p.global(p.Op(ir.Add, start, p.Imm(ir.Shl, p.LaneID(), 2)))
		return p.Imm(ir.And, p.Load(ir.Global, 4, at, p.Bool(true))[0], keep)
	case n < 40 || 3*64*size > limit*3/4 && n < 150:
		return start
	case n < 150:
		lane := pick(p.rng, p.LaneID(), p.Imm(ir.And, p.WorkItem(0), 63), p.Imm(ir.Shr, p.LaneID(), 4),
			p.Op(ir.MinU, p.LaneID(), p.Imm(ir.Or, p.leaf(ir.I32, true), 40)), p.Op(ir.Sub, p.I32(63), p.LaneID()),
			p.Imm(ir.And, p.position(2), 63), p.Imm(ir.And, p.Imm(ir.Mul, p.LaneID(), p.rng.Uint64N(64)), 63))
		return p.Op(ir.Add, start, p.Imm(ir.Mul, lane, uint64(size+pick(p.rng, 0, 0, 0, size, 2*size, loose))))
	}
	return p.Imm(ir.And, p.leaf(ir.I32, false), keep)
}

func (p *randomProgram) address(space ir.Space, size int, aligned bool) *ir.Value {
	switch space {
	case ir.Shared:
		return p.offset(size, randomSharedSize, aligned)
	case ir.Private:
		return p.offset(size, randomPrivateSize, aligned)
	case ir.Flat:
		shared := p.Op(ir.Pack, p.address(ir.Shared, size, aligned), p.I32(ir.SharedAperture))
		private := p.Op(ir.Pack, p.address(ir.Private, size, aligned), p.I32(ir.PrivateAperture))
		local := p.Op(ir.Select, p.condition(p.rng.IntN(2) == 0, 0), shared, private)
		return p.Op(ir.Select, p.condition(p.rng.IntN(2) == 0, 0), local, p.address(ir.Global, size, aligned))
	}
	if p.rng.IntN(2) == 0 {
		return p.global(p.offset(size, randomDataSize, aligned))
	}
	// An index that starts just below where it wraps. The lanes past that point fault if they are active.
	extend, bias := pick(p.rng, ir.ZExt, ir.SExt), pick[uint64](p.rng, 0, 0, 1<<30)
	if extend == ir.SExt && p.rng.IntN(2) == 0 {
		bias = -p.rng.Uint64N(300)
	}
	if p.rng.IntN(30) == 0 {
		bias = map[ir.Op]uint64{ir.ZExt: 1 << 32, ir.SExt: 1 << 31}[extend] - 60
	}
	index := p.Imm(ir.Add, p.offset(1, 1024, false), bias)
	base := p.Imm(ir.Sub, p.Param(ir.KernargAddress), bias*uint64(size))
	return p.Op(ir.Add, base, p.Imm(ir.Mul, p.Op(extend, index), uint64(size)))
}

func (p *randomProgram) access() {
	space := pick(p.rng, ir.Global, ir.Global, ir.Shared, ir.Private, ir.Flat)
	size := pick(p.rng, 1, 2, 4, 4, 4, 8, 12, 16)
	switch p.rng.IntN(5) {
	case 0, 1:
		p.Scope = pick(p.rng, ir.WaveScope, ir.WaveScope, ir.WaveScope, ir.SystemScope)
		address := p.address(space, size, false)
		for range pick(p.rng, 1, 1, 2, 6) { // Neighbours are checked together.
			words := p.Load(space, size, address, p.exec())
			if len(words) > 1 && p.rng.IntN(2) == 0 {
				p.write(p.Imm(ir.Add, p.Op(ir.Pack, words[0], words[1]), 1))
			}
			for _, word := range words {
				p.write(word)
			}
			if p.rng.IntN(4) == 0 {
				words[0] = p.Imm(ir.Add, words[0], 1)
				p.Store(space, size, address, p.exec(), words...)
			}
			if space <= ir.Shared {
				address = p.Imm(ir.Add, address, uint64(pick(p.rng, size, size, size, p.rng.IntN(40))))
				size = pick(p.rng, size, size, size, 1, 2, 4, 8, 16)
			}
		}
	case 2, 3:
		words := make([]*ir.Value, (size+3)/4)
		for i := range words {
			words[i] = p.leaf(ir.I32, false)
		}
		p.Store(space, size, p.address(space, size, false), p.exec(), words...)
	case 4:
		if p.rng.IntN(2) == 0 {
			p.copy(pick(p.rng, ir.Global, ir.Shared), pick(p.rng, ir.Global, ir.Shared))
		} else {
			p.atomic(space)
		}
	}
}

// copy stores the 16 bytes that the last one has loaded, perhaps a round of a loop ago.
func (p *randomProgram) copy(to, from ir.Space) {
	var words [4]*ir.Value
	for i := range words {
		words[i] = p.Get(ir.Vector(randomCopied + i))
	}
	p.Store(to, 16, p.address(to, 16, false), p.exec(), words[:]...)
	if p.rng.IntN(8) == 0 {
		p.write(pick(p.rng, words[:]...))
	}
	p.loadCopied(from)
}

func (p *randomProgram) loadCopied(from ir.Space) {
	for i, word := range p.Load(from, 16, p.address(from, 16, false), p.Bool(true)) {
		p.Set(ir.Vector(randomCopied+i), word)
	}
}

func (p *randomProgram) atomic(space ir.Space) {
	t := pick(p.rng, ir.I32, ir.I64)
	op, address := ir.AtomicOp(1+p.rng.IntN(int(ir.AtomicInc))), p.address(space, t.Bits()/8, true)
	var old *ir.Value
	switch op {
	case ir.AtomicCompareSwap:
		old = p.Atomic(space, op, address, p.exec(), p.leaf(t, false), pick(p.rng, p.leaf(t, false), p.Const(t, 0)))
	case ir.AtomicFAdd: // With an operand that is no NaN, the result is defined.
		old = p.Atomic(space, op, address, p.exec(), p.Imm(ir.And, p.leaf(t, false), t.Ones()>>2))
	default:
		old = p.Atomic(space, op, address, p.exec(), p.leaf(t, false))
	}
	if p.rng.IntN(2) == 0 {
		p.write(old)
	}
}

// product reads the lanes that masked writes have left alone, and is a call across which registers must live.
func (p *randomProgram) product() {
	lanes := p.Func().Lanes
	m := ir.Matrix{Layout: ir.RDNA4Layout, Size: 16, K: 16, Blocks: 1, Arithmetic: pick(p.rng,
		ir.Arithmetic{A: ir.ElemI8, B: ir.ElemU8, C: ir.ElemI32},
		ir.Arithmetic{A: ir.ElemBF16, B: ir.ElemBF16, C: ir.ElemF32},
		ir.Arithmetic{A: ir.ElemF16, B: ir.ElemF16, C: ir.ElemF32, Sum: ir.RDNA4Sum})}
	if lanes == 64 && p.rng.IntN(2) == 0 {
		m = ir.Matrix{Size: 4, K: 4, Blocks: 4, Arithmetic: ir.Arithmetic{A: ir.ElemF64, B: ir.ElemF64, C: ir.ElemF64}}
	}
	if lanes == 64 && p.rng.IntN(2) == 0 {
		m = ir.Matrix{Size: 16, K: 4, Blocks: 1, Arithmetic: ir.Arithmetic{A: ir.ElemF32, B: ir.ElemF32, C: ir.ElemF32}}
		if p.rng.IntN(2) == 0 {
			m.K, m.A, m.B, m.Sum = 16, ir.ElemF16, ir.ElemF16, pick(p.rng, ir.CDNA2Sum, ir.CDNA3Sum)
		}
	}
	n, uniform := m.Operands(lanes), p.rng.IntN(8) == 0
	operands := make([]*ir.Value, n.C+n.A+n.B)
	for i := range operands {
		operands[i] = p.leaf(m.C.Type(), uniform)
	}
	results := p.Product(m, operands...)
	for range pick(p.rng, 0, 0, 1, 2, 4) {
		for i := range operands {
			operands[i] = p.leaf(m.C.Type(), uniform)
		}
		copy(operands, results)
		results = p.Product(m, operands...)
	}
	for i, d := range results {
		if i == 0 || p.rng.IntN(2) == 0 {
			p.write(d)
		}
	}
}

func (p *randomProgram) statements(depth, count int) {
	for range count {
		switch n := p.rng.IntN(24); {
		case n < 10:
			p.write(p.value(pick(p.rng, ir.I32, ir.I32, ir.I64), false, p.rng.IntN(3)))
		case n < 13:
			p.Set(ir.Scalar(p.rng.IntN(randomScalars)), p.value(ir.I32, true, 2))
		case n == 13:
			p.setMask(p.rng.IntN(randomScalars-1), p.Op(ir.Ballot, p.Op(ir.And, p.condition(false, 1), p.exec())))
		case n == 14:
			if p.rng.IntN(3) == 0 {
				p.Fence(ir.Order(p.rng.IntN(8)), ir.SystemScope)
			} else {
				p.Do(ir.Barrier)
			}
		case n == 15 && p.rng.IntN(3) == 0:
			p.product()
		case n == 16 && depth > 1 && p.rng.IntN(3) == 0:
			p.outerProduct()
		case n < 20 || depth == 0:
			p.access()
		default:
			saved := p.spare
			p.spare += 3
			pick(p.rng, p.divergentIf, p.divergentIf, p.divergentLoop, p.uniformIf, p.tangledLoop)(saved, depth-1)
			p.spare = saved
		}
	}
}

func (p *randomProgram) body(depth int) { p.statements(depth, 1+p.rng.IntN(6)) }

func (p *randomProgram) when(condition *ir.Value, depth int) {
	then, after := p.NewBlock(), p.NewBlock()
	p.If(condition, then, after)
	p.Enter(then)
	p.body(depth)
	p.Goto(after)
	p.Enter(after)
}

func (p *randomProgram) uniformIf(_, depth int) { p.when(p.condition(true, 1), depth) }

func (p *randomProgram) divergentIf(saved, depth int) {
	side := func() { p.when(pick(p.rng, p.Imm(ir.Ne, p.maskIn(randomExec), 0), p.Bool(true)), depth) }
	before := p.maskIn(randomExec)
	p.setExec(p.Op(ir.And, p.condition(false, 1), p.exec()))
	p.setMask(saved, p.Op(ir.Xor, before, p.maskIn(randomExec)))
	side()
	if p.rng.IntN(2) == 0 {
		first := p.maskIn(randomExec)
		p.setMask(randomExec, p.Op(ir.Xor, p.Op(ir.Or, first, p.maskIn(saved)), first))
		p.setMask(saved, first)
		side()
	}
	p.setMask(randomExec, p.Op(ir.Or, p.maskIn(randomExec), p.maskIn(saved)))
}

// countDown returns whether a loop may go round again.
func (p *randomProgram) countDown(counter ir.Reg) *ir.Value {
	p.Set(counter, p.Imm(ir.Sub, p.Get(counter), 1))
	return p.Op(ir.LtS, p.I32(0), p.Get(counter))
}

func (p *randomProgram) divergentLoop(left, depth int) {
	head, after, counter := p.NewBlock(), p.NewBlock(), ir.Scalar(left+2)
	p.setMask(left, p.Const(p.Func().MaskType(), 0))
	rounds, carried := p.I32(1+p.rng.Uint32N(4)), ir.Vector(randomVectors+depth)
	index, pointer := ir.Vector(randomVectors+4+3*depth), p.address(ir.Global, 4, false)
	p.Set(index, p.position(2))
	p.Set(index+1, p.Op(ir.Lo, pointer))
	p.Set(index+2, p.Op(ir.Hi, pointer))
	p.Set(counter, rounds)
	p.Set(carried, p.Undef(ir.I32))
	p.Goto(head)
	p.Enter(head)
	p.body(depth)
	p.write(p.Op(ir.Select, p.Op(ir.Eq, p.Get(counter), rounds), rounds, p.Get(carried)))
	p.Set(carried, p.value(ir.I32, false, 1))
	pointer = p.Imm(ir.Add, p.Op(ir.Pack, p.Get(index+1), p.Get(index+2)), p.rng.Uint64N(256))
	p.write(p.Op(ir.Add, p.Imm(ir.Shr, p.Get(index), p.rng.Uint64N(6)), p.Load(ir.Global, 4, pointer, p.exec())[0]))
	p.Set(index, p.Imm(pick(p.rng, ir.Add, ir.Xor), p.Get(index), 1<<p.rng.IntN(8)))
	p.Set(index+1, p.Op(ir.Lo, pointer))
	p.Set(index+2, p.Op(ir.Hi, pointer))
	p.setMask(left, p.Op(ir.Or, p.maskIn(left), p.Op(ir.Ballot, p.Op(ir.And, p.condition(false, 1), p.exec()))))
	p.setMask(randomExec, p.Op(ir.And, p.maskIn(randomExec), p.Not(p.maskIn(left))))
	p.If(p.Op(ir.And, p.countDown(counter), p.Imm(ir.Ne, p.maskIn(randomExec), 0)), head, after)
	p.Enter(after)
	p.setMask(randomExec, p.Op(ir.Or, p.maskIn(randomExec), p.maskIn(left)))
}

// tangledLoop can be entered in the middle.
func (p *randomProgram) tangledLoop(counter, depth int) {
	head, middle, after := p.NewBlock(), p.NewBlock(), p.NewBlock()
	p.Set(ir.Scalar(counter), p.I32(1+p.rng.Uint32N(4)))
	p.If(pick(p.rng, p.condition(true, 0), p.Bool(true)), head, middle)
	p.Enter(head)
	p.body(depth)
	p.Goto(middle)
	p.Enter(middle)
	p.body(depth)
	p.If(p.countDown(ir.Scalar(counter)), head, after)
	p.Enter(after)
}
