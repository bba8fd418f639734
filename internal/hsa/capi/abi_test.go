package capi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
	"github.com/doorbell/doorbell/internal/testenv"
)

const frontDir = "../../../cmd/libhsa/front"

var headers = []string{"hsa.h", "hsa_ext_amd.h", "hsa_ext_image.h", "hsa_ext_finalize.h", "hsa_ven_amd_loader.h"}

// bareHost has no environment, and no C side.
type bareHost struct{ Host }

func (bareHost) Getenv(string) string { return "" }

func (bareHost) CString(string) uint64 { return 0 }

func startSystem(t *testing.T) *system {
	t.Helper()
	l := New(bareHost{})
	if status := l.initialize(); status != success {
		t.Fatalf("hsa_init: %#x", status)
	}
	t.Cleanup(func() { l.shutDown() })
	return l.current.Load()
}

// readHeaders returns AMD's headers without their comments.
func readHeaders(t *testing.T) string {
	t.Helper()
	var all []byte
	for _, name := range headers {
		text, err := os.ReadFile(filepath.Join("/usr/include/hsa", name))
		if err != nil {
			testenv.Missing(t, "the headers of libhsa-runtime-dev are not installed")
		}
		all = append(all, text...)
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
	"HSA_EXT_POINTER_TYPE_HSA": pointerAllocated, "HSA_EXT_POINTER_TYPE_LOCKED": pointerLocked,
	"hsaHostToDevice": hostToDevice, "hsaDeviceToDevice": deviceToDevice,
	"HSA_QUEUE_TYPE_SINGLE": queueSingle, "HSA_QUEUE_TYPE_COOPERATIVE": queueCooperative,
	"HSA_AMD_QUEUE_PRIORITY_HIGH": priorityHigh, "HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT": pageNotPresent,
	"HSA_EXECUTABLE_STATE_UNFROZEN": unfrozen, "HSA_EXECUTABLE_STATE_FROZEN": frozen,
	"HSA_VARIABLE_ALLOCATION_AGENT": allocationAgent, "HSA_VARIABLE_ALLOCATION_PROGRAM": allocationProgram,
	"HSA_VARIABLE_SEGMENT_GLOBAL": variableGlobal, "HSA_VARIABLE_SEGMENT_READONLY": variableReadOnly,
	"HSA_SYMBOL_LINKAGE_PROGRAM": linkageProgram, "HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_KIND_AGENT": loadedForAgent,
	"HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_FILE":   storedInFile,
	"HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_MEMORY": storedInMemory,

	"offsetof(amd_signal_t, value)": signalValueOffset,

	// Those of front.h.
	"STATUS_ERROR": hsa.StatusError, "STATUS_NOT_INITIALIZED": hsa.StatusNotInitialized,
	"CONDITION_EQ": hsa.Equal, "CONDITION_NE": hsa.NotEqual, "CONDITION_LT": hsa.Less,
	"SIGNAL_VALUE_OFFSET": signalValueOffset, "SIGNAL_ATTENTION_OFFSET": soft.AttentionOffset,
	"QUEUE_WRITE_INDEX_OFFSET": unsafe.Offsetof(hsa.QueueABI{}.WriteIndex),
	"QUEUE_READ_INDEX_OFFSET":  unsafe.Offsetof(hsa.QueueABI{}.ReadIndex),

	"SIGNAL_STRIDE": soft.SignalStride, "HANDLE_SIGNAL": signalHandle, "HANDLE_QUEUE": queueHandle,

	"PACKET_SIZE": hsa.PacketSize, "PACKET_TYPE_INVALID": hsa.TypeInvalid, "EVENT_WILL_CHANGE": willChange,
	"EVENT_LOADED": loaded, "EVENT_SAW": saw, "EVENT_USED_INDEX": usedIndex, "EVENT_CLAIMED": claimed,
	"EVENT_PREMATURE": premature, "sizeof(struct rehearsal)": unsafe.Sizeof(rehearsal{}),
}

// structs has the C names of the fields of each struct, in order.
var structs = []struct {
	ours      any
	c, fields string
}{
	{pointerInfo{}, "hsa_amd_pointer_info_t",
		"size type agentBaseAddress hostBaseAddress sizeInBytes userData agentOwner global_flags"},
	{linkInfo{}, "hsa_amd_memory_pool_link_info_t", "min_latency max_latency min_bandwidth max_bandwidth " +
		"atomic_support_32bit atomic_support_64bit coherent_support link_type numa_distance"},
	{pitchedPointer{}, "hsa_pitched_ptr_t", "base pitch slice"},
	{memoryFaultEvent{}, "hsa_amd_event_t",
		"event_type memory_fault.agent memory_fault.virtual_address memory_fault.fault_reason_mask"},
	{segmentDescriptor{}, "hsa_ven_amd_loader_segment_descriptor_t", "agent executable code_object_storage_type " +
		"code_object_storage_base code_object_storage_size code_object_storage_offset segment_base segment_size"},
}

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
	for minor, length := range loaderTableLengths {
		assert(fmt.Sprintf("sizeof(hsa_ven_amd_loader_1_%02d_pfn_t)", minor), 8*length)
	}
	for _, s := range structs {
		assert("sizeof("+s.c+")", len(encode(s.ours)))
		names := strings.Fields(s.fields)
		for field := range reflect.TypeOf(s.ours).Fields() {
			if field.Name != "_" {
				assert("offsetof("+s.c+", "+names[0]+")", field.Offset)
				names = names[1:]
			}
		}
	}

	// Some of these are newer than the headers, and cannot be checked.
	named := everyAttribute(startSystem(t))
	for status, s := range statuses {
		named["HSA_STATUS_"+s.name] = status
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
	if len(newer) > len(named)/6 {
		t.Errorf("the headers lack too many of our %d names: %v", len(named), newer)
	}

	cmd := exec.CommandContext(t.Context(), cc, "-fsyntax-only", "-I", frontDir, "-x", "c", "-")
	cmd.Stdin = strings.NewReader(source)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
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
		if want, ok := counts[e.Name]; ok && !slices.Contains(unsupported, e.Name) {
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
	list, err := os.ReadFile(filepath.Join(frontDir, "entries.inc"))
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range Entries() {
		if !strings.Contains(string(list), fmt.Sprintf("ENTRY(%s, %d)", e.Name, e.Args)) {
			t.Errorf("entries.inc lacks %v; run go generate ./cmd/libhsa", e)
		}
	}
}
