package lift

import (
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa"
)

// defineDuals gives each half of a dual instruction the emitter of the plain instruction.
func (t table) defineDuals() {
	for op := range isa.OpCount {
		if plain, ok := strings.CutPrefix(op.String(), "v_dual_"); ok && t[op] == nil {
			t[op] = t[isa.Lookup("v_"+plain)]
		}
	}
}

// dual emits both halves of an instruction, which read their operands before either writes.
func (l *lifter) dual() {
	second, target := l.in.Second(), register(l.in.Dst.Reg)
	before := l.Get(target)
	l.single()
	after := l.Get(target)
	l.Set(target, before)
	l.in = second
	l.single()
	l.Set(target, after)
}
