package interp

import (
	"math/bits"
	"runtime"

	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

type operation func(e *executor, f *frame, s *step) error

// operations holds those that do not work lane by lane.
var operations = [...]operation{
	ir.Ballot:    acrossLanes(func(d, a, _, _ []uint64) { d[0] = ballot(a) }),
	ir.Any:       acrossLanes(func(d, a, _, _ []uint64) { d[0] = min(ballot(a), 1) }),
	ir.ReadLane:  acrossLanes(func(d, a, lane, _ []uint64) { d[0] = a[lane[0]%uint64(len(a))] }),
	ir.WriteLane: acrossLanes(writeLane),
	ir.Shuffle:   acrossLanes(shuffle),
	ir.Send:      acrossLanes(send),
	ir.Lanes:     lanes,

	ir.Product: (*executor).multiply,

	ir.Load:   (*executor).load,
	ir.Store:  (*executor).store,
	ir.Atomic: (*executor).atomic,

	ir.Param: onWave(func(g *wave.Group, aux uint64, d, _ []uint64) { d[0] = g.Param(ir.Parameter(aux)) }),
	ir.Clock: onWave(func(_ *wave.Group, aux uint64, d, _ []uint64) { d[0] = wave.Clock(ir.ClockKind(aux)) }),
	ir.WorkItem: onWave(func(g *wave.Group, aux uint64, d, _ []uint64) {
		convert(d, g.Current.WorkItem[aux][:g.Lanes])
	}),
	ir.ReadReg:      onWave(func(g *wave.Group, aux uint64, d, _ []uint64) { convert(d, register(g, aux)) }),
	ir.WriteReg:     onWave(writeRegister),
	ir.LoadElement:  onWave(func(g *wave.Group, _ uint64, d, index []uint64) { convert(d, element(g, index)) }),
	ir.StoreElement: storeElement,
	ir.Fence:        (*executor).fence,
	ir.MarkSync:     onWave(markSync),
	ir.Observe:      onWave(func(g *wave.Group, pc uint64, _, exec []uint64) { g.Observe(pc, exec[0]) }),
	ir.Tally:        onWave(func(g *wave.Group, op uint64, _, executed []uint64) { g.Executed[op] |= byte(executed[0]) }),
	ir.Arrive:       onWave(func(g *wave.Group, _ uint64, _, _ []uint64) { g.Current.Arrivals++ }),
	ir.BarrierState: onWave(func(g *wave.Group, _ uint64, d, _ []uint64) { d[0] = g.BarrierState() }),
	ir.Sleep:        onWave(func(g *wave.Group, _ uint64, _, _ []uint64) { g.Budget -= wave.SleepCost }),
	ir.Interrupt:    onWave(func(g *wave.Group, _ uint64, _, _ []uint64) { g.Interrupt() }),
}

// acrossLanes passes the first operand with exactly the wave's lanes.
func acrossLanes(evaluate ir.Evaluator) operation {
	return func(e *executor, f *frame, s *step) error {
		evaluate(f.at(s.d), f.at(s.a)[:e.group.Lanes], f.at(s.b), f.at(s.c))
		return nil
	}
}

func onWave(apply func(g *wave.Group, aux uint64, d, a []uint64)) operation {
	return func(e *executor, f *frame, s *step) error {
		apply(e.group, s.aux, f.at(s.d), f.at(s.a))
		return nil
	}
}

func ballot(mask []uint64) (set uint64) {
	for ; len(mask) >= 4; mask = mask[:len(mask)-4] { // A lane that is undefined may hold any bits.
		last := mask[len(mask)-4:]
		set = set<<4 | last[0]&1 | last[1]&1<<1 | last[2]&1<<2 | last[3]&1<<3
	}
	return set
}

func lanes(_ *executor, f *frame, s *step) error {
	set, d := f.at(s.a)[0], f.at(s.d)[:s.n]
	for lane := range d {
		d[lane] = set >> (lane & 63) & 1
	}
	return nil
}

func writeLane(d, a, element, lane []uint64) {
	copy(d, a)
	d[lane[0]%uint64(len(a))] = element[0]
}

func shuffle(d, a, from, _ []uint64) {
	for lane := range a {
		d[lane] = a[from[lane]&uint64(len(a)-1)]
	}
}

func send(d, a, to, mask []uint64) {
	clear(d[:len(a)])
	for lane, element := range a {
		if mask[lane] != 0 {
			d[to[lane]&uint64(len(a)-1)] = element
		}
	}
}

func convert[To, From uint32 | uint64](to []To, from []From) {
	for i, element := range from {
		to[i] = To(element)
	}
}

func register(g *wave.Group, aux uint64) []uint32 {
	n, vector := ir.Reg(aux).Index()
	if vector {
		return g.Current.Registers.Vector[n][:g.Lanes]
	}
	return g.Current.Registers.Scalar[n:][:1]
}

func element(g *wave.Group, index []uint64) []uint32 {
	return g.Current.Registers.Array[index[0]][:g.Lanes]
}

func storeElement(e *executor, f *frame, s *step) error {
	convert(element(e.group, f.at(s.b)), f.at(s.a)[:e.group.Lanes])
	return nil
}

func markSync(g *wave.Group, syncs uint64, _, _ []uint64) {
	g.Syncs |= syncs
	g.Current.Syncs |= syncs
}

func writeRegister(g *wave.Group, aux uint64, _, a []uint64) {
	to := register(g, aux)
	convert(to, a[:len(to)])
}

// inPlace returns lanes as records, for an access of at most a word. Hosts are little-endian, as the GPU is.
func inPlace(lanes []uint64) (records []byte, pitch int) {
	return mem.Bytes(mem.AddressOf(lanes), 8*uint64(len(lanes))), 8
}

func (e *executor) fence(_ *frame, s *step) error {
	if s.polls {
		e.group.Polled = 1
	}
	wave.Fence()
	return nil
}

func (e *executor) perform(f *frame, s *step, records []byte, pitch int) error {
	if s.polls {
		e.group.Polled = 1
	}
	r := &e.request
	r.Op, r.Access, r.Addresses, r.Data, r.Expected = s.op, s.access, f.at(s.a), records, e.expected[:]
	r.Mask, r.FirstLane, r.Pitch = ^uint64(0)>>(64-e.group.Lanes), 0, pitch
	if !s.unmasked {
		r.Mask = ballot(f.at(s.b)[:e.group.Lanes])
	}
	if !s.varying && r.Mask != 0 { // One address: the first active lane loads for all.
		r.Mask, r.FirstLane = 1, bits.TrailingZeros64(r.Mask)
	}
	err := e.group.Perform(r)
	if reordersAccesses && (r.Access.Space == ir.Global || r.Access.Space == ir.Flat) {
		wave.Fence()
	}
	return err
}

// reordersAccesses is whether other cores may see a core's accesses out of order in more ways than x86 allows.
const reordersAccesses = runtime.GOARCH != "amd64"

func (e *executor) load(f *frame, s *step) error {
	size, d := s.access.Size, f.at(s.d)
	if size <= 4 {
		clear(d[:s.n])
		records, pitch := inPlace(d[:s.n])
		return e.perform(f, s, records, pitch)
	}
	if err := e.perform(f, s, e.data[:], size); err != nil {
		return err
	}
	for offset := 0; offset < size; offset, d = offset+4, d[s.n:] {
		wave.Unpack(d[:s.n], e.data[offset:], size, 4)
	}
	return nil
}

func (e *executor) store(f *frame, s *step) error {
	size := s.access.Size
	if size <= 4 {
		records, pitch := inPlace(f.at(s.c)[:s.n])
		return e.perform(f, s, records, pitch)
	}
	for i, word := range s.args[2:] {
		wave.Pack(e.data[4*i:], f.at(word)[:s.n], size, 4)
	}
	return e.perform(f, s, e.data[:], size)
}

func (e *executor) atomic(f *frame, s *step) error {
	size := s.access.Size
	wave.Pack(e.data[:], f.at(s.c)[:s.n], size, size)
	wave.Pack(e.expected[:], f.at(s.args[len(s.args)-1])[:s.n], size, size)
	err := e.perform(f, s, e.data[:], size)
	wave.Unpack(f.at(s.d)[:s.n], e.data[:], size, size)
	return err
}
