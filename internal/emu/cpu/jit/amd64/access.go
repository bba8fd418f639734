package amd64

import (
	"math/bits"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// An access whose lanes lie in a known pattern is served for the whole wave: see pattern.go. Of any other, each part
// (one vector's worth of lanes) takes the first of three paths that it can:
//
//  1. In line: the lanes' addresses are consecutive or equal, and one bounds check shows that all lie in range.
//  2. Serial: a routine checks and performs one lane after another, through the staging area. See serial.go.
//  3. Go, from the first lane that fails the routine's check. It reports the fault, or caches the allocation that the
//     lane is in for next time.
//
// An access that a checker watches always takes the third. For one that it logs, see log.go.

// site is an access site: one part (one vector's worth of lanes) of one memory operation, or a batch.
type site struct {
	routineKey
	access    *ir.Access
	firstLane int
	lanes     int
	span      int // bytes that the in-line path covers
	*patternSite
}

// cachedBounds is a site's inline cache of the allocation that it last accessed: where that starts, and at how many
// offsets from there a span, or one lane's bytes, would lie inside it. The zero value always misses.
type cachedBounds struct{ base, spans, lanes, shift uint64 }

// The layout of cachedBounds.
const boundsSpans, boundsLanes, boundsShift, boundsSize = 8, 16, 24, 32

// partAccess is a site while it is lowered. Its instruction uses the address's registers, the mask, then any data.
type partAccess struct {
	site
	address address
	number  int
	uses    []vreg
	step    int  // bytes from lane to lane on the in-line path
	shared  bool // one lane loads for all
}

const maskUse, dataUses = 3, 4

func (l *lowering) lowerAccess(v *ir.Value) {
	if v.Op == ir.Load && v.Access().SeesOthers() { // All lanes load in program order, even beside other loads.
		l.keepOrder()
		defer l.keepOrder()
	}
	if b := l.forms[v.ID].batch; b != nil {
		if v.Op == ir.Store {
			l.storeBatch(b)
		} else if v == b.members[0].Value {
			l.loadBatch(b)
		}
		return
	}
	switch a := l.decompose(v.Args[0]); v.Op {
	case ir.Load:
		l.loadParts(v, &a)
	case ir.Store:
		for n := range l.parts {
			l.storePart(v, l.newAccess(v, &a, n), n)
		}
	default:
		l.setParts(v, func(n int) part { return l.atomic(v, l.newAccess(v, &a, n), n) })
	}
}

func (l *lowering) newAccess(v *ir.Value, a *address, n int) *partAccess {
	access := v.Access()
	p := &l.accessArena.Take(1)[0]
	p.number, p.step = len(l.sites), access.Size
	p.access, p.firstLane, p.span = access, n*l.partLanes(), access.Size*l.partLanes()
	if p.lanes = l.partLanes(); p.logged() && n == 0 { // The spare site follows that of the first part.
		a.spareSite = p.number + 1
	}
	var registers [3]vreg
	p.address, registers = l.ofPart(*a, v.Args[0].Type, n)
	p.routineKey = routineKey{
		op: v.Op, space: access.Space, size: access.Size, atomic: access.Atomic, indexing: p.address.indexing,
		returns: v.Op == ir.Atomic && v.Uses() > 0, watched: access.Watch == ir.Watched,
	}
	if access.Space > ir.Shared {
		p.column = p.firstLane
	} else if !v.Varying {
		p.shared, p.step, p.span = true, 0, access.Size
	}
	if access.Space == ir.Private { // The lanes' words at one offset lie together.
		p.step, p.span = 0, access.Size
	}
	if l.sites = append(l.sites, p.site); p.logged() && n == 0 {
		l.sites = append(l.sites, p.site)
	}

	var mask vreg
	switch {
	case v.Args[1].Is(1):
	case v.Varying:
		mask = l.part(v.Args[1], n)[0]
	default:
		mask = l.unionOfParts(v.Args[1], l.parts)
	}
	p.uses = append(registers[:], mask)
	return p
}

func (p *partAccess) canBeInLine() bool {
	return !p.watched && p.address.canStep(p.step) && (p.space != ir.Private || p.size == 4)
}

// locate emits the in-line path up to the access itself, and leaves the host address in d.
func (l *lowering) locate(p *partAccess, d operand, in []operand, otherwise x86.Label) {
	l.firstAddress(&p.address, p.space.AddressType(), p.step, in, in[maskUse], otherwise)
	checkOffset := func(size ir.Parameter) {
		l.Emit(x86.LEA, x86.RCX, x86.At(x86.RAX, p.span))
		l.Emit(x86.CMP, x86.RCX, groupParam(size))
		l.JumpIf(x86.Above, otherwise)
	}
	switch p.space {
	case ir.Shared:
		checkOffset(ir.SharedSize)
		l.Emit(x86.LEA, d, groupShared.Indexed(x86.RAX, 1))
	case ir.Private:
		checkOffset(ir.PrivateSize)
		l.Emit(x86.TEST, x86.EAX, x86.Imm(3))
		l.JumpIf(x86.NotEqual, otherwise)
		l.Emit(x86.IMUL, x86.RCX, x86.RAX, x86.Imm(l.f.Lanes))
		l.Emit(x86.MOV, x86.RAX, groupCurrent)
		l.Emit(x86.ADD, x86.RCX, waveScratch)
		l.Emit(x86.LEA, d, x86.At(x86.RCX, 4*p.firstLane))
	default:
		if alignment := p.access.Alignment(); p.op == ir.Store && p.step%alignment != 0 {
			// Unless the first lane is aligned, a lane that is could lie across two vectors and tear.
			l.Emit(x86.TEST, x86.EAX, x86.Imm(alignment-1))
			l.JumpIf(x86.NotEqual, otherwise)
		}
		cached := x86.At(cacheRegister, p.number*boundsSize)
		l.Emit(x86.MOV, x86.RCX, x86.RAX)
		l.Emit(x86.SUB, x86.RCX, cached)
		l.Emit(x86.CMP, x86.RCX, cached.Plus(boundsSpans))
		l.JumpIf(x86.AboveOrEqual, otherwise)
		l.unshift(x86.RAX, cached)
		if p.op == ir.Load && p.step == p.size && p.firstLane*p.size%cacheLine == 0 {
			// The next wave will want what follows, but only after this one has run all its loops.
			l.Emit(x86.PREFETCHT0, x86.At(x86.RAX, p.size*l.f.Lanes))
		}
		if p.logged() {
			l.logInLine(p, in)
		}
		l.move(general, d, x86.RAX)
	}
}

// unshift turns a kernel's address within cached bounds into the host's. It emits nothing unless they can differ.
func (g *generator) unshift(address, bounds operand) {
	if g.f.Shifted {
		g.Emit(x86.SUB, address, bounds.Plus(boundsShift))
	}
}

// serially emits a call of the routine that serves one lane after another.
func (l *lowering) serially(p *partAccess, in []operand) {
	if l.stageAddresses(&p.address, in); p.logged() {
		l.logStaged(p, in)
	} else {
		l.activeLanes(p, in)
	}
	l.Emit(x86.MOV, x86.ECX, x86.Imm(p.number*boundsSize))
	l.Call(l.serialRoutine(p.routineKey))
}

// activeLanes leaves in EAX the lanes that access memory.
func (l *lowering) activeLanes(p *partAccess, in []operand) {
	switch mask := in[maskUse]; {
	case mask.Exists():
		l.isa.bitsFromMask(x86.EAX, mask)
		if p.shared {
			l.Emit(x86.NEG, x86.EAX)
			l.Emit(x86.SHR, x86.EAX, x86.Imm(31))
		}
	case p.shared:
		l.Emit(x86.MOV, x86.EAX, x86.Imm(1))
	default:
		l.Emit(x86.MOV, x86.EAX, x86.Imm(1<<l.partLanes()-1))
	}
}

// inLineOrSerial emits the in-line path, with the serial one out of line, or only the serial one if it always comes to
// that.
func (l *lowering) inLineOrSerial(p *partAccess, inLine func(otherwise x86.Label), serial func()) {
	if p.logged() {
		l.reserveLogSpace()
	}
	if !p.canBeInLine() {
		serial()
		return
	}
	done := l.NewLabel()
	inLine(l.later(func() {
		serial()
		l.Jump(done)
	}))
	l.Bind(done)
}

func (l *lowering) atomic(v *ir.Value, p *partAccess, n int) part {
	for i, arg := range v.Args[2:] {
		operand := l.part(arg, n)
		l.stage([...]int{dataOffset, expectedOffset}[i], operand[:width(v.Type)+1])
	}
	l.do(func(in []operand) {
		if p.logged() {
			l.reserveLogSpace()
		}
		l.serially(p, in)
	}, p.uses...)
	return l.fetchPart(v.Type, 0, func() operand { return stagedData })
}

// repeatBits repeats each bit of RAX that many times.
func (g *generator) repeatBits(times int) {
	pattern := uint64(0)
	for range g.partLanes() {
		pattern = bits.RotateLeft64(pattern, times) | 1
	}
	g.Emit(x86.PDEP, x86.RAX, x86.RAX, g.quadword(pattern))
	g.Emit(x86.IMUL, x86.RAX, x86.RAX, x86.Imm(1<<times-1))
}
