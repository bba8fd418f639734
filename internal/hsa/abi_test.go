package hsa

import (
	"fmt"
	"strings"
	"testing"
	"unsafe"

	"github.com/doorbell/doorbell/internal/test/testenv"
)

var (
	signal   SignalABI
	queue    QueueABI
	packet   Packet
	dispatch DispatchPacket
	barrier  BarrierPacket
	value    BarrierValuePacket
)

// layouts holds each size and offset three ways: as C states it, as Go lays it out, and as a number.
var layouts = []struct {
	c, field  string // no field for the size
	got, want uintptr
}{
	{"amd_signal_t", "", unsafe.Sizeof(signal), 64},
	{"amd_signal_t", "kind", unsafe.Offsetof(signal.Kind), 0},
	{"amd_signal_t", "value", unsafe.Offsetof(signal.Value), 8},
	{"amd_signal_t", "event_mailbox_ptr", unsafe.Offsetof(signal.EventMailbox), 16},
	{"amd_signal_t", "event_id", unsafe.Offsetof(signal.EventID), 24},
	{"amd_signal_t", "start_ts", unsafe.Offsetof(signal.Start), 32},
	{"amd_signal_t", "end_ts", unsafe.Offsetof(signal.End), 40},
	{"amd_signal_t", "queue_ptr", unsafe.Offsetof(signal.Queue), 48},

	{"amd_queue_t", "", unsafe.Sizeof(queue), 256},
	{"amd_queue_t", "hsa_queue.type", unsafe.Offsetof(queue.Type), 0},
	{"amd_queue_t", "hsa_queue.features", unsafe.Offsetof(queue.Features), 4},
	{"amd_queue_t", "hsa_queue.base_address", unsafe.Offsetof(queue.Base), 8},
	{"amd_queue_t", "hsa_queue.doorbell_signal", unsafe.Offsetof(queue.Doorbell), 16},
	{"amd_queue_t", "hsa_queue.size", unsafe.Offsetof(queue.Size), 24},
	{"amd_queue_t", "hsa_queue.id", unsafe.Offsetof(queue.ID), 32},
	{"amd_queue_t", "write_dispatch_id", unsafe.Offsetof(queue.WriteIndex), 56},
	{"amd_queue_t", "group_segment_aperture_base_hi", unsafe.Offsetof(queue.GroupApertureHigh), 64},
	{"amd_queue_t", "private_segment_aperture_base_hi", unsafe.Offsetof(queue.PrivateApertureHigh), 68},
	{"amd_queue_t", "max_cu_id", unsafe.Offsetof(queue.MaxComputeUnitID), 72},
	{"amd_queue_t", "max_wave_id", unsafe.Offsetof(queue.MaxWaveID), 76},
	{"amd_queue_t", "read_dispatch_id", unsafe.Offsetof(queue.ReadIndex), 128},
	{"amd_queue_t", "read_dispatch_id_field_base_byte_offset", unsafe.Offsetof(queue.ReadIndexOffset), 136},
	{"amd_queue_t", "queue_properties", unsafe.Offsetof(queue.Properties), 180},

	{"hsa_kernel_dispatch_packet_t", "", unsafe.Sizeof(packet), PacketSize},
	{"hsa_kernel_dispatch_packet_t", "setup", unsafe.Offsetof(packet.Setup), 2},
	{"hsa_kernel_dispatch_packet_t", "completion_signal", unsafe.Offsetof(packet.Completion), 56},

	{"hsa_kernel_dispatch_packet_t", "", unsafe.Sizeof(dispatch), PacketSize},
	{"hsa_kernel_dispatch_packet_t", "setup", unsafe.Offsetof(dispatch.Dimensions), 2},
	{"hsa_kernel_dispatch_packet_t", "workgroup_size_x", unsafe.Offsetof(dispatch.GroupSize), 4},
	{"hsa_kernel_dispatch_packet_t", "grid_size_x", unsafe.Offsetof(dispatch.GridSize), 12},
	{"hsa_kernel_dispatch_packet_t", "private_segment_size", unsafe.Offsetof(dispatch.PrivateSegmentSize), 24},
	{"hsa_kernel_dispatch_packet_t", "group_segment_size", unsafe.Offsetof(dispatch.GroupSegmentSize), 28},
	{"hsa_kernel_dispatch_packet_t", "kernel_object", unsafe.Offsetof(dispatch.KernelObject), 32},
	{"hsa_kernel_dispatch_packet_t", "kernarg_address", unsafe.Offsetof(dispatch.Kernarg), 40},
	{"hsa_kernel_dispatch_packet_t", "completion_signal", unsafe.Offsetof(dispatch.Completion), 56},

	{"hsa_barrier_and_packet_t", "", unsafe.Sizeof(barrier), PacketSize},
	{"hsa_barrier_and_packet_t", "dep_signal", unsafe.Offsetof(barrier.Dependencies), 8},
	{"hsa_barrier_or_packet_t", "dep_signal", unsafe.Offsetof(barrier.Dependencies), 8},
	{"hsa_barrier_and_packet_t", "completion_signal", unsafe.Offsetof(barrier.Completion), 56},

	{"hsa_amd_barrier_value_packet_t", "", unsafe.Sizeof(value), PacketSize},
	{"hsa_amd_barrier_value_packet_t", "header.AmdFormat", unsafe.Offsetof(value.Format), 2},
	{"hsa_amd_barrier_value_packet_t", "signal", unsafe.Offsetof(value.Signal), 8},
	{"hsa_amd_barrier_value_packet_t", "value", unsafe.Offsetof(value.Value), 16},
	{"hsa_amd_barrier_value_packet_t", "mask", unsafe.Offsetof(value.Mask), 24},
	{"hsa_amd_barrier_value_packet_t", "cond", unsafe.Offsetof(value.Condition), 32},
	{"hsa_amd_barrier_value_packet_t", "completion_signal", unsafe.Offsetof(value.Completion), 56},
}

var constants = map[string]any{
	"HSA_PACKET_TYPE_VENDOR_SPECIFIC":   TypeVendor,
	"HSA_PACKET_TYPE_INVALID":           TypeInvalid,
	"HSA_PACKET_TYPE_KERNEL_DISPATCH":   TypeDispatch,
	"HSA_PACKET_TYPE_BARRIER_AND":       TypeBarrierAnd,
	"HSA_PACKET_TYPE_AGENT_DISPATCH":    TypeAgentDispatch,
	"HSA_PACKET_TYPE_BARRIER_OR":        TypeBarrierOr,
	"HSA_AMD_PACKET_TYPE_BARRIER_VALUE": FormatBarrierValue,

	"1 << HSA_PACKET_HEADER_BARRIER":                                    Barrier,
	"HSA_FENCE_SCOPE_AGENT << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE":  AcquireAgent,
	"HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE": AcquireSystem,
	"HSA_FENCE_SCOPE_AGENT << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE":  ReleaseAgent,
	"HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE": ReleaseSystem,

	"HSA_SIGNAL_CONDITION_EQ":  Equal,
	"HSA_SIGNAL_CONDITION_NE":  NotEqual,
	"HSA_SIGNAL_CONDITION_LT":  Less,
	"HSA_SIGNAL_CONDITION_GTE": AtLeast,
	"AMD_SIGNAL_KIND_USER":     UserSignal,

	"HSA_QUEUE_TYPE_MULTI":                  QueueTypeMulti,
	"HSA_QUEUE_FEATURE_KERNEL_DISPATCH":     QueueFeatureDispatch,
	"AMD_QUEUE_PROPERTIES_IS_PTR64":         QueuePointers64,
	"AMD_QUEUE_PROPERTIES_ENABLE_PROFILING": QueueProfiling,

	"HSA_DEVICE_TYPE_CPU":      CPU,
	"HSA_DEVICE_TYPE_GPU":      GPU,
	"HSA_SYMBOL_KIND_VARIABLE": VariableSymbol,
	"HSA_SYMBOL_KIND_KERNEL":   KernelSymbol,

	"HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT":   Kernarg,
	"HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED":   FineGrained,
	"HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED": CoarseGrained,

	"HSA_STATUS_SUCCESS":                         StatusSuccess,
	"HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION": StatusMemoryAperture,
	"HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION":       StatusIllegalInstruction,
	"HSA_STATUS_ERROR_MEMORY_FAULT":              StatusMemoryFault,
	"HSA_STATUS_ERROR":                           StatusError,
	"HSA_STATUS_ERROR_INVALID_ARGUMENT":          StatusInvalidArgument,
	"HSA_STATUS_ERROR_INVALID_QUEUE_CREATION":    StatusQueueCreation,
	"HSA_STATUS_ERROR_INVALID_ALLOCATION":        StatusInvalidAllocation,
	"HSA_STATUS_ERROR_INVALID_AGENT":             StatusInvalidAgent,
	"HSA_STATUS_ERROR_INVALID_SIGNAL":            StatusInvalidSignal,
	"HSA_STATUS_ERROR_INVALID_QUEUE":             StatusInvalidQueue,
	"HSA_STATUS_ERROR_OUT_OF_RESOURCES":          StatusOutOfResources,
	"HSA_STATUS_ERROR_INVALID_PACKET_FORMAT":     StatusInvalidPacket,
	"HSA_STATUS_ERROR_NOT_INITIALIZED":           StatusNotInitialized,
	"HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS":    StatusIncompatible,
	"HSA_STATUS_ERROR_INVALID_ISA":               StatusInvalidISA,
	"HSA_STATUS_ERROR_INVALID_CODE_OBJECT":       StatusInvalidCodeObject,
	"HSA_STATUS_ERROR_INVALID_SYMBOL_NAME":       StatusInvalidSymbolName,
	"HSA_STATUS_ERROR_VARIABLE_UNDEFINED":        StatusVariableUndefined,
	"HSA_STATUS_ERROR_EXCEPTION":                 StatusException,
}

func TestLayouts(t *testing.T) {
	for _, l := range layouts {
		if l.got != l.want {
			t.Errorf("%s %s: got %d, want %d", l.c, l.field, l.got, l.want)
		}
	}
}

func TestAgainstAMDHeaders(t *testing.T) {
	cc := testenv.Tool(t, "cc")
	testenv.Installed(t, "/usr/include/hsa/amd_hsa_signal.h")

	var source strings.Builder
	source.WriteString("#include <stddef.h>\n#include <hsa/hsa_ext_amd.h>\n#include <hsa/amd_hsa_signal.h>\n")
	assert := func(expression string, ours any) {
		fmt.Fprintf(&source, "_Static_assert((%s) == %d, \"%[1]s\");\n", expression, ours)
	}
	for _, l := range layouts {
		if l.field == "" {
			assert("sizeof("+l.c+")", l.got)
		} else {
			assert("offsetof("+l.c+", "+l.field+")", l.got)
		}
	}
	for expression, ours := range constants {
		assert(expression, ours)
	}

	testenv.Run(t, source.String(), cc, "-fsyntax-only", "-x", "c", "-")
}
