package amd64

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

type engine struct{ target *target }

func (p *program) Code() []byte { return p.code }

func (p *program) Footprint() wave.Footprint {
	const pageSize, trapSize = 4 << 10, 192 // with its text
	return wave.Footprint{
		Code: (len(p.code)+pageSize-1)/pageSize*pageSize + len(p.traps)*trapSize +
			cap(p.sites)*int(unsafe.Sizeof(site{})+unsafe.Sizeof(ir.Access{})) + cap(p.values)*int(unsafe.Sizeof(goValue{})),
		Worker: len(p.sites)*boundsSize + p.tileFrame,
		Wave:   saveAreaBytes + p.frameSize,
	}
}

func (p *program) Release() {
	_ = unmapCode(p.code) // It fails only for what was never mapped.
}

// executor enters generated code and serves its exits.
type executor struct {
	group   *wave.Group
	waves   []waveState
	bounds  map[*program][]cachedBounds
	request wave.Request
	lanes   [4][ir.MaxLanes]uint64
	records [16 * ir.MaxLanes]byte
	tile    []byte // what Group.Tile points into
}

// waveState is what a wave.Wave has only the addresses of.
type waveState struct {
	program *program
	bounds  []cachedBounds
}

func (engine) NewExecutor(g *wave.Group) wave.Executor {
	return &executor{group: g, bounds: map[*program][]cachedBounds{}}
}

func (e *executor) Enter(w *wave.Wave, next wave.Program) {
	for int(w.Index) >= len(e.waves) {
		e.waves = append(e.waves, waveState{})
	}
	state := &e.waves[w.Index]
	if p, _ := next.(*program); p != state.program {
		if state.program, state.bounds = p, e.bounds[p]; state.bounds == nil {
			state.bounds = make([]cachedBounds, len(p.sites))
			e.bounds[p] = state.bounds
		}
		w.Cache = mem.AddressOf(state.bounds) // The heap does not move.
		e.reserveTile(p.tileFrame)
	}
	w.Frame = mem.AddressOf(w.Reserve(saveAreaBytes+state.program.frameSize)) + saveAreaBytes
	w.Resume = mem.AddressOf(state.program.code)
	w.Restart = w.Resume
}

func (e *executor) ForgetMemory() {
	for _, bounds := range e.bounds {
		clear(bounds)
	}
}

func (e *executor) ForgetPrograms() {
	clear(e.bounds)
	for i := range e.waves {
		e.waves[i].program, e.waves[i].bounds = nil, nil
	}
}

// exitCost is roughly what a return to Go takes, in the budget's unit.
const exitCost = 128

func (e *executor) Run() (wave.Stop, error) {
	stop, err := e.run()
	if e.group.Logged > 0 {
		e.readLog()
	}
	return stop, err
}

func (e *executor) run() (wave.Stop, error) {
	g := e.group
	for {
		why, detail := enter(g, g.Current.Frame, g.Current.Cache, g.Current.Resume)
		state := &e.waves[g.Current.Index]
		if g.Exits != nil {
			state.program.count(g.Exits, why, detail)
		}
		switch why {
		case finished:
			return wave.Finished, nil
		case paused:
			return wave.Paused, nil
		case jumped:
			return wave.Jumped, nil
		case yielded:
			g.Yield()
		case trapped:
			return 0, new(state.program.traps[detail])
		case needsValue:
			e.compute(&state.program.values[detail])
		case logFull:
			e.readLog()
		case needsMemory:
			if err := e.access(state, detail/boundsSize); err != nil {
				return 0, err
			}
		}
		g.Budget -= exitCost
	}
}

func (p *program) count(exits map[string]int, why reason, detail uint32) {
	switch why {
	case jumped:
		exits["jump"]++
	case yielded:
		exits["yield"]++
	case needsValue:
		exits[p.values[detail].Name]++
	case needsMemory:
		s := &p.sites[detail/boundsSize]
		exits[s.space.String()+" "+s.op.String()]++
	}
}

func (e *executor) compute(v *goValue) {
	staging := e.group.Staging[:]
	switch v.Op {
	case ir.Interrupt:
		e.group.Interrupt()
		return
	case ir.Observe:
		e.group.Observe(v.Aux, binary.LittleEndian.Uint64(staging))
		return
	case ir.BarrierState:
		binary.LittleEndian.PutUint64(staging, e.group.BarrierState())
		return
	case ir.Clock:
		binary.LittleEndian.PutUint64(staging, wave.Clock(ir.ClockKind(v.Aux)))
		return
	}
	count := 1
	if v.Varying {
		count = e.group.Lanes
	}
	for i, t := range v.Args {
		size := 4 << width(t)
		wave.Unpack(e.lanes[i+1][:count], staging[i*operandBytes:], size, size)
	}
	v.evaluate(e.lanes[0][:count], e.lanes[1][:], e.lanes[2][:], e.lanes[3][:])
	wave.Pack(staging, e.lanes[0][:count], 4<<width(v.Result), 4<<width(v.Result))
}

// access serves the lanes that a routine has left, and gives the site the allocation that they were in.
func (e *executor) access(state *waveState, number uint32) error {
	s := &state.program.sites[number]
	staging, r := e.group.Staging[:], &e.request
	r.Op, r.Mask = s.op, binary.LittleEndian.Uint64(staging[maskOffset:])
	base, size := binary.LittleEndian.Uint64(staging[baseOffset:]), uint64(s.size)
	var err error
	if s.patternSite != nil {
		err, size = e.accessMember(s, base), 1
	} else {
		r.Access, r.FirstLane, r.Pitch = s.access, s.firstLane, s.size
		r.Addresses, r.Data, r.Expected = e.addresses(s, base, staging[indexOffset:]), staging, staging[expectedOffset:]
		err = e.group.Perform(r)
	}
	region := e.group.Recent()
	if !s.watched && (s.op == ir.Load || !region.ReadOnly) && (region.Shift == 0 || state.program.shifted) {
		spans, lanes := region.ValidOffsets(uint64(s.span)), region.ValidOffsets(size)
		if region.Sparse && s.op == ir.Load { // In line, it would read for its inactive lanes too.
			spans = 0
		}
		state.bounds[number] = cachedBounds{region.Base, spans, lanes, region.Shift}
		if s.patternSite == nil && s.access.Watch == ir.Unwatched { // A gather reads the first part's for all.
			state.bounds[int(number)-s.firstLane/s.lanes] = state.bounds[number]
		}
	}
	return err
}

// accessMember serves one access of a batch, between memory and the shadow.
func (e *executor) accessMember(s *site, base uint64) error {
	staged, r := e.group.Staging[indexOffset:], &e.request
	m := s.members[binary.LittleEndian.Uint32(staged[memberOffset:])>>memberAt]
	shadow := mem.Bytes(binary.LittleEndian.Uint64(staged[shadowOffset:]), uint64(s.span))[m.offset:]
	start, size := binary.LittleEndian.Uint32(staged[startOffset:]), m.access.Size
	if s.signed {
		start ^= 1 << 31
	}
	r.Access, r.FirstLane, r.Pitch = m.access, 0, size
	r.Addresses, r.Data = e.lanes[0][:s.lanes], e.records[:]
	for lane, offset := range s.offsets {
		r.Addresses[lane] = (base + uint64(offset+m.offset)) & s.space.AddressType().Ones()
		if s.steps != nil && start+uint32(s.steps[lane]) < start {
			r.Addresses[lane] -= uint64(s.scale) << 32
		}
		if s.op == ir.Store {
			copy(r.Data[lane*size:][:size], shadow[offset:])
		}
	}
	err := e.group.Perform(r)
	for mask := r.Mask; mask != 0 && s.op == ir.Load; mask &= mask - 1 {
		lane := bits.TrailingZeros64(mask)
		copy(shadow[s.offsets[lane]:][:size], r.Data[lane*size:])
	}
	return err
}

// addresses computes those of a site's lanes from what was staged for them.
func (e *executor) addresses(s *site, base uint64, indices []byte) []uint64 {
	lanes, scale, ones := e.lanes[0][:s.lanes], uint64(s.scale), s.space.AddressType().Ones()
	extend := func(index uint32) uint64 {
		if s.signed {
			return uint64(int32(index))
		}
		return uint64(index)
	}
	switch s.kind {
	case narrow:
		for i, index := range mem.At[[16]uint32](mem.AddressOf(indices))[:len(lanes)] {
			lanes[i] = (base + extend(index)*scale) & ones
		}
	case wide:
		for i, index := range mem.At[[16]uint64](mem.AddressOf(indices))[:len(lanes)] {
			lanes[i] = base + index*scale
		}
	case byLane, counted:
		first, step := uint32(0), uint32(1)
		if s.kind == counted {
			first, step = binary.LittleEndian.Uint32(indices), uint32(s.step)
		}
		for i := range lanes {
			lanes[i] = (base + extend(first+uint32(i)*step)*scale) & ones
		}
	}
	return lanes
}
