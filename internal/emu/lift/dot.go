package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/matrix"
)

// The dot products of floats. They round as a step of the matrix units does, and follow no mode but FP16_OVFL.

func dotEmitters() table {
	t := table{}
	for _, name := range []string{"f16", "bf16"} {
		t.define("v_dot2_f32_"+name, dot(name, name, "f32"))
		t.define("v_dot2_"+name+"_"+name, dot(name, name, name))
		t.define("v_dot2c_f32_"+name, accumulating(isa.F32, dot(name, name, "f32")))
	}
	for _, a := range []string{"fp8", "bf8"} {
		for _, b := range []string{"fp8", "bf8"} {
			t.define("v_dot4_f32_"+a+"_"+b, dot(a, b, "f32"))
		}
	}
	return t
}

func dot(a, b, c string) emitter {
	return func(l *lifter) {
		arithmetic := ir.Arithmetic{A: l.elementFormat(a, 0), B: l.elementFormat(b, 1), C: l.elementFormat(c, 2)}
		saturate := arithmetic.C == ir.ElemF16 && l.mode&saturateHalves != 0
		if saturate || !l.program.FastMath {
			arithmetic.Sum, arithmetic.Saturate = l.program.DotSum, saturate
		}
		if l.in.NegHi&4 != 0 { // C has no high half.
			l.in.Src[2].Abs = true
		}
		sum := matrix.Dot(l.Builder.Builder, arithmetic, l.dotSource(0), l.dotSource(1), l.dotSource(2))
		switch {
		case arithmetic.C.Width() == 16:
			l.writeHalf(sum)
		case l.in.Omod != isa.NoOmod: // Cards ignore the clamp bit.
			l.precision = single
			l.write(l.toBits(f32, sum))
		default:
			l.write(sum)
		}
	}
}

// dotSource is source, except that some inline constants are in both halves.
func (l *lifter) dotSource(i int) value {
	o := l.in.Src[i]
	bits, constant := l.in.Constant(o)
	both := o.Type == isa.PackedBF16 || l.in.Src[2].Type.Is16Bit() || o.Type == isa.PackedF16 && l.in.Format == isa.VOPD
	if constant && both && o.Reg != isa.Literal {
		return l.modified(l.I32(uint32(bits&0xffff*0x10001)), i)
	}
	return l.source(i)
}
