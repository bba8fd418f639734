package lift

import (
	"fmt"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/regfile"
)

// A flaggedFormula gives a result and a carry, an overflow or the like.
type flaggedFormula func(l *lifter, a, b, carryIn value) (result, flag value)

// scalarLogic holds the operations on masks, by the middle of their mnemonics.
var scalarLogic = map[string]formula{
	"and": binary(ir.And), "or": binary(ir.Or), "xor": binary(ir.Xor),
	"nand": inverted(binary(ir.And)), "nor": inverted(binary(ir.Or)), "xnor": inverted(binary(ir.Xor)),
	"andn1": ofInverse(binary(ir.And)), "andn2": invertingSecond(ir.And),
	"orn1": ofInverse(binary(ir.Or)), "orn2": invertingSecond(ir.Or),
}

func scalarEmitters() table {
	t := table{
		isa.SAddU32:  flagging(addWithCarry, false),
		isa.SAddcU32: flagging(addWithCarry, true),
		isa.SSubU32:  flagging(subtractWithBorrow, false),
		isa.SSubbU32: flagging(subtractWithBorrow, true),
		isa.SAddI32:  flagging(addSigned, false),
		isa.SSubI32:  flagging(subtractSigned, false),
		isa.SMinI32:  flagging(picking(ir.MinS, binary(ir.LtS)), false),
		isa.SMinU32:  flagging(picking(ir.MinU, binary(ir.LtU)), false),
		isa.SMaxI32:  flagging(picking(ir.MaxS, reversed(binary(ir.LtS))), false),
		isa.SMaxU32:  flagging(picking(ir.MaxU, reversed(binary(ir.LtU))), false),

		isa.SAddNcU64:   scalar(binary(ir.Add)),
		isa.SSubNcU64:   scalar(binary(ir.Sub)),
		isa.SMulU64:     scalar(binary(ir.Mul)),
		isa.SMulI32:     scalar(binary(ir.Mul)),
		isa.SMulHiU32:   scalar(binary(ir.MulHiU)),
		isa.SMulHiI32:   scalar(binary(ir.MulHiS)),
		isa.SAbsI32:     flaggingNonzero(func(l *lifter, a, _, _ value) value { return l.absolute(a) }),
		isa.SAbsdiffI32: flaggingNonzero(func(l *lifter, a, b, _ value) value { return l.absolute(l.sub(a, b)) }),

		isa.SAshrI32:     flaggingNonzero(binary(ir.Sar)),
		isa.SAshrI64:     flaggingNonzero(binary(ir.Sar)),
		isa.SBfeU32:      flaggingNonzero(packedField(false)),
		isa.SBfeU64:      flaggingNonzero(packedField(false)),
		isa.SBfeI32:      flaggingNonzero(packedField(true)),
		isa.SBfeI64:      flaggingNonzero(packedField(true)),
		isa.SBfmB32:      scalar(bitMask(ir.I32)),
		isa.SBfmB64:      scalar(bitMask(ir.I64)),
		isa.SFlbitI32:    scalar(findSignChange),
		isa.SFlbitI32I64: scalar(findSignChange),
		isa.SSextI32I8:   scalar(func(l *lifter, a, _, _ value) value { return l.extract(a, 0, 8, true) }),
		isa.SSextI32I16:  scalar(extendHalf),

		isa.SPackLlB32B16:       scalar(packHalves(0, 0)),
		isa.SPackLhB32B16:       scalar(packHalves(0, 16)),
		isa.SPackHlB32B16:       scalar(packHalves(16, 0)),
		isa.SPackHhB32B16:       scalar(packHalves(16, 16)),
		isa.SBitreplicateB64B32: scalar(applying(ir.ReplicateBits)),

		isa.SMovkI32:  withConstant(true, scalar(reversed(first))),
		isa.SCmovkI32: withConstant(true, scalar(reversed(selectByCondition))),
		isa.SAddkI32:  withConstant(true, flagging(addSigned, false)),
		isa.SMulkI32:  withConstant(true, scalar(binary(ir.Mul))),
	}
	for n := uint(1); n <= 4; n++ {
		t.define(fmt.Sprintf("s_lshl%d_add_u32", n), flagging(shiftAndAdd(n), false))
	}
	for name, m := range scalarsOfBothWidths() {
		t.define("s_"+name+"_b32", m)
		t.define("s_"+name+"_b64", m)
	}
	return t
}

func scalarsOfBothWidths() map[string]emitter {
	list := map[string]emitter{
		"mov":       scalar(first),
		"cselect":   scalar(selectByCondition),
		"cmov":      func(l *lifter) { l.write(selectByCondition(l, l.source(0), l.read(l.in.Dst), nil)) },
		"not":       flaggingNonzero(inverted(first)),
		"lshl":      flaggingNonzero(binary(ir.Shl)),
		"lshr":      flaggingNonzero(binary(ir.Shr)),
		"brev":      scalar(unary(ir.ReverseBits)),
		"bcnt0_i32": flaggingNonzero(ofInverse(countOnes)),
		"bcnt1_i32": flaggingNonzero(countOnes),
		"ff0_i32":   scalar(ofInverse(findBit(ir.TrailingZeros))),
		"ff1_i32":   scalar(findBit(ir.TrailingZeros)),
		"flbit_i32": scalar(findBit(ir.LeadingZeros)),
		"bitset0":   changingBit(invertingSecond(ir.And)),
		"bitset1":   changingBit(binary(ir.Or)),
		"wqm":       flaggingNonzero(wholeQuads),
		"quadmask":  flaggingNonzero(occupiedQuads),
	}
	for name, f := range scalarLogic {
		list[name] = flaggingNonzero(f)
		list[name+"_saveexec"] = changingExec(f, true)
		list[name+"_wrexec"] = changingExec(f, false)
	}
	return list
}

// scalar makes the emitter of a scalar instruction that leaves SCC alone.
func scalar(f formula) emitter {
	return func(l *lifter) { l.write(f(l, l.source(0), l.source(1), nil)) }
}

// flaggingNonzero sets SCC if the result is not zero.
func flaggingNonzero(f formula) emitter {
	return flagging(func(l *lifter, a, b, _ value) (value, value) {
		result := f(l, a, b, nil)
		return result, l.isSet(result)
	}, false)
}

// flagging sets SCC to the formula's flag, and may give it SCC as a carry.
func flagging(f flaggedFormula, takesCarry bool) emitter {
	return func(l *lifter) {
		var carryIn value
		if takesCarry {
			carryIn = l.flag(isa.SCC)
		}
		result, flag := f(l, l.source(0), l.source(1), carryIn)
		l.write(result)
		l.Set(regfile.Condition, flag)
	}
}

// withConstant makes the register and the 16 bits of a SOPK instruction its two sources.
func withConstant(signed bool, m emitter) emitter {
	return func(l *lifter) {
		in := &l.in
		in.Src[0], in.Src[1] = in.Dst, isa.Operand{Reg: isa.Literal, Type: isa.B32, Count: 1}
		if in.Literal = uint32(in.Imm); !signed {
			in.Literal &= 0xffff
		}
		m(l)
	}
}

// changingExec combines the source with EXEC. The destination gets the old EXEC if it is saved, or else the new.
func changingExec(f formula, save bool) emitter {
	return func(l *lifter) {
		exec := isa.Operand{Reg: isa.Exec, Count: l.in.Dst.Count}
		old := l.read(exec)
		result := f(l, l.source(0), old, nil)
		if save {
			l.write(old)
		} else {
			l.write(result)
		}
		l.writeWords(exec, l.split(result))
		l.Set(regfile.Condition, l.isSet(result))
	}
}

func changingBit(f formula) emitter {
	return func(l *lifter) {
		old := l.read(l.in.Dst)
		l.write(f(l, old, l.Op(ir.Shl, l.like(old, 1), l.source(0)), nil))
	}
}

// extendHalf leaves the high word of an address in the code as it is. Compilers for RDNA 4 extend the sign of the 48
// bits that s_getpc_b64 gives. Ours is whole already, and the target of a call must stay known for it to be inlined.
func extendHalf(l *lifter, a, _, _ value) value {
	if a.Op == ir.Hi {
		if _, inCode := l.pcOf(a.Args[0]); inCode {
			return a
		}
	}
	return l.extract(a, 0, 16, true)
}

func selectByCondition(l *lifter, a, b, _ value) value { return l.choose(l.flag(isa.SCC), a, b) }

func addWithCarry(l *lifter, a, b, carryIn value) (value, value) { return l.AddCarry(a, b, carryIn) }

func subtractWithBorrow(l *lifter, a, b, borrowIn value) (value, value) {
	difference, borrow := l.sub(a, b), l.Op(ir.LtU, a, b)
	if borrowIn == nil {
		return difference, borrow
	}
	return l.sub(difference, l.Bit(borrowIn)), l.or(borrow, l.and(borrowIn, l.Op(ir.Eq, a, b)))
}

func addSigned(l *lifter, a, b, _ value) (value, value) {
	sum := l.add(a, b)
	return sum, l.signedOverflow(a, b, sum)
}

func subtractSigned(l *lifter, a, b, _ value) (value, value) {
	difference := l.sub(a, b)
	return difference, l.signedOverflow(difference, b, a)
}

// picking flags whether the first source was picked.
func picking(op ir.Op, wins formula) flaggedFormula {
	return func(l *lifter, a, b, _ value) (value, value) { return l.Op(op, a, b), wins(l, a, b, nil) }
}

func shiftAndAdd(n uint) flaggedFormula {
	return func(l *lifter, a, b, _ value) (value, value) {
		sum, carry := l.AddCarry(l.shl(a, n), b, nil)
		return sum, l.or(carry, l.isSet(l.shr(a, 32-n)))
	}
}

// packedField extracts the field whose position and width are the halves of the second source.
func packedField(signed bool) formula {
	shift := ir.Shr
	if signed {
		shift = ir.Sar
	}
	return func(l *lifter, a, b, _ value) value {
		width := l.field(b, 16, 7)
		return l.choose(l.Imm(ir.LtU, width, uint64(widthOf(a))), l.dynamicField(a, b, width, signed), l.Op(shift, a, b))
	}
}

func packHalves(first, second uint) formula {
	return func(l *lifter, a, b, _ value) value { return l.joinHalves(l.shr(a, first), l.shr(b, second)) }
}

// wholeQuads sets all four bits of each group that has one set.
func wholeQuads(l *lifter, a, _, _ value) value {
	a = l.or(a, l.shr(a, 1))
	return l.Imm(ir.Mul, l.Imm(ir.And, l.or(a, l.shr(a, 2)), 0x1111111111111111), 15)
}

// applying is the formula that calls a helper on the sources.
func applying(h ir.Helper) formula {
	return func(l *lifter, a, b, c value) value {
		args := []value{a, b, c}
		for args[len(args)-1] == nil {
			args = args[:len(args)-1]
		}
		return l.Call(h, ir.Mode{}, args...)
	}
}

func occupiedQuads(l *lifter, a, _, _ value) value {
	return l.resize(l.Call(ir.QuadMask, ir.Mode{}, l.resize(a, ir.I64, false)), a.Type, false)
}
