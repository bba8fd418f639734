package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// The global data share is a small memory of the whole GPU, which DS instructions reach with their gds bit. Beside it
// lie the counters through which waves of different groups wait for each other.
const (
	dataShareBytes = 64 << 10
	syncResources  = 64

	// DataShareSize is how many zeroed bytes must lie at [ir.DataShareAddress].
	DataShareSize = dataShareBytes + 8*syncResources
)

func (l *lifter) inDataShare(offset value) value {
	return l.add(l.Param(ir.DataShareAddress), l.Op(ir.ZExt, offset))
}

// locateInDataShare confines an access to the range of the GDS whose base and size are in M0.
func (l *lifter) locateInDataShare(offset value, size int) location {
	m0 := l.Get(register(isa.M0))
	base := l.shr(m0, 16)
	limit := l.Op(ir.MinU, l.field(m0, 0, 16), l.sub(l.I32(dataShareBytes), base))
	inside := l.and(l.Op(ir.LtU, offset, limit), l.Op(ir.LeU, l.plus(offset, size), limit))
	return location{ir.Global, l.inDataShare(l.add(base, offset)), l.and(l.exec(), inside)}
}

func waveSyncEmitters() table {
	just := func(op ir.AtomicOp) emitter { return func(l *lifter) { l.updateResource(op) } }
	return table{
		isa.DsGwsInit:           just(ir.AtomicSemaphoreSet),
		isa.DsGwsSemaV:          just(ir.AtomicSemaphoreRaise),
		isa.DsGwsSemaBr:         just(ir.AtomicSemaphoreRaise),
		isa.DsGwsSemaReleaseAll: just(ir.AtomicSemaphoreRelease),
		isa.DsGwsSemaP: func(l *lifter) {
			round := l.resourceRound()
			l.waitWhile(func() value {
				counter, now := l.updateResource(ir.AtomicSemaphoreLower)
				return l.and(l.Imm(ir.LeS, counter, 0), l.Op(ir.Eq, now, round))
			})
		},
		isa.DsGwsBarrier: func(l *lifter) {
			_, round := l.updateResource(ir.AtomicBarrierArrive)
			l.waitWhile(func() value { return l.Op(ir.Eq, l.resourceRound(), round) })
		},
	}
}

func (l *lifter) resource() value {
	number := l.Imm(ir.And, l.plus(l.shr(l.Get(register(isa.M0)), 16), int(l.in.Imm)), syncResources-1)
	return l.inDataShare(l.plus(l.shl(number, 3), dataShareBytes))
}

func (l *lifter) resourceRound() value { return l.Load(ir.Global, 8, l.resource(), l.Bool(true))[1] }

// updateResource acts once for the wave, with the data of its first active lane, or 1. It returns the old state.
func (l *lifter) updateResource(op ir.AtomicOp) (counter, round value) {
	data := l.I32(1)
	if l.in.Src[0].Present() {
		data = l.firstActive(l.read(l.in.Src[0]))
	}
	old := l.Atomic(ir.Global, op, l.resource(), l.isZero(l.LaneID()), l.Op(ir.ZExt, data))
	return l.Op(ir.ReadLane, l.Op(ir.Lo, old), l.I32(0)), l.Op(ir.ReadLane, l.Op(ir.Hi, old), l.I32(0))
}

func (l *lifter) waitWhile(blocked func() value) {
	check, pause, done := l.NewBlock(), l.NewBlock(), l.NewBlock()
	l.Goto(check)
	l.enter(check)
	l.If(blocked(), pause, done)
	l.enter(pause)
	l.Do(ir.Sleep)
	l.Goto(check)
	l.enter(done)
}
