package lift

import "math"

// byTruthTable is the formula of v_bitop3: any bitwise function of three sources.
func byTruthTable(l *lifter, a, b, c value) value { return l.bitwise(uint(l.in.Imm), a, b, c) }

// bitwise returns the function of some sources that has a truth table, in whose index the first source is the highest
// bit. Compilers make such functions of address arithmetic too, so it uses few operations, which the optimizer knows.
func (l *lifter) bitwise(table uint, sources ...value) value {
	if len(sources) == 0 {
		return l.I32(uint32(table) * math.MaxUint32)
	}
	x, rest := sources[0], sources[1:]
	entries := 1 << len(rest)
	ones := uint(1)<<entries - 1
	ifClear, ifSet := table&ones, table>>entries
	of := func(table uint) value { return l.bitwise(table, rest...) }
	switch {
	case ifClear == ifSet:
		return of(ifClear)
	case ifClear == ifSet^ones:
		return l.xor(x, of(ifClear))
	case ifClear == 0:
		return l.and(x, of(ifSet))
	case ifSet == 0:
		return l.and(l.Not(x), of(ifClear))
	case ifSet == ones:
		return l.or(x, of(ifClear))
	case ifClear == ones:
		return l.or(l.Not(x), of(ifSet))
	case ifClear&^ifSet == 0:
		return l.or(l.and(x, of(ifSet)), of(ifClear))
	}
	return mergeBits(l, x, of(ifSet), of(ifClear))
}
