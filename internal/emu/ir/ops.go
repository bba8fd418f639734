package ir

// Op is an operation. Operands have one type, which is also the result's, unless its comment says otherwise.
type Op uint8

// The operations.
const (
	Const    Op = iota // Aux
	Table              // a constant for each lane
	Undef              // any value that suits the optimizer
	Phi                // the operand that belongs to the predecessor just left
	Param              // the uniform input that Aux names, a [Parameter]
	WorkItem           // I32: the lane's position in its group along axis Aux

	// Integers. And, Or and Xor also take Bool. Shift counts are I32, taken modulo the width.

	Add
	Sub
	Mul
	MulHiU // I32 only
	MulHiS // I32 only
	And
	Or
	Xor
	Shl
	Shr
	Sar
	MinU
	MinS
	MaxU
	MaxS
	PopCount
	LeadingZeros  // the width, for zero
	TrailingZeros // the width, for zero
	ReverseBits
	DotPairs // I32 only: c plus the products of the low and of the high halves of a and b, which are signed

	// I32 only: c plus the products of the four bytes of a and b. Each is unsigned or signed, as the name says.

	DotBytesUU
	DotBytesUS
	DotBytesSS

	// Comparisons give Bool.

	Eq
	Ne
	LtU
	LeU
	LtS
	LeS
	Carry // whether the sum of two I32 overflows; see [Builder.AddCarry]
	FCmp  // whether the floats stand in one of the [Relation]s in Aux

	Select // (condition Bool, then, otherwise)
	ZExt   // I32 to I64
	SExt   // I32 to I64
	Pack   // (low, high I32) to I64
	Lo     // I64 to I32
	Hi     // I64 to I32

	// Floats: I32 is single and I64 double precision. Results are IEEE 754's, rounded to nearest even, with
	// denormals kept. Which NaN results is unspecified, except that it is quiet.

	FAdd
	FSub
	FMul
	FDiv
	FMA // a*b + c, rounded once
	FSqrt
	FMin // a quiet NaN loses to a number, a signalling one gives NaN, and -0 is less than +0
	FMax // as FMin
	FFloor
	FCeil
	FTrunc
	FRoundEven
	FScale // (float, I32): a * 2^b

	F32ToF64
	F64ToF32
	F16ToF32 // from the low half of an I32
	F32ToF16 // to the low half of an I32, whose high half is zero
	S32ToF32
	U32ToF32
	S32ToF64
	U32ToF64
	FToS32 // either precision; truncates and saturates; NaN gives 0
	FToU32 // as FToS32
	FToInt // a single to I32, truncated; unspecified if that is out of range

	// Compound operations, in the [Mode] that Aux holds. An engine lowers each itself, or has package opt expand it,
	// which is also the statement of its meaning. FRcp to FCos are within one unit in the last place. For F16 all but
	// the first have singles as operands and results. For F32, FRcp to FLog2 take denormals as zero and give none.

	FFlush    // a denormal becomes a zero of its sign; for F16 the operand is the half's bits
	FFlushIf  // (a, twice): a, or its sign if it is tiny, as twice shows with all its digits; not for F16
	FRcp      // 1/a
	FRsqrt    // 1/√a
	FExp2     // 2^a; not for F64, like the next three
	FLog2     // the logarithm to base 2
	FSin      // of an angle in turns
	FCos      // of an angle in turns
	FDivScale // (a, denominator, numerator): Tuple of a, scaled for a division, and whether the quotient changes
	FDivFMA   // (a, b, c, Bool): a*b + c, with that change undone
	FDivFixup // (quotient, denominator, numerator): the quotient, corrected for special operands

	Call    // the [Helper] and [Mode] in Aux, of up to three operands
	Extract // (Tuple): its result number Aux

	// Across lanes. Lane numbers are I32, taken modulo the number of lanes.

	Ballot    // Bool to the uniform integer, of [Func.MaskType], that has a bit for each lane
	Lanes     // the inverse of Ballot
	Any       // Bool to uniform Bool: whether it holds in some lane
	ReadLane  // (I32, uniform lane): that lane's element, uniform
	WriteLane // (I32, uniform element, uniform lane): the first operand with one lane replaced
	Shuffle   // (I32, lane): each lane gets the element of the lane that it names
	Send      // (I32, lane, mask): lanes in the mask send to the lane they name; the highest wins, and none gives 0

	// Matrices.

	Product   // a Tuple: the product that [Value.Matrix] describes, of whole waves; see [Operands]
	LoadTile  // (uniform offset, constant pattern): see [Builder.LoadTile]
	StoreTile // (value, uniform offset)

	// Memory. See [Access].

	Load   // (address, mask): a Tuple of I32, zero-extended if short; unspecified outside the mask
	Store  // (address, mask, words...)
	Atomic // (address, mask, operand[, expected]): the old value; unspecified outside the mask

	// The wave and its surroundings.

	ReadReg      // the register Aux, as the previous Func left it
	WriteReg     // (I32): leaves the register Aux for the next Func
	LoadElement  // (uniform index): see [NumElements]
	StoreElement // (I32, uniform index)
	Clock        // uniform I64: the [ClockKind] Aux
	BarrierState // uniform I32: see [Builder.BarrierState]
	MarkSync     // adds the [Syncs] in Aux to those of the wave and of its group
	Observe      // (uniform I64): tells the check for missing waits of the instruction at Aux, and of its EXEC
	Tally        // (uniform Bool): if it holds, notes that an instruction of the kind Aux was executed
	Fence        // orders the wave's accesses; see [Value.Fence]
	Barrier      // waits until each wave of the group has reached a barrier or ended
	Arrive       // the first half of a Barrier: the wave counts as having reached it, and goes on
	Await        // the second half: the wave's nth Await ends once each wave has arrived n times or ended
	Sleep        // a hint that the wave is waiting for somebody else
	Yield        // a hint that the group's other waves should catch up first, if they do not run in step anyway
	Interrupt    // tells the host to look at its signals

	NumOps
)

// Relation is a set of the ways in which two floats can compare.
type Relation uint8

// The relations.
const (
	Less Relation = 1 << iota
	Equal
	Greater
	Unordered
)

// ClockKind names a clock.
type ClockKind uint8

// The clocks.
const (
	ShaderClock ClockKind = iota
	RealTimeClock
)

// Parameter names a uniform input of a wave.
type Parameter uint8

// The parameters. Those before GroupX are I64, and the rest I32.
const (
	KernargAddress Parameter = iota
	PacketAddress
	QueueAddress
	DispatchID
	CodeAddress      // of the machine code that the Func comes from
	DataShareAddress // of the global data share
	LaunchedLanes    // a bit for each lane that holds a work-item
	GroupX
	GroupY
	GroupZ
	WaveIndex // within the group
	WaveCount // of the group
	SharedSize
	PrivateSize
	ComputeUnit // tells apart the groups that run at one time
	NumParameters
)

func (p Parameter) valueType() Type {
	if p < GroupX {
		return I64
	}
	return I32
}

// shape says when a result is varying.
type shape uint8

const (
	likeOperands shape = iota
	likeAddress
	uniform
	varying
)

type flags uint8

const (
	commutes   flags = 1 << iota
	effect           // stays where it is, used or not
	ordered          // stays where it is, if it is used
	crossLanes       // operands are read in other lanes than the result's
	compound
)

type opInfo struct {
	name   string
	result Type // Void: that of the first operand, or given by the builder
	shape  shape
	flags  flags
	narrow Evaluator // the meaning when the first operand is Bool or I32
	wide   Evaluator // the meaning when it is I64
}

var ops = [NumOps]opInfo{
	Const:    {name: "const", shape: uniform},
	Table:    {name: "table", shape: varying},
	Undef:    {name: "undef", shape: uniform},
	Phi:      {name: "phi"},
	Param:    {name: "param", shape: uniform},
	WorkItem: {name: "workitem", shape: varying},

	Add:           {name: "add", flags: commutes, narrow: add[uint32], wide: add[uint64]},
	Sub:           {name: "sub", narrow: sub[uint32], wide: sub[uint64]},
	Mul:           {name: "mul", flags: commutes, narrow: mul[uint32], wide: mul[uint64]},
	MulHiU:        {name: "mulhiu", flags: commutes, narrow: mulHigh[uint32]},
	MulHiS:        {name: "mulhis", flags: commutes, narrow: mulHigh[int32]},
	And:           {name: "and", flags: commutes, narrow: and, wide: and},
	Or:            {name: "or", flags: commutes, narrow: or, wide: or},
	Xor:           {name: "xor", flags: commutes, narrow: xor, wide: xor},
	Shl:           {name: "shl", narrow: shiftLeft[uint32], wide: shiftLeft[uint64]},
	Shr:           {name: "shr", narrow: shiftRight[uint32, uint32], wide: shiftRight[uint64, uint64]},
	Sar:           {name: "sar", narrow: shiftRight[int32, uint32], wide: shiftRight[int64, uint64]},
	MinU:          {name: "minu", flags: commutes, narrow: least[uint32, uint32], wide: least[uint64, uint64]},
	MinS:          {name: "mins", flags: commutes, narrow: least[int32, uint32], wide: least[int64, uint64]},
	MaxU:          {name: "maxu", flags: commutes, narrow: most[uint32, uint32], wide: most[uint64, uint64]},
	MaxS:          {name: "maxs", flags: commutes, narrow: most[int32, uint32], wide: most[int64, uint64]},
	PopCount:      {name: "popcount", narrow: popCount, wide: popCount},
	LeadingZeros:  {name: "clz", narrow: leadingZeros[uint32], wide: leadingZeros[uint64]},
	TrailingZeros: {name: "ctz", narrow: trailingZeros[uint32], wide: trailingZeros[uint64]},
	ReverseBits:   {name: "reverse", narrow: reverseBits[uint32], wide: reverseBits[uint64]},
	DotPairs:      {name: "dotpairs", narrow: dotPairs},
	DotBytesUU:    {name: "dotbytesuu", narrow: dotBytes[uint8, uint8]},
	DotBytesUS:    {name: "dotbytesus", narrow: dotBytes[uint8, int8]},
	DotBytesSS:    {name: "dotbytesss", narrow: dotBytes[int8, int8]},

	Eq:    {name: "eq", result: Bool, flags: commutes, narrow: equal, wide: equal},
	Ne:    {name: "ne", result: Bool, flags: commutes, narrow: notEqual, wide: notEqual},
	LtU:   {name: "ltu", result: Bool, narrow: less[uint32], wide: less[uint64]},
	LeU:   {name: "leu", result: Bool, narrow: lessOrEqual[uint32], wide: lessOrEqual[uint64]},
	LtS:   {name: "lts", result: Bool, narrow: less[int32], wide: less[int64]},
	LeS:   {name: "les", result: Bool, narrow: lessOrEqual[int32], wide: lessOrEqual[int64]},
	Carry: {name: "carry", result: Bool, flags: commutes, narrow: carry},
	FCmp:  {name: "fcmp", result: Bool},

	Select: {name: "select", narrow: choose},
	ZExt:   {name: "zext", result: I64, narrow: low},
	SExt:   {name: "sext", result: I64, narrow: signExtend},
	Pack:   {name: "pack", result: I64, narrow: pack},
	Lo:     {name: "lo", result: I32, wide: low},
	Hi:     {name: "hi", result: I32, wide: high},

	FAdd:       {name: "fadd", flags: commutes, narrow: add32, wide: add64},
	FSub:       {name: "fsub", narrow: sub32, wide: sub64},
	FMul:       {name: "fmul", flags: commutes, narrow: mul32, wide: mul64},
	FDiv:       {name: "fdiv", narrow: div32, wide: div64},
	FMA:        {name: "fma", narrow: fma32, wide: fma64},
	FSqrt:      {name: "fsqrt", narrow: sqrt32, wide: sqrt64},
	FMin:       {name: "fmin", flags: commutes, narrow: extreme(single, false), wide: extreme(double, false)},
	FMax:       {name: "fmax", flags: commutes, narrow: extreme(single, true), wide: extreme(double, true)},
	FFloor:     {name: "ffloor", narrow: single.integral(floor), wide: double.integral(floor)},
	FCeil:      {name: "fceil", narrow: single.integral(ceil), wide: double.integral(ceil)},
	FTrunc:     {name: "ftrunc", narrow: single.integral(trunc), wide: double.integral(trunc)},
	FRoundEven: {name: "froundeven", narrow: single.integral(roundEven), wide: double.integral(roundEven)},
	FScale:     {name: "fscale", narrow: single.scale, wide: double.scale},

	F32ToF64: {name: "f32tof64", result: I64, narrow: widen},
	F64ToF32: {name: "f64tof32", result: I32, wide: narrow},
	F16ToF32: {name: "f16tof32", result: I32, narrow: fromHalf},
	F32ToF16: {name: "f32tof16", result: I32, narrow: toHalf},
	S32ToF32: {name: "s32tof32", result: I32, narrow: intToSingle[int32]},
	U32ToF32: {name: "u32tof32", result: I32, narrow: intToSingle[uint32]},
	S32ToF64: {name: "s32tof64", result: I64, narrow: intToDouble[int32]},
	U32ToF64: {name: "u32tof64", result: I64, narrow: intToDouble[uint32]},
	FToS32:   {name: "ftos32", result: I32, narrow: single.toSigned, wide: double.toSigned},
	FToU32:   {name: "ftou32", result: I32, narrow: single.toUnsigned, wide: double.toUnsigned},
	FToInt:   {name: "ftoint", result: I32, narrow: toInt},

	FFlush:    {name: "fflush", flags: compound},
	FFlushIf:  {name: "fflushif", flags: compound},
	FRcp:      {name: "frcp", flags: compound},
	FRsqrt:    {name: "frsqrt", flags: compound},
	FExp2:     {name: "fexp2", flags: compound},
	FLog2:     {name: "flog2", flags: compound},
	FSin:      {name: "fsin", flags: compound},
	FCos:      {name: "fcos", flags: compound},
	FDivScale: {name: "fdivscale", flags: compound, result: Tuple},
	FDivFMA:   {name: "fdivfma", flags: compound},
	FDivFixup: {name: "fdivfixup", flags: compound},

	Call:    {name: "call"},
	Extract: {name: "extract"},

	Ballot:    {name: "ballot", shape: uniform, flags: crossLanes},
	Lanes:     {name: "lanes", result: Bool, shape: varying},
	Any:       {name: "any", result: Bool, shape: uniform, flags: crossLanes},
	ReadLane:  {name: "readlane", shape: uniform, flags: crossLanes},
	WriteLane: {name: "writelane", shape: varying},
	Shuffle:   {name: "shuffle", shape: varying, flags: crossLanes},
	Send:      {name: "send", shape: varying, flags: crossLanes},

	Product:   {name: "product", result: Tuple, shape: varying, flags: crossLanes},
	LoadTile:  {name: "loadtile", flags: ordered},
	StoreTile: {name: "storetile", flags: effect | crossLanes},

	Load:   {name: "load", shape: likeAddress, flags: effect},
	Store:  {name: "store", shape: varying, flags: effect},
	Atomic: {name: "atomic", shape: varying, flags: effect},

	ReadReg:      {name: "readreg"},
	WriteReg:     {name: "writereg", flags: effect | crossLanes},
	LoadElement:  {name: "loadelement", shape: varying, flags: ordered},
	StoreElement: {name: "storeelement", flags: effect | crossLanes},
	Clock:        {name: "clock", shape: uniform, flags: effect},
	BarrierState: {name: "barrierstate", shape: uniform, flags: ordered},
	MarkSync:     {name: "mark", flags: effect},
	Observe:      {name: "observe", flags: effect},
	Tally:        {name: "tally", flags: effect},
	Barrier:      {name: "barrier", flags: effect},
	Arrive:       {name: "arrive", flags: effect},
	Await:        {name: "await", flags: effect},
	Fence:        {name: "fence", flags: effect},
	Sleep:        {name: "sleep", flags: effect},
	Yield:        {name: "yield", flags: effect},
	Interrupt:    {name: "interrupt", flags: effect},
}

func (op Op) String() string { return ops[op].name }

// Commutes reports whether the two operands may be swapped.
func (op Op) Commutes() bool { return op.has(commutes) }

// HasEffect reports whether the operation must stay, used or not.
func (op Op) HasEffect() bool { return op.has(effect) }

// IsOrdered reports whether the operation must stay where it is.
func (op Op) IsOrdered() bool { return op.has(effect | ordered) }

// CrossesLanes reports whether operands are read in other lanes than the result's.
func (op Op) CrossesLanes() bool { return op.has(crossLanes) }

// MultipliesAndAdds reports whether the operation adds products of its first two operands to the third.
func (op Op) MultipliesAndAdds() bool { return op == FMA || op >= DotPairs && op <= DotBytesSS }

// IsCompound reports whether the operation stands for a sequence of others.
func (op Op) IsCompound() bool { return op.has(compound) }

func (op Op) has(f flags) bool { return ops[op].flags&f != 0 }

// Evaluator computes the lanes of d from the same lanes of the operands, which are at least as long. Every element is
// zero-extended, and a Bool is 0 or 1. No operand overlaps d.
type Evaluator func(d, a, b, c []uint64)

// Evaluator returns the meaning of a pure operation that works lane by lane, and nil for any other or a compound one.
func (v *Value) Evaluator() Evaluator {
	if len(v.Args) == 0 {
		return v.evaluator(Void)
	}
	return v.evaluator(v.Args[0].Type)
}

// EvaluatorOf is [Value.Evaluator] for an operation that is in no Func. first is the type of its first operand.
func EvaluatorOf(op Op, aux uint64, first Type) Evaluator {
	return (&Value{Op: op, Aux: aux}).evaluator(first)
}

func (v *Value) evaluator(first Type) Evaluator {
	switch {
	case v.Op == Call:
		return v.Helper().evaluator(v.Mode())
	case v.Op == FCmp:
		return compareFloats(first, Relation(v.Aux))
	case first == I64:
		return ops[v.Op].wide
	}
	return ops[v.Op].narrow
}
