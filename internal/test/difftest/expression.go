package difftest

import (
	"fmt"
	"math"
	"strings"
)

// rule is a way to make an expression, which has no side effects. Weights are low where the code is long.
type rule struct {
	result class
	only   string // the names of the element types that it suits, if not all
	weight int
	form   string
}

const narrow = "i8 u8 i16 u16 i32 u32"

var rules = []rule{
	{integers, "", 60, "$T @(+ - + - *) $T"},
	{integers, "", 40, "$T @(& | ^ ^) $T"},
	{integers, "", 6, "@(- ~)$T"},
	{integers, "", 14, "$T @(<< >>) ($T & @M)"},
	{integers, "", 20, "$T @(<< >> >>) @K"},
	{integers, "", 14, "E(@(min max))($T, $T)"},
	{integers, "", 8, "E(@(add_sat sub_sat))($T, $T)"},
	{signed | signedVector, "", 4, "E(abs)($T)"},
	{integer, "", 8, "E(@(popcount bitreverse))($T)"},
	{integer, "", 5, "(@T)__builtin_@(clzg ctzg)((@U)$T, @W)"},
	{integer, "", 5, "(@T)__builtin_rotate@(left right)@W($T, @($T @K))"},
	{unsigned, "", 4, "E(@(fshl fshr))($T, $T, @($T $C))"},
	{unsigned, "u16 u32 u64", 3, "(@T)__builtin_bswap@W($T)"},
	{integer, narrow, 4, "$T @(/ %) DIVISOR(@T, @($T $C))"},
	{integer, "i64 u64", 1, "$T @(/ %) DIVISOR(@T, @($T $C $C))"},
	{integer, "", 24, "(@T)$I"},
	{integer, "", 8, "$T @(+ - ^) (@T)$bool"},
	{integer, "", 8, "TO_INTEGER(@T, f32, $f32, LOW, HIGH)"},
	{integer, "", 4, "TO_INTEGER(@T, f64, $f64, LOW, HIGH)"},
	{integer, "", 4, "TO_INTEGER(@T, f16, $f16, LOW, HIGH)"},
	{integer, "i16 u16 i32 u32 i64 u64", 8, "BITS(@T, CANONICAL(f@W, $f@W))"},
	{integer, "i32", 2, "EXPONENT(f32, __builtin_frexpf, $f32)"},
	{integer, "i32", 2, "EXPONENT(f64, __builtin_frexp, $f64)"},

	// Shapes for which there are single instructions.
	{integers, "", 12, "$T * $T + $T"},
	{integer, "", 10, "($T @(+ ^ & |) $T) @(+ ^ |) @($T ~$T)"},
	{integer, "", 8, "($T << @K) @(+ |) $T"},
	{integer, "", 8, "$T >> @K & ((@T)1 << @K) - 1"},
	{integer, "", 4, "({ @T a = $T, b = $T, mask = $T; a & mask | b & ~mask; })"},
	{integer, "", 6, "E(@(min max))(E(@(min max))($T, @($T $C)), @($T $C))"},
	{integer, "", 3, "({ @T a = $T, b = $T, c = $T; E(max)(a, b) - E(min)(a, b) + c; })"},
	{integer, narrow, 4, "({ @T a = $T, b = $T, r; bool c = __builtin_@(add sub)_overflow(a, b, &r); r + c; })"},
	// Clang 22 merges the sum that made an operand's high word into the carry chain, which spoils the last carry.
	{integer, "i64 u64", 4,
		"({ @T a = HIDE(@T, $T), b = HIDE(@T, $T), r; bool c = __builtin_@(add sub)_overflow(a, b, &r); r + c; })"},
	{integer, "", 2, "({ @T a = $T, b = $T, r; __builtin_mul_overflow(a, b, &r) ? a : r; })"},
	{integer, "i32 i64", 4, "(@T)((i64)($i32 >> 8) * ($i32 >> 8) >> @(0 32))"},
	{integer, "u32 u64", 4, "(@T)((u64)($u32 >> 8) * ($u32 & 0xffffff) >> @(0 32))"},
	{integer, "i32 u32", 4, "(@T)((i64)$T * $T >> 32)"},
	{integer, "i64 u64", 6, "(@T)$i32 * $i32 + $T"},
	{integer, "i64 u64", 6, "(@T)$u32 * $u32 + $T"},
	{integer, "i64 u64", 2, "(@T)((u128)$T * $T >> @1..127)"},
	{integer, "i32 u32", 3, "(@T)($u32 & 0x@(ff00ff00 ffff0000 ff) | $u32 >> @(8 16) & 0x@(ff00ff ffff ff00))"},
	// Clang 22 takes a dot product less x for a dot product plus x.
	{integer, "i32 u32", 2, "({ @Tx4 d = __builtin_convertvector($u8x4, @Tx4) * __builtin_convertvector($u8x4, @Tx4); " +
		"HIDE(@T, d.x + d.y + d.z + d.w); })"},

	{floats, "", 70, "$T @(+ - * *) $T"},
	{floats, "", 20, "FMA(@T, @E, $T, $T, $T)"},
	{floats, "", 6, "-$T"},
	{floats, "", 8, "@(+ -)E(abs)($T)"},
	{floats, "", 12, "@(MIN MAX)(@T, @E, $T, $T)"},
	{floats, "", 2, "E(@(minimum maximum))($T, $T)"},
	{floats, "", 4, "MIN(@T, @E, MAX(@T, @E, $T, (@T)@(0 0 -2)), (@T)1)"},
	{float, "", 4, "@(MIN MAX)(@T, @E, @(MIN MAX)(@T, @E, $T, $T), $T)"},
	{float, "", 6, "$T / $T"},
	{float, "", 3, "E(sqrt)(E(abs)($T))"},
	{float, "", 10, "E(@(floor ceil trunc roundeven floor ceil trunc roundeven round))($T)"},
	{float, "", 3, "E(copysign)($T, CANONICAL(@T, $T))"},
	{float, "", 4, "LDEXP(@T, $T, $i8 >> @5)"},
	{float, "f64", 1, "LDEXP(@T, $T, $i16 >> 4)"},
	{float, "f32", 2, "FRACTION(__builtin_frexpf, $T)"},
	{float, "f64", 2, "FRACTION(__builtin_frexp, $T)"},
	{float, "", 12, "(@T)$I"},
	{float, "f32 f64", 12, "(@T)$F"},
	{float, "f32", 5, "FMA(f32, f32, (f32)$f16, (f32)@($f16 $T), (f32)@($f16 $T))"},
	// Clang 22 turns (f16)(a * b) into a multiply-add of +0, which loses the sign of a zero.
	{float, "f16", 10, "(f16)HIDE(f32, $f32)"},
	{float, "f16", 1, "(f16)$f64"},
	{float, "", 3, "CANONICAL(@T, BITS(@T, $u@W))"},

	{number, "", 16, "$bool ? $T : $T"},
	{vector, "", 16, "__builtin_shufflevector($T, $T, SHUFFLED)"},
	{vector, "", 12, "(@T){ELEMENTS}"},
	{vector, "", 5, "(@T)$E"},
	{vector, "", 4, "({ @T a = $T; @E b = $E; u32 i = $index; a[i % @N] = b; a; })"},
	{integerVector, "", 5, "(@T)($T @(< > == != <= >=) $T)"},
	{vector, "", 8, "__builtin_convertvector($@(i8 u8 i16 u16 i32 u32)x@N, @T)"},
	{floatVector, "f32", 5, "__builtin_convertvector($f16x@N, @T)"},
	{integerVector, "i8 u8 i16 u16", 8, "BITS(@T, $SAME)"},
	{integer, "i32 u32", 8, "BITS(@T, @($u8x4 $i8x4 $u16x2 $i16x2))"},
	{integer, "i64 u64", 5, "BITS(@T, @($u16x4 $i16x4 $u32x2))"},
	{integer | float, "", 8, "$@Tx2[@(@2 @2 $index%2)]"},
	{integer | float, narrow + " f16 f32", 4, "$@Tx4[@(@4 @4 $index%4)]"},

	{number, "", 5, "INPUT(@T, @table, $index % @(7 64 1024))"},
	{integers, "", 14, "((@T *)@area)[@($index @16) % (AREA / @S)]"},
	{integers, "", 3, "LOAD(@T, @area + $index % 16)"},
}

// conditions make a bool from operands of their class.
var conditions = []rule{
	{integer, "", 30, "$T @(< > <= >= == !=) $T"},
	{integer, "", 30, "($T & @(1 2 3 4 6 0x11)) @(== !=) 0"},
	{float, "", 20, "@(+ !)($T @(< > <= >= == !=) $T)"},
	{float, "", 2, "__builtin_@(islessgreater isunordered)($T, $T)"},
	{float, "", 3, "__builtin_isfpclass($T, @256 << 2 | @(0 3))"},
	{integer, "", 15, "$bool @(&& || ^ & | ==) $bool"},
}

func (g *generator) expression(s scope, t *ctype) *node {
	if s.depth <= 0 || t != boolType && g.chance(15) {
		return g.operand(s, t)
	}
	s.depth--
	s.uniform = s.uniform || g.chance(5)
	table, operands := rules, t
	if t == boolType {
		table, operands = conditions, g.typeOf(integer|float)
	}
	r, _ := weighted(g, table, func(r rule) int {
		if !operands.is(r.result) || r.only != "" && !strings.Contains(r.only, operands.element.name) ||
			strings.Contains(r.form, "@area") && (s.uniform || len(s.areas) == 0) {
			return 0
		}
		return r.weight * g.bias(r.form)
	})
	form := "(" + g.specialize(operands, r.form) + ")"
	if t.is(integer) && t.bits < 32 {
		form = "((@T)" + form + ")" // C has promoted it.
	}
	return g.expand(s, t, operands, form)
}

// specialize writes out the parts of a rule that vary with the type in ways that forms cannot say.
func (g *generator) specialize(t *ctype, form string) string {
	list := func(item string) string { return strings.Repeat(", "+item, t.count)[2:] }
	low, high := "-1", "0x1p@W"
	if t.is(signed) {
		low, high = "-0x1p@M", "0x1p@M"
	}
	return strings.NewReplacer(
		"LOW", low, "HIGH", high, "ELEMENTS", list("$E"), "SHUFFLED", list(fmt.Sprint("@", 2*t.count)),
		"$SAME", fmt.Sprint("$u", 8*t.size()),
	).Replace(form)
}

// operand returns a variable, a constant or an input.
func (g *generator) operand(s scope, t *ctype) *node {
	s.depth = 0
	if t != boolType && g.chance(12) {
		return g.constant(t)
	}
	v, ok := weighted(g, s.variables, func(v variable) int {
		weight := 0
		switch {
		case s.uniform && !v.uniform:
		case v.typ == t:
			weight = 4
		case v.typ.is(integer) && t.is(integer):
			weight = 1
		}
		if v.builtIn {
			return weight
		}
		return 12 * weight
	})
	switch {
	case t == boolType && (!ok || g.chance(50)):
		return g.expand(s, t, typeNamed["u32"], "($T >> @4 & 1)")
	case !ok || t != boolType && g.chance(20):
		return g.input(s, t)
	case v.typ != t:
		return compose(t, "(("+t.name+")$)", g.read(s, v))
	}
	return g.read(s, v)
}

func (g *generator) read(s scope, v variable) *node {
	s.depth = 0
	s.variables = s.variables[:g.IntN(len(s.variables)+1)] // An index may read an array, but not for ever.
	return g.expand(s, v.typ, v.typ, v.name)
}

// input returns a load of inputs, in one of the patterns that the code generator tells apart.
func (g *generator) input(s scope, t *ctype) *node {
	index := "LOCAL_ID(x)"
	switch {
	case s.uniform:
		index = pick(g, "GROUP_ID(x)", "GROUP_ID(x) + GROUP_ID(y) * 3", "GROUP_ID(x) * 5 + GROUP_ID(z)")
	case s.inKernel:
		index = pick(g, "id", "id", "id", "local", "id / 2", "(ITEMS - id)", "local * 3 % 1024", "(u8)id", "(id ^ 5)")
	}
	return g.expand(s, t, t, "INPUT(@T, @table, "+index+" + @900)")
}

func (g *generator) constant(t *ctype) *node {
	var elements []string
	for range pick(g, 1, t.count) {
		if t.is(floats) {
			// Those that instructions can hold without a literal, and others.
			f := pick(g, 0, 0.5, 1, 2, 4, 0.15915494309189532, 3, 0.1, 1000, g.NormFloat64(), g.NormFloat64())
			elements = append(elements, fmt.Sprintf("(%s)%#g", t.element.name, math.Copysign(f, pick(g, 1.0, 1, -1))))
		} else {
			n := pick(g, uint64(g.IntN(81)-16), uint64(g.IntN(9)), interestingInteger(g.Rand, t.bits))
			elements = append(elements, fmt.Sprintf("(%s)%#x", t.element.name, n&(1<<t.bits-1)))
		}
	}
	switch {
	case t.count == 1:
		return leaf(t, "("+elements[0]+")")
	case len(elements) == 1:
		return leaf(t, "(("+t.name+")"+elements[0]+")")
	}
	return leaf(t, "(("+t.name+"){"+strings.Join(elements, ", ")+"})")
}
