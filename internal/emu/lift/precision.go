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

// precision is a floating-point format, and where its fields lie in the mode.
type precision struct {
	ir.Format
	modeShift uint
}

var half, single, double = &precision{ir.F16, 2}, &precision{ir.F32, 0}, &precision{ir.F64, 2}

func (m mode) rounding(p *precision) ir.Rounding { return ir.Rounding(m >> p.modeShift & 3) }
func (m mode) flushesInputs(p *precision) bool   { return m>>(4+p.modeShift)&1 == 0 }
func (m mode) flushesResults(p *precision) bool  { return m>>(5+p.modeShift)&1 == 0 }

func (l *lifter) isNaN(a value) value { return l.FCmp(ir.Unordered, a, a) }

func (l *lifter) flush(p *precision, a value) value {
	return l.Compound(ir.FFlush, ir.Mode{Format: p.Format}, a)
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
		a = l.Op(ir.FMA, a, l.Float(a, omodFactors[l.in.Omod]), l.Float(a, 0))
	}
	if l.in.Clamp {
		nan := ir.Unordered
		if l.mode&clampNaN != 0 {
			nan = 0
		}
		a = l.zeroUnless(l.Compare(a, ir.Greater|nan, 0), l.AtMost(a, 1))
	}
	if p == half {
		a = l.toHalf(a)
	}
	if l.mode.flushesResults(p) {
		a = l.flush(p, a)
	}
	return a
}

func (l *lifter) toHalf(a value) value {
	const largest = 65504
	if l.mode&saturateHalves != 0 {
		a = l.choose(l.Compare(l.Abs(a), ir.Less, math.Inf(1)), l.AtLeast(l.AtMost(a, largest), -largest), a)
	}
	return l.Op(ir.F32ToF16, a)
}
