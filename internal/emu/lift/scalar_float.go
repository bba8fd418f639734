package lift

import (
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa"
)

// defineScalarFloats gives each scalar or pseudo-scalar (v_s_) instruction on floats the emitter of its vector
// counterpart. AMD's manuals say that their results are identical, in every mode.
func (t table) defineScalarFloats() {
	for op := range isa.OpCount {
		name, isScalar := strings.CutPrefix(strings.TrimPrefix(op.String(), "v_"), "s_")
		if isScalar && t[op] == nil && (strings.Contains(name, "_f32") || strings.Contains(name, "_f16")) {
			t[op] = t[isa.Lookup("v_"+name)]
		}
	}
	t[isa.SCvtPkRtzF16F32] = t[isa.VCvtPkrtzF16F32]
	fromHalf := t[isa.VCvtF32F16]
	t[isa.SCvtHiF32F16] = func(l *lifter) {
		if o := &l.in.Src[0]; o.IsInlineFloat() { // Cards convert the number that it stands for.
			o.Type = isa.F16
		} else {
			o.Sel = isa.Word1
		}
		fromHalf(l)
	}
}
