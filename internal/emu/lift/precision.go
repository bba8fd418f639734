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
	singleResults    mode = 0x20 // the one that keeps denormal results that are singles
	clampNaN         mode = 1 << 8
	ieee             mode = 1 << 9
	saturateHalves   mode = 1 << 23
	writableModeBits mode = 0x089ff7ff
)

// precision is a floating-point format, and where its fields lie in the mode.
type precision struct {
	ir.Format
	modeShift uint
}

var half, single, double = &precision{ir.F16, 2}, &precision{ir.F32, 0}, &precision{ir.F64, 2}

func (m mode) rounding(p *precision) ir.Rounding { return ir.Rounding(m >> p.modeShift & 3) }
func (m mode) flushesInputs(p *precision) bool   { return m>>(4+p.modeShift)&1 == 0 }
func (m mode) flushesResults(p *precision) bool  { return m>>(5+p.modeShift)&1 == 0 }

func (l *lifter) inIEEEMode() bool { return l.mode&ieee != 0 && !l.program.NoIEEEMode }

// flushesResults also holds where an output modifier overrules the mode.
func (l *lifter) flushesResults(p *precision) bool {
	return l.mode.flushesResults(p) || l.program.NoIEEEMode && l.in.Omod != isa.NoOmod
}

// mayScale reports whether the instruction has an output modifier that IEEE mode does not disable.
func (l *lifter) mayScale() bool { return l.in.Omod != isa.NoOmod && !l.inIEEEMode() }

// overriding makes an instruction work as if some bits of MODE were clear.
func overriding(cleared mode, m emitter) emitter {
	return func(l *lifter) {
		defer func(was mode) { l.mode = was }(l.mode)
		l.mode &^= cleared
		m(l)
	}
}

// scalingInAnyDenormalMode is for the instructions on singles whose output modifier only IEEE mode disables.
func scalingInAnyDenormalMode(m emitter) emitter {
	flushing := overriding(singleResults, m)
	return func(l *lifter) {
		if l.mayScale() {
			flushing(l)
		} else {
			m(l)
		}
	}
}

func (l *lifter) isNaN(a value) value { return l.FCmp(ir.Unordered, a, a) }

// flush takes the bits of a float, also of a half.
func (l *lifter) flush(p *precision, a value) value {
	if a.Is(0) || a.Is(p.Sign()) {
		return a
	}
	return l.Compound(ir.FFlush, ir.Mode{Format: p.Format}, a)
}

func (l *lifter) floatInput(p *precision, a value) value {
	if l.mode.flushesInputs(p) {
		a = l.flush(p, a)
	}
	return l.asOperand(p, a)
}

// asOperand widens a half.
func (l *lifter) asOperand(p *precision, a value) value {
	if p == half {
		return l.Op(ir.F16ToF32, a)
	}
	return a
}

// floatOutput takes a result through the last steps in a card's order: flushing, the output modifier, and clamping.
func (l *lifter) floatOutput(n number, a value) value {
	p := n.float
	switch {
	case !l.flushesResults(p): // The output modifier is then ignored.
	case l.mayScale():
		a = l.flushResult(p, l.scaleResult(p, l.flushResult(p, a)))
	case !n.denormals:
		a = l.flushResult(p, a)
	}
	if l.in.Clamp {
		nan := ir.Unordered
		if l.mode&clampNaN != 0 || l.program.NoIEEEMode {
			nan = 0
		}
		a = l.zeroUnless(l.Compare(a, ir.Greater|nan, 0), l.AtMost(a, 1))
	}
	if p == half {
		return l.toHalf(a)
	}
	return a
}

// flushResult finishes what [ir.Mode.Flush] asks for.
func (l *lifter) flushResult(p *precision, a value) value {
	const tinyHalf = 0x1p-14 - 0x1p-26 // from here on, eleven digits round to the least normal half
	switch {
	case p == half:
		return l.choose(l.Compare(l.Abs(a), ir.Less, tinyHalf), l.SignOf(a), a)
	case l.mode.flushesInputs(p):
		return l.flush(p, a)
	}
	// A denormal addend may have passed the multiply-add's own test, after which an FFlush would count as needless.
	return l.Compound(ir.FFlushIf, ir.Mode{Format: p.Format}, a, l.Op(ir.FAdd, a, a))
}

var omodFactors = [...]float64{isa.Mul2: 2, isa.Mul4: 4, isa.Div2: 0.5}

// scaleResult applies the output modifier to a result as it has been rounded. A zero loses its sign.
func (l *lifter) scaleResult(p *precision, a value) value {
	if p == half {
		a = l.Op(ir.F16ToF32, l.toHalf(a))
	}
	scaled := l.Multiply(l.modeOf(p), l.Op(ir.FAdd, a, l.Float(a, 0)), l.Float(a, omodFactors[l.in.Omod]))
	return l.limitOverflow(p, scaled, a)
}

// limitOverflow saturates a half if the mode says so. The result may then be infinite only if a source is.
func (l *lifter) limitOverflow(p *precision, result value, sources ...value) value {
	const largest = 65504
	if p != half || l.mode&saturateHalves == 0 {
		return result
	}
	infinite := l.Bool(false)
	for _, s := range sources {
		infinite = l.or(infinite, l.Compare(l.Abs(s), ir.Equal, math.Inf(1)))
	}
	return l.choose(infinite, result, l.AtLeast(l.AtMost(result, largest), -largest))
}

func (l *lifter) toHalf(a value) value { return l.Op(ir.F32ToF16, l.limitOverflow(half, a, a)) }
