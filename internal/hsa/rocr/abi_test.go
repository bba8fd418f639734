//go:build linux

package rocr

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unsafe"

	"github.com/doorbell/doorbell/internal/test/testenv"
)

// agentTimestampFrequency and eventHardwareException are newer than Debian's headers.
var facts = map[string]uintptr{
	"HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY": systemTimestampFrequency,
	"HSA_AMD_SYSTEM_INFO_BUILD_VERSION":   systemBuildVersion,

	"HSA_AGENT_INFO_NAME":                    agentName,
	"HSA_AGENT_INFO_PROFILE":                 agentProfile,
	"HSA_AGENT_INFO_WAVEFRONT_SIZE":          agentWavefrontSize,
	"HSA_AGENT_INFO_WORKGROUP_MAX_DIM":       agentWorkgroupMaxDim,
	"HSA_AGENT_INFO_WORKGROUP_MAX_SIZE":      agentWorkgroupMaxSize,
	"HSA_AGENT_INFO_GRID_MAX_DIM":            agentGridMaxDim,
	"HSA_AGENT_INFO_QUEUE_MIN_SIZE":          agentQueueMinSize,
	"HSA_AGENT_INFO_QUEUE_MAX_SIZE":          agentQueueMaxSize,
	"HSA_AGENT_INFO_NODE":                    agentNode,
	"HSA_AGENT_INFO_DEVICE":                  agentDevice,
	"HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT":  agentComputeUnitCount,
	"HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY": agentMaxClockFrequency,
	"HSA_AMD_AGENT_INFO_PRODUCT_NAME":        agentProductName,
	"HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU":    agentMaxWavesPerCU,
	"HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU":    agentSIMDsPerCU,

	"HSA_ISA_INFO_NAME_LENGTH": isaNameLength,
	"HSA_ISA_INFO_NAME":        isaName,

	"HSA_AMD_MEMORY_POOL_INFO_SEGMENT":               poolSegment,
	"HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS":          poolGlobalFlags,
	"HSA_AMD_MEMORY_POOL_INFO_SIZE":                  poolSize,
	"HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED": poolAllocAllowed,
	"HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS":   agentPoolLinkHops,
	"HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO":       agentPoolLinkInfo,
	"HSA_AMD_SEGMENT_GLOBAL":                         segmentGlobal,
	"HSA_AMD_SEGMENT_GROUP":                          segmentGroup,

	"HSA_EXECUTABLE_SYMBOL_INFO_TYPE":             symbolType,
	"HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE":    symbolVariableSize,
	"HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS": symbolVariableAddress,
	"HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT":    symbolKernelObject,

	"HSA_AMD_GPU_MEMORY_FAULT_EVENT":                            eventMemoryFault,
	"offsetof(hsa_amd_event_t, memory_fault.virtual_address)":   unsafe.Offsetof(systemEvent{}.Address),
	"offsetof(hsa_amd_event_t, memory_fault.fault_reason_mask)": unsafe.Offsetof(systemEvent{}.Reasons),

	"offsetof(hsa_amd_pointer_info_t, agentOwner)": unsafe.Offsetof(pointerInfo{}.Owner),

	"sizeof(hsa_amd_memory_pool_link_info_t)":                         unsafe.Sizeof(linkInfo{}),
	"offsetof(hsa_amd_memory_pool_link_info_t, atomic_support_64bit)": unsafe.Offsetof(linkInfo{}.Atomic64),
}

func TestFactsAgreeWithAMDsHeaders(t *testing.T) {
	if _, err := os.Stat("/usr/include/hsa/hsa_ext_amd.h"); err != nil {
		testenv.Missing(t, "libhsa-runtime-dev is not installed")
	}
	var source strings.Builder
	source.WriteString("#include <stddef.h>\n#include <hsa/hsa_ext_amd.h>\n")
	for expression, value := range facts {
		fmt.Fprintf(&source, "_Static_assert(%s == %d, %[1]q);\n", expression, value)
	}
	for _, e := range entries {
		fmt.Fprintf(&source, "void *declared_%s = %[1]s;\n", e.Symbol)
	}
	testenv.Run(t, source.String(), "gcc", "-fsyntax-only", "-x", "c", "-")
}
