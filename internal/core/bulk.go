package core

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/backend"
)

const (
	// Chunks shrink towards either end of a transfer, where the bus and the cores would wait for each other. Each is
	// about a bulkTaper-th of its distance from there.
	minBulkChunk = 256 << 10
	bulkChunk    = 2 << 20
	bulkTaper    = 6

	maxBulkWorkers = 12 // a core copies about a twelfth of what the bus carries
)

type direction bool

const (
	upload   direction = true
	download direction = false
)

// bulkCopier moves Go slices that are too large to stage whole. The caller's queue is in a hostCommand meanwhile, so
// the copier uses queues of its own. They never wait for anything but their own copies.
type bulkCopier struct {
	mu      sync.Mutex // one transfer at a time: it already fills the bus
	workers []*bulkWorker
}

// bulkWorker has two chunks of pinned memory, so that the CPU works on one while the device works on the other.
type bulkWorker struct {
	queue  *Queue
	pinned *allocation
}

// bulkCopy copies between host and the device memory at addr, and returns when it has all arrived.
func (d *Device) bulkCopy(dir direction, addr uint64, host []byte) error {
	c := &d.bulk
	c.mu.Lock()
	defer c.mu.Unlock()

	count := min(maxBulkWorkers, runtime.GOMAXPROCS(0), (len(host)+minBulkChunk-1)/minBulkChunk)
	for len(c.workers) < count {
		switch w, err := d.newBulkWorker(); {
		case err == nil:
			c.workers = append(c.workers, w)
		case len(c.workers) == 0:
			return notStartedError{err}
		default:
			count = len(c.workers)
		}
	}

	var (
		claiming sync.Mutex
		claimed  int
		wg       sync.WaitGroup
	)
	next := func() (uint64, []byte) {
		claiming.Lock()
		defer claiming.Unlock()
		start, left := claimed, len(host)-claimed
		size := min(start, left) / bulkTaper / minBulkChunk * minBulkChunk
		claimed += min(max(size, minBulkChunk), bulkChunk, left)
		return addr + uint64(start), host[start:claimed]
	}
	errs := make([]error, count)
	for i, w := range c.workers[:count] {
		wg.Go(func() { errs[i] = w.run(dir, next) })
	}
	wg.Wait()
	c.workers = slices.DeleteFunc(c.workers, (*bulkWorker).closeIfFailed)
	return cmp.Or(errs...)
}

// notStartedError is the error of a transfer that moved nothing, and so need not fail its queue.
type notStartedError struct{ error }

func (e notStartedError) Unwrap() error { return e.error }

func (d *Device) newBulkWorker() (*bulkWorker, error) {
	pinned, err := d.allocate(backend.HostMemory, 2*bulkChunk)
	if err != nil {
		return nil, err
	}
	q, err := d.internalQueue()
	if err != nil {
		pinned.close()
		return nil, err
	}
	return &bulkWorker{q, pinned}, nil
}

// closeIfFailed retires a worker whose queue has failed. The transfer returns that error, so Device.Sync need not.
func (w *bulkWorker) closeIfFailed() bool {
	if w.queue.report(w.queue.failed()) == nil {
		return false
	}
	w.queue.Close()
	w.pinned.close()
	return true
}

// run copies the chunks that next hands out, until one is empty.
func (w *bulkWorker) run(dir direction, next func() (addr uint64, host []byte)) error {
	var inFlight [2]struct {
		host []byte
		end  position
	}
	// After an error the other chunk may be on its way, and only the transfer keeps the buffer alive.
	defer func() { _ = w.queue.await(context.Background(), max(inFlight[0].end, inFlight[1].end)) }()
	for i := 0; ; i ^= 1 {
		f := &inFlight[i]
		pinnedAddr, pinned := w.pinned.mem.Addr+uint64(i*bulkChunk), w.pinned.mem.Host[i*bulkChunk:]
		err := w.queue.await(context.Background(), f.end)
		if err == nil && dir == download {
			err = w.queue.dev.hostCopy(f.host, pinned)
		}
		if err != nil {
			return err
		}

		var addr uint64
		switch addr, f.host = next(); {
		case len(f.host) == 0 && len(inFlight[i^1].host) == 0:
			return nil
		case len(f.host) == 0:
		case dir == download:
			f.end, err = w.start(pinnedAddr, addr, len(f.host))
		default:
			if err = w.queue.dev.hostCopy(pinned, f.host); err == nil {
				f.end, err = w.start(addr, pinnedAddr, len(f.host))
			}
		}
		if err != nil {
			return err
		}
	}
}

func (w *bulkWorker) start(dst, src uint64, size int) (position, error) {
	b := newBatch()
	defer b.recycle()
	b.copy(dst, src, uint64(size))
	b.endWithMarker()
	return w.queue.enqueue(context.Background(), b)
}
