package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// Compilers keep small arrays in vector registers, and index them through M0. On SSA values each such access is a
// select for every register that it might reach. That is too slow for a loop, so while a wave is in one that indexes
// registers, those live in the IR's array instead.

// arrayLoop is a loop in which the vector registers from first on are in the array.
type arrayLoop struct {
	from, to uint64
	first    isa.Reg
}

// indexedBase returns the lowest vector register that an instruction indexes from.
func indexedBase(in *isa.Inst) (base isa.Reg, indexes bool) {
	switch in.Op {
	case isa.VMovrelsB32:
		base = in.Src[0].Reg
	case isa.VMovreldB32:
		base = in.Dst.Reg
	case isa.VMovrelsdB32, isa.VMovrelsd2B32, isa.VSwaprelB32:
		base = min(in.Dst.Reg, in.Src[0].Reg)
	}
	for _, o := range [...]isa.Operand{in.Dst, in.Src[0], in.Src[1], in.Src[2]} {
		if o.Indexed && (base == 0 || o.Reg < base) {
			base = o.Reg
		}
	}
	return base, base.IsVector()
}

// noteArrayLoops takes, for each indexed access, the shortest of the loops around it.
func (l *lifter) noteArrayLoops(accesses map[uint64]isa.Reg, loops []arrayLoop) {
	l.Func().Spend(ir.StepEffort / 2 * len(accesses) * len(loops))
	for pc, base := range accesses {
		var inner *arrayLoop
		for i := range loops {
			if loop := &loops[i]; loop.holds(pc) && (inner == nil || loop.to-loop.from < inner.to-inner.from) {
				inner = loop
			}
		}
		if inner != nil && (inner.first == 0 || base < inner.first) {
			inner.first = base
		}
	}
	for _, loop := range loops {
		if loop.first != 0 {
			l.arrayLoops = append(l.arrayLoops, loop)
		}
	}
}

func (a *arrayLoop) holds(pc uint64) bool { return pc >= a.from && pc <= a.to }

// firstInArrayAt returns the first register that should be in the array at an address.
func (l *lifter) firstInArrayAt(pc uint64) isa.Reg {
	_, first := l.registerFile(isa.V0)
	l.Func().Spend(ir.StepEffort / 2 * len(l.arrayLoops))
	for _, loop := range l.arrayLoops {
		if loop.holds(pc) {
			first = min(first, loop.first)
		}
	}
	return first
}

// moveArrayStart moves registers into or out of the array, so that it starts at another.
func (l *lifter) moveArrayStart(from, to isa.Reg) {
	for r := to; r < from; r++ {
		l.StoreElement(l.element(r), l.Builder.Get(register(r)))
	}
	for r := from; r < to; r++ {
		l.Builder.Set(register(r), l.LoadElement(l.element(r)))
	}
}

func (l *lifter) element(r isa.Reg) value { return l.I32(uint32(r - isa.V0)) }

// inArray reports whether a register is in the array in the current block.
func (l *lifter) inArray(r isa.Reg) bool {
	_, end := l.registerFile(isa.V0)
	return r >= l.arrayStart && r < end
}

// Get returns the value of a register, wherever it is.
func (l *lifter) Get(r ir.Reg) value {
	n, vector := r.Index()
	if !vector || !l.inArray(isa.V0+isa.Reg(n)) {
		return l.Builder.Get(r)
	}
	if l.elements[r] == nil {
		l.remember(r, l.LoadElement(l.I32(uint32(n))))
	}
	return l.elements[r]
}

// Set gives a register a value, wherever it is.
func (l *lifter) Set(r ir.Reg, v value) {
	n, vector := r.Index()
	if !vector || !l.inArray(isa.V0+isa.Reg(n)) {
		l.Builder.Set(r, v)
		return
	}
	l.StoreElement(l.I32(uint32(n)), v)
	l.remember(r, v)
}

func (l *lifter) remember(r ir.Reg, v value) {
	if l.elements == nil {
		l.elements = map[ir.Reg]value{}
	}
	l.elements[r] = v
}

// indexedElement returns the element that an index from a register picks, which is a spare one if it is out of range.
func (l *lifter) indexedElement(base isa.Reg, index indexField) (element, inRange value) {
	_, end := l.registerFile(base)
	offset := l.field(l.Get(register(isa.M0)), index.low, index.width)
	inRange = l.Imm(ir.LtU, offset, uint64(end-base))
	return l.choose(inRange, l.add(offset, l.element(base)), l.I32(ir.NumElements-1)), inRange
}
