package race

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// buffer is an allocation of device memory, and which of its bytes have been written.
//
// The host's own stores cannot be seen, and no value in memory proves that there was none. So a buffer that the host
// may reach is mirrored (device.Config.MirrorDeviceMemory), and each page that the host touched counts as written.
type buffer struct {
	mem.Region
	fineGrained bool
	exempt      bool        // it is the runtime's own host memory, with no races within a dispatch
	complete    atomic.Bool // all of it has been written, or counts so
	written     []uint64    // a bit for each byte; only read and written atomically
}

type buffers struct{ byBase sync.Map }

func (all *buffers) add(r mem.Region, fineGrained, tracked bool) {
	b := &buffer{Region: r, fineGrained: fineGrained}
	if b.complete.Store(!tracked); tracked {
		b.written = make([]uint64, (r.Size+63)/64)
	}
	all.byBase.Store(r.Base, b)
}

// find returns nil for memory of any other kind.
func (all *buffers) find(base uint64) *buffer {
	found, _ := all.byBase.Load(base)
	b, _ := found.(*buffer)
	return b
}

// Trust implements hsa.RaceAnnotator.
func (d *Detector) Trust(addr uint64) {
	if r, ok := d.runtime.Region(addr); ok {
		b := &buffer{Region: r, fineGrained: true, exempt: true}
		b.complete.Store(true)
		d.buffers.byBase.Store(r.Base, b)
	}
}

func (b *buffer) mirrored() bool { return b.Shift != 0 }

// noteHostAccesses marks those pages of a range as written that the host has touched.
func (b *buffer) noteHostAccesses(address, size uint64) {
	if b.mirrored() && !b.allWritten(address, size) {
		for page := range mem.TouchedPages(address, size) {
			b.markWritten(page, min(pageSize, b.End()-page))
		}
	}
}

// tracked reports whether some of the buffer may be uninitialized. b may be nil.
func (b *buffer) tracked() bool { return b != nil && !b.complete.Load() }

// allWritten reports whether kernels and copies have written all of some bytes.
func (b *buffer) allWritten(address, size uint64) bool {
	for offset := address - b.Base; size > 0; {
		n := min(size, 64-offset%64)
		if ^atomic.LoadUint64(&b.written[offset/64])>>(offset%64)&(1<<n-1) != 0 {
			return false
		}
		offset, size = offset+n, size-n
	}
	return true
}

// unwritten returns a bit for each of up to 64 bytes that nothing has written.
func (b *buffer) unwritten(address, size uint64) uint64 {
	offset := address - b.Base
	written := atomic.LoadUint64(&b.written[offset/64]) >> (offset % 64)
	if offset%64+size > 64 {
		written |= atomic.LoadUint64(&b.written[offset/64+1]) << (64 - offset%64)
	}
	missing := ^written & (1<<size - 1)
	if missing != 0 && (b.complete.Load() || b.mirrored() && !isZero(address-b.Shift, size, missing)) {
		return 0
	}
	return missing
}

// isZero reports whether some of the bytes are as they were allocated. If not, something has written them, even if the
// page tables have forgotten it, as they do when a page is swapped out.
//
//go:norace
func isZero(address, size, which uint64) bool {
	for i, c := range mem.Bytes(address, size) {
		if which>>i&1 != 0 && c != 0 {
			return false
		}
	}
	return true
}

func (b *buffer) markWritten(address, size uint64) {
	if size == b.Size {
		b.complete.Store(true)
		return
	}
	for offset := address - b.Base; size > 0; {
		n := min(size, 64-offset%64)
		if bits := (uint64(1)<<n - 1) << (offset % 64); atomic.LoadUint64(&b.written[offset/64])&bits != bits {
			atomic.OrUint64(&b.written[offset/64], bits)
		}
		offset, size = offset+n, size-n
	}
}

// bufferWith returns the buffer that holds all of some bytes, if it is tracked.
func (d *Detector) bufferWith(address, size uint64) *buffer {
	if region, ok := d.runtime.Region(address); ok && region.Holds(address, size) {
		if b := d.buffers.find(region.Base); b.tracked() {
			return b
		}
	}
	return nil
}

// checkCopy propagates initialization through a copy or a fill that is about to run. Copying uninitialized bytes within
// the device is no fault, and nor is downloading a buffer that is partly filled. Downloading nothing but such bytes is.
func (d *Detector) checkCopy(w *soft.Work) {
	if !d.enabled.uninitialized {
		return
	}
	c, fetchesNothing := &w.Copy, w.Kind == soft.CopyWork && w.Copy.Bytes() > 0
	var from *buffer
	for dst, src := range c.Runs {
		to := d.bufferWith(dst, c.Width)
		if w.Kind == soft.CopyWork {
			if from = d.bufferWith(src, c.Width); from != nil {
				from.noteHostAccesses(src, c.Width)
			}
		}
		region, _ := d.runtime.Region(dst)
		fetchesNothing = fetchesNothing && from != nil && d.buffers.find(region.Base) == nil
		if from == nil && to != nil {
			to.markWritten(dst, c.Width)
		}
		for done := uint64(0); from != nil && done < c.Width && (to != nil || fetchesNothing); done += 64 {
			n := min(64, c.Width-done)
			if from.unwritten(src+done, n) == 1<<n-1 {
				continue
			}
			if fetchesNothing = false; to != nil {
				to.markWritten(dst+done, n)
			}
		}
	}
	if fetchesNothing {
		d.sink.Report(report.Report{
			Kind:    report.Uninitialized,
			Message: fmt.Sprintf("nothing has written the bytes from offset %d of the %v", c.Src.Addr-from.Base, from.Region),
			Sides:   []report.Side{{Action: "read by " + w.String() + " to the host", Queue: d.queueOf(w)}},
			Fix:     fixUninitialized,
			Key:     w.String(),
		})
	}
}

const fixUninitialized = "write the memory before it is read; device memory and shared memory do not start as zeros"

func (d *Detector) queueOf(w *soft.Work) uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.accepted[w].stream.queue
}
