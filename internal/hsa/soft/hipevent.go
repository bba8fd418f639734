package soft

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// HIP keeps an interprocess event in a file of its own in /dev/shm, and tells the runtime only by locking the slots in
// it. Recording the event sets a slot, which a kernel of the recorder's clears, and a wait polls that slot. So HIP
// would wait for ever for a recorder that has died, and leave the file. The runtime follows these files to prevent
// both.

// hipEventFile is what such a file holds.
type hipEventFile struct {
	Owners int32 // the times it has been opened and not closed
	_      [4]int32
	Slots  [32]uint32
}

const (
	hipEventSlotsOffset = 20
	hipEventSlotsSize   = 128

	// HIP's kernels that clear a slot and wait for one. The slot is their first argument.
	hipRecordKernel = "__amd_rocclr_streamOpsWrite"
	hipWaitKernel   = "__amd_rocclr_streamOpsWait"

	// EventGrace is how long an event must look abandoned, since HIP sets a slot before it launches the kernel.
	EventGrace = 250 * time.Millisecond
)

// ErrEventAbandoned is why an interprocess event of HIP's will never complete.
var ErrEventAbandoned = errors.New("the process that recorded the event has ended before the event completed")

type hipEvents struct {
	count atomic.Int32
	mu    sync.Mutex
	byPin map[uint64]*hipEvent
}

// hipEvent is one file, however often the process has opened it.
type hipEvent struct {
	file *os.File
	pins []uint64
}

func (e *hipEvent) lock() *mem.File { return &mem.File{FD: int(e.file.Fd())} }

// attach follows the event whose slots are being locked, if that is what the range is.
func (t *hipEvents) attach(addr, size uint64) {
	if size != hipEventSlotsSize || addr%page != hipEventSlotsOffset {
		return
	}
	maps, _ := os.ReadFile("/proc/self/maps")
	found := regexp.MustCompile(fmt.Sprintf(`(?m)^%x-.* (/dev/shm/hip_\w+)$`, addr-hipEventSlotsOffset)).FindSubmatch(maps)
	if found == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.open(string(found[1]))
	if e == nil || t.byPin[addr] != nil {
		return
	}
	_ = e.lock().Announce() // each time, since HIP has just closed a descriptor of the file
	e.pins, t.byPin[addr] = append(e.pins, addr), e
	t.count.Add(1)
}

func (t *hipEvents) open(path string) *hipEvent {
	for _, e := range t.byPin {
		if e.file.Name() == path {
			return e
		}
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	_ = file.Chmod(0o600) // HIP leaves it to the umask.
	return &hipEvent{file: file}
}

// detach undoes attach. The last process to have an event removes it.
func (t *hipEvents) detach(addr uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.byPin[addr]
	if e == nil {
		return
	}
	delete(t.byPin, addr)
	t.count.Add(-1)
	if e.pins = slices.DeleteFunc(e.pins, func(pin uint64) bool { return pin == addr }); len(e.pins) == 0 {
		e.removeIfLast()
		e.file.Close()
	}
}

func (e *hipEvent) removeIfLast() {
	_ = e.lock().Withdraw() // first, or two that leave at once would each leave it to the other
	if !e.lock().Alone() {
		return
	}
	_ = os.Remove(e.file.Name())
	// HIP 6 takes the name from an empty temporary file, which it never removes.
	if random, ok := strings.CutPrefix(e.file.Name(), "/dev/shm/hip_event"); ok {
		_ = os.Remove("/tmp/event" + random)
	}
}

// LeaveEvents is for a process that ends with interprocess events of HIP's that it has not destroyed. One that no other
// process has opened yet stays, for one that is about to.
func (r *Runtime) LeaveEvents() { r.hipEvents.close() }

func (t *hipEvents) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.byPin {
		if int(e.read().Owners) > len(e.pins) {
			e.removeIfLast()
		}
		e.file.Close()
	}
	clear(t.byPin)
	t.count.Store(0)
}

func (e *hipEvent) read() (state hipEventFile) {
	_ = binary.Read(io.NewSectionReader(e.file, 0, page), binary.NativeEndian, &state)
	return state
}

// look says whether a slot is set, and whether nobody is left to clear it.
func (e *hipEvent) look(r *Runtime, slot int, state *hipEventFile) (pending, abandoned bool) {
	if state.Slots[slot] == 0 {
		return false, false
	}
	recordsIt := func(pin uint64) bool { return r.hasQueued(hipRecordKernel, pin+r.lockShift+4*uint64(slot)) }
	return true, int(state.Owners) > len(e.pins) && e.lock().Alone() && !slices.ContainsFunc(e.pins, recordsIt)
}

// HasEvents reports whether the process has interprocess events of HIP's.
func (r *Runtime) HasEvents() bool { return r.hipEvents.count.Load() > 0 }

// EventsAbandoned reports whether some of those are pending, and none of these can complete.
func (r *Runtime) EventsAbandoned() (some bool) {
	t := &r.hipEvents
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.byPin {
		state := e.read()
		for slot := range state.Slots {
			pending, abandoned := e.look(r, slot, &state)
			if pending && !abandoned {
				return false
			}
			some = some || abandoned
		}
	}
	return some
}

// awaitEvent returns once the kernel with these arguments, if it is HIP's wait for an event, would not have to spin.
func (r *Runtime) awaitEvent(ctx context.Context, kernel string, kernarg uint64, onWait func()) error {
	if !strings.HasPrefix(kernel, hipWaitKernel) {
		return nil
	}
	t, addr := &r.hipEvents, r.firstArgument(kernarg)-r.lockShift
	pin := addr&^(page-1) + hipEventSlotsOffset
	look := func() (pending, abandoned bool) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if e := t.byPin[pin]; e != nil && addr-pin < hipEventSlotsSize {
			return e.look(r, int(addr-pin)/4, new(e.read()))
		}
		return false, false
	}
	for hopeful := time.Now(); ctx.Err() == nil; time.Sleep(pollPeriod) {
		switch pending, abandoned := look(); {
		case !pending:
			return nil
		case !abandoned:
			hopeful = time.Now()
		case time.Since(hopeful) > EventGrace:
			return ErrEventAbandoned
		}
		onWait()
	}
	return ctx.Err()
}

func (r *Runtime) firstArgument(kernarg uint64) uint64 {
	var argument [8]byte
	r.Read(argument[:], kernarg)
	return binary.LittleEndian.Uint64(argument[:])
}

// hasQueued reports whether a launch of a kernel with that first argument may be unfinished. HIP's packets run one
// after another, so that is one in a ring, or the last that was taken from it, whose slot has lost only its header.
func (r *Runtime) hasQueued(kernel string, argument uint64) (found bool) {
	r.queues.each(func(q *Queue) {
		if !q.built.Load() {
			return
		}
		abi := q.ring.ABI()
		first := max(abi.ReadIndex.Load(), 1) - 1
		for i := first; i < min(abi.WriteIndex.Load(), first+uint64(abi.Size)); i++ {
			var p hsa.Packet
			q.ring.Inspect(i, &p)
			if k := q.Kernel(p.Dispatch().KernelObject); k != nil && strings.HasPrefix(k.Name, kernel) {
				found = found || r.firstArgument(p.Dispatch().Kernarg) == argument
			}
		}
	})
	return found
}
