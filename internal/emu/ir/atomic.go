package ir

import (
	"math"

	"github.com/x448/float16"
)

// AtomicOp is what an Atomic makes of the old value and its operands, a and b. An engine that has no instruction for
// one runs [Access.Evaluator] in a compare-and-swap loop.
type AtomicOp uint8

// The atomic operations, on I32 and I64 unless they say otherwise.
const (
	AtomicSwap        AtomicOp = iota + 1
	AtomicCompareSwap          // a, if the old value has the bits of b
	AtomicAdd
	AtomicAnd
	AtomicOr
	AtomicXor
	AtomicMinU
	AtomicMinS
	AtomicMaxU
	AtomicMaxS
	AtomicFAdd

	AtomicInc          // counts up to a, and then starts from 0
	AtomicDec          // counts down to 0, and then starts from a
	AtomicSubClamped   // old - a, but no less than 0
	AtomicSubFrom      // a - old
	AtomicSubOrAdd     // old - a if that is not negative, else old + b
	AtomicMaskOr       // old &^ a | b
	AtomicSwapMarked   // I64: stores, without its top bit, each word of a that has that bit set
	AtomicFMin         // a quiet NaN loses to any number, and a signalling one wins, made quiet
	AtomicFMax         // as AtomicFMin
	AtomicFCompareSwap // a, if the old value equals b as a float
	AtomicFAddFlush    // I32: AtomicFAdd with denormals as zero
	AtomicAddF16x2     // I32: adds two pairs of halves
	AtomicAddBF16x2    // I32: adds two pairs of bfloat16

	// These work on an I64 that holds a counter, and above it how often all its waiters have been released.

	AtomicSemaphoreSet
	AtomicSemaphoreRaise
	AtomicSemaphoreLower   // by one, unless it is 0
	AtomicSemaphoreRelease // releases the waiters
	AtomicBarrierArrive    // lowers the counter; at 0, sets it to a and releases the waiters

	NumAtomicOps
)

// laneFunc computes one lane. Operands are zero-extended, and missing ones are unspecified.
type laneFunc func(a, b, c uint64) uint64

var atomics = [NumAtomicOps]struct {
	name         string
	op           Op // that combines the old value with a, if there is one
	narrow, wide laneFunc
	takesB       bool
}{
	AtomicSwap:        {name: "swap", narrow: func(_, a, _ uint64) uint64 { return a }},
	AtomicCompareSwap: {name: "cas", takesB: true, narrow: compareSwap},
	AtomicAdd:         {name: "add", op: Add},
	AtomicAnd:         {name: "and", op: And},
	AtomicOr:          {name: "or", op: Or},
	AtomicXor:         {name: "xor", op: Xor},
	AtomicMinU:        {name: "minu", op: MinU},
	AtomicMinS:        {name: "mins", op: MinS},
	AtomicMaxU:        {name: "maxu", op: MaxU},
	AtomicMaxS:        {name: "maxs", op: MaxS},
	AtomicFAdd:        {name: "fadd", op: FAdd},

	AtomicInc:          {name: "inc", narrow: incrementUpTo},
	AtomicDec:          {name: "dec", narrow: decrementFrom},
	AtomicSubClamped:   {name: "subclamped", narrow: func(old, a, _ uint64) uint64 { return old - min(old, a) }},
	AtomicSubFrom:      {name: "subfrom", narrow: func(old, a, _ uint64) uint64 { return a - old }},
	AtomicSubOrAdd:     {name: "suboradd", takesB: true, narrow: subtractOrAdd},
	AtomicMaskOr:       {name: "maskor", takesB: true, narrow: func(old, a, b uint64) uint64 { return old&^a | b }},
	AtomicSwapMarked:   {name: "swapmarked", narrow: exchangeMarkedWords},
	AtomicFMin:         {name: "fmin", narrow: single.extremum(false), wide: double.extremum(false)},
	AtomicFMax:         {name: "fmax", narrow: single.extremum(true), wide: double.extremum(true)},
	AtomicFCompareSwap: {name: "fcas", takesB: true, narrow: single.compareSwap, wide: double.compareSwap},
	AtomicFAddFlush:    {name: "faddflush", narrow: addFlushing},
	AtomicAddF16x2:     {name: "addf16x2", narrow: inPairs(addF16)},
	AtomicAddBF16x2:    {name: "addbf16x2", narrow: inPairs(addBF16)},

	AtomicSemaphoreSet:     {name: "semset", narrow: func(old, a, _ uint64) uint64 { return withCounter(old, a) }},
	AtomicSemaphoreRaise:   {name: "semraise", narrow: func(old, a, _ uint64) uint64 { return withCounter(old, old+a) }},
	AtomicSemaphoreLower:   {name: "semlower", narrow: lowerSemaphore},
	AtomicSemaphoreRelease: {name: "semrelease", narrow: func(old, _, _ uint64) uint64 { return old + released }},
	AtomicBarrierArrive:    {name: "arrive", narrow: arriveAtBarrier},
}

// Operands returns how many the operation takes beside the old value.
func (op AtomicOp) Operands() int { return 1 + int(bit(atomics[op].takesB)) }

func (op AtomicOp) takes(operands []*Value) bool {
	t := operands[0].Type
	return op > 0 && len(operands) == op.Operands() && (t == I32 || t == I64) && operands[len(operands)-1].Type == t
}

// atomicEvaluators has each operation's meaning for I32 and for I64. If there is no wide one, narrow serves both.
var atomicEvaluators = func() (evaluators [NumAtomicOps][2]Evaluator) {
	for i, a := range atomics {
		if evaluators[i] = [2]Evaluator{ops[a.op].narrow, ops[a.op].wide}; a.narrow == nil {
			continue
		}
		if a.wide == nil {
			a.wide = a.narrow
		}
		evaluators[i] = [2]Evaluator{a.narrow.evaluator(I32), a.wide.evaluator(I64)}
	}
	return evaluators
}()

// Evaluator returns the new value of an atomic's target, as a function of the old value and the operands.
func (a *Access) Evaluator() Evaluator { return atomicEvaluators[a.Atomic][a.Size/8] }

func (f laneFunc) evaluator(result Type) Evaluator {
	ones := result.Ones()
	return func(d, a, b, c []uint64) {
		for i := range d {
			d[i] = f(a[i], b[i], c[i]) & ones
		}
	}
}

func compareSwap(old, a, expected uint64) uint64 {
	if old == expected {
		return a
	}
	return old
}

func incrementUpTo(old, limit, _ uint64) uint64 {
	if old >= limit {
		return 0
	}
	return old + 1
}

func decrementFrom(old, limit, _ uint64) uint64 {
	if old == 0 || old > limit {
		return limit
	}
	return old - 1
}

func subtractOrAdd(old, a, b uint64) uint64 {
	if old >= a {
		return old - a
	}
	return old + b
}

func exchangeMarkedWords(old, a, _ uint64) uint64 {
	const marks = 1<<63 | 1<<31
	stored := (a & marks >> 31) * math.MaxUint32
	return old&^stored | a&stored&^marks
}

func (p precision) extremum(greatest bool) laneFunc {
	precedes := func(a, b float64) bool { return a < b || a == b && math.Signbit(a) && !math.Signbit(b) }
	return func(old, a, _ uint64) uint64 {
		switch x, y, quiet := p.value(old), p.value(a), p.quietBit(); {
		case x != x && old&quiet == 0:
			return old | quiet
		case y != y && a&quiet == 0:
			return a | quiet
		case x != x, greatest && precedes(x, y), !greatest && precedes(y, x):
			return a
		}
		return old
	}
}

func (p precision) compareSwap(old, a, expected uint64) uint64 {
	if p.value(old) == p.value(expected) {
		return a
	}
	return old
}

func addFlushing(old, a, _ uint64) uint64 {
	flush := func(bits uint64) uint64 {
		if bits&F32.Infinity() == 0 {
			return bits & F32.Sign()
		}
		return bits
	}
	return flush(addSingles(flush(old), flush(a)))
}

func inPairs(add func(a, b uint16) uint16) laneFunc {
	return func(old, a, _ uint64) uint64 {
		return uint64(add(uint16(old), uint16(a))) | uint64(add(uint16(old>>16), uint16(a>>16)))<<16
	}
}

// A single has so many more bits than either kind of half that rounding a sum twice does no harm.

func addF16(a, b uint16) uint16 {
	wide := func(half uint16) uint64 { return bits32(float16.Frombits(half).Float32()) }
	return float16.Fromfloat32(f32(addSingles(wide(a), wide(b)))).Bits()
}

func addBF16(a, b uint16) uint16 {
	bits := addSingles(uint64(a)<<16, uint64(b)<<16)
	if !math.IsNaN(single.value(bits)) {
		bits += 0x7fff + bits>>16&1
	}
	return uint16(bits >> 16)
}

const released = 1 << 32

func withCounter(old, counter uint64) uint64 { return old&^math.MaxUint32 | counter&math.MaxUint32 }

func lowerSemaphore(old, _, _ uint64) uint64 { return withCounter(old, uint64(max(int32(old), 1)-1)) }

func arriveAtBarrier(old, others, _ uint64) uint64 {
	if int32(old) <= 0 {
		return withCounter(old+released, others)
	}
	return old - 1
}
