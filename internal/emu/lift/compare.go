package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/regfile"
)

const ordered = ir.Less | ir.Equal | ir.Greater

// relations gives, by their names in mnemonics, the outcomes that comparisons accept.
var relations = map[string]ir.Relation{
	"f": 0, "lt": ir.Less, "eq": ir.Equal, "le": ir.Less | ir.Equal, "gt": ir.Greater, "ge": ir.Greater | ir.Equal,
	"lg": ir.Less | ir.Greater, "ne": ir.Less | ir.Greater, "o": ordered, "t": ordered, "u": ir.Unordered,
	"tru": ordered | ir.Unordered,
}

var comparedNumbers = map[string]number{
	"u16": u16, "i16": i16, "u32": u32, "i32": i32, "u64": u64, "i64": i64, "f16": f16, "f32": f32, "f64": f64,
}

func comparisonEmitters() table {
	t := table{}
	all := func(name string, f formula, n number) {
		t.define("v_cmp_"+name, comparingLanes(f, n, false))
		t.define("v_cmpx_"+name, comparingLanes(f, n, true))
		t.define("s_cmp_"+name, comparingScalars(f, n))
	}
	for suffix, n := range comparedNumbers {
		for name, accepted := range relations {
			f := comparison(accepted, n)
			all(name+"_"+suffix, f, n)
			t.define("s_cmpk_"+name+"_"+suffix, withConstant(n.signed, comparingScalars(f, n)))
			if n.float != nil {
				all("n"+name+"_"+suffix, comparison(accepted^(ordered|ir.Unordered), n), n)
			}
		}
		if n.float != nil {
			all("class_"+suffix, n.float.inClasses, bits)
		}
	}
	bitIsSet := func(l *lifter, a, b, _ value) value { return l.hasBit(l.Op(ir.Shr, a, b), 0) }
	ifClear, ifSet := comparingScalars(inverted(bitIsSet), bits), comparingScalars(bitIsSet, bits)
	t[isa.SBitcmp0B32], t[isa.SBitcmp0B64], t[isa.SBitcmp1B32], t[isa.SBitcmp1B64] = ifClear, ifClear, ifSet, ifSet
	return t
}

func comparingScalars(f formula, n number) emitter {
	return func(l *lifter) {
		l.Set(regfile.Condition, f(l, l.fromBits(n, l.source(0)), l.fromBits(n, l.source(1)), nil))
	}
}

// comparingLanes writes a lane mask to the operand for one, if there is any, and may write it to EXEC.
func comparingLanes(f formula, n number, toExec bool) emitter {
	return func(l *lifter) {
		result := f(l, l.fromBits(n, l.source(0)), l.fromBits(n, l.source(1)), nil)
		if l.in.SDst.Present() {
			l.writeMask(l.in.SDst, result)
		}
		if toExec {
			l.writeMask(l.maskOperand(isa.Exec), result)
		}
	}
}

func comparison(accepted ir.Relation, n number) formula {
	if n.float != nil {
		return func(l *lifter, a, b, _ value) value { return l.FCmp(accepted, a, b) }
	}
	less, lessOrEqual := binary(ir.LtU), binary(ir.LeU)
	if n.signed {
		less, lessOrEqual = binary(ir.LtS), binary(ir.LeS)
	}
	return [...]formula{
		0:                     func(l *lifter, _, _, _ value) value { return l.Bool(false) },
		ir.Less:               less,
		ir.Equal:              binary(ir.Eq),
		ir.Greater:            reversed(less),
		ir.Less | ir.Equal:    lessOrEqual,
		ir.Greater | ir.Equal: reversed(lessOrEqual),
		ir.Less | ir.Greater:  binary(ir.Ne),
		ordered:               func(l *lifter, _, _, _ value) value { return l.Bool(true) },
	}[accepted&ordered]
}

// inClasses reports whether the bits of a float are in one of a set of classes.
func (p *precision) inClasses(l *lifter, a, classes, _ value) value {
	magnitude, negative := l.Imm(ir.And, a, p.Sign()-1), l.hasBit(a, p.Width()-1)
	quiet := p.Infinity() | p.LeastNormal()>>1
	result := l.Bool(false)
	for _, class := range [...]struct {
		from, to           uint64 // magnitudes
		negative, positive uint   // bits of the set
	}{
		{0, 1, 5, 6}, {1, p.LeastNormal(), 4, 7}, {p.LeastNormal(), p.Infinity(), 3, 8},
		{p.Infinity(), p.Infinity() + 1, 2, 9}, {p.Infinity() + 1, quiet, 0, 0}, {quiet, p.Sign(), 1, 1},
	} {
		accepted := l.choose(negative, l.hasBit(classes, class.negative), l.hasBit(classes, class.positive))
		if !accepted.Is(0) {
			inRange := l.Imm(ir.LtU, l.Imm(ir.Sub, magnitude, class.from), class.to-class.from)
			result = l.or(result, l.and(accepted, inRange))
		}
	}
	return result
}
