package lift

import (
	"math"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// The global data share is a small memory of the whole GPU, which DS instructions reach with their gds bit. Beside it
// lie the counters through which waves of different groups wait for each other.
const (
	dataShareBytes = 64 << 10
	syncResources  = 64

	// DataShareSize is how many zeroed bytes [Program.DataShare] must supply.
	DataShareSize = dataShareBytes + 8*syncResources
)

func (l *lifter) inDataShare(offset value) value {
	return l.add(l.I64(l.program.DataShare()), l.Op(ir.ZExt, offset))
}

// locateInDataShare applies the window that M0 gives, as a base and a size.
func (l *lifter) locateInDataShare(offset value, size int) location {
	m0 := l.Get(register(isa.M0))
	base := l.shr(m0, 16)
	room := l.Op(ir.MinU, l.field(m0, 0, 16), l.sub(l.I32(dataShareBytes), base))
	inside := l.and(l.Op(ir.LtU, offset, room), l.Op(ir.LeU, l.plus(offset, size), room))
	return location{ir.Global, l.inDataShare(l.add(base, offset)), l.and(l.exec(), inside)}
}

// A resource is a counter in its low half. Its high half counts how often all its waiters were let go.
func resourceUpdate(name string, f func(counter int32, data uint32) (next uint32, release bool)) *ir.LaneFunc {
	return &ir.LaneFunc{Name: name, Result: ir.I64, Apply: func(old, data, _ uint64) uint64 {
		next, release := f(int32(old), uint32(data))
		if release {
			old += 1 << 32
		}
		return old&^math.MaxUint32 | uint64(next)
	}}
}

var (
	setResource   = resourceUpdate("gws_init", func(_ int32, n uint32) (uint32, bool) { return n, false })
	raiseResource = resourceUpdate("gws_v", func(c int32, n uint32) (uint32, bool) { return uint32(c) + n, false })
	lowerResource = resourceUpdate("gws_p", func(c int32, _ uint32) (uint32, bool) {
		return uint32(max(c, 1) - 1), false
	})
	releaseResource = resourceUpdate("gws_release", func(c int32, _ uint32) (uint32, bool) { return uint32(c), true })
	arriveAtBarrier = resourceUpdate("gws_barrier", func(c int32, others uint32) (uint32, bool) {
		if c <= 0 {
			return others, true
		}
		return uint32(c - 1), false
	})
)

func waveSyncMeanings() table {
	just := func(f *ir.LaneFunc) meaning { return func(l *lifter) { l.updateResource(f) } }
	return table{
		isa.DsGwsInit:           just(setResource),
		isa.DsGwsSemaV:          just(raiseResource),
		isa.DsGwsSemaBr:         just(raiseResource),
		isa.DsGwsSemaReleaseAll: just(releaseResource),
		isa.DsGwsSemaP: func(l *lifter) {
			round := l.resourceRound()
			l.waitWhile(func() value {
				counter, now := l.updateResource(lowerResource)
				return l.and(l.Imm(ir.LeS, counter, 0), l.Op(ir.Eq, now, round))
			})
		},
		isa.DsGwsBarrier: func(l *lifter) {
			_, round := l.updateResource(arriveAtBarrier)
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
func (l *lifter) updateResource(f *ir.LaneFunc) (counter, round value) {
	data := l.I32(1)
	if l.in.Src[0].Present() {
		data = l.firstActive(l.read(l.in.Src[0]))
	}
	old := l.AtomicFunc(ir.Global, f, l.resource(), l.isZero(l.LaneID()), l.Op(ir.ZExt, data))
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
