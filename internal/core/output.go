package core

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/core/args"
	"github.com/doorbell/doorbell/internal/image/printf"
)

// How often the output of printf in running kernels is polled: while they print, and once they have gone quiet.
const (
	busyOutputPeriod = 500 * time.Microsecond
	idleOutputPeriod = 20 * time.Millisecond
)

// output passes on what a device's kernels print. It does nothing unless a program that can print is loaded.
type output struct {
	active atomic.Bool // there are rings

	mu      sync.Mutex
	rings   []*printf.Ring
	polling bool
}

// openOutput gives the program a ring to print to, if it has use for one.
func (p *Program) openOutput(ctx context.Context) error {
	d := p.dev
	var pointer, mem backend.Memory
	err := p.withBackend(func() (err error) {
		for _, symbol := range printf.Symbols {
			if pointer, err = p.be.Global(symbol); !errors.Is(err, backend.ErrNotFound) {
				break
			}
		}
		if err != nil || pointer.Size != args.PointerSize {
			return cmp.Or(err, backend.ErrNotFound)
		}
		if mem, err = d.be.Alloc(backend.HostMemory, printf.Words*args.SizeOf[uint64]()); err != nil {
			return err
		}
		for _, o := range d.observers {
			o.trusted(mem)
		}
		ring := printf.NewRing(args.Elements[atomic.Uint64](mem.Host, printf.Words))
		d.addRing(ring)
		p.closeOutput = func() {
			d.stopRings(func(r *printf.Ring) bool { return r == ring })
			d.free(mem)
		}
		return nil
	})
	if errors.Is(err, backend.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	q, err := d.internalQueue()
	if err != nil {
		return err
	}
	defer q.Close()
	global := &Buffer{owner: &p.resource, len: 1, addr: pointer.Addr, size: pointer.Size, mapped: pointer.Host}
	if err := Write(ctx, q, global, []uint64{mem.Addr}); err != nil {
		return err
	}
	return q.Sync(ctx)
}

func (d *Device) addRing(r *printf.Ring) {
	o := &d.output
	o.mu.Lock()
	defer o.mu.Unlock()
	o.rings = append(o.rings, r)
	o.active.Store(true)
	if !o.polling {
		o.polling = true
		go d.pollOutput()
	}
}

// withRings runs f while the rings stay mapped and nobody else reads them.
func (d *Device) withRings(f func(o *output)) {
	o := &d.output
	o.mu.Lock()
	defer o.mu.Unlock()
	if d.acquireBackend() {
		defer d.releaseBackend()
		f(o)
	}
}

// flushOutput writes the printf output of all kernels that have finished. No queue may be locked, since writing can
// block.
func (d *Device) flushOutput() {
	if !d.output.active.Load() {
		return
	}
	d.withRings(func(o *output) {
		for _, r := range o.rings {
			r.Flush(os.Stdout, os.Stderr)
		}
	})
}

// print is the back end's console.
func (d *Device) print(text []byte, isError bool) {
	d.withRings(func(o *output) {
		for _, r := range o.rings {
			r.Flush(os.Stdout, os.Stderr)
		}
		to := os.Stdout
		if isError {
			to = os.Stderr
		}
		_, _ = to.Write(text) // dropped, as C's printf drops it
	})
}

// stopRings reads some rings for the last time.
func (d *Device) stopRings(which func(*printf.Ring) bool) {
	d.withRings(func(o *output) {
		for _, r := range o.rings {
			if which(r) {
				r.Flush(os.Stdout, os.Stderr)
				r.Stop()
			}
		}
		o.rings = slices.DeleteFunc(o.rings, which)
		o.active.Store(len(o.rings) > 0)
	})
}

func (d *Device) stopOutput() { d.stopRings(func(*printf.Ring) bool { return true }) }

// pollOutput drains the rings for kernels that are still printing. It outlasts d.ctx, since destructors may print.
func (d *Device) pollOutput() {
	for period, more := busyOutputPeriod, true; more; {
		time.Sleep(period)
		if period == idleOutputPeriod {
			d.poll()
		}
		idle := d.active.idle() // before the poll, which then sees all that earlier work printed
		period, more = min(2*period, idleOutputPeriod), false
		d.withRings(func(o *output) {
			for _, r := range o.rings {
				if r.Poll(os.Stdout, os.Stderr) {
					period, idle = busyOutputPeriod, nil
				}
			}
			more = len(o.rings) > 0
			o.polling = more
		})
		if more && idle != nil {
			select {
			case <-idle:
			case <-d.backendIdle:
				return
			}
		}
	}
}
