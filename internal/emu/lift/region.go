package lift

import (
	"fmt"
	"maps"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/regfile"
)

// MaxInstructions is the most that a region holds. After so many, it jumps out.
const MaxInstructions = 20_000

const (
	inliningBudget = 3_000 // calls are followed while the region is smaller
	maxCallDepth   = 4
)

// point is a program point: an address, with the MODE and inlined calls that reach it. Each is lifted once.
type point struct {
	pc     uint64
	mode   mode
	caller *call
}

// call is a call that was followed into its function.
type call struct {
	function, returnTo uint64
	outer              *call
}

// flow is the state of the walk through a region's branches.
type flow struct {
	scanned map[uint64]bool // by address: whether a branch leads there
	blocks  map[point]*ir.Block
	pending []point
	started map[point]isa.Reg // with the block's arrayStart
	lifted  int

	observesSteps bool // see Program.Waits

	arrayLoops []arrayLoop
	arrayStart isa.Reg // the first register that is in the array, in the current block

	base    value // ir.CodeAddress
	readsPC bool  // the code so far has computed an address from its own

	// functions has the last address in the code that each pair of scalar registers was given, in any block. Compilers
	// compute a function's address once, before the loops that call it, so this is a good guess at where a call goes.
	functions [regfile.Condition / 2]uint64
}

func (l *lifter) region() {
	l.flow = flow{scanned: map[uint64]bool{}, blocks: map[point]*ir.Block{}, started: map[point]isa.Reg{}}
	_, l.arrayStart = l.registerFile(isa.V0)
	l.base = l.Param(ir.CodeAddress)
	if l.observesSteps = l.program.Waits != nil && l.program.Waits.Suspicious(); l.observesSteps {
		l.Observe(0, l.I64(0))
	}
	l.scan(l.point)
	if l.scanned[l.pc] {
		l.Goto(l.blockAt(l.point))
	} else {
		l.block() // in the entry block, where the initial registers are in sight
	}
	for len(l.pending) > 0 {
		l.point, l.pending = l.pending[0], l.pending[1:]
		l.enter(l.blocks[l.point])
		l.arrayStart = l.started[l.point]
		l.block()
	}
}

func (l *lifter) enter(block *ir.Block) {
	l.Enter(block)
	l.blockCache = blockCache{}
}

func (l *lifter) decode(in *isa.Inst, pc uint64) error {
	var code []byte
	if offset := pc - l.program.Base; offset < uint64(len(l.program.Code)) && pc%4 == 0 {
		code = l.program.Code[offset:min(offset+longestInstruction, uint64(len(l.program.Code)))]
		if read := l.program.PagesRead; read != nil {
			read[offset/PageSize], read[(offset+longestInstruction-1)/PageSize] = true, true
		}
	}
	return l.decoder.Decode(in, code)
}

// scan finds the targets of the branches that can be reached from a point, and makes their blocks in the order of the
// code.
func (l *lifter) scan(from point) {
	var in isa.Inst
	var loops []arrayLoop
	if l.program.Waits != nil {
		l.program.Waits.Enter(from.pc)
	}
	starts, indexed := map[uint64]bool{}, map[uint64]isa.Reg{}
	for work := []uint64{from.pc}; len(work) > 0; {
		pc := work[len(work)-1]
		work = work[:len(work)-1]
		var indexedOperands uint32 // Compilers keep CDNA's indexing mode to a straight run of instructions.
		for len(l.scanned) < 2*l.program.Instructions {
			if _, seen := l.scanned[pc]; seen || l.decode(&in, pc) != nil {
				break
			}
			l.scanned[pc] = false
			if in.Op == isa.SSetGprIdxOn || in.Op == isa.SSetGprIdxOff {
				indexedOperands = uint32(in.Imm)
			}
			if flagIndexed(&in, indexedOperands); in.Branches() {
				starts[in.BranchTarget(pc)] = true
				starts[pc+4] = starts[pc+4] || in.Op != isa.SBranch
				work = append(work, in.BranchTarget(pc))
				loops = append(loops, arrayLoop{from: in.BranchTarget(pc), to: pc}) // A forward one holds nothing.
			} else if base, indexes := indexedBase(&in); indexes {
				indexed[pc] = base
			}
			if in.Op == isa.SBranch || in.Op == isa.SEndpgm || in.Op == isa.SSetpcB64 || in.Op == isa.SCodeEnd {
				break
			}
			pc += uint64(in.Size)
		}
	}
	l.noteArrayLoops(indexed, loops)
	for _, pc := range slices.Sorted(maps.Keys(starts)) {
		if from.pc = pc; starts[pc] {
			l.scanned[pc] = true
			if l.blocks[from] == nil {
				l.blocks[from] = l.NewBlock()
			}
		}
	}
}

// blockAt returns a block that leads from the current one to a point, and queues the point to be lifted.
func (l *lifter) blockAt(s point) *ir.Block {
	if l.blocks[s] == nil {
		l.blocks[s] = l.NewBlock()
	}
	if l.started[s] == 0 {
		l.started[s] = l.firstInArrayAt(s.pc)
		l.pending = append(l.pending, s)
	}
	if l.started[s] == l.arrayStart {
		return l.blocks[s]
	}
	current, edge := l.Block(), l.NewBlock()
	l.Enter(edge)
	l.moveArrayStart(l.arrayStart, l.started[s])
	l.Goto(l.blocks[s])
	l.Enter(current)
	return edge
}

// towards returns the block that continues at an address.
func (l *lifter) towards(pc uint64) *ir.Block { return l.blockAt(point{pc, l.mode, l.caller}) }

func (l *lifter) next() uint64 { return l.pc + uint64(l.in.Size) }

// block lifts instructions until one ends the block or a branch leads to the next.
func (l *lifter) block() {
	for l.ended = false; ; {
		l.At(l.pc)
		if l.lifted++; l.lifted > l.program.Instructions {
			l.jump(l.address(l.pc))
			return
		}
		if l.observesSteps && l.program.Waits.Instrumented(l.pc) {
			l.observeStep()
		}
		if l.instruction(); l.ended {
			return
		}
		if l.pc = l.next(); l.scanned[l.pc] {
			l.Goto(l.towards(l.pc))
			return
		}
	}
}

func (l *lifter) instruction() {
	offset := l.pc - l.program.Base
	switch err := l.decode(&l.in, l.pc); {
	case offset >= uint64(len(l.program.Code)) || l.pc%4 != 0:
		l.trap("jump to an address that holds no instruction")
	case err != nil && l.in.Op != isa.Invalid:
		l.trap(fmt.Sprintf("illegal instruction %s: %v", l.in.Op, err))
	case err != nil:
		word := l.program.Code[offset:min(offset+4, uint64(len(l.program.Code)))]
		l.trap(fmt.Sprintf("illegal instruction (bytes % x): %v", word, err))
	case !CanExecute(&l.in):
		l.trap("unsupported instruction " + l.in.String())
	case l.in.Format == isa.VOPD:
		l.dual()
	case l.mode&indexing != 0 && l.program.IndexingMode:
		l.indexed()
	default:
		l.single()
	}
}

// single emits one operation.
func (l *lifter) single() {
	if l.written = nil; l.program.Tallied != nil && l.program.Tallied[l.in.Op] {
		executed := l.Bool(true)
		if l.in.UsesExec() && !l.in.IsMatrix() {
			executed = l.Op(ir.Any, l.exec())
		}
		l.Tally(uint64(l.in.Op), executed)
	}
	l.Scope = l.scope()
	emitters()[l.in.Op](l)
}

func (l *lifter) trap(reason string) {
	l.Trap(reason)
	l.ended = true
}

// address returns that of a place in the code. It is relative, so compiled code serves wherever its image is loaded.
func (l *lifter) address(pc uint64) value { return l.Imm(ir.Add, l.base, pc-l.program.Base) }

// pcOf is the inverse of address, for a value that is known to be one.
func (l *lifter) pcOf(address value) (pc uint64, known bool) {
	if address.Op == ir.Add && address.Args[0] == l.base && address.Args[1].IsConst() {
		return l.program.Base + address.Args[1].Aux, true
	}
	return l.program.Base, address == l.base
}

// noteFunction follows a write of a scalar register, which may complete an address or show that the pair holds none.
func (l *lifter) noteFunction(r isa.Reg, v value) {
	switch pair := int(r / 2); {
	case !l.readsPC || pair >= len(l.functions):
	case v.IsConst():
		l.functions[pair] = 0
	case r%2 == 1:
		if pc, known := l.pcOf(l.Op(ir.Pack, l.Get(register(r-1)), v)); known {
			l.functions[pair] = pc
		}
	}
}

// jump leaves the region.
func (l *lifter) jump(address value) { l.jumpInMode(address, l.I32(uint32(l.mode))) }

func (l *lifter) jumpInMode(address, mode value) {
	_, none := l.registerFile(isa.V0)
	l.moveArrayStart(l.arrayStart, none)
	l.Set(ModeRegister, mode)
	l.Jump(address)
	l.ended = true
}

func (l *lifter) branchIf(condition value) {
	l.If(condition, l.towards(l.in.BranchTarget(l.pc)), l.towards(l.next()))
	l.ended = true
}

func (l *lifter) continueAt(s point) {
	l.scan(s)
	l.Goto(l.blockAt(s))
	l.ended = true
}

// callTo follows a call whose target is known or can be guessed, which saves leaving the region twice.
func (l *lifter) callTo(address value) {
	function, known := l.pcOf(address)
	if pair := int(l.in.Src[0].Reg / 2); !known && pair < len(l.functions) {
		function = l.functions[pair]
	}
	depth, recursive := 0, false
	for c := l.caller; c != nil; c = c.outer {
		depth++
		recursive = recursive || c.function == function
	}
	if !recursive && depth < maxCallDepth && l.lifted <= inliningBudget && l.holds(function) {
		start, elsewhere := point{function, l.mode, &call{function, l.next(), l.caller}}, l.NewBlock()
		l.scan(start)
		l.If(l.Op(ir.Eq, address, l.address(function)), l.blockAt(start), elsewhere)
		l.enter(elsewhere)
	}
	l.jump(address)
}

func (l *lifter) holds(address uint64) bool {
	return address-l.program.Base < uint64(len(l.program.Code))
}

// jumpTo is a long branch, a return, or a jump to anywhere.
func (l *lifter) jumpTo(address value) {
	target, known := l.pcOf(address)
	if c := l.caller; c != nil && (!known || target == c.returnTo) {
		elsewhere := l.NewBlock()
		l.If(l.Op(ir.Eq, address, l.address(c.returnTo)), l.blockAt(point{c.returnTo, l.mode, c.outer}), elsewhere)
		l.enter(elsewhere)
	} else if known && l.holds(target) {
		l.continueAt(point{target, l.mode, l.caller})
		return
	}
	l.jump(address)
}
