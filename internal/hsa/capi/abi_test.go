package capi

import (
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

const frontDir = "../../../cmd/libhsa/front"

var headers = []string{"hsa.h", "hsa_ext_amd.h", "hsa_ext_image.h", "hsa_ext_finalize.h", "hsa_ven_amd_loader.h"}

// bareHost has no environment, and no C side.
type bareHost struct{ Host }

func (bareHost) Getenv(string) string { return "" }

func (bareHost) CString(string) uint64 { return 0 }

func (bareHost) WatchExit() {}

func startSystem(t *testing.T) *system {
	t.Helper()
	l := New(bareHost{})
	if status := l.initialize(); status != success {
		t.Fatalf("hsa_init: %#x", status)
	}
	t.Cleanup(func() { l.shutDown() })
	return l.current.Load()
}

// readHeaders returns ROCm 7.2's headers without their comments.
func readHeaders(t *testing.T) string {
	t.Helper()
	var all []byte
	for _, name := range headers {
		all = append(all, must.ReadFile(t, testenv.ROCm7(t, "/usr/include/hsa/"+name))...)
	}
	return regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*`).ReplaceAllString(string(all), "")
}

// everyAttribute returns the number of each by its name.
func everyAttribute(s *system) map[string]any {
	gpu, numbers := s.agents[1], map[string]any{}
	for _, table := range []interface{ addTo(map[string]any) }{
		systemAttributes, gpu.attributes, cacheAttributes, gpu.isa.attributes, wavefrontAttributes, poolAttributes,
		routeAttributes, regionAttributes, codeObjectAttributes, executableAttributes, symbolAttributes,
		definitionAttributes, loadedCodeAttributes, queueAttributes,
	} {
		table.addTo(numbers)
	}
	return numbers
}

func (table attributes[T]) addTo(numbers map[string]any) {
	for _, a := range table {
		numbers[a.name] = a.number
	}
}

var constants = map[string]any{
	"HSA_PROFILE_BASE": profileBase, "HSA_PROFILE_FULL": profileFull,
	"HSA_MACHINE_MODEL_LARGE": machineLarge, "HSA_ENDIANNESS_LITTLE": littleEndian,
	"HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT": roundDefault, "HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR": roundNear,
	"HSA_AGENT_FEATURE_KERNEL_DISPATCH": featureKernelDispatch, "HSA_AMD_COHERENCY_TYPE_NONCOHERENT": nonCoherent,
	"HSA_FP_TYPE_16": half, "HSA_FP_TYPE_32": single, "HSA_FP_TYPE_64": double,
	"HSA_FLUSH_MODE_FTZ": flushToZero, "HSA_FLUSH_MODE_NON_FTZ": noFlush, "HSA_ROUND_METHOD_SINGLE": roundOnce,
	"HSA_AMD_SEGMENT_GLOBAL": segmentGlobal, "HSA_AMD_SEGMENT_GROUP": segmentGroup,
	"HSA_REGION_SEGMENT_GLOBAL": segmentGlobal, "HSA_REGION_SEGMENT_GROUP": segmentGroup,
	"HSA_REGION_GLOBAL_FLAG_KERNARG": hsa.Kernarg, "HSA_REGION_GLOBAL_FLAG_FINE_GRAINED": hsa.FineGrained,
	"HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED": accessNever, "HSA_AMD_LINK_INFO_TYPE_PCIE": linkPCIe,
	"HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT":    accessByDefault,
	"HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT": accessOnRequest,

	"HSA_ACCESS_PERMISSION_RO": readOnly, "HSA_ACCESS_PERMISSION_RW": readWrite,
	"HSA_EXT_POINTER_TYPE_HSA": pointerTypes[soft.Allocated], "HSA_EXT_POINTER_TYPE_LOCKED": pointerTypes[soft.Locked],
	"hsaHostToDevice": hostToDevice, "hsaDeviceToDevice": deviceToDevice,
	"HSA_QUEUE_TYPE_SINGLE": queueSingle, "HSA_QUEUE_TYPE_COOPERATIVE": queueCooperative,
	"HSA_AMD_QUEUE_PRIORITY_HIGH": priorityHigh, "HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT": pageNotPresent,
	"HSA_EXECUTABLE_STATE_UNFROZEN": unfrozen, "HSA_EXECUTABLE_STATE_FROZEN": frozen,
	"HSA_VARIABLE_ALLOCATION_AGENT": allocationAgent, "HSA_VARIABLE_ALLOCATION_PROGRAM": allocationProgram,
	"HSA_VARIABLE_SEGMENT_GLOBAL": variableGlobal, "HSA_VARIABLE_SEGMENT_READONLY": variableReadOnly,
	"HSA_SYMBOL_LINKAGE_PROGRAM": linkageProgram, "HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_KIND_AGENT": loadedForAgent,
	"HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_FILE":   storedInFile,
	"HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_MEMORY": storedInMemory,

	"sizeof(hsa_ext_images_1_00_pfn_t)": 8 * firstImageTableLength, "HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR": linearLayout,
	"HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_565": unorm565, "HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT": float32s,
	"HSA_EXT_IMAGE_CHANNEL_ORDER_SRGBA": orderSRGBA, "HSA_EXT_IMAGE_CHANNEL_ORDER_DEPTH_STENCIL": orderDepthStencil,
	"HSA_EXT_IMAGE_GEOMETRY_1DB": geometryBuffer, "HSA_EXT_IMAGE_GEOMETRY_2DADEPTH": geometryDepthArray,

	"offsetof(amd_signal_t, value)": signalValueOffset,

	// Those of front.h.
	"STATUS_ERROR": hsa.StatusError, "STATUS_NOT_INITIALIZED": hsa.StatusNotInitialized,
	"CONDITION_EQ": hsa.Equal, "CONDITION_NE": hsa.NotEqual, "CONDITION_LT": hsa.Less,
	"SIGNAL_VALUE_OFFSET": signalValueOffset, "SIGNAL_WAKE_FLAGS_OFFSET": soft.WakeFlagsOffset,
	"QUEUE_WRITE_INDEX_OFFSET": unsafe.Offsetof(hsa.QueueABI{}.WriteIndex),
	"QUEUE_READ_INDEX_OFFSET":  unsafe.Offsetof(hsa.QueueABI{}.ReadIndex),

	"QUEUE_BASE_OFFSET":        unsafe.Offsetof(hsa.QueueABI{}.Base),
	"QUEUE_SIZE_OFFSET":        unsafe.Offsetof(hsa.QueueABI{}.Size),
	"SIGNAL_QUEUE_OFFSET":      unsafe.Offsetof(hsa.SignalABI{}.Queue),
	"STATUS_REFCOUNT_OVERFLOW": hsa.StatusRefcountOverflow, "RESERVE_UNREGISTERED": reserveUnregistered,
	"RESULT_INTERRUPTED": resultInterrupted, "PACKET_TYPE_DISPATCH": hsa.TypeDispatch,

	"SIGNAL_STRIDE": soft.SignalStride, "HANDLE_SIGNAL": signalHandle, "HANDLE_QUEUE": queueHandle,

	"PACKET_SIZE": hsa.PacketSize, "PACKET_TYPE_INVALID": hsa.TypeInvalid, "EVENT_WILL_CHANGE": willChange,
	"EVENT_LOADED": loaded, "EVENT_SAW": saw, "EVENT_USED_INDEX": usedIndex, "EVENT_CLAIMED": claimed,
	"EVENT_PREMATURE": premature, "sizeof(struct lookahead)": unsafe.Sizeof(lookahead{}),
}

// structs has the C names of the fields of each struct, in order.
var structs = []struct {
	ours      any
	c, fields string
}{
	{pointerInfo{}, "hsa_amd_pointer_info_t",
		"size type agentBaseAddress hostBaseAddress sizeInBytes userData agentOwner global_flags registered"},
	{linkInfo{}, "hsa_amd_memory_pool_link_info_t", "min_latency max_latency min_bandwidth max_bandwidth " +
		"atomic_support_32bit atomic_support_64bit coherent_support link_type numa_distance"},
	{clockCounters{}, "hsa_amd_clock_counters_t",
		"gpu_clock_counter cpu_clock_counter system_clock_counter system_clock_frequency"},
	{imageRequest{}, "hsa_ext_image_descriptor_t", "geometry width height depth array_size format"},
	{imageFormat{}, "hsa_ext_image_format_t", "channel_type channel_order"},
	{imageRegion{}, "hsa_ext_image_region_t", "offset range"},
	{samplerRequest2{}, "hsa_ext_sampler_descriptor_v2_t", "coordinate_mode filter_mode address_modes"},
	{pitchedPointer{}, "hsa_pitched_ptr_t", "base pitch slice"},
	{memoryFaultEvent{}, "hsa_amd_event_t",
		"event_type memory_fault.agent memory_fault.virtual_address memory_fault.fault_reason_mask"},
	{segmentDescriptor{}, "hsa_ven_amd_loader_segment_descriptor_t", "agent executable code_object_storage_type " +
		"code_object_storage_base code_object_storage_size code_object_storage_offset segment_base segment_size"},
}

// newerNames is how many attributes and statuses come from ROCr's development sources, and are not in the headers.
const newerNames = 34

func TestAgainstAMDHeaders(t *testing.T) {
	cc, declared := testenv.Tool(t, "cc"), readHeaders(t)
	source := "#include \"front.h\"\n#include <stddef.h>\n#include <hsa/amd_hsa_signal.h>\n"
	for _, name := range headers {
		source += "#include <hsa/" + name + ">\n"
	}
	assert := func(expression string, ours any) {
		source += fmt.Sprintf("_Static_assert((%s) == %d, \"%[1]s\");\n", expression, ours)
	}
	for expression, ours := range constants {
		assert(expression, ours)
	}
	for i, name := range loaderTable {
		assert("offsetof(hsa_ven_amd_loader_1_03_pfn_t, "+name+")", 8*i)
	}
	for i, name := range imageTable {
		assert("offsetof(hsa_ext_images_1_pfn_t, "+name+")", 8*i)
	}
	for minor, length := range loaderTableLengths {
		assert(fmt.Sprintf("sizeof(hsa_ven_amd_loader_1_%02d_pfn_t)", minor), 8*length)
	}
	for _, s := range structs {
		names, size := strings.Fields(s.fields), len(encode(s.ours))
		for field := range reflect.TypeOf(s.ours).Fields() {
			switch {
			case field.Name == "_":
			case len(names) == 0: // The struct has grown since the headers.
				size = min(size, int(field.Offset))
			default:
				assert("offsetof("+s.c+", "+names[0]+")", field.Offset)
				names = names[1:]
			}
		}
		assert("sizeof("+s.c+")", size)
	}

	named := everyAttribute(startSystem(t))
	for status := range statuses {
		named[statusName(status)] = status
	}
	for number, name := range extensionNames {
		named[name] = number
	}
	words := regexp.MustCompile(`HSA_\w+`).FindAllString(declared, -1)
	var newer []string
	for name, ours := range named {
		if slices.Contains(words, name) {
			assert(name, ours)
		} else {
			newer = append(newer, name)
		}
	}
	if len(newer) != newerNames {
		t.Errorf("the headers lack %d of our names, want %d: %v", len(newer), newerNames, newer)
	}

	testenv.Run(t, source, cc, "-fsyntax-only", "-x", "c", "-", "-I", frontDir, "-I", testenv.ROCm7(t, "/usr/include"))
}

func TestEveryAttributeInAMDHeadersIsAnswered(t *testing.T) {
	ours := everyAttribute(startSystem(t))
	attribute := regexp.MustCompile(`\bHSA_\w+_INFO_\w+`)
	// No code object has indirect functions as symbols, there is no finalizer, and the rest are not attributes.
	ignored := regexp.MustCompile(`INDIRECT_FUNCTION|_PROGRAM_INFO_|_LAST$|LINK_INFO_TYPE|^HSA_STATUS_`)
	names := attribute.FindAllString(readHeaders(t), -1)
	for _, name := range names {
		shared := strings.Replace(name, "HSA_EXECUTABLE_SYMBOL_", "HSA_CODE_SYMBOL_", 1)
		if ours[name] == nil && ours[shared] == nil && !ignored.MatchString(name) {
			t.Errorf("%s has no answer", name)
		}
	}
	if len(names) < 150 {
		t.Errorf("only %d attributes were found in the headers", len(names))
	}
}

func TestArgumentCountsAgainstAMDHeaders(t *testing.T) {
	// The parameters of callbacks are not the function's.
	declared := regexp.MustCompile(`\)\s*\([^()]*\)`).ReplaceAllString(readHeaders(t), ")")
	declared = regexp.MustCompile(`\(\s*\*\s*(\w+)\s*\)`).ReplaceAllString(declared, "$1")
	counts := map[string]int{}
	for _, match := range regexp.MustCompile(`(hsa_\w+)\s*\(([^()]*)\)\s*;`).FindAllStringSubmatch(declared, -1) {
		counts[match[1]] = len(strings.FieldsFunc(strings.TrimSpace(match[2]), func(r rune) bool { return r == ',' }))
	}
	checked := 0
	for _, e := range Entries() {
		if want, ok := counts[e.Name]; ok && !e.Unsupported {
			if checked++; e.Args != want {
				t.Errorf("%s takes %d arguments, but AMD's takes %d", e.Name, e.Args, want)
			}
		}
	}
	if checked < 100 {
		t.Errorf("only %d functions were found in the headers", checked)
	}
}

func TestFrontIsGenerated(t *testing.T) {
	list := must.ReadFile(t, filepath.Join(frontDir, "entries.inc"))
	for _, e := range Entries() {
		inFront := e.Name == "hsa_init" || e.Name == "hsa_shut_down"
		if inFront == strings.Contains(string(list), fmt.Sprintf("ENTRY(%s, %d)", e.Name, e.Args)) {
			t.Errorf("entries.inc is wrong about %v; run go generate ./cmd/libhsa", e)
		}
	}
}
