package cpu

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/doorbell/doorbell/internal/emu/compile"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/emu/waits"
)

// Time slices, in the budget's unit of about a nanosecond. The first is short, so that a dispatch that needs more
// cores soon gets them.
const (
	firstSlice = 16 << 10
	timeSlice  = 256 << 10
	jumpCost   = 64
)

var errStopped = errors.New("the dispatch has already failed")

// worker runs work-groups, one at a time. It keeps what it can from one dispatch to the next.
type worker struct {
	gpu      *GPU
	group    *wave.Group
	executor wave.Executor
	waves    []*wave.Wave // all it has made; the group uses the first few
	own      run          // for a dispatch that starts on this worker
	reservation

	inSlice   bool // a time slice has begun
	throttled bool // and holds one of the throttle's slots
	broken    bool // it has panicked
	epoch     uint64
	stale     bool                       // programs may include some whose code has been unloaded
	programs  map[uint64][]loadedProgram // by PC, which is much quicker to hash than an Entry

	shape [3]uint32 // the group size that the waves' work-items are numbered for
	lanes int

	starvation  starvation
	scoreboards []waits.Scoreboard // by wave
	strayLoads  uint64             // in this time slice

	job
}

// job is a worker's part in one dispatch.
type job struct {
	run          *run
	codes        []*Code    // the code that the waves have entered
	claimed      span       // the current group and those after it
	entered      bool       // the waves are set to restart at the kernel's entry
	progress     bool       // a group has finished in this time slice
	busySince    uint64     // the end of the last time slice in which one did
	pollCounts   int        // for how many more time slices
	lastTurn     turn       // when the last time slice ended
	chaos        *rand.Rand // of the current group
	startsOthers bool       // it starts a worker for each core, once it knows how much memory one needs
	retired      bool       // the run no longer counts this worker
}

type loadedProgram struct {
	*compiled
	code *Code
	key  compile.Entry
}

func newWorker(g *GPU, number int) *worker {
	group := wave.NewGroup(g.processor.MaxSharedSize)
	group.Memory, group.Node = g.memory, g.config.Node
	if g.debug.exits {
		group.Exits = map[string]int{}
	}
	group.Params[ir.ComputeUnit] = uint64(number % g.properties.ComputeUnits)
	w := &worker{gpu: g, group: group, executor: g.engine.NewExecutor(group), programs: map[uint64][]loadedProgram{}}
	if group.Observe, group.Interrupt = w.observe, w.interrupt; g.config.StrayLoads {
		group.StrayLoad = w.noteStrayLoad
	}
	return w
}

// interrupt serves ir.Interrupt. A call of the host counts as progress.
func (w *worker) interrupt() {
	w.run.calledHost.Store(true)
	w.run.noteProgress()
	w.gpu.config.Interrupt()
}

// work runs groups of a dispatch until none is left.
func (w *worker) work(r *run, startsOthers bool) {
	w.job = job{run: r, codes: w.codes[:0], startsOthers: startsOthers}
	if w.gpu.config.Watch != nil {
		w.group.Watcher, w.group.Syncs = w.gpu.config.Watch(r.Dispatch, w.group), 0
	}
	err := w.runGroups()
	if w.group.Watcher != nil {
		w.group.Watcher.Leave()
		w.group.Watcher = nil
	}
	w.endSlice()
	if err != nil {
		if cause, ok := errors.AsType[*wave.Fault](err); ok {
			err = w.locate(cause)
		}
		r.fail(err)
	}
	if len(w.group.Exits) > 0 {
		r.addExits(w.group.Exits)
	}
	if w.gpu.tally != nil {
		w.collectTally()
	}
	if !w.retired {
		r.resident.Add(-1)
	}
	w.run = nil
}

// beginSlice starts a time slice. Even if it fails, the memory table is held.
func (w *worker) beginSlice() error {
	if w.throttled = w.run.isThrottled(); w.throttled {
		w.gpu.throttle.slots <- struct{}{}
	}
	if w.gpu.running != nil {
		w.gpu.running <- struct{}{}
	}
	epoch := w.gpu.memory.Hold()
	if w.inSlice = true; epoch == w.epoch {
		return nil
	}
	w.epoch, w.stale = epoch, true
	w.group.ForgetMemory()
	w.executor.ForgetMemory()
	return w.checkCode()
}

// endSlice ends the time slice, if there is one.
func (w *worker) endSlice() {
	if !w.inSlice {
		return
	}
	if w.inSlice = false; w.strayLoads > 0 {
		w.gpu.strayLoads.Add(w.strayLoads)
		w.strayLoads = 0
	}
	if w.gpu.memory.Release(); w.gpu.running != nil {
		w.gpu.running.release()
	}
	if w.throttled {
		w.gpu.throttle.leave(w.starvation.end())
	}
}

func (w *worker) checkCode() error {
	if slices.ContainsFunc(w.codes, func(c *Code) bool { return c.unloaded.Load() }) {
		return fmt.Errorf("kernel %s: %w", w.run.Kernel, errUnloaded)
	}
	return nil
}

func (w *worker) runGroups() (err error) {
	r, g := w.run, w.group
	// A mistake in an engine must cost the caller a dispatch, not the process.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			w.broken, err = true, w.explainPanic(cause)
		}
	}()
	if err := w.beginSlice(); err != nil {
		return err
	}
	if w.stale {
		w.executor.ForgetPrograms()
		clear(w.programs)
		w.stale, w.programBytes = false, 0
	}
	w.setParameters()
	for g.Budget = firstSlice; ; {
		if w.claimed.start == w.claimed.end {
			if w.claimed = r.claim(); w.claimed.start == w.claimed.end {
				return nil
			}
		}
		if g.Budget < 0 {
			if err := w.pause(); err != nil {
				return err
			}
		}
		if err := w.startGroup(); err != nil {
			return err
		}
		if err := w.finishGroups(); err != nil {
			return err
		}
		if w.claimed.start == w.claimed.end && r.retire() {
			r.noteProgress()
			w.retired = true
			return nil
		}
	}
}

func (w *worker) setParameters() {
	r, g := w.run, w.group
	g.Lanes, g.Chaos = int(r.entry.Lanes), r.Chaos
	g.Params[ir.KernargAddress], g.Params[ir.PacketAddress] = r.Kernarg, r.Packet
	g.Params[ir.QueueAddress], g.Params[ir.DispatchID] = r.Queue, r.ID
	g.Params[ir.SharedSize] = uint64(r.GroupSegmentSize)
	g.Params[ir.PrivateSize] = r.privateSize()
}

// startGroup readies the waves for the first claimed group, and sets LastX so that the executor runs the next along X.
func (w *worker) startGroup() error {
	r, g := w.run, w.group
	var shape [3]uint32
	rest := r.groupAt(w.claimed.start)
	for axis, count := range r.groups {
		id, size := rest%count, uint64(r.GroupSize[axis])
		g.Params[ir.GroupX+ir.Parameter(axis)], rest = id, rest/count
		shape[axis] = uint32(min(size, uint64(r.GridSize[axis])-id*size))
	}
	x, wholeGroups := g.Params[ir.GroupX], uint64(r.GridSize[0])/uint64(r.GroupSize[0])
	g.LastX = max(x+1, min(wholeGroups, x+w.claimed.end-w.claimed.start)) - 1

	if shape != w.shape || g.Lanes != w.lanes {
		w.numberWorkItems(shape)
		w.entered = false
	}
	if !w.entered {
		if err := w.enterKernel(); err != nil {
			return err
		}
		w.entered = true
	}
	if w.startsOthers {
		w.startsOthers = false
		r.grow(r.freeCores())
	}
	if g.Start(); r.Chaos != 0 {
		w.shuffleWaves()
	}
	return nil
}

func (w *worker) numberWorkItems(shape [3]uint32) {
	g := w.group
	w.shape, w.lanes = shape, g.Lanes
	items := int(shape[0] * shape[1] * shape[2])
	count := (items + g.Lanes - 1) / g.Lanes
	for len(w.waves) < count {
		w.waves = append(w.waves, &wave.Wave{Index: uint64(len(w.waves))})
	}
	g.Waves, g.Params[ir.WaveCount] = w.waves[:count], uint64(count)
	id, last := [3]uint32{}, ir.LastAxis(shape)
	for i, current := range g.Waves {
		current.Launched = ^uint64(0) >> (64 - min(g.Lanes, items-i*g.Lanes))
		for lane := range g.Lanes {
			current.WorkItem[0][lane], current.WorkItem[1][lane], current.WorkItem[2][lane] = id[0], id[1], id[2]
			id[0]++
			for axis := 0; axis < last && id[axis] == shape[axis]; axis++ {
				id[axis], id[axis+1] = 0, id[axis+1]+1
			}
		}
	}
}

func (w *worker) enterKernel() error {
	key := w.run.entry
	key.Shape = ir.ShapeOf(w.shape, w.lanes)
	var p loadedProgram
	for i, current := range w.group.Waves {
		if full := bits.OnesCount64(current.Launched) == w.lanes; i == 0 || full != key.Full {
			key.Full = full
			var err error
			if p, err = w.program(key); err != nil {
				return err
			}
		}
		current.Scratch = mem.AddressOf(w.scratch) + uint64(i)*w.run.scratchPerWave()
		if p.UsesRegisters && current.Registers == nil {
			current.Registers = new(wave.Registers)
		}
		w.enter(current, p)
	}
	return nil
}

func (w *worker) enter(current *wave.Wave, p loadedProgram) {
	if current.Code = p.code.base; p.UsesDataShare {
		w.group.Params[ir.DataShareAddress] = w.gpu.dataShare.address(w.gpu.memory)
	}
	w.executor.Enter(current, p.program)
}

// program finds or compiles a program. Compiling can take long, so it is done outside the time slice.
func (w *worker) program(key compile.Entry) (loadedProgram, error) {
	p, variants := loadedProgram{key: key}, w.programs[key.PC]
	for i := range variants {
		if variants[i].key == key && !variants[i].code.unloaded.Load() {
			p = variants[i]
		}
	}
	if p.compiled == nil {
		if p.code = w.gpu.code.find(key.PC); p.code == nil || key.PC%4 != 0 {
			w.group.Current = cmp.Or(w.group.Current, w.waves[0])
			return p, &wave.Fault{PC: key.PC, Reason: fmt.Sprintf("there is no code at %#x", key.PC)}
		}
		if w.run.failure.Load() != nil { // A wave may jump to thousands of new places in one time slice.
			return p, errStopped
		}
		var err error
		w.endSlice()
		p.compiled, err = p.code.program(w.run.ctx, key, w.run.Kernel)
		if err := w.beginSlice(); err != nil {
			return p, err
		}
		if err != nil {
			return p, fmt.Errorf("kernel %s: %w", w.run.Kernel, err)
		}
		w.programs[key.PC] = append(variants, p)
		w.programBytes, w.counted = w.programBytes+uint64(p.footprint.Worker+entryBytes), false
	}
	if err := w.reserveFor(p.compiled); err != nil {
		return p, fmt.Errorf("kernel %s: %w", w.run.Kernel, err)
	}
	if p.Polls && !w.run.polls.Load() {
		w.run.polls.Store(true)
	}
	if !slices.Contains(w.codes, p.code) {
		w.codes = append(w.codes, p.code)
		return p, w.checkCode()
	}
	return p, nil
}

// finishGroups runs the group that was started, and those that the executor starts after it.
func (w *worker) finishGroups() error {
	g := w.group
	for {
		x := g.Params[ir.GroupX]
		stop, err := w.executor.Run()
		if err != nil {
			return err
		}
		finished := g.Params[ir.GroupX] - x
		if stop == wave.Finished {
			finished++
		}
		w.claimed.start += finished
		w.progress = w.progress || finished > 0
		switch stop {
		case wave.Finished:
			return nil
		case wave.Jumped:
			p, err := w.program(w.run.entry.Jumped(g.Current.Target, &g.Current.Registers.Scalar))
			if err != nil {
				return err
			}
			w.enter(g.Current, p)
			w.entered, g.LastX = false, 0
			g.Budget -= jumpCost
		case wave.Paused:
		}
		if g.Budget < 0 {
			w.rotateIfSpinning()
			if err := w.pause(); err != nil {
				return err
			}
		}
	}
}

// turn identifies the stretch of a wave's run between two barriers.
type turn struct {
	wave         *wave.Wave
	group, phase uint64
}

func (w *worker) currentTurn() turn {
	return turn{w.group.Current, w.claimed.start, w.group.Current.Phase}
}

// rotateIfSpinning lets other waves go first if the current one has had a whole time slice. One that the end of a slice
// merely happens to find keeps its turn, or a wave that has yielded to it would go on too soon.
func (w *worker) rotateIfSpinning() {
	if w.currentTurn() == w.lastTurn || w.chaos != nil {
		w.group.Rotate()
	}
	w.lastTurn = w.currentTurn()
}

// pause ends a time slice and starts the next. In between, memory can be freed and other goroutines run.
func (w *worker) pause() error {
	now := device.Timestamp()
	if w.progress || w.busySince == 0 {
		w.busySince = now
	}
	// A group that takes long must not hold up the ones behind it: it may be waiting for them.
	rest := span{w.claimed.start + 1, w.claimed.end}
	if rest.start < rest.end && time.Duration(now-w.busySince) > 2*stallTime {
		w.run.giveBack(rest)
		w.claimed.end, w.group.LastX = rest.start, 0
	}
	w.endSlice()
	waits := w.waits()
	stalled, goesOn := waits && !w.progress, w.run.betweenSlices(w.progress, waits)
	delay := w.run.yield()
	if w.progress, w.group.Budget = false, timeSlice; waits {
		w.group.Budget = max(timeSlice/w.run.workersPerCore(), firstSlice)
	}
	if w.chaos != nil {
		w.group.Budget = w.chaos.Int64N(w.group.Budget / 4)
	}
	if w.group.Watcher != nil && w.group.Watcher.NextSlice() {
		w.executor.ForgetMemory()
	}
	err := w.beginSlice()
	if w.throttled && stalled {
		w.starvation.begin(delay)
	}
	if err != nil || goesOn {
		return err
	}
	return errStopped
}
