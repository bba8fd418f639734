package soft

import (
	"context"
	"encoding/binary"
	"math/bits"
	"sync"

	"github.com/doorbell/doorbell/internal/gpu"
	"github.com/doorbell/doorbell/internal/gpu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// inlineCopy is the most bytes that StartCopy moves itself. Waking another thread would take longer.
const inlineCopy = 256 << 10

// Box is a place in memory that is cut into rows, and those into slices.
type Box struct{ Addr, RowPitch, SlicePitch uint64 }

// Copy moves Slices times Rows runs of Width bytes. Unlike a Mover's transfer, it may touch any memory of the process,
// and is ordered only by its dependencies: so the C API has it.
type Copy struct {
	Dst, Src            Box
	Width, Rows, Slices uint64
}

// LinearCopy describes the copy of one run of bytes.
func LinearCopy(dst, src, size uint64) Copy {
	return Copy{Dst: Box{Addr: dst}, Src: Box{Addr: src}, Width: size, Rows: 1, Slices: 1}
}

// copies are the goroutines of StartCopy.
type copies struct {
	ctx     context.Context //nolint:containedctx // It is the lifetime of the runtime.
	cancel  context.CancelFunc
	mu      sync.Mutex // orders starting against stopping
	running sync.WaitGroup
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
	for len(after) > 0 && after[0].Load() == 0 {
		after = after[1:]
	}
	if len(after) == 0 && c.Rows == 1 && c.Slices == 1 && c.Width <= inlineCopy {
		return r.finishCopy(&c, completion)
	}
	r.resolveAliases(&c)
	if err := r.checkCopy(&c); err != nil {
		return err
	}
	r.copies.mu.Lock()
	defer r.copies.mu.Unlock()
	ctx := r.copies.ctx
	if ctx.Err() != nil {
		return errClosed
	}
	r.copies.running.Go(func() {
		var err error
		for i := 0; err == nil && i < len(after); i++ {
			_, err = after[i].Sync(ctx, hsa.Equal, 0)
		}
		if err == nil {
			err = r.finishCopy(&c, completion)
		}
		if err != nil && ctx.Err() == nil {
			go onError(err) // which may close the runtime
		}
	})
	return nil
}

func (r *Runtime) finishCopy(c *Copy, completion *Signal) error {
	start := gpu.Timestamp()
	if err := r.Copy(*c); err != nil {
		return err
	}
	completion.complete(start, gpu.Timestamp())
	return nil
}

// Copy carries out a copy now.
func (r *Runtime) Copy(c Copy) error {
	if c.Width == 0 || c.Rows == 0 || c.Slices == 0 {
		return nil
	}
	r.resolveAliases(&c)
	defer r.nudgeAfter(c.Width)
	h := holder{table: &r.table, check: func() error { return r.checkCopy(&c) }}
	defer h.release()
	for z := range c.Slices {
		for y := range c.Rows {
			dst, src := c.Dst.row(y, z), c.Src.row(y, z)
			backwards := dst-src < c.Width // as memmove does where they overlap
			for done := uint64(0); done < c.Width; done += transferStep {
				n, at := min(c.Width-done, transferStep), done
				if backwards {
					at = c.Width - done - n
				}
				if err := h.cover(n); err != nil {
					return err
				}
				copy(mem.Bytes(dst+at, n), mem.Bytes(src+at, n))
			}
		}
	}
	return nil
}

// Fill sets size bytes of allocated or locked memory to copies of a word.
func (r *Runtime) Fill(addr, size uint64, word uint32) error {
	addr = r.hostAddress(addr)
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
		fill(mem.Bytes(addr+done, n), pattern)
	}
	return nil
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
	overSlices, slices := bits.Mul64(c.Slices-1, b.SlicePitch)
	size := rows + slices + c.Width
	if overRows|overSlices|(rows|slices|c.Width)>>62 != 0 {
		return hsa.Errorf(hsa.StatusInvalidArgument, "the copy %s %#x is larger than the address space", direction, b.Addr)
	}
	if _, ok := r.table.Find(b.Addr, size); ok {
		return nil
	}
	r.memory.mu.Lock()
	ours := r.memory.heap.spans(b.Addr)
	r.memory.mu.Unlock()
	if !ours && isMapped(b.Addr, size) {
		return nil
	}
	if nearest, ok := r.table.Nearest(b.Addr); ok {
		return hsa.Errorf(hsa.StatusInvalidArgument,
			"copy of %d bytes %s %#x is out of bounds; the nearest allocation is the %v", size, direction, b.Addr, nearest)
	}
	return hsa.Errorf(hsa.StatusInvalidArgument, "copy of %d bytes %s %#x, where nothing is", size, direction, b.Addr)
}
