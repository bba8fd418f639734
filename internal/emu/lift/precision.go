package lift

import (
	"math"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// mode is the MODE register.
type mode uint32

const (
	roundingBits     mode = 0x0f // two bits for singles, then two for doubles and halves
	denormalBits     mode = 0xf0 // likewise; the lower keeps denormal inputs, and the higher denormal results
	clampNaN         mode = 1 << 8
	ieee             mode = 1 << 9
	saturateHalves   mode = 1 << 23
	writableModeBits mode = 0x089ff7ff
)

// precision is a floating-point format.
type precision struct {
	width, fraction uint
	modeShift       uint
}

var half, single, double = &precision{16, 10, 2}, &precision{32, 23, 0}, &precision{64, 52, 2}

// precisionOf returns the format of a value that a formula works on.
func precisionOf(v value) *precision {
	if v.Type == ir.I64 {
		return double
	}
	return single
}

func (p *precision) sign() uint64        { return 1 << (p.width - 1) }
func (p *precision) leastNormal() uint64 { return 1 << p.fraction }
func (p *precision) infinity() uint64    { return p.sign() - p.leastNormal() }
func (p *precision) bias() int           { return 1<<(p.width-p.fraction-2) - 1 }

func (m mode) rounding(p *precision) rounding   { return rounding(m >> p.modeShift & 3) }
func (m mode) flushesInputs(p *precision) bool  { return m>>(4+p.modeShift)&1 == 0 }
func (m mode) flushesResults(p *precision) bool { return m>>(5+p.modeShift)&1 == 0 }

// float returns a constant of the format of a.
func (l *lifter) float(a value, c float64) value {
	if a.Type == ir.I64 {
		return l.I64(math.Float64bits(c))
	}
	return l.I32(math.Float32bits(float32(c)))
}

func (l *lifter) signOf(a value) value    { return l.Imm(ir.And, a, precisionOf(a).sign()) }
func (l *lifter) magnitude(a value) value { return l.Imm(ir.And, a, precisionOf(a).sign()-1) }
func (l *lifter) negate(a value) value    { return l.Imm(ir.Xor, a, precisionOf(a).sign()) }
func (l *lifter) isNaN(a value) value     { return l.FCmp(ir.Unordered, a, a) }

// is compares a float with a constant.
func (l *lifter) is(a value, accepted ir.Relation, c float64) value {
	return l.FCmp(accepted, a, l.float(a, c))
}

// exponent returns the biased exponent of a float, as an I32.
func (l *lifter) exponent(a value) value {
	p, words := precisionOf(a), l.split(a)
	return l.field(words[len(words)-1], p.fraction%32, p.width-p.fraction-1)
}

// flush turns a denormal into a zero of its sign.
func (l *lifter) flush(p *precision, a value) value {
	return l.choose(l.isZero(l.Imm(ir.And, a, p.infinity())), l.Imm(ir.And, a, p.sign()), a)
}

func (l *lifter) floatInput(p *precision, a value) value {
	if l.mode.flushesInputs(p) {
		a = l.flush(p, a)
	}
	if p == half {
		return l.Op(ir.F16ToF32, a)
	}
	return a
}

var omodFactors = [...]float64{isa.Mul2: 2, isa.Mul4: 4, isa.Div2: 0.5}

// floatOutput applies the output modifiers and the mode to a result.
func (l *lifter) floatOutput(p *precision, a value) value {
	// The hardware ignores the factor where it would have to honour denormals or IEEE 754. It loses the sign of zero.
	if l.in.Omod != isa.NoOmod && l.mode&ieee == 0 && l.mode.flushesResults(p) {
		a = l.Op(ir.FMA, a, l.float(a, omodFactors[l.in.Omod]), l.float(a, 0))
	}
	if l.in.Clamp {
		nan := ir.Unordered
		if l.mode&clampNaN != 0 {
			nan = 0
		}
		a = l.zeroUnless(l.is(a, ir.Greater|nan, 0), l.atMost(a, 1))
	}
	if p == half {
		a = l.toHalf(a)
	}
	if l.mode.flushesResults(p) {
		a = l.flush(p, a)
	}
	return a
}

// atMost and atLeast bound a float, and let a NaN through.
func (l *lifter) atMost(a value, c float64) value {
	return l.choose(l.is(a, ir.Greater, c), l.float(a, c), a)
}

func (l *lifter) atLeast(a value, c float64) value {
	return l.choose(l.is(a, ir.Less, c), l.float(a, c), a)
}

func (l *lifter) toHalf(a value) value {
	const largest = 65504
	if l.mode&saturateHalves != 0 {
		a = l.choose(l.is(l.magnitude(a), ir.Less, math.Inf(1)), l.atLeast(l.atMost(a, largest), -largest), a)
	}
	return l.Op(ir.F32ToF16, a)
}
