package amdgpu

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/service"
	"github.com/doorbell/doorbell/internal/service/hostcall"
)

// Kernels from hipcc find the host's services through three hidden arguments. The heap is the device's, as in HIP, so
// that one program may free what another has allocated. The two buffers are a queue's: only one dispatch uses them at a
// time, and what an aborted one leaves in them ends with its queue.
const (
	hiddenHostcall    = "hidden_hostcall_buffer"
	hiddenHeap        = "hidden_heap_v1"
	hiddenPrintBuffer = "hidden_printf_buffer"
)

// services is a device's part of them.
type services struct {
	console backend.Console
	running sync.WaitGroup // the goroutines that serve queues
	blocks  service.Blocks

	mu    sync.Mutex
	users int    // the programs that make hostcalls; the heap and the blocks go with the last
	heap  uint64 // zero until one needs it
}

func (d *device) PrintTo(console backend.Console) { d.services.console = console }

func (d *device) print(text []byte, isError bool) {
	if d.services.console != nil {
		d.services.console(text, isError)
	}
}

// trust keeps the race detector out of memory that waves share by a protocol of the device library's.
func (d *device) trust(addr uint64) {
	if d.detector != nil {
		d.detector.Trust(addr)
	}
}

// programServices is what a program's kernels may be given.
type programServices struct {
	hostcalls bool
	heap      uint64
	formats   hostcall.Formats
}

func (p *program) openServices(ctx context.Context, module *image.Module) (offered programServices, err error) {
	offered.formats = hostcall.ParseFormats(module.PrintfFormats)
	declares := func(kind string) bool {
		return slices.ContainsFunc(module.Kernels, func(k image.Kernel) bool { return pointerOffset(&k, kind) >= 0 })
	}
	// Host and waves update the stacks of packets together, which takes a bus with atomics.
	if declares(hiddenHostcall) && p.device.info.HostAtomics && mayInterrupt(module) {
		offered.hostcalls, p.callsHost = true, true
		offered.heap, err = p.device.joinHeap(ctx, declares(hiddenHeap))
	}
	return offered, err
}

// interrupts are the encodings of s_sendmsg MSG_INTERRUPT, before gfx11 and since.
var interrupts = [...][]byte{{0x01, 0x00, 0x90, 0xbf}, {0x01, 0x00, 0xb6, 0xbf}}

// mayInterrupt reports whether a module may have the instruction that ends every hostcall. The hidden argument alone
// proves nothing: a kernel has it whenever the compiler cannot see all that it calls.
func mayInterrupt(module *image.Module) bool {
	for _, segment := range module.Segments {
		for _, encoding := range interrupts {
			if segment.Executable && bytes.Contains(segment.Data, encoding) {
				return true
			}
		}
	}
	return false
}

// pointerOffset returns where a hidden pointer goes, or -1 if the kernel has none of that kind.
func pointerOffset(k *image.Kernel, kind string) int {
	for _, arg := range k.Hidden {
		if arg.Kind == kind && arg.Size == 8 {
			return arg.Offset
		}
	}
	return -1
}

// kernelServices says where a kernel's hidden arguments for services go. An offset is -1 for one that stays null.
type kernelServices struct {
	programServices
	hostcallBuffer, heapPointer, printBuffer int
}

func (p programServices) forKernel(k *image.Kernel) *kernelServices {
	s := &kernelServices{p, -1, -1, -1}
	if p.hostcalls {
		s.hostcallBuffer, s.heapPointer = pointerOffset(k, hiddenHostcall), pointerOffset(k, hiddenHeap)
	}
	if p.formats != nil {
		s.printBuffer = pointerOffset(k, hiddenPrintBuffer)
	}
	if max(s.hostcallBuffer, s.heapPointer, s.printBuffer) < 0 {
		return nil
	}
	return s
}

// writeServices adds the pointers to services to a launch's arguments.
func (q *queue) writeServices(args []byte, k *kernel, l *backend.Launch) error {
	s := k.services
	if s.heapPointer >= 0 {
		binary.LittleEndian.PutUint64(args[s.heapPointer:], s.heap)
	}
	if s.hostcallBuffer >= 0 {
		addr, err := q.hostcallBuffer(k.residentWaves(l))
		if err != nil {
			return err
		}
		binary.LittleEndian.PutUint64(args[s.hostcallBuffer:], addr)
	}
	if s.printBuffer >= 0 {
		if err := q.openPrintBuffer(); err != nil {
			return err
		}
		binary.LittleEndian.PutUint64(args[s.printBuffer:], q.printBuffer.Addr)
	}
	return nil
}

// closeServices follows the end of the queue's work. It does not wait for a write to the console.
func (q *queue) closeServices() {
	if q.listener != nil {
		q.listener.stop()
	}
	if b := q.printBuffer; b != nil {
		q.device.services.running.Go(func() {
			b.readers.Wait()
			q.device.Free(b.Memory)
		})
	}
}

// joinHeap counts a user, even if it fails, and returns the heap's address. Code of version 4 has a heap of its own.
func (d *device) joinHeap(ctx context.Context, needed bool) (heap uint64, err error) {
	s := &d.services
	s.mu.Lock()
	s.users++
	heap = s.heap
	s.mu.Unlock()
	if heap != 0 || !needed {
		return heap, nil
	}
	if heap, err = d.newHeap(ctx); err != nil { // It waits for the device, so it cannot hold the lock.
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.heap == 0 {
		s.heap = heap
	} else {
		_ = d.runtime.Free(heap)
	}
	return s.heap, nil
}

func (d *device) leaveHeap() {
	s := &d.services
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users--; s.users > 0 {
		return
	}
	if s.blocks.FreeAll(); s.heap != 0 {
		_ = d.runtime.Free(s.heap)
		s.heap = 0
	}
}

func (d *device) newHeap(ctx context.Context) (uint64, error) {
	heap, err := d.Alloc(backend.DeviceMemory, hostcall.HeapSize)
	if err != nil {
		return 0, err
	}
	if err := d.clear(ctx, heap); err != nil {
		d.Free(heap)
		return 0, err
	}
	d.trust(heap.Addr)
	return heap.Addr, nil
}

// clear fills memory with zeros, and waits for that.
func (d *device) clear(ctx context.Context, m backend.Memory) error {
	const end = 1
	if m.Host != nil {
		clear(m.Host)
		return nil
	}
	q, err := d.NewQueue()
	if err != nil {
		return err
	}
	defer q.Close()
	if err := q.Fill(m.Addr, make([]byte, 4), m.Size/4); err != nil {
		return err
	}
	if err := q.Marker(end, false); err != nil {
		return err
	}
	q.Await(ctx, end)
	if reached, err := q.Progress(); reached != end {
		return cmp.Or(err, ctx.Err())
	}
	if d.detector != nil {
		d.detector.Forget(m.Addr, m.Size)
	}
	return nil
}
