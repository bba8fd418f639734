package soft

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math/bits"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

const (
	// inlineCopy is the most bytes that StartCopy moves itself. Waking another thread would take longer.
	inlineCopy = 256 << 10

	// transferStep is how much is moved under one hold of the memory table, and so bounds how long Free waits.
	transferStep = 4 << 20
)

// Box is a place in memory that is cut into rows, and those into slices.
type Box struct{ Addr, RowPitch, SlicePitch uint64 }

func (b Box) row(y, z uint64) uint64 { return b.Addr + y*b.RowPitch + z*b.SlicePitch }

// Copy moves Slices times Rows runs of Width bytes.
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

func (c *Copy) empty() bool { return c.Width == 0 || c.Rows == 0 || c.Slices == 0 }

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

// transfer is a copy or a fill, whether it is blocking, asynchronous or on a copy queue. [Runtime.transfer] runs all.
type transfer struct {
	Copy
	pattern    []byte // if not empty, it is repeated over Dst, and there is no Src
	tracked    bool   // it may touch only allocated and locked memory, rather than any of the process
	after      []*Signal
	completion *Signal // may be nil
	ownsAfter  bool    // after is one signal, which is destroyed once it has been zero
	work       *Work   // nil if nobody observes
}

// copies are the goroutines of StartCopy.
type copies struct {
	ctx     context.Context //nolint:containedctx // It is the lifetime of the runtime.
	cancel  context.CancelCauseFunc
	mu      sync.Mutex // orders starting against stopping
	running sync.WaitGroup
	moving  atomic.Int32 // copies and fills of any kind that wait for nothing more
}

func (c *copies) start() { c.ctx, c.cancel = context.WithCancelCause(context.Background()) }

func (c *copies) stop() {
	c.mu.Lock()
	c.cancel(errClosed)
	c.mu.Unlock()
	c.running.Wait()
}

// StartCopy carries out a copy once each of after has been zero, and then decrements completion. It calls onError, on
// any goroutine, if a copy that it accepted cannot be finished.
func (r *Runtime) StartCopy(c Copy, after []*Signal, completion *Signal, onError func(error)) error {
	return r.startTransfer(transfer{Copy: r.withoutAliases(c), after: after, completion: completion}, onError)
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
			if err := r.checkTransfer(&transfer{Copy: r.withoutAliases(c)}, hsa.StatusInvalidArgument); err != nil {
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
		err = r.startTransfer(transfer{
			Copy: r.withoutAliases(b.Copies[last]), after: []*Signal{others}, ownsAfter: true, completion: b.Completion,
		}, onError)
	}
	if err != nil {
		others.Destroy()
	}
	return err
}

// startTransfer runs a small copy that is ready at once, and any other on a goroutine of its own.
func (r *Runtime) startTransfer(t transfer, onError func(error)) error {
	inline := t.Rows == 1 && t.Slices == 1 && t.Width <= inlineCopy && !r.config.HoldWork &&
		!slices.ContainsFunc(t.after, func(s *Signal) bool { return s.Load() != 0 })
	if !inline || r.Observed() {
		if err := r.checkTransfer(&t, hsa.StatusInvalidArgument); err != nil {
			return err
		}
	}
	ctx := r.copies.ctx
	if r.acceptTransfer(&t, Work{}); inline {
		if !t.ownsAfter {
			t.after = nil // They have been zero, and may have been reused since.
		}
		return r.transfer(ctx, &t)
	}
	r.copies.mu.Lock()
	defer r.copies.mu.Unlock()
	if ctx.Err() != nil {
		r.observers.finish(t.work, errClosed)
		return errClosed
	}
	later := new(t) // so that only this path allocates
	r.copies.running.Go(func() {
		if err := r.transfer(ctx, later); err != nil && ctx.Err() == nil {
			go onError(err) // which may close the runtime
		}
	})
	return nil
}

// Copy carries out a copy now.
func (r *Runtime) Copy(c Copy) error { return r.transferNow(&transfer{Copy: r.withoutAliases(c)}) }

// Fill sets size bytes of allocated or locked memory to copies of a word, now.
func (r *Runtime) Fill(addr, size uint64, word uint32) error {
	addr = r.hostAddress(addr)
	if _, ok := r.table.Find(addr, size); !ok && size > 0 && !r.virtual.holds(addr) {
		return hsa.Errorf(hsa.StatusInvalidAllocation, "%d bytes at %#x are not in one allocation", size, addr)
	}
	pattern := binary.LittleEndian.AppendUint32(nil, word)
	return r.transferNow(&transfer{Copy: LinearCopy(addr, 0, size), pattern: pattern, tracked: true})
}

func (r *Runtime) transferNow(t *transfer) error {
	r.acceptTransfer(t, Work{Blocking: true})
	return r.transfer(r.copies.ctx, t)
}

// acceptTransfer tells the observers of a transfer. The caller's w says where it comes from.
func (r *Runtime) acceptTransfer(t *transfer, w Work) {
	if !r.Observed() {
		return
	}
	if w.Kind, w.Copy, w.Completion = CopyWork, t.Copy, t.completion; len(t.pattern) > 0 {
		w.Kind = FillWork
	}
	for _, s := range t.after {
		w.After = append(w.After, WaitCondition{Signal: s, Condition: hsa.Equal})
	}
	t.work = r.observers.accept(w)
}

// transfer waits until each dependency has been zero, moves the bytes, and decrements the completion signal.
func (r *Runtime) transfer(ctx context.Context, t *transfer) (err error) {
	for i := 0; err == nil && i < len(t.after); i++ {
		_, _, err = SyncAny(ctx, Forever, WaitCondition{Signal: t.after[i], Condition: hsa.Equal})
	}
	start := device.Timestamp()
	if err == nil {
		r.copies.moving.Add(1)
		defer r.copies.moving.Add(-1)
		if r.observers.start(t.work); r.config.HoldWork {
			r.observers.hold(ctx, t.work)
		}
		if t.ownsAfter {
			t.after[0].Destroy()
		}
		err = r.move(ctx, t)
	}
	if r.observers.finish(t.work, err); err == nil && t.completion != nil {
		t.completion.complete(start, device.Timestamp())
	}
	return err
}

// move holds the memory table, so that nothing is unmapped under it, but lets go after every transferStep. Memory may
// be freed then, so it checks the bounds each time.
func (r *Runtime) move(ctx context.Context, t *transfer) (err error) {
	if t.empty() {
		return nil
	}
	what, step, outOfBounds := "copy", uint64(transferStep), hsa.StatusInvalidArgument
	if period := uint64(len(t.pattern)); period > 0 {
		what, step = "fill", max(step/period, 1)*period
	}
	if t.tracked { // Its bounds were right when it was accepted.
		outOfBounds = hsa.StatusMemoryFault
	}
	if t.Width <= signalSize { // It may write a signal's value.
		defer r.poller.nudge()
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer catchFault(what, &err)
	r.table.Hold()
	defer r.table.Release()

	var moved uint64 // under this hold
	for dst, src := range t.Runs {
		for done := uint64(0); done < t.Width; done += step {
			n := min(t.Width-done, step)
			if moved+n > step {
				r.table.Release()
				r.table.Hold()
				moved = 0
			}
			if moved == 0 {
				err = cmp.Or(context.Cause(ctx), r.checkTransfer(t, outOfBounds))
			}
			switch moved += n; {
			case err != nil:
			case len(t.pattern) > 0:
				err = r.driver.Fill(dst+done, n, t.pattern)
			case dst-src < t.Width: // They overlap, so go backwards as memmove does.
				err = r.driver.Copy(dst+t.Width-done-n, src+t.Width-done-n, n)
			default:
				err = r.driver.Copy(dst+done, src+done, n)
			}
			if err != nil {
				return err
			}
		}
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

func (r *Runtime) withoutAliases(c Copy) Copy {
	c.Dst.Addr, c.Src.Addr = r.hostAddress(c.Dst.Addr), r.hostAddress(c.Src.Addr)
	return c
}

// checkTransfer returns an error with the status if the transfer is out of bounds.
func (r *Runtime) checkTransfer(t *transfer, status hsa.Status) error {
	if t.empty() {
		return nil
	}
	err := r.checkBox("to", t.Dst, t)
	if err == nil && len(t.pattern) == 0 {
		err = r.checkBox("from", t.Src, t)
	}
	if err != nil {
		return &hsa.Error{Status: status, Err: err}
	}
	return nil
}

// checkBox holds the runtime's own memory to its bounds. Other memory, where it is allowed, need only be mapped.
func (r *Runtime) checkBox(direction string, b Box, t *transfer) error {
	overRows, rows := bits.Mul64(t.Rows-1, b.RowPitch)
	overSlices, layers := bits.Mul64(t.Slices-1, b.SlicePitch)
	size := rows + layers + t.Width
	if overRows|overSlices|(rows|layers|t.Width)>>62 != 0 {
		return fmt.Errorf("the copy %s %#x is larger than the address space", direction, b.Addr)
	}
	var unusable error
	if r.virtual.holds(b.Addr) {
		if unusable = r.checkMapped(b.Addr, size, direction == "to"); unusable == nil {
			return nil
		}
	} else if _, ok := r.table.Find(b.Addr, size); ok || !t.tracked && !r.owns(b.Addr) && mem.IsMapped(b.Addr, size) {
		return nil
	}
	what := fmt.Sprintf("copy of %d bytes %s %#x", size, direction, b.Addr)
	if freed, ok := r.Freed(b.Addr); ok {
		return fmt.Errorf("%s is a %w, %s", what, ErrUseAfterFree, describeFreed(b.Addr, freed))
	}
	if unusable != nil {
		return fmt.Errorf("%s %w", what, unusable)
	}
	if nearest, ok := r.table.Nearest(b.Addr); ok {
		return fmt.Errorf("%s is out of bounds; the nearest allocation is the %v", what, nearest)
	}
	return fmt.Errorf("%s, where nothing is", what)
}

// Working reports whether a kernel or a copy is under way.
func (r *Runtime) Working() bool { return r.poller.writers.Load() > 0 || r.copies.moving.Load() > 0 }
