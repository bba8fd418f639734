package amd64

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/jit"
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// lowering turns IR into machine instructions. It cuts each varying value into parts of one vector's lanes, and from
// then on the parts are unrelated virtual registers. Uniform values go into general registers.
type lowering struct {
	*generator
	parts int

	block    *jit.Block
	working  int8               // see jit.Inst.Part
	forms    []forms            // by value
	literals map[uint64]vreg    // by home and class
	repeats  [2]map[uint64]vreg // by width and element
	mobility jit.Mobility
	rolling  *rolling

	shadowUsed int // bytes that loads since the last pinned instruction may still read

	// What is known of some vectors.
	transposes map[[4]vreg][4]vreg
	halfSums   map[vreg]halfSums
	copies     map[quad]*copied
	located    map[sharedAccess]vreg // in this block; see source
	widened    map[widening]part     // in this block
}

// forms are the ways in which a value is at hand, and what is planned for it.
type forms struct {
	registers

	*loaded
	batch                *batch
	usedWords, usedPairs uint16
	quad                 *quad // if it is copied; for a load, its results

	asBits    bool // a mask whose parts are made from its ballot, in each block that needs them
	lowered   bool
	feedsBits bool // its ballot is needed anyway

	run     *run
	isArray bool      // a phi that merges arrays
	updates *ir.Value // see accumulator
}

type registers struct {
	scalar vreg   // for a uniform value; an I32 or Bool is zero-extended
	parts  []part // for a varying one
	arrays part   // for one that a run computes or reads
	ballot vreg   // of a Bool

	splat   part       // a uniform value in all lanes
	splatIn *jit.Block // the only block that may use splat, if it is not where the value is defined
	partsIn *jit.Block // the only block that may use parts, if they were read from arrays
}

// loaded is the results of a Load or a Product.
type loaded struct{ words, pairs []registers }

// What [ir.Func.Spend] is told of an instruction and of an operand of a phi, for all stages.
const instEffort, phiOperandEffort = 384, 96

func lower(g *generator) {
	f := g.f
	l := &lowering{
		generator: g, parts: f.Lanes / g.partLanes(),
		forms: g.formsArena.Take(f.NumValues()), literals: map[uint64]vreg{}, repeats: [2]map[uint64]vreg{{}, {}},
		transposes: map[[4]vreg][4]vreg{}, halfSums: map[vreg]halfSums{}, widened: map[widening]part{},
		copies: map[quad]*copied{}, located: map[sharedAccess]vreg{},
	}
	l.chooseMasks()
	steps := make([][]step, len(f.Blocks))
	for i, b := range f.Blocks {
		l.findBatches(b)
		steps[i] = l.planSteps(b)
	}
	l.findArrayPhis()
	l.findCopies()
	l.findUsedResults()
	l.isa, l.branches = g.selector(l), make([]branch, len(f.Blocks))
	for i, b := range f.Blocks {
		insts := make([]*jit.Inst, 0, (l.parts+1)*len(b.Values)+2)
		l.code.Blocks, l.branches[i].label = append(l.code.Blocks, &jit.Block{Index: i, Insts: insts}), l.NewLabel()
	}
	for i, b := range f.Blocks {
		for _, succ := range b.Succs {
			l.code.Blocks[i].Succs = append(l.code.Blocks[i].Succs, l.code.Blocks[succ.Index])
		}
		f.Spend(len(b.Preds) * len(b.Preds)) // Each edge looks itself up among them.
		for _, pred := range b.Preds {
			l.code.Blocks[i].Preds = append(l.code.Blocks[i].Preds, l.code.Blocks[pred.Index])
		}
	}
	l.code.FindLoops()

	// Other blocks add to a block until all are lowered, so its exit is attached last.
	exits := make([]*jit.Inst, len(f.Blocks))
	for i, b := range f.Blocks {
		l.block = l.code.Blocks[i]
		l.lowerBlock(b, steps[i])
		exits[i] = l.exit(b)
	}
	for _, b := range f.Blocks {
		l.connectPhis(b)
	}
	for i, exit := range exits {
		if exit != nil {
			l.code.Blocks[i].Insts = append(l.code.Blocks[i].Insts, exit)
		}
	}
}

// cost estimates the time that a run of blocks takes, in the budget's unit.
func (l *lowering) cost(first, last int) int {
	const most = 1 << 12
	values := 0
	for _, b := range l.f.Blocks[first : last+1] {
		if values += len(b.Values) + 1; values > most {
			break
		}
	}
	return 1 + values*l.parts/3
}

func (l *lowering) lowerBlock(b *ir.Block, steps []step) {
	for _, v := range b.Phis {
		l.definePhi(v)
	}
	if last := l.block.LastIn; last != nil && !l.f.Subroutine {
		cost := l.cost(b.Index, last.Index)
		l.do(func([]operand) { l.spend(cost) }).Switches = true
	}
	clear(l.widened)
	clear(l.located)
	l.shadowUsed = 0
	for i := 0; i < len(steps); i++ {
		switch s, next := steps[i], steps[min(i+1, len(steps)-1)]; {
		case s.run != nil:
			l.lowerRun(s.run)
		case s.Op == ir.Arrive && next.run == nil && next.Op == ir.Await:
			l.handOver(func() { l.barrier(waveArrivals, wavePhase) })
			i++
		default:
			l.lowerValue(s.Value)
		}
	}
}

func (l *lowering) lowerValue(v *ir.Value) {
	l.forms[v.ID].lowered = true
	if v.Polls() {
		l.do(func([]operand) { l.Emit(x86.MOV, groupPolled, x86.Imm(1)) })
	}
	switch v.Op {
	case ir.Load, ir.Store, ir.Atomic:
		l.lowerAccess(v)
	case ir.Extract:
		l.forms[v.ID].registers = l.forms[v.Args[0].ID].words[v.Aux]
	case ir.Param, ir.WorkItem, ir.ReadReg, ir.WriteReg:
		l.lowerState(v)
	case ir.Ballot, ir.Lanes, ir.Any, ir.ReadLane, ir.WriteLane, ir.Shuffle, ir.Send:
		l.lowerAcrossLanes(v)
	case ir.LoadElement, ir.StoreElement:
		l.lowerElement(v)
	case ir.Product:
		l.lowerProduct(v)
	case ir.LoadTile:
		l.loadTile(v)
	case ir.StoreTile:
		l.storeTile(v)
	case ir.Barrier:
		l.handOver(func() { l.barrier(wavePhase) })
	case ir.Arrive:
		l.do(func([]operand) { l.arrive() })
	case ir.Await:
		l.handOver(func() { l.await() })
	case ir.Sleep:
		l.do(func([]operand) { l.Emit(x86.SUB, groupBudget, x86.Imm(wave.SleepCost)) })
	case ir.Yield:
		l.handOver(func() { l.yield() })
	case ir.MarkSync:
		l.do(func([]operand) {
			l.Emit(x86.MOV, x86.RAX, groupCurrent)
			l.Emit(x86.OR, waveSyncs, x86.Imm(v.Aux))
			l.Emit(x86.OR, groupSyncs, x86.Imm(v.Aux))
		})
	case ir.Tally:
		l.do(func(in []operand) {
			l.Emit(x86.MOV, x86.EAX, in[0].As(4))
			l.Emit(x86.OR, groupExecuted.Plus(int(v.Aux)).As(1), x86.RAX.As(1))
		}, l.scalar(v.Args[0])).Reading(1)
	case ir.Fence:
		l.lowerFence(v.Fence())
	default:
		if f := &l.forms[v.ID]; f.asBits {
			f.ballot = l.combineBits(v)
		} else if !l.reuseLoadedPair(v) && !l.lowerScalar(v) && !l.lowerVector(v) {
			l.computeInGo(v)
		}
	}
}

// lowerFence relies on x86 to keep every order but that of a store before a load. A group stays on one thread, and
// stores are never moved.
func (l *lowering) lowerFence(order ir.Order, scope ir.Scope) {
	switch {
	case scope <= ir.GroupScope:
	case order&ir.StoreLoad != 0:
		l.do(func([]operand) {
			l.Lock()
			l.Emit(x86.OR, x86.At(x86.RSP, 0).As(4), x86.Imm(0))
		})
	case order&ir.Acquire != 0:
		l.keepOrder()
	}
}

func (l *lowering) exit(b *ir.Block) *jit.Inst {
	cost := l.cost(0, b.Index)
	exit := func(emit func(in []operand), uses ...vreg) *jit.Inst {
		in := l.code.NewInst(0, uses)
		in.Encoding, in.Effect, in.Pinned = emitter(func(_ operand, in []operand) { emit(in) }), true, true
		return in
	}
	switch b.Exit {
	case ir.If:
		test := l.condition(b.Control)
		l.branches[b.Index].taken = test.holds
		in := exit(test.emit, test.uses...)
		in.Reading(test.memory)
		return in
	case ir.Jump:
		return exit(func(in []operand) {
			l.Emit(x86.MOV, x86.RAX, groupCurrent)
			l.Emit(x86.MOV, waveTarget, in[0])
			l.Emit(x86.SUB, groupBudget, x86.Imm(cost))
			l.leave(jumped)
		}, l.scalar(b.Control))
	case ir.End:
		if l.f.Subroutine {
			return exit(func([]operand) { l.Return() })
		}
		return exit(func([]operand) { l.endWave(cost) })
	case ir.Trap:
		return exit(func([]operand) {
			l.Emit(x86.MOV, x86.ECX, x86.Imm(len(l.traps)))
			l.traps = append(l.traps, wave.Fault{PC: b.PC, Reason: b.Reason})
			l.leave(trapped)
		})
	case ir.Goto:
	}
	return nil
}

func (l *lowering) add(def vreg, emit emitter, uses []vreg) *jit.Inst {
	l.f.Spend(instEffort)
	in := l.code.NewInst(def, uses)
	in.Encoding, in.Part, in.Mobility = emit, l.working, l.mobility
	if l.rolling != nil {
		in.Part, l.rolling.body = 1, append(l.rolling.body, in)
	} else {
		l.block.Insts = append(l.block.Insts, in)
	}
	return in
}

// define appends an instruction that computes a new register.
func (l *lowering) define(c class, emit emitter, uses ...vreg) *jit.Inst {
	return l.add(l.code.NewReg(c, l.block), emit, uses)
}

// do appends an instruction that has an effect.
func (l *lowering) do(emit func(in []operand), uses ...vreg) *jit.Inst {
	in := l.add(0, func(_ operand, in []operand) { emit(in) }, uses)
	in.Effect, in.Pinned, l.shadowUsed = true, true, 0
	return in
}

// handOver appends an instruction that lets other waves run.
func (l *lowering) handOver(emit func()) {
	in := l.do(func([]operand) { emit() })
	in.Calls, in.Switches = true, true
}

// allow sets the mobility of the instructions that follow, and returns what it was.
func (l *lowering) allow(m jit.Mobility) (was jit.Mobility) {
	was, l.mobility = l.mobility, m
	return was
}

// keepOrder appends an empty instruction that nothing moves across.
func (l *lowering) keepOrder() { l.do(func([]operand) {}) }
