package ir

import "math"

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
	AtomicFMinNumber   // any NaN loses to a number; of two NaNs a wins, made quiet
	AtomicFMaxNumber   // as AtomicFMinNumber
	AtomicFCompareSwap // a, if the old value equals b as a float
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

// These may be added to an operation on floats. AtomicFMin, AtomicFMax and AtomicFCompareSwap flush only to compare,
// and store the bits that they were given.
const (
	FlushingInputs AtomicOp = 1 << (6 + iota)
	FlushingResult

	flushing = FlushingInputs | FlushingResult
)

// laneFunc computes one lane. Operands are zero-extended, and missing ones are unspecified.
type laneFunc func(a, b, c uint64) uint64

var atomics = [NumAtomicOps]struct {
	name     string
	op       Op // that combines the old value with a, if there is one
	eval     laneFunc
	onFloats func(op AtomicOp, p precision) laneFunc // for what depends on the precision or on flushing
	takesB   bool
}{
	AtomicSwap:        {name: "swap", eval: func(_, a, _ uint64) uint64 { return a }},
	AtomicCompareSwap: {name: "cas", takesB: true, eval: compareSwap},
	AtomicAdd:         {name: "add", op: Add},
	AtomicAnd:         {name: "and", op: And},
	AtomicOr:          {name: "or", op: Or},
	AtomicXor:         {name: "xor", op: Xor},
	AtomicMinU:        {name: "minu", op: MinU},
	AtomicMinS:        {name: "mins", op: MinS},
	AtomicMaxU:        {name: "maxu", op: MaxU},
	AtomicMaxS:        {name: "maxs", op: MaxS},
	AtomicFAdd:        {name: "fadd", op: FAdd, onFloats: AtomicOp.add},

	AtomicInc:          {name: "inc", eval: incrementUpTo},
	AtomicDec:          {name: "dec", eval: decrementFrom},
	AtomicSubClamped:   {name: "subclamped", eval: func(old, a, _ uint64) uint64 { return old - min(old, a) }},
	AtomicSubFrom:      {name: "subfrom", eval: func(old, a, _ uint64) uint64 { return a - old }},
	AtomicSubOrAdd:     {name: "suboradd", takesB: true, eval: subtractOrAdd},
	AtomicMaskOr:       {name: "maskor", takesB: true, eval: func(old, a, b uint64) uint64 { return old&^a | b }},
	AtomicSwapMarked:   {name: "swapmarked", eval: exchangeMarkedWords},
	AtomicFMin:         {name: "fmin", onFloats: AtomicOp.extremum},
	AtomicFMax:         {name: "fmax", onFloats: AtomicOp.extremum},
	AtomicFMinNumber:   {name: "fminnum", onFloats: AtomicOp.extremum},
	AtomicFMaxNumber:   {name: "fmaxnum", onFloats: AtomicOp.extremum},
	AtomicFCompareSwap: {name: "fcas", takesB: true, onFloats: AtomicOp.compareSwap},
	AtomicAddF16x2:     {name: "addf16x2", onFloats: inPairs(addF16, F16.Infinity())},
	AtomicAddBF16x2:    {name: "addbf16x2", onFloats: inPairs(addBF16, F32.Infinity()>>16)},

	AtomicSemaphoreSet:     {name: "semset", eval: func(old, a, _ uint64) uint64 { return withCounter(old, a) }},
	AtomicSemaphoreRaise:   {name: "semraise", eval: func(old, a, _ uint64) uint64 { return withCounter(old, old+a) }},
	AtomicSemaphoreLower:   {name: "semlower", eval: lowerSemaphore},
	AtomicSemaphoreRelease: {name: "semrelease", eval: func(old, _, _ uint64) uint64 { return old + released }},
	AtomicBarrierArrive:    {name: "arrive", eval: arriveAtBarrier},
}

// Operands returns how many the operation takes beside the old value.
func (op AtomicOp) Operands() int { return 1 + int(bit(atomics[op&^flushing].takesB)) }

func (op AtomicOp) takes(operands []*Value) bool {
	t := operands[0].Type
	return op > 0 && len(operands) == op.Operands() && (t == I32 || t == I64) && operands[len(operands)-1].Type == t
}

// name is empty for what is no operation.
func (op AtomicOp) name() string {
	plain := op &^ flushing
	if plain >= NumAtomicOps || op != plain && atomics[plain].onFloats == nil {
		return ""
	}
	return atomics[plain].name + [...]string{"", "+flushin", "+flushout", "+flush"}[op/FlushingInputs]
}

// atomicEvaluators has each operation's meaning for I32 and for I64.
var atomicEvaluators = func() (evaluators [flushing + NumAtomicOps][2]Evaluator) {
	for op := range AtomicOp(len(evaluators)) {
		if op.name() == "" {
			continue
		}
		switch a := atomics[op&^flushing]; {
		case a.op != 0 && op&flushing == 0:
			evaluators[op] = [2]Evaluator{ops[a.op].narrow, ops[a.op].wide}
		case a.onFloats != nil:
			evaluators[op] = [2]Evaluator{a.onFloats(op, single).evaluator(I32), a.onFloats(op, double).evaluator(I64)}
		default:
			evaluators[op] = [2]Evaluator{a.eval.evaluator(I32), a.eval.evaluator(I64)}
		}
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

const released = 1 << 32

func withCounter(old, counter uint64) uint64 { return old&^math.MaxUint32 | counter&math.MaxUint32 }

func lowerSemaphore(old, _, _ uint64) uint64 { return withCounter(old, uint64(max(int32(old), 1)-1)) }

func arriveAtBarrier(old, others, _ uint64) uint64 {
	if int32(old) <= 0 {
		return withCounter(old+released, others)
	}
	return old - 1
}
