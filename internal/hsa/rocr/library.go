//go:build linux

// Package rocr is hsa.Runtime on AMD's ROCr library, which it loads at run time, with no cgo.
//
// Three facts about ROCr shape it. Its waits block a thread, so waiters here sleep until its one event thread calls
// back (signal.go). Its copy engines are shared and run in order, so a transfer is held in Go until it can run
// (mover.go). And it aborts the process on a fault unless a handler claims it, which it lets happen once (fault.go).
//
// The package has been read against ROCr's source and tested on Doorbell's own library. It has not run on a card.
package rocr

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/doorbell/doorbell/internal/driver/dylib"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// entry is a function of the library.
type entry struct{ *dylib.Function }

var entries dylib.Table

func declare(symbol string) *entry { return &entry{entries.Declare(symbol)} }

// All of these are in ROCm 5.2 and later.
var (
	hsaInit              = declare("hsa_init")
	statusString         = declare("hsa_status_string")
	systemGetInfo        = declare("hsa_system_get_info")
	registerEventHandler = declare("hsa_amd_register_system_event_handler")

	iterateAgents = declare("hsa_iterate_agents")
	agentGetInfo  = declare("hsa_agent_get_info")
	iterateISAs   = declare("hsa_agent_iterate_isas")
	isaGetInfo    = declare("hsa_isa_get_info_alt")

	iteratePools     = declare("hsa_amd_agent_iterate_memory_pools")
	poolGetInfo      = declare("hsa_amd_memory_pool_get_info")
	agentPoolGetInfo = declare("hsa_amd_agent_memory_pool_get_info")
	poolAllocate     = declare("hsa_amd_memory_pool_allocate")
	poolFree         = declare("hsa_amd_memory_pool_free")
	allowAccess      = declare("hsa_amd_agents_allow_access")
	lockToPool       = declare("hsa_amd_memory_lock_to_pool")
	memoryUnlock     = declare("hsa_amd_memory_unlock")
	pointerGetInfo   = declare("hsa_amd_pointer_info")
	asyncCopy        = declare("hsa_amd_memory_async_copy")

	signalCreate   = declare("hsa_signal_create")
	signalDestroy  = declare("hsa_signal_destroy")
	signalLoad     = declare("hsa_signal_load_scacquire")
	signalStore    = declare("hsa_signal_store_screlease")
	signalAdd      = declare("hsa_signal_add_scacq_screl")
	signalAnd      = declare("hsa_signal_and_scacq_screl")
	signalOr       = declare("hsa_signal_or_scacq_screl")
	signalXor      = declare("hsa_signal_xor_scacq_screl")
	signalExchange = declare("hsa_signal_exchange_scacq_screl")
	signalCAS      = declare("hsa_signal_cas_scacq_screl")
	asyncHandler   = declare("hsa_amd_signal_async_handler")

	queueCreate     = declare("hsa_queue_create")
	queueInactivate = declare("hsa_queue_inactivate")
	enableProfiling = declare("hsa_amd_profiling_set_profiler_enabled")
	dispatchTime    = declare("hsa_amd_profiling_get_dispatch_time")

	readerCreate      = declare("hsa_code_object_reader_create_from_memory")
	readerDestroy     = declare("hsa_code_object_reader_destroy")
	executableCreate  = declare("hsa_executable_create_alt")
	executableLoad    = declare("hsa_executable_load_agent_code_object")
	executableFreeze  = declare("hsa_executable_freeze")
	executableDestroy = declare("hsa_executable_destroy")
	symbolByName      = declare("hsa_executable_get_symbol_by_name")
	symbolGetInfo     = declare("hsa_executable_symbol_get_info")
)

// call calls a function that returns a status, by the rules of [dylib.Function.Call]. HSA's handles are structs of one
// word, which travel as that word does.
//
//go:uintptrescapes
func (e *entry) call(args ...uintptr) error {
	if status := hsa.Status(e.Call(args...)); status != hsa.StatusSuccess {
		return hsa.Errorf(status, "%s: %s", e.Symbol, describe(status))
	}
	return nil
}

var argumentLists = sync.Pool{New: func() any { return new([3]uintptr) }}

// value calls a function of up to three numbers, and does not allocate.
func (e *entry) value(a uintptr, b, c int64) int64 {
	args := argumentLists.Get().(*[3]uintptr)
	defer argumentLists.Put(args)
	*args = [3]uintptr{a, uintptr(b), uintptr(c)}
	return int64(e.Call(args[:]...))
}

// out calls a function whose last parameter points to its result.
//
//go:uintptrescapes
func out[T any](e *entry, args ...uintptr) (T, error) {
	result := new(T)
	var pinner runtime.Pinner // which also keeps it off the stack, since a stack may move
	pinner.Pin(result)
	defer pinner.Unpin()
	err := e.call(append(args, uintptr(unsafe.Pointer(result)))...)
	return *result, err
}

func describe(status hsa.Status) string {
	text := new(uint64)
	statusString.Call(uintptr(status), uintptr(unsafe.Pointer(text)))
	if *text == 0 {
		return "unknown status"
	}
	return goString(*text)
}

// goString copies the C string at addr.
func goString(addr uint64) string { return dylib.GoString(mem.At[byte](addr)) }

// A registry turns Go values into numbers that the library can hand to a callback. A number is never reused, so a
// late callback finds nothing.
type registry[T any] struct {
	mu    sync.Mutex
	last  uintptr
	items map[uintptr]T
}

func (r *registry[T]) add(item T) uintptr {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.items == nil {
		r.items = map[uintptr]T{}
	}
	r.last++
	r.items[r.last] = item
	return r.last
}

// get returns the zero value for a number that was removed.
func (r *registry[T]) get(id uintptr) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.items[id]
}

func (r *registry[T]) remove(id uintptr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.items, id)
}

var (
	listings registry[*[]uintptr]

	onListed = dylib.Callback(func(handle, id uintptr) uintptr {
		found := listings.get(id)
		*found = append(*found, handle)
		return uintptr(hsa.StatusSuccess)
	})
)

// list returns the handles that one of the library's iterators visits.
func list(iterate *entry, args ...uintptr) ([]uintptr, error) {
	var found []uintptr
	id := listings.add(&found)
	defer listings.remove(id)
	err := iterate.call(append(args, onListed(), id)...)
	return found, err
}
