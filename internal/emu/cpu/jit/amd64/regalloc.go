package amd64

import (
	"math"
	"math/bits"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
)

const inNoRegister = -1

// placement is where a value is. One that is in no register is in its home; saved says that it is there too.
type placement struct {
	v     vreg
	reg   int8
	saved bool
}

// allocator gives out registers and emits the code, in one pass over the blocks. When it runs short it evicts the
// value that is needed last. The first edge into a block decides where values are on entry; the others move them.
type allocator struct {
	*generator
	*machineFunc
	lives []lifetime
	hints []vreg // by vreg: the phi that it flows into

	block    *block
	position int32
	where    []placement // by vreg
	holder   [numClasses][32]vreg
	free     [numClasses]uint32
	locked   [numClasses]uint32
	atEntry  []int8 // by phi: its register

	moves []transfer

	frameSize int
	freeSlots [numClasses][]operand
	expiring  [][]vreg // by position: whose slots are free afterwards
}

// allocate emits m and returns the size of its spill area.
func allocate(g *generator, m *machineFunc) int {
	m.dropUnused(g.workspace)
	a := &allocator{
		generator: g, machineFunc: m, lives: m.analyse(g),
		hints:   g.vregArena.take(len(m.vregs)),
		where:   make([]placement, len(m.vregs)),
		atEntry: slices.Repeat([]int8{inNoRegister}, len(m.vregs)),
	}
	a.expiring = g.listArena.take(int(m.blocks[len(m.blocks)-1].to) + 1)
	for v := range a.where {
		a.where[v] = placement{vreg(v), inNoRegister, true}
	}
	for _, b := range m.blocks {
		b.label = a.NewLabel()
		for _, p := range b.phis {
			for _, arg := range p.args {
				a.hints[arg] = p.def
			}
		}
	}
	a.free = g.allocatable
	for _, b := range m.blocks {
		a.emitBlock(b)
	}
	return a.frameSize
}

func (a *allocator) emitBlock(b *block) {
	a.block = b
	for c := range numClasses {
		a.eachHeld(c, a.release)
	}
	for _, p := range b.entry {
		a.where[p.v] = p
		if p.reg != inNoRegister {
			a.assign(p.v, p.reg)
		}
	}
	if b.loop == b {
		a.Align(loopAlignment)
	}
	a.Bind(b.label)
	for i, in := range b.insts {
		a.position = b.from + int32(i)
		a.emitInst(in)
		a.expire()
	}
	a.position = b.to
	a.emitEdges(b)
	a.expire()
}

const loopAlignment = 32

func (a *allocator) eachHeld(c class, visit func(v vreg)) {
	for held := a.allocatable[c] &^ a.free[c]; held != 0; held &= held - 1 {
		visit(a.holder[c][bits.TrailingZeros32(held)])
	}
}

func (a *allocator) classOf(v vreg) class { return a.vregs[v].class }

func (a *allocator) assign(v vreg, reg int8) {
	c := a.classOf(v)
	a.holder[c][reg], a.where[v].reg = v, reg
	a.free[c] &^= 1 << reg
}

func (a *allocator) release(v vreg) {
	if reg := a.where[v].reg; reg != inNoRegister {
		a.free[a.classOf(v)] |= 1 << reg
		a.where[v] = placement{v, inNoRegister, true}
	}
}

// location returns the best place to read a value from.
func (a *allocator) location(p placement) operand {
	if p.reg != inNoRegister {
		return a.register(a.classOf(p.v), int(p.reg))
	}
	return a.home(p.v)
}

// home returns a value's place in memory, which it keeps for the rest of its life.
func (a *allocator) home(v vreg) operand {
	info := &a.vregs[v]
	if info.home.Exists() {
		return info.home
	}
	free := &a.freeSlots[info.class]
	if len(*free) == 0 {
		size := 8
		if info.class == vector {
			size = a.vectorSize
		}
		for offset := cacheLine - size; offset >= 0; offset -= size {
			*free = append(*free, x86.At(frameRegister, a.frameSize+offset))
		}
		a.frameSize += cacheLine
	}
	info.home, *free = (*free)[len(*free)-1], (*free)[:len(*free)-1]
	last := max(a.lives[v].last, a.position)
	a.expiring[last] = append(a.expiring[last], v)
	return info.home
}

func (a *allocator) expire() {
	for _, v := range a.expiring[a.position] {
		a.freeSlots[a.classOf(v)] = append(a.freeSlots[a.classOf(v)], a.vregs[v].home)
	}
}

func (a *allocator) evict(v vreg) {
	if p := a.where[v]; !p.saved {
		a.move(a.classOf(v), a.home(v), a.location(p))
	}
	a.release(v)
}

const outsideLoop = math.MaxInt32 / 2

// nextUse estimates how soon a value is needed after a position in a block. A loop is expected to go round again.
func (a *allocator) nextUse(v vreg, b *block, at int32) int32 {
	uses := a.lives[v].uses
	i, _ := slices.BinarySearch(uses, at)
	if b.loop != nil {
		start, end := b.loop.from, b.loop.lastIn.to
		if i < len(uses) && uses[i] <= end {
			return uses[i]
		}
		defined := a.vregs[v].block
		if j, _ := slices.BinarySearch(uses, start); j < i && (defined == nil || defined.index < b.loop.index) {
			return end + uses[j] - start
		}
	}
	switch {
	case i == len(uses):
		return math.MaxInt32
	case b.loop != nil:
		return outsideLoop + uses[i]
	}
	return uses[i]
}

// take returns a free register for v, making one if it has to.
func (a *allocator) take(v vreg) int8 {
	c := a.classOf(v)
	if hint := a.atEntry[a.hints[v]]; hint != inNoRegister && a.free[c]&(1<<hint) != 0 {
		return hint
	}
	if a.free[c] == 0 {
		victim, furthest := vreg(0), int64(-1)
		a.eachHeld(c, func(held vreg) {
			distance := int64(a.nextUse(held, a.block, a.position) - a.position)
			if a.where[held].saved { // It costs no store.
				distance *= 2
			}
			if a.locked[c]&(1<<a.where[held].reg) == 0 && distance > furthest {
				victim, furthest = held, distance
			}
		})
		a.evict(victim)
	}
	// Phis get low registers, so handing out high ones leaves theirs free for the values that flow back.
	return int8(bits.Len32(a.free[c]) - 1)
}

func (a *allocator) lock(v vreg) {
	if v != 0 && a.where[v].reg != inNoRegister {
		a.locked[a.classOf(v)] |= 1 << a.where[v].reg
	}
}

func (a *allocator) emitInst(in *inst) {
	if in.yields {
		for c := range numClasses {
			a.eachHeld(c, a.evict)
		}
	}
	operands := a.fetch(in)
	var d operand
	reg := int8(inNoRegister)
	if in.tied != 0 {
		reg = a.tie(in, operands)
	} else if in.early {
		reg = a.take(in.def)
	}
	for i, v := range in.uses {
		if in.dying&(1<<i) != 0 {
			a.release(v)
		}
	}
	if in.def != 0 {
		if reg == inNoRegister {
			a.locked = [numClasses]uint32{} // What is evicted now is still in its register for this instruction.
			reg = a.take(in.def)
		}
		a.assign(in.def, reg)
		a.where[in.def].saved = false
		d = a.location(a.where[in.def])
		if len(a.lives[in.def].uses) == 0 {
			a.release(in.def)
		}
	}
	in.emit(d, operands)
}

// fetch brings an instruction's uses into registers, except one that it may read from memory.
func (a *allocator) fetch(in *inst) []operand {
	a.locked = [numClasses]uint32{}
	for _, v := range in.uses {
		a.lock(v)
	}
	operands, memory := a.operandArena.take(len(in.uses)), in.memory
	for i, v := range slices.Backward(in.uses) {
		if v == 0 {
			continue
		}
		if a.where[v].reg == inNoRegister {
			c := a.classOf(v)
			worthKeeping := in.dying&(1<<i) == 0 && a.free[c] != 0 && !a.isConstant(v)
			if memory&(1<<i) != 0 && !worthKeeping && !slices.Contains(in.uses[:i], v) {
				memory = 0
			} else {
				a.assign(v, a.take(v))
				a.move(c, a.location(a.where[v]), a.home(v))
				a.lock(v)
			}
		}
		operands[i] = a.location(a.where[v])
	}
	return operands
}

// tie returns the register that an instruction may overwrite: that of a use that dies, or a copy.
func (a *allocator) tie(in *inst, operands []operand) int8 {
	best, bestScore := -1, 0
	for i, v := range in.uses {
		if in.tied&(1<<i) == 0 || operands[i].IsMemory() {
			continue
		}
		score := 1
		if in.dying&(1<<slices.Index(in.uses, v)) != 0 {
			score = 3
			if a.where[v].reg == a.atEntry[a.hints[in.def]] {
				score = 4
			}
		} else if a.where[v].saved && a.free[a.classOf(v)] == 0 {
			score = 2
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	v := in.uses[best]
	reg := a.where[v].reg
	if bestScore > 1 {
		a.release(v)
		return reg
	}
	reg = a.take(in.def)
	copied := a.register(a.classOf(v), int(reg))
	a.move(a.classOf(v), copied, operands[best])
	operands[best] = copied
	return reg
}
