//go:build linux

package rocr

import (
	"fmt"
	"strings"
	"testing"
	"unsafe"

	"github.com/doorbell/doorbell/internal/test/testenv"
)

// AgentTimestampFrequency and EventHardwareException are newer than Debian's headers.
var facts = map[string]uintptr{
	"HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY": SystemTimestampFrequency,
	"HSA_AMD_SYSTEM_INFO_BUILD_VERSION":   SystemBuildVersion,

	"HSA_AGENT_INFO_NAME":                    AgentName,
	"HSA_AGENT_INFO_PROFILE":                 AgentProfile,
	"HSA_AGENT_INFO_WAVEFRONT_SIZE":          AgentWavefrontSize,
	"HSA_AGENT_INFO_WORKGROUP_MAX_DIM":       AgentWorkgroupMaxDim,
	"HSA_AGENT_INFO_WORKGROUP_MAX_SIZE":      AgentWorkgroupMaxSize,
	"HSA_AGENT_INFO_GRID_MAX_DIM":            AgentGridMaxDim,
	"HSA_AGENT_INFO_QUEUE_MIN_SIZE":          AgentQueueMinSize,
	"HSA_AGENT_INFO_QUEUE_MAX_SIZE":          AgentQueueMaxSize,
	"HSA_AGENT_INFO_NODE":                    AgentNode,
	"HSA_AGENT_INFO_DEVICE":                  AgentDevice,
	"HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT":  AgentComputeUnitCount,
	"HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY": AgentMaxClockFrequency,
	"HSA_AMD_AGENT_INFO_PRODUCT_NAME":        AgentProductName,
	"HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU":    AgentMaxWavesPerCU,
	"HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU":    AgentSIMDsPerCU,

	"HSA_ISA_INFO_NAME_LENGTH": ISANameLength,
	"HSA_ISA_INFO_NAME":        ISAName,

	"HSA_AMD_MEMORY_POOL_INFO_SEGMENT":               PoolSegment,
	"HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS":          PoolGlobalFlags,
	"HSA_AMD_MEMORY_POOL_INFO_SIZE":                  PoolSize,
	"HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED": PoolAllocAllowed,
	"HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS":   AgentPoolLinkHops,
	"HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO":       AgentPoolLinkInfo,
	"HSA_AMD_SEGMENT_GLOBAL":                         SegmentGlobal,
	"HSA_AMD_SEGMENT_GROUP":                          SegmentGroup,

	"HSA_EXECUTABLE_SYMBOL_INFO_TYPE":             SymbolType,
	"HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE":    SymbolVariableSize,
	"HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS": SymbolVariableAddress,
	"HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT":    SymbolKernelObject,

	"HSA_AMD_GPU_MEMORY_FAULT_EVENT":                            EventMemoryFault,
	"offsetof(hsa_amd_event_t, memory_fault.virtual_address)":   unsafe.Offsetof(SystemEvent{}.Address),
	"offsetof(hsa_amd_event_t, memory_fault.fault_reason_mask)": unsafe.Offsetof(SystemEvent{}.Reasons),

	"offsetof(hsa_amd_pointer_info_t, agentOwner)": unsafe.Offsetof(PointerInfo{}.Owner),

	"sizeof(hsa_amd_memory_pool_link_info_t)":                         unsafe.Sizeof(LinkInfo{}),
	"offsetof(hsa_amd_memory_pool_link_info_t, atomic_support_64bit)": unsafe.Offsetof(LinkInfo{}.Atomic64),
}

func TestFactsAgreeWithAMDsHeaders(t *testing.T) {
	testenv.Installed(t, "/usr/include/hsa/hsa_ext_amd.h")
	var source strings.Builder
	source.WriteString("#include <stddef.h>\n#include <hsa/hsa_ext_amd.h>\n")
	for expression, value := range facts {
		fmt.Fprintf(&source, "_Static_assert(%s == %d, %[1]q);\n", expression, value)
	}
	for _, e := range Functions {
		fmt.Fprintf(&source, "void *declared_%s = %[1]s;\n", e.Symbol)
	}
	testenv.Run(t, source.String(), "gcc", "-fsyntax-only", "-x", "c", "-")
}
