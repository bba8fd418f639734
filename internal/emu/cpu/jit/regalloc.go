package jit

import (
	"math"
	"math/bits"
	"slices"
)

const inNoRegister = -1

// placement is where a value is. One that is in no register is in its home; saved says that it is there too.
type placement struct {
	v     Reg
	reg   int8
	saved bool
}

// allocator gives out registers and emits the code, in one pass over the blocks. When it runs short it evicts the
// value that is needed last. The first edge into a block decides where values are on entry; the others move them.
type allocator struct {
	*Func
	Config
	lives []lifetime
	hints []Reg // by vreg: the phi that it flows into

	block    *Block
	position int32
	where    []placement // by vreg
	holder   [NumClasses][32]Reg
	free     [NumClasses]uint32
	locked   [NumClasses]uint32
	atEntry  []int8 // by phi: its register

	moves    []move
	readers  map[Location]int // for moveAll, which leaves all at zero
	operands []Location       // of the instruction in hand

	slots
}

// Config describes a machine to the allocator.
type Config struct {
	Machine
	Allocatable [NumClasses]uint32 // a bit for each register
	Sizes       [NumClasses]int    // of the spill slots
	CommonSize  int                // bytes; see InCommon
	Spend       func(effort int)   // see ir.Func.Spend
}

// CacheLine is the unit in which the spill area grows, and to which it must be aligned.
const CacheLine = 64

// Allocate emits the function and returns the size of its spill area.
func (m *Func) Allocate(config Config) int {
	m.dropUnused()
	a := &allocator{
		Func: m, Config: config, lives: m.analyze(&config), readers: map[Location]int{},
		hints:   m.vregArena.Take(len(m.vregs)),
		where:   make([]placement, len(m.vregs)),
		atEntry: slices.Repeat([]int8{inNoRegister}, len(m.vregs)),
	}
	for v := range a.where {
		a.where[v] = placement{Reg(v), inNoRegister, true}
	}
	for _, b := range m.Blocks {
		for _, p := range b.Phis {
			for _, arg := range p.Args {
				a.hints[arg] = p.Def
			}
		}
	}
	a.prepareSlots()
	a.free = a.Allocatable
	for _, b := range m.Blocks {
		a.emitBlock(b)
	}
	return a.sizes[InFrame]
}

func (a *allocator) emitBlock(b *Block) {
	a.block = b
	for c := range NumClasses {
		a.eachHeld(c, a.release)
	}
	for _, p := range b.entry {
		a.where[p.v] = p
		if p.reg != inNoRegister {
			a.assign(p.v, p.reg)
		}
	}
	a.Start(b)
	for i, in := range b.Insts {
		a.position = b.from + int32(i)
		a.emitInst(in)
		a.expire()
	}
	a.position = b.to
	a.emitEdges(b)
	a.expire()
}

func (a *allocator) eachHeld(c Class, visit func(v Reg)) {
	for held := a.Allocatable[c] &^ a.free[c]; held != 0; held &= held - 1 {
		visit(a.holder[c][bits.TrailingZeros32(held)])
	}
}

func (a *allocator) classOf(v Reg) Class { return a.vregs[v].class }

func (a *allocator) assign(v Reg, reg int8) {
	c := a.classOf(v)
	a.holder[c][reg], a.where[v].reg = v, reg
	a.free[c] &^= 1 << reg
}

func (a *allocator) release(v Reg) {
	if reg := a.where[v].reg; reg != inNoRegister {
		a.free[a.classOf(v)] |= 1 << reg
		a.where[v] = placement{v, inNoRegister, true}
	}
}

// location returns the best place to read a value from.
func (a *allocator) location(p placement) Location {
	if p.reg != inNoRegister {
		return Location{InRegister, a.classOf(p.v), int32(p.reg)}
	}
	return a.home(p.v)
}

func (a *allocator) evict(v Reg) {
	if p := a.where[v]; !p.saved {
		a.Move(a.home(v), a.location(p))
	}
	a.release(v)
}

const outsideLoop = math.MaxInt32 / 2

// nextUse estimates how soon a value is needed after a position in a block. A loop is expected to go round again.
func (a *allocator) nextUse(v Reg, b *Block, at int32) int32 {
	uses := a.lives[v].uses
	i, _ := slices.BinarySearch(uses, at)
	if b.Loop != nil {
		start, end := b.Loop.from, b.Loop.LastIn.to
		if i < len(uses) && uses[i] <= end {
			return uses[i]
		}
		defined := a.vregs[v].block
		if j, _ := slices.BinarySearch(uses, start); j < i && (defined == nil || defined.Index < b.Loop.Index) {
			return end + uses[j] - start
		}
	}
	switch {
	case i == len(uses):
		return math.MaxInt32
	case b.Loop != nil:
		return outsideLoop + uses[i]
	}
	return uses[i]
}

// take returns a free register for v, making one if it has to.
func (a *allocator) take(v Reg) int8 {
	c := a.classOf(v)
	if hint := a.atEntry[a.hints[v]]; hint != inNoRegister && a.free[c]&(1<<hint) != 0 {
		return hint
	}
	if a.free[c] == 0 {
		victim, _ := a.victim(c)
		a.evict(victim)
	}
	// Phis get low registers, so handing out high ones leaves theirs free for the values that flow back.
	return int8(bits.Len32(a.free[c]) - 1)
}

// victim returns the value that is cheapest to evict, and about how soon it is needed.
func (a *allocator) victim(c Class) (victim Reg, furthest int64) {
	furthest = -1
	a.eachHeld(c, func(held Reg) {
		if a.locked[c]&(1<<a.where[held].reg) != 0 {
			return
		}
		distance := int64(a.nextUse(held, a.block, a.position) - a.position)
		if a.where[held].saved { // It costs no store.
			distance *= 2
		}
		if distance > furthest {
			victim, furthest = held, distance
		}
	})
	return victim, furthest
}

// worthKeeping reports whether a value that could be read from memory should be loaded for its later uses.
func (a *allocator) worthKeeping(v Reg) bool {
	const soon = 32
	c := a.classOf(v)
	if a.free[c] != 0 && !a.isConstant(v) {
		return true
	}
	distance := int64(a.nextUse(v, a.block, a.position+1) - a.position)
	if a.isConstant(v) || distance > soon {
		return false
	}
	_, furthest := a.victim(c)
	return furthest > 4*distance
}

func (a *allocator) lock(v Reg) {
	if v != 0 && a.where[v].reg != inNoRegister {
		a.locked[a.classOf(v)] |= 1 << a.where[v].reg
	}
}

func (a *allocator) emitInst(in *Inst) {
	if in.Calls {
		for c := range NumClasses {
			a.eachHeld(c, a.evict)
		}
	}
	operands := a.fetch(in)
	var d Location
	reg := int8(inNoRegister)
	if in.tied != 0 {
		reg = a.tie(in, operands)
	} else if in.early {
		reg = a.take(in.Def)
	}
	for i, v := range in.Uses {
		if in.dying&(1<<i) != 0 {
			a.release(v)
		}
	}
	if in.Def != 0 && a.classOf(in.Def) == Array {
		d = a.home(in.Def)
	} else if in.Def != 0 {
		if reg == inNoRegister {
			a.locked = [NumClasses]uint32{} // What is evicted now is still in its register for this instruction.
			reg = a.take(in.Def)
		}
		a.assign(in.Def, reg)
		a.where[in.Def].saved = false
		d = a.location(a.where[in.Def])
		if len(a.lives[in.Def].uses) == 0 {
			a.release(in.Def)
		}
	}
	a.Emit(in, d, operands)
}

// fetch brings an instruction's uses into registers, except one that it may read from memory.
func (a *allocator) fetch(in *Inst) []Location {
	a.locked = [NumClasses]uint32{}
	for _, v := range in.Uses {
		a.lock(v)
	}
	a.operands = append(a.operands[:0], make([]Location, len(in.Uses))...)
	operands, memory := a.operands, in.memory
	for i, v := range slices.Backward(in.Uses) {
		if v == 0 {
			continue
		}
		if a.where[v].reg == inNoRegister && a.classOf(v) != Array {
			if memory&(1<<i) != 0 && !slices.Contains(in.Uses[:i], v) && (in.dying&(1<<i) != 0 || !a.worthKeeping(v)) {
				memory = 0
			} else {
				a.assign(v, a.take(v))
				a.Move(a.location(a.where[v]), a.home(v))
				a.lock(v)
			}
		}
		operands[i] = a.location(a.where[v])
	}
	return operands
}

// tie returns the register that an instruction may overwrite: that of a use that dies, or a copy.
func (a *allocator) tie(in *Inst, operands []Location) int8 {
	best, bestScore := -1, 0
	for i, v := range in.Uses {
		if in.tied&(1<<i) == 0 || operands[i].Kind != InRegister {
			continue
		}
		score := 1
		if in.dying&(1<<slices.Index(in.Uses, v)) != 0 {
			score = 3
			if a.where[v].reg == a.atEntry[a.hints[in.Def]] {
				score = 4
			}
		} else if a.where[v].saved && a.free[a.classOf(v)] == 0 {
			score = 2
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	v := in.Uses[best]
	reg := a.where[v].reg
	if bestScore > 1 {
		a.release(v)
		return reg
	}
	reg = a.take(in.Def)
	copied := Location{InRegister, a.classOf(v), int32(reg)}
	a.Move(copied, operands[best])
	operands[best] = copied
	return reg
}
