package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// In the indexing mode (s_set_gpr_idx_on), M0 is added to some operands of every vector instruction. M0 also says
// to which. That part is copied to the top of the mode, so that it is static within a region.

const (
	indexing    mode = 1 << 27
	indexedAt        = 28
	indexedBits mode = 15 << indexedAt // the three sources, then the destination
	indexedInM0      = 12
)

var modeIndex = indexField{0, 8}

func indexingEmitters() table {
	return table{
		isa.SSetGprIdxOn: func(l *lifter) {
			l.setIndex()
			l.setIndexedOperands()
			l.mode |= indexing
		},
		isa.SSetGprIdxOff:  func(l *lifter) { l.mode &^= indexing | indexedBits },
		isa.SSetGprIdxIdx:  (*lifter).setIndex,
		isa.SSetGprIdxMode: (*lifter).setIndexedOperands,
	}
}

func (l *lifter) setInM0(v value, low, width uint) {
	l.Set(register(isa.M0), l.insert(l.Get(register(isa.M0)), v, low, width))
}

func (l *lifter) setIndex() { l.setInM0(l.source(0), modeIndex.low, modeIndex.width) }

func (l *lifter) setIndexedOperands() {
	l.setInM0(l.I32(uint32(l.in.Imm)), indexedInM0, 4)
	l.mode = l.mode&^indexedBits | mode(l.in.Imm)<<indexedAt
}

// modeAfter returns a mode as it is once it has been brought up to date with M0.
func (l *lifter) modeAfter(m value) value {
	if !l.program.IndexingMode {
		return m
	}
	operands := l.zeroUnless(l.isSet(l.Imm(ir.And, m, uint64(indexing))), l.shr(l.Get(register(isa.M0)), indexedInM0))
	return l.insert(m, operands, indexedAt, 4)
}

// flagIndexed sets Indexed on the operands of an instruction that a set of four bits picks.
func flagIndexed(in *isa.Inst, operands uint32) {
	if in.Format < isa.VOP1 || in.Format > isa.VOP3P {
		return
	}
	for i, o := range [...]*isa.Operand{&in.Src[0], &in.Src[1], &in.Src[2], &in.Dst} {
		o.Indexed = operands>>i&1 != 0 && o.Reg.IsVector() && o.Reg < isa.A0
	}
}

// indexed emits an instruction while the mode is on.
func (l *lifter) indexed() {
	flagIndexed(&l.in, uint32(l.mode>>indexedAt))
	if l.single(); l.in.Dst.Reg == isa.M0 && !l.ended {
		l.setMode(l.I32(uint32(l.mode)))
	}
}
