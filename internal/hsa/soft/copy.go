package soft

import (
	"context"
	"encoding/binary"
	"math/bits"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// inlineCopy is the most bytes that StartCopy moves itself. Waking another thread would take longer.
const inlineCopy = 256 << 10

// Box is a place in memory that is cut into rows, and those into slices.
type Box struct{ Addr, RowPitch, SlicePitch uint64 }

// Copy moves Slices times Rows runs of Width bytes. Unlike a CopyQueue's transfer, it may touch any memory of the process,
// and is ordered only by its dependencies: so the C API has it.
type Copy struct {
	Dst, Src            Box
	Width, Rows, Slices uint64
}

// LinearCopy describes the copy of one run of bytes.
func LinearCopy(dst, src, size uint64) Copy {
	return Copy{Dst: Box{Addr: dst}, Src: Box{Addr: src}, Width: size, Rows: 1, Slices: 1}
}

// Bytes returns how many it moves.
func (c *Copy) Bytes() uint64 { return c.Width * c.Rows * c.Slices }

// Runs yields where each row is copied to and from.
func (c *Copy) Runs(yield func(dst, src uint64) bool) {
	for z := range c.Slices {
		for y := range c.Rows {
			if !yield(c.Dst.row(y, z), c.Src.row(y, z)) {
				return
			}
		}
	}
}

// copies are the goroutines of StartCopy.
type copies struct {
	ctx     context.Context //nolint:containedctx // It is the lifetime of the runtime.
	cancel  context.CancelFunc
	mu      sync.Mutex // orders starting against stopping
	running sync.WaitGroup
	moving  atomic.Int32 // copies and fills of any kind that wait for nothing more
}

func (c *copies) start() { c.ctx, c.cancel = context.WithCancel(context.Background()) }

func (c *copies) stop() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.running.Wait()
}

// StartCopy carries out a copy once each of after has been zero, and then decrements completion. It calls onError, on
// any goroutine, if a copy that it accepted cannot be finished.
func (r *Runtime) StartCopy(c Copy, after []*Signal, completion *Signal, onError func(error)) error {
	return r.startCopy(c, after, completion, onError, nil)
}

// Batch is one or more copies that complete a signal once, when all are done.
type Batch struct {
	Copies     []Copy
	Completion *Signal
}

// StartBatches is StartCopy for each batch. If any copy is out of bounds, none starts.
func (r *Runtime) StartBatches(batches []Batch, after []*Signal, onError func(error)) error {
	for _, b := range batches {
		for _, c := range b.Copies {
			r.resolveAliases(&c)
			if err := r.checkCopy(&c); err != nil {
				return err
			}
		}
	}
	for _, b := range batches {
		if err := r.startBatch(b, after, onError); err != nil {
			return err
		}
	}
	return nil
}

// startBatch has the last copy wait for a signal that counts the others, so observers see ordinary copies.
func (r *Runtime) startBatch(b Batch, after []*Signal, onError func(error)) error {
	last := len(b.Copies) - 1
	if last == 0 {
		return r.StartCopy(b.Copies[0], after, b.Completion, onError)
	}
	others, err := r.newSignal(int64(last), nil)
	if err != nil {
		return err
	}
	for i := 0; i < last && err == nil; i++ {
		err = r.StartCopy(b.Copies[i], after, others, onError)
	}
	if err == nil {
		err = r.startCopy(b.Copies[last], []*Signal{others}, b.Completion, onError, others)
	}
	if err != nil {
		others.Destroy()
	}
	return err
}

// startCopy destroys owned, unless it is nil, once the copy no longer waits.
func (r *Runtime) startCopy(c Copy, after []*Signal, completion *Signal, onError func(error), owned *Signal) error {
	r.resolveAliases(&c)
	do := func() error {
		if owned != nil {
			owned.Destroy()
		}
		return r.copy(c)
	}
	inline := c.Rows == 1 && c.Slices == 1 && c.Width <= inlineCopy && r.scheduler == nil &&
		!slices.ContainsFunc(after, func(s *Signal) bool { return s.Load() != 0 })
	if !inline || r.Observed() {
		if err := r.checkCopy(&c); err != nil {
			return err
		}
	}
	ctx, work := r.copies.ctx, r.observers.acceptCopy(Work{Kind: CopyWork, Copy: c, Completion: completion}, after)
	if inline {
		return r.move(ctx, work, nil, completion, do)
	}
	r.copies.mu.Lock()
	defer r.copies.mu.Unlock()
	if ctx.Err() != nil {
		r.observers.finish(work, errClosed)
		return errClosed
	}
	r.copies.running.Go(func() {
		if err := r.move(ctx, work, after, completion, do); err != nil && ctx.Err() == nil {
			go onError(err) // which may close the runtime
		}
	})
	return nil
}

// move carries out a copy or a fill once each of after has been zero, and then decrements completion if there is one.
func (r *Runtime) move(ctx context.Context, work *Work, after []*Signal, completion *Signal, do func() error) error {
	var err error
	for i := 0; err == nil && i < len(after); i++ {
		_, _, err = SyncAny(ctx, Forever, Watch{Signal: after[i], Condition: hsa.Equal})
	}
	start := cpu.Timestamp()
	if err == nil {
		r.copies.moving.Add(1)
		defer r.copies.moving.Add(-1)
		if r.observers.start(work); r.scheduler != nil {
			r.scheduler.Hold(ctx, work)
		}
		err = do()
	}
	if r.observers.finish(work, err); err == nil && completion != nil {
		completion.complete(start, cpu.Timestamp())
	}
	return err
}

// moveNow is move for a host that waits.
func (r *Runtime) moveNow(kind WorkKind, c Copy, do func() error) error {
	return r.move(r.copies.ctx, r.observers.acceptCopy(Work{Kind: kind, Copy: c, Blocking: true}, nil), nil, nil, do)
}

// Copy carries out a copy now.
func (r *Runtime) Copy(c Copy) error {
	r.resolveAliases(&c)
	return r.moveNow(CopyWork, c, func() error { return r.copy(c) })
}

func (r *Runtime) copy(c Copy) (err error) {
	if c.Width == 0 || c.Rows == 0 || c.Slices == 0 {
		return nil
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer catchFault("copy", &err)
	defer r.nudgeAfter(c.Width)
	var dstShift, srcShift uint64
	h := holder{table: &r.table, check: func() error {
		if r.copies.ctx.Err() != nil { // With pitches of zero, a copy can be of any length.
			return errClosed
		}
		dstShift, srcShift = r.mirrorShift(c.Dst.Addr), r.mirrorShift(c.Src.Addr)
		return r.checkCopy(&c)
	}}
	defer h.release()
	for dst, src := range c.Runs {
		backwards := dst-src < c.Width // as memmove does where they overlap
		for done := uint64(0); done < c.Width; done += transferStep {
			n, at := min(c.Width-done, transferStep), done
			if backwards {
				at = c.Width - done - n
			}
			if err := h.cover(n); err != nil {
				return err
			}
			copy(mem.Bytes(dst-dstShift+at, n), mem.Bytes(src-srcShift+at, n))
		}
	}
	return nil
}

// Fill sets size bytes of allocated or locked memory to copies of a word.
func (r *Runtime) Fill(addr, size uint64, word uint32) error {
	addr = r.hostAddress(addr)
	return r.moveNow(FillWork, LinearCopy(addr, 0, size), func() error { return r.fill(addr, size, word) })
}

func (r *Runtime) fill(addr, size uint64, word uint32) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer catchFault("fill", &err)
	defer r.nudgeAfter(size)
	h := holder{table: &r.table, check: func() error {
		if _, ok := r.table.Find(addr, size); !ok {
			return hsa.Errorf(hsa.StatusInvalidAllocation, "%d bytes at %#x are not in one allocation", size, addr)
		}
		return nil
	}}
	defer h.release()
	pattern := binary.LittleEndian.AppendUint32(nil, word)
	for done := uint64(0); done < size; done += transferStep {
		n := min(size-done, transferStep)
		if err := h.cover(n); err != nil {
			return err
		}
		fill(mem.Bytes(addr-r.mirrorShift(addr)+done, n), pattern)
	}
	return nil
}

// catchFault is deferred by what touches the process's own memory, which it can unmap or protect at any time.
func catchFault(what string, err *error) {
	switch cause := recover().(type) {
	case nil:
	case interface{ Addr() uintptr }:
		*err = hsa.Errorf(hsa.StatusInvalidArgument,
			"a %s touched %#x, which the program has unmapped or protected", what, cause.Addr())
	default:
		panic(cause)
	}
}

// nudgeAfter follows a write that may be small enough to have been to a signal's value.
func (r *Runtime) nudgeAfter(size uint64) {
	if size <= signalSize {
		r.poller.nudge()
	}
}

// holder keeps memory from being unmapped under a long operation, and lets go after every transferStep.
type holder struct {
	table *mem.Table
	check func() error // at the start of each hold
	held  bool
	used  uint64
}

// cover prepares for n more bytes.
func (h *holder) cover(n uint64) error {
	if h.used += n; h.held && h.used <= transferStep {
		return nil
	}
	h.release()
	h.table.Hold()
	h.held, h.used = true, n
	return h.check()
}

func (h *holder) release() {
	if h.held {
		h.held = false
		h.table.Release()
	}
}

// mirrorShift returns how far below a host address the runtime reaches the same memory: see Config.MirrorDeviceMemory.
func (r *Runtime) mirrorShift(addr uint64) uint64 {
	if !r.memory.mirrors {
		return 0
	}
	region, _ := r.table.Find(addr, 1)
	return region.Shift
}

func (r *Runtime) resolveAliases(c *Copy) {
	c.Dst.Addr, c.Src.Addr = r.hostAddress(c.Dst.Addr), r.hostAddress(c.Src.Addr)
}

func (b Box) row(y, z uint64) uint64 { return b.Addr + y*b.RowPitch + z*b.SlicePitch }

func (r *Runtime) checkCopy(c *Copy) error {
	if c.Width == 0 || c.Rows == 0 || c.Slices == 0 {
		return nil
	}
	if err := r.checkBox("to", c.Dst, c); err != nil {
		return err
	}
	return r.checkBox("from", c.Src, c)
}

// checkBox holds the runtime's own memory to its bounds. Other memory need only exist.
func (r *Runtime) checkBox(direction string, b Box, c *Copy) error {
	overRows, rows := bits.Mul64(c.Rows-1, b.RowPitch)
	overSlices, layers := bits.Mul64(c.Slices-1, b.SlicePitch)
	size := rows + layers + c.Width
	if overRows|overSlices|(rows|layers|c.Width)>>62 != 0 {
		return hsa.Errorf(hsa.StatusInvalidArgument, "the copy %s %#x is larger than the address space", direction, b.Addr)
	}
	if _, ok := r.table.Find(b.Addr, size); ok {
		return nil
	}
	if _, ours := r.memory.heap.spans.Find(b.Addr, 1); !ours && IsMapped(b.Addr, size) {
		return nil
	}
	if grave, ok := r.Freed(b.Addr); ok {
		return hsa.Errorf(hsa.StatusInvalidArgument,
			"copy of %d bytes %s %#x is a %w, %s", size, direction, b.Addr, ErrUseAfterFree, describeFreed(b.Addr, grave))
	}
	if nearest, ok := r.table.Nearest(b.Addr); ok {
		return hsa.Errorf(hsa.StatusInvalidArgument,
			"copy of %d bytes %s %#x is out of bounds; the nearest allocation is the %v", size, direction, b.Addr, nearest)
	}
	return hsa.Errorf(hsa.StatusInvalidArgument, "copy of %d bytes %s %#x, where nothing is", size, direction, b.Addr)
}

// Working reports whether a kernel or a copy is under way.
func (r *Runtime) Working() bool { return r.poller.writers.Load() > 0 || r.copies.moving.Load() > 0 }
