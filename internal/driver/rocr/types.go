//go:build linux

package rocr

import "structs"

// Attributes of the get_info functions, and two values of PoolSegment. A test holds this file to AMD's headers.
const (
	SystemTimestampFrequency = 3
	SystemBuildVersion       = 0x200

	AgentName               = 0
	AgentProfile            = 4
	AgentWavefrontSize      = 6
	AgentWorkgroupMaxDim    = 7
	AgentWorkgroupMaxSize   = 8
	AgentGridMaxDim         = 9
	AgentQueueMinSize       = 13
	AgentQueueMaxSize       = 14
	AgentNode               = 16
	AgentDevice             = 17
	AgentComputeUnitCount   = 0xA002
	AgentMaxClockFrequency  = 0xA003
	AgentProductName        = 0xA009
	AgentMaxWavesPerCU      = 0xA00A
	AgentSIMDsPerCU         = 0xA00B
	AgentTimestampFrequency = 0xA016

	ISANameLength = 0
	ISAName       = 1

	PoolSegment      = 0
	PoolGlobalFlags  = 1
	PoolSize         = 2
	PoolAllocAllowed = 5

	AgentPoolLinkHops = 1
	AgentPoolLinkInfo = 2

	SymbolType            = 0
	SymbolVariableSize    = 9
	SymbolVariableAddress = 21
	SymbolKernelObject    = 22

	SegmentGlobal = 0
	SegmentGroup  = 3
)

// LinkInfo is hsa_amd_memory_pool_link_info_t.
type LinkInfo struct {
	_        structs.HostLayout
	_        [17]byte
	Atomic64 bool
	_        [10]byte
}

// The types of a SystemEvent.
const (
	EventMemoryFault       = 0
	EventHardwareException = 1
)

// SystemEvent is hsa_amd_event_t, with the fields of a memory fault.
type SystemEvent struct {
	_       structs.HostLayout
	Type    uint32
	Agent   uint64
	Address uint64
	Reasons uint32
}

// PointerInfo is the beginning of hsa_amd_pointer_info_t.
type PointerInfo struct {
	_     structs.HostLayout
	Size  uint32 // of this struct
	_     [9]uint32
	Owner uintptr
}
