//go:build linux

// Package rocr is AMD's HSA runtime library (ROCr), as its headers declare it: functions, attributes and structs, with
// no policy. Bind [Functions] to the library named [Library], and then call each by the rules of [dylib.Function.Call].
// Status codes and the layouts of packets, queues and signals are HSA's own, and are in package hsa.
package rocr

import (
	"unsafe"

	"github.com/doorbell/doorbell/internal/driver/dylib"
)

// Library is the name that programs link against.
const Library = "libhsa-runtime64.so.1"

// Functions lists all that follow.
var Functions dylib.Table

// The library's functions, all in ROCm 5.2 and later. A handle is a struct of one word, and is passed as that word.
var (
	Init                 = Functions.Declare("hsa_init")
	StatusString         = Functions.Declare("hsa_status_string")
	SystemGetInfo        = Functions.Declare("hsa_system_get_info")
	RegisterEventHandler = Functions.Declare("hsa_amd_register_system_event_handler")

	IterateAgents = Functions.Declare("hsa_iterate_agents")
	AgentGetInfo  = Functions.Declare("hsa_agent_get_info")
	IterateISAs   = Functions.Declare("hsa_agent_iterate_isas")
	ISAGetInfo    = Functions.Declare("hsa_isa_get_info_alt")

	IteratePools     = Functions.Declare("hsa_amd_agent_iterate_memory_pools")
	PoolGetInfo      = Functions.Declare("hsa_amd_memory_pool_get_info")
	AgentPoolGetInfo = Functions.Declare("hsa_amd_agent_memory_pool_get_info")
	PoolAllocate     = Functions.Declare("hsa_amd_memory_pool_allocate")
	PoolFree         = Functions.Declare("hsa_amd_memory_pool_free")
	AllowAccess      = Functions.Declare("hsa_amd_agents_allow_access")
	LockToPool       = Functions.Declare("hsa_amd_memory_lock_to_pool")
	MemoryUnlock     = Functions.Declare("hsa_amd_memory_unlock")
	PointerGetInfo   = Functions.Declare("hsa_amd_pointer_info")
	AsyncCopy        = Functions.Declare("hsa_amd_memory_async_copy")

	SignalCreate  = Functions.Declare("hsa_signal_create")
	SignalDestroy = Functions.Declare("hsa_signal_destroy")
	SignalLoad    = Functions.Declare("hsa_signal_load_scacquire")
	SignalStore   = Functions.Declare("hsa_signal_store_screlease")
	SignalAdd     = Functions.Declare("hsa_signal_add_scacq_screl")
	SignalCAS     = Functions.Declare("hsa_signal_cas_scacq_screl")
	AsyncHandler  = Functions.Declare("hsa_amd_signal_async_handler")

	QueueCreate     = Functions.Declare("hsa_queue_create")
	QueueInactivate = Functions.Declare("hsa_queue_inactivate")
	EnableProfiling = Functions.Declare("hsa_amd_profiling_set_profiler_enabled")
	DispatchTime    = Functions.Declare("hsa_amd_profiling_get_dispatch_time")

	ReaderCreate      = Functions.Declare("hsa_code_object_reader_create_from_memory")
	ReaderDestroy     = Functions.Declare("hsa_code_object_reader_destroy")
	ExecutableCreate  = Functions.Declare("hsa_executable_create_alt")
	ExecutableLoad    = Functions.Declare("hsa_executable_load_agent_code_object")
	ExecutableFreeze  = Functions.Declare("hsa_executable_freeze")
	ExecutableDestroy = Functions.Declare("hsa_executable_destroy")
	SymbolByName      = Functions.Declare("hsa_executable_get_symbol_by_name")
	SymbolGetInfo     = Functions.Declare("hsa_executable_symbol_get_info")
)

// Describe returns the library's own explanation of a status.
func Describe(status uint32) string {
	var text *byte
	if StatusString.Call(uintptr(status), uintptr(unsafe.Pointer(&text))); text == nil {
		return "unknown status"
	}
	return dylib.GoString(text)
}
