package amd64

import (
	"math"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// The dot products of integers.

// accumulate adds to a sum what an instruction makes of two vectors. add is nil if the instruction does that itself.
func (l *lowering) accumulate(form, add *x86.Form, x, y, sum vreg) vreg {
	in := l.define(vector, func(d operand, in []operand) {
		if add == nil {
			l.Emit(form, d, in[1], in[2])
			return
		}
		l.Emit(form, l.scratch(0), in[1], in[2])
		l.Emit(add, d, in[0], l.scratch(0))
	}, sum, x, y)
	return in.Overwriting(0b001, 0b100)
}

func (l *lowering) dotPairs(x, y, sum vreg) vreg {
	if l.hasVNNI {
		return l.accumulate(x86.VPDPWSSD, nil, x, y, sum)
	}
	return l.accumulate(x86.VPMADDWD, x86.VPADD[0], x, y, sum)
}

// halfSums is a dot product of small bytes whose latest terms are still sums of 16 bits.
type halfSums struct {
	halves, rest vreg
	bound        int // on the magnitude of each half
}

func (l *lowering) dotBytes(v *ir.Value, n int) vreg {
	x, y, sum := l.part(v.Args[0], n)[0], l.part(v.Args[1], n)[0], l.part(v.Args[2], n)[0]
	if v.Op == ir.DotBytesUS && l.hasVNNI {
		return l.accumulate(x86.VPDPBUSD, nil, x, y, sum)
	}
	possible := v.Args[0].PossibleBits(4)
	bound := 2 * 128 * int(byte(possible|possible>>8|possible>>16|possible>>24))
	if v.Op != ir.DotBytesUS || bound > math.MaxInt16 {
		xHalves, yHalves := l.widenBytes(x, v.Op == ir.DotBytesSS), l.widenBytes(y, v.Op != ir.DotBytesUU)
		return l.dotPairs(xHalves[1], yHalves[1], l.dotPairs(xHalves[0], yHalves[0], sum))
	}
	s, ok := l.halfSums[sum]
	if ok && s.bound+bound <= math.MaxInt16 && v.Args[2].Uses() == 1 {
		s = halfSums{l.accumulate(x86.VPMADDUBSW, x86.VPADDW, x, y, s.halves), s.rest, s.bound + bound}
	} else {
		s = halfSums{l.binary(x86.VPMADDUBSW, false, x, y), sum, bound}
	}
	ones := l.vectorLiteral(ir.I32, 0x10001)
	if s.rest == l.vectorLiteral(ir.I32, 0) {
		sum = l.binary(x86.VPMADDWD, true, s.halves, ones)
	} else {
		sum = l.dotPairs(s.halves, ones, s.rest)
	}
	l.halfSums[sum] = s
	return sum
}

type widening struct {
	bytes  vreg
	signed bool
}

// widenBytes returns the even and the odd bytes of a vector as elements of 16 bits.
func (l *lowering) widenBytes(x vreg, signed bool) part {
	key := widening{x, signed}
	if l.widened[key][0] == 0 {
		by := func(form *x86.Form, x vreg) vreg {
			return l.define(vector, func(d operand, in []operand) { l.Emit(form, d, in[0], x86.Imm(8)) }, x).Def
		}
		if signed {
			l.widened[key] = part{by(x86.VPSRAW, by(x86.VPSLLW, x)), by(x86.VPSRAW, x)}
		} else {
			l.widened[key] = part{l.withConstant(ir.And, ir.I32, x, 0xff00ff), by(x86.VPSRLW, x)}
		}
	}
	return l.widened[key]
}
