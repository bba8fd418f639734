package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// What was volatile, atomic or a fence in the source shows in machine code only as cache bits, cache instructions and
// waits. This file turns them back into scopes and fences, by the tables of LLVM's AMDGPUUsage.

const scopeBits = isa.GLC | isa.SC1 | isa.DLC

// fieldScopes are those of a scope field. Compilers ask for the shader engine where a group spans two compute units.
var fieldScopes = [...]ir.Scope{
	isa.ScopeCU: ir.WaveScope, isa.ScopeSE: ir.GroupScope,
	isa.ScopeDevice: ir.DeviceScope, isa.ScopeSystem: ir.SystemScope,
}

// scope returns that of the instruction's accesses. Where the bits do not tell two scopes apart, it is the wider.
func (l *lifter) scope() ir.Scope {
	switch bits := l.in.Memory & scopeBits; {
	case l.program.Family.HasScopeField:
		return fieldScopes[l.in.Scope]
	case bits == 0 || l.in.Memory&isa.SLC != 0: // SLC is a hint that the access only streams.
		return ir.WaveScope
	case bits == l.program.GroupScope:
		return ir.GroupScope
	case bits == l.program.DeviceScope:
		return ir.DeviceScope
	}
	return ir.SystemScope
}

// atomicScope is scope for an atomic, whose GLC bit only asks for the old value.
func (l *lifter) atomicScope() ir.Scope {
	switch {
	case l.program.Family.HasScopeField:
		return max(l.scope(), ir.GroupScope)
	case l.program.DeviceScope != 0 && l.in.Memory&isa.SC1 == 0:
		return ir.DeviceScope
	}
	return ir.SystemScope
}

func orderingEmitters() table {
	fence := func(order ir.Order, scope ir.Scope, syncs ir.Syncs) emitter {
		return func(l *lifter) {
			l.recordSync(syncs)
			l.Fence(order, scope)
		}
	}
	// CDNA has no wait for stores alone, so its invalidation is also all that stands between a store and a later load.
	invalidate := fence(ir.Acquire|ir.StoreLoad, ir.SystemScope, ir.Fenced)
	return table{
		isa.BufferGl0Inv: fence(ir.Acquire, ir.GroupScope, 0),
		isa.BufferGl1Inv: fence(ir.Acquire, ir.SystemScope, ir.Fenced),
		isa.BufferInvl2:  invalidate, isa.BufferWbinvl1: invalidate, isa.BufferWbinvl1Vol: invalidate,
		isa.BufferInv:  func(l *lifter) { fence(ir.Acquire|ir.StoreLoad, max(l.Scope, ir.GroupScope), ir.Fenced)(l) },
		isa.BufferWbl2: func(l *lifter) { fence(ir.Release, max(l.Scope, ir.DeviceScope), ir.Released|ir.Fenced)(l) },

		isa.SGl1Inv: fence(ir.Acquire, ir.SystemScope, 0), isa.SDcacheInv: fence(ir.Acquire, ir.SystemScope, 0),
		isa.SDcacheInvVol: fence(ir.Acquire, ir.SystemScope, 0),
		isa.SDcacheWb:     fence(ir.Release, ir.SystemScope, 0), isa.SDcacheWbVol: fence(ir.Release, ir.SystemScope, 0),

		isa.GlobalInv:   maintainingCache(ir.Acquire, ir.Fenced),
		isa.GlobalWb:    maintainingCache(ir.Release, ir.Released|ir.Fenced),
		isa.GlobalWbinv: maintainingCache(ir.Acquire|ir.Release, ir.Released|ir.Fenced),

		isa.SWaitcnt:           (*lifter).waitForMemory,
		isa.SWaitStorecntDscnt: (*lifter).waitForMemory,
		isa.SWaitcntVscnt:      (*lifter).waitForStores,
		isa.SWaitIdle:          (*lifter).waitForStores,
	}
}

// maintainingCache is a fence of the instruction's own scope. The syncs hold if that reaches beyond the group.
func maintainingCache(order ir.Order, syncs ir.Syncs) emitter {
	return func(l *lifter) {
		if l.Scope > ir.GroupScope {
			l.recordSync(syncs)
		}
		l.Fence(order, max(l.Scope, ir.GroupScope))
	}
}

// waitForMemory is for an instruction that waits for several counters. It is a release if it waits for stores, which
// where one counter covers loads too takes a count of zero.
func (l *lifter) waitForMemory() {
	if l.program.Family.HasSplitCounters {
		if outstanding, _ := l.in.WaitsFor(isa.StoreCounter); outstanding < isa.StoreCounter.Most() {
			l.waitForStores()
		}
	} else if outstanding, _ := l.in.Waits(); l.program.WaitScope != ir.WaveScope && outstanding == 0 {
		l.recordSync(ir.Released)
		l.Fence(ir.Release, l.program.WaitScope)
	}
}

func (l *lifter) waitForStores() {
	if l.program.RecordSyncs && l.barrierFollows() {
		l.recordSync(ir.Released)
	} else {
		l.recordSync(ir.Released | ir.Fenced)
	}
	l.Fence(ir.Release|ir.StoreLoad, ir.SystemScope)
}

// fenceIfCoherent comes before a load that may be sequentially consistent.
func (l *lifter) fenceIfCoherent() {
	if l.in.Memory&l.program.CoherentLoad != 0 {
		l.Fence(ir.StoreLoad, ir.SystemScope)
	}
}

// recordSync tells the race checker what the wave has done to order its accesses.
func (l *lifter) recordSync(syncs ir.Syncs) {
	if l.program.RecordSyncs && syncs != 0 {
		l.MarkSync(syncs)
	}
}

func (l *lifter) barrierFollows() bool {
	const lookAhead = 4
	var in isa.Inst
	for i, pc := 0, l.next(); i < lookAhead && l.decode(&in, pc) == nil; i, pc = i+1, pc+uint64(in.Size) {
		if in.Op == isa.SBarrier || in.Op == isa.SBarrierSignal || in.Op == isa.SBarrierSignalIsfirst {
			return true
		}
	}
	return false
}
