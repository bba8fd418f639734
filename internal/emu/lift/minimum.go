package lift

import "github.com/doorbell/doorbell/internal/emu/ir"

// The minimum and the maximum of IEEE 754-2019, which any NaN wins. Like the older ones, they flush only their inputs.

func minimumEmitters() table {
	least, most := propagatingNaN(ir.FMin), propagatingNaN(ir.FMax)
	t := table{}
	for name, f := range map[string]formula{
		"minimum": least, "minimum3": chained(least, least), "minimummaximum": chained(least, most),
		"maximum": most, "maximum3": chained(most, most), "maximumminimum": chained(most, least),
	} {
		for suffix, n := range floatNumbers {
			m := forcingIEEEMode(vector(f, n.keepingDenormals(), n))
			t.define("v_"+name+"_"+suffix, m)
			t.define("v_pk_"+name+"_"+suffix, m)
		}
	}
	return t
}

func propagatingNaN(op ir.Op) formula {
	return func(l *lifter, a, b, _ value) value {
		return l.choose(l.FCmp(ir.Unordered, a, b), l.Op(ir.FAdd, a, b), l.Op(op, a, b))
	}
}

// forcingIEEEMode makes an instruction work as if MODE.IEEE were set.
func forcingIEEEMode(m emitter) emitter {
	return func(l *lifter) {
		defer func(was mode) { l.mode = was }(l.mode)
		l.mode |= ieee
		m(l)
	}
}
