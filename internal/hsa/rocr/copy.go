//go:build linux

package rocr

import (
	"context"
	"slices"
	"sync"
	"unsafe"

	"github.com/doorbell/doorbell/internal/base/fifo"
	"github.com/doorbell/doorbell/internal/driver/rocr"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

const (
	// copyStep is the most that an engine is given at once, and so the most that Destroy waits for.
	copyStep = 256 << 20

	// prefixSize is how many bytes of a fill the host writes. The card makes the rest by doubling that.
	prefixSize = 64 << 10
)

// copyQueue implements hsa.CopyQueue with one goroutine. ROCr would take a transfer's dependencies, but its DMA
// engine would then poll them with every later copy of the process stuck behind, and the copy could not be cancelled.
type copyQueue struct {
	agent   *agent
	cancel  context.CancelFunc
	stopped sync.WaitGroup
	queued  chan struct{}

	mu      sync.Mutex
	pending fifo.Queue[hsa.Transfer]

	// These are the goroutine's.
	copied hsa.Signal
	prefix uint64 // host memory, allocated by the first fill
}

func (a *agent) NewCopyQueue(onError func(error)) (hsa.CopyQueue, error) {
	if err := a.ready(); err != nil {
		return nil, err
	}
	copied, err := a.runtime.NewSignal(0)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(alive)
	c := &copyQueue{agent: a, cancel: cancel, queued: make(chan struct{}, 1), copied: copied}
	a.runtime.copyQueues.add(c)
	c.stopped.Add(1)
	go func() {
		err := c.run(ctx)
		if ctx.Err() != nil {
			err = lost()
		}
		c.stopped.Done()
		if err != nil && onError != nil {
			onError(err)
		}
	}()
	return c, nil
}

func (c *copyQueue) Start(t hsa.Transfer) error {
	if t.Completion == nil || len(t.Pattern) > prefixSize {
		return hsa.Errorf(hsa.StatusInvalidArgument,
			"a transfer needs a completion signal, and a pattern of at most %d bytes", prefixSize)
	}
	t.Pattern, t.After = slices.Clone(t.Pattern), slices.Clone(t.After)
	c.mu.Lock()
	c.pending.Push(t)
	c.mu.Unlock()
	select {
	case c.queued <- struct{}{}:
	default:
	}
	return nil
}

func (c *copyQueue) Destroy() {
	r := c.agent.runtime
	if !r.copyQueues.take(c) {
		return
	}
	c.cancel()
	c.stopped.Wait()
	c.copied.Destroy()
	if c.prefix != 0 {
		_ = r.Free(c.prefix) // it is ours, so only a lost card refuses
	}
}

func (c *copyQueue) next() (t hsa.Transfer, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending.Len() == 0 {
		return t, false
	}
	return c.pending.Pop(), true
}

// run returns only with an error.
func (c *copyQueue) run(ctx context.Context) error {
	for {
		if t, ok := c.next(); ok {
			if err := c.execute(ctx, &t); err != nil {
				return err
			}
			continue
		}
		select {
		case <-c.queued:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *copyQueue) execute(ctx context.Context, t *hsa.Transfer) (err error) {
	for _, s := range t.After {
		if _, err := s.Sync(ctx, hsa.Equal, 0); err != nil {
			return err
		}
	}
	if len(t.Pattern) > 0 {
		err = c.fill(ctx, t.Dst, t.Pattern, t.Size)
	} else {
		err = c.copy(ctx, t.Dst, t.Src, t.Size)
	}
	if err == nil {
		t.Completion.Add(-1)
	}
	return err
}

// fill is made of copies, since hsa_amd_memory_fill blocks its thread and takes aligned words only.
func (c *copyQueue) fill(ctx context.Context, dst uint64, pattern []byte, size uint64) (err error) {
	if r := c.agent.runtime; c.prefix == 0 {
		if c.prefix, err = r.allocate(r.coherent, prefixSize); err != nil {
			return err
		}
		if err := r.AllowAccess(c.prefix, c.agent); err != nil {
			return err
		}
	}
	done := min(size, uint64(prefixSize-prefixSize%len(pattern)))
	for prefix := mem.Bytes(c.prefix, done); len(prefix) > 0; {
		prefix = prefix[copy(prefix, pattern):]
	}
	err = c.copy(ctx, dst, c.prefix, done)
	for ; done < size && err == nil; done *= 2 {
		err = c.copy(ctx, dst+done, dst, min(done, size-done))
	}
	return err
}

// copy never passes on an empty range, whose signal ROCr would not complete.
func (c *copyQueue) copy(ctx context.Context, dst, src, size uint64) error {
	to, from := c.agentsFor(dst, src)
	for done := uint64(0); done < size; done += copyStep {
		if err := ctx.Err(); err != nil {
			return err
		}
		c.copied.Store(1)
		err := invoke(rocr.AsyncCopy, uintptr(dst+done), to, uintptr(src+done), from, uintptr(min(size-done, copyStep)),
			0, 0, uintptr(c.copied.Handle()))
		if err != nil {
			return err
		}
		// An engine cannot be stopped, so only the loss of the card ends this wait.
		left, err := c.copied.Sync(alive, hsa.Less, 1)
		if err != nil {
			return err
		}
		if left < 0 {
			return hsa.Errorf(hsa.StatusError, "the copy of %d bytes from %#x to %#x failed", size, src, dst)
		}
	}
	return nil
}

// agentsFor returns the agents to name for a copy, which choose ROCr's engine. A CPU and a GPU get a DMA engine (SDMA),
// also between two host buffers. One GPU twice gets a blit kernel, which competes with the user's kernels and suits
// only its own memory. Two CPUs would get a new thread, using the GPU's addresses.
func (c *copyQueue) agentsFor(dst, src uint64) (to, from uintptr) {
	gpu := c.agent.handle
	if cpu, ok := c.hostOf(dst); ok {
		return cpu, gpu
	}
	if cpu, ok := c.hostOf(src); ok {
		return gpu, cpu
	}
	return gpu, gpu
}

// hostOf returns the CPU for an address, unless a GPU owns it. Memory that has no owner is locked host memory: where
// the driver locks through its SVM interface, ROCr keeps no record of it.
func (c *copyQueue) hostOf(addr uint64) (cpu uintptr, ok bool) {
	info, nodes := rocr.PointerInfo{Size: uint32(unsafe.Sizeof(rocr.PointerInfo{}))}, c.agent.runtime.nodes
	_ = invoke(rocr.PointerGetInfo, uintptr(addr), uintptr(unsafe.Pointer(&info)), 0, 0, 0) // then there is no owner
	for _, n := range nodes {
		if n.handle == info.Owner {
			return n.handle, n.info.Kind == hsa.CPU
		}
	}
	return nodes[0].handle, true
}
