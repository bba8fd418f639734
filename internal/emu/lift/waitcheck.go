package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/waits"
)

// observeStep reports the next instruction and its active lanes to the check for missing waits.
func (l *lifter) observeStep() {
	l.Observe(l.pc, l.resize(l.read(l.maskOperand(isa.Exec)), ir.I64, false))
	if l.decode(&l.in, l.pc) == nil && l.in.Format == isa.Flat && l.in.Dst.Present() {
		inShared := l.Imm(ir.Eq, l.word(l.in.Src[0], 1), ir.SharedAperture)
		l.Observe(l.pc+waits.SharedPart, l.resize(l.Op(ir.Ballot, l.and(l.exec(), inShared)), ir.I64, false))
	}
}
