package capi

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/doorbell/doorbell/internal/check"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
	"github.com/doorbell/doorbell/internal/image"
)

// The environment variables that describe the system.
const (
	TargetVariable = "DOORBELL_TARGET"
	GPUsVariable   = "DOORBELL_GPUS"

	visibleVariable = "ROCR_VISIBLE_DEVICES"
	xnackVariable   = "HSA_XNACK"
)

// The version of the HSA specification.
const (
	versionMajor uint16 = 1
	versionMinor uint16 = 1
)

// amdVersionMinor is that of AMD's extensions. Later functions are here too, but 1.15 promises an event at shutdown,
// which handlers that were written before it would take for a fault.
const amdVersionMinor uint16 = 14

// system is everything that lives from the first hsa_init to the last hsa_shut_down.
type system struct {
	*Library
	runtime  *soft.Runtime
	checks   *check.Runtime
	objects  objects
	agents   []*agent // the CPU first
	pools    map[*soft.Pool]*pool
	attached attachments
	handlers handlers
	loaded   codeList

	hasSVM, exactSVM, hidesManaged bool // see quirks.go

	mu             sync.Mutex
	isas           map[image.Target]*isa
	eventHandlers  []closure
	abandoned      hsa.SignalHandle // the last that a wait has failed for
	abandonedWaits int
}

// closure is a callback and the data that it is given.
type closure struct {
	function callback
	data     userData
}

func (l *Library) initialize() hsa.Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users == 0 {
		s, err := l.newSystem()
		if err != nil {
			l.note("init", "%v", cause(err))
			return hsa.StatusOutOfResources
		}
		l.current.Store(s)
	}
	l.users++
	return success
}

func (l *Library) shutDown() hsa.Status {
	l.mu.Lock()
	if l.users == 0 {
		l.mu.Unlock()
		return hsa.StatusNotInitialized
	}
	var s *system
	if l.users--; l.users == 0 {
		s = l.current.Swap(nil)
	}
	l.mu.Unlock()
	if s == nil {
		return success
	}
	s.handlers.stop()
	s.reportLeaks("at hsa_shut_down")
	defer l.log().Summarize()
	err := s.checks.Close()
	l.strayLoads.Add(s.runtime.StrayLoads())
	return hsa.StatusOf(err)
}

func (l *Library) newSystem() (*system, error) {
	setting := cmp.Or(l.host.Getenv(GPUsVariable), "1")
	gpus, err := strconv.Atoi(setting)
	if err != nil || gpus < 1 || gpus > soft.MaxGPUs {
		return nil, fmt.Errorf("%s is %q; it must be from 1 to %d", GPUsVariable, setting, soft.MaxGPUs)
	}
	settings, err := check.ReadSettings(l.host.Getenv, true)
	if err != nil {
		return nil, err
	}
	log, err := settings.NewLog(os.Stderr)
	if err != nil {
		return nil, err
	}
	l.reports.Store(log)
	l.host.WatchExit()
	config := soft.Config{Config: device.Config{
		Target: l.host.Getenv(TargetVariable), GPUs: gpus, ROCmClient: true,
		XNACK: l.host.Getenv(xnackVariable) == "1", AliasLocks: needsAliasedLocks(),
	}, HoldStores: l.host.HoldStores}
	if err := config.ReadEnvironment(l.host.Getenv); err != nil {
		return nil, err
	}
	watchSignalHandles(settings.Kinds)
	checked, err := check.New(config, settings, log)
	if err != nil {
		return nil, err
	}
	r := checked.Runtime
	s := &system{Library: l, runtime: r, checks: checked, pools: map[*soft.Pool]*pool{}, isas: map[image.Target]*isa{}}
	s.objects.live, s.attached.byBase = map[handle]object{}, map[uint64]attachment{}
	s.handlers.library = l
	s.hasSVM, s.exactSVM = svmQuirks()
	s.hidesManaged = hidesManaged()
	s.connectMonitor()
	for _, a := range visibleAgents(r.Agents(), l.host.Getenv(visibleVariable)) {
		if a, ok := a.(*soft.Agent); ok {
			s.addAgent(a)
		}
	}
	return s, nil
}

// visibleAgents applies a list of GPUs, by index or UUID, which ends at the first that is unknown or repeated.
func visibleAgents(agents []hsa.Agent, list string) []hsa.Agent {
	if list == "" {
		return agents
	}
	visible, gpus := []hsa.Agent{agents[0]}, agents[1:]
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		at := slices.IndexFunc(gpus, func(a hsa.Agent) bool {
			return item == strconv.Itoa(a.Info().Node-1) || strings.EqualFold(item, uuid(a.Info()))
		})
		if at < 0 || slices.Contains(visible, gpus[at]) {
			break
		}
		visible = append(visible, gpus[at])
	}
	return visible
}

func (s *system) cpu() *agent { return s.agents[0] }

var systemAttributes = attributes[*system]{
	{0, "HSA_SYSTEM_INFO_VERSION_MAJOR", versionMajor},
	{1, "HSA_SYSTEM_INFO_VERSION_MINOR", versionMinor},
	{2, "HSA_SYSTEM_INFO_TIMESTAMP", func(*system) any { return device.Timestamp() }},
	{3, "HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY", uint64(device.TimestampHz)},
	{4, "HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT", uint64(math.MaxUint64)},
	{5, "HSA_SYSTEM_INFO_ENDIANNESS", littleEndian},
	{6, "HSA_SYSTEM_INFO_MACHINE_MODEL", machineLarge},
	{7, "HSA_SYSTEM_INFO_EXTENSIONS", extensionMask},
	{0x200, "HSA_AMD_SYSTEM_INFO_BUILD_VERSION", func(s *system) any { return s.cString("Doorbell") }},
	{0x201, "HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED", func(s *system) any { return s.hasSVM }},
	{0x202, "HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT", func(s *system) any { return s.runtime.XNACK() }},
	{0x203, "HSA_AMD_SYSTEM_INFO_MWAITX_ENABLED", false},
	{0x204, "HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED", false},
	{0x205, "HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED", true},
	{0x206, "HSA_AMD_SYSTEM_INFO_XNACK_ENABLED", func(s *system) any { return s.runtime.XNACK() }},
	{0x207, "HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR", uint16(1)},
	{0x208, "HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR", amdVersionMinor},
	{0x209, "HSA_AMD_SYSTEM_INFO_FABRIC_HANDLES_SUPPORTED", false},
	{0x20A, "HSA_AMD_SYSTEM_INFO_HOST_ALLOC_DMA_BUF_SUPPORTED", false},
}

func (s *system) systemGetInfo(attribute uint32, value address) hsa.Status {
	return systemAttributes.answer(s, attribute, value)
}

// The extensions that are supported, all at version 1.
const (
	extensionImages   = 1
	extensionProfiler = 0x200
	extensionLoader   = 0x201
)

// extensionMask is that of every agent too. As with ROCr, one without images has their bit, and limits of zero.
// Otherwise HIP would leave its pitch alignment at zero, and hipMallocPitch would fail.
var extensionMask = [128]byte{
	0: 1 << extensionImages, extensionProfiler / 8: 1<<(extensionProfiler%8) | 1<<(extensionLoader%8),
}

var extensionNames = map[uint16]string{
	0:                 "HSA_EXTENSION_FINALIZER",
	extensionImages:   "HSA_EXTENSION_IMAGES",
	2:                 "HSA_EXTENSION_PERFORMANCE_COUNTERS",
	3:                 "HSA_EXTENSION_PROFILING_EVENTS",
	extensionProfiler: "HSA_EXTENSION_AMD_PROFILER",
	extensionLoader:   "HSA_EXTENSION_AMD_LOADER",
	0x202:             "HSA_EXTENSION_AMD_AQLPROFILE",
	0x203:             "HSA_EXTENSION_AMD_PC_SAMPLING",
}

func (s *system) extensionGetName(extension uint16, result *uint64) hsa.Status {
	name, ok := extensionNames[extension]
	if !ok {
		return badArgument
	}
	*result = s.cString(name)
	return success
}

func (s *system) majorExtensionSupported(extension, major uint16, minor *uint16, result *bool) hsa.Status {
	if _, ok := extensionNames[extension]; !ok {
		return badArgument
	}
	*result = major == 1 && extensionMask[extension/8]>>(extension%8)&1 != 0
	if *result {
		*minor = 0
		if extension == extensionLoader {
			*minor = uint16(len(loaderTableLengths) - 1)
		}
	}
	return success
}

func (s *system) extensionSupported(extension, major, minor uint16, result *bool) hsa.Status {
	var newest uint16
	status := s.majorExtensionSupported(extension, major, &newest, result)
	if status == success && minor > newest {
		*result = false
	}
	return status
}

func (s *system) agentExtensionSupported(extension uint16, _ *agent, major, minor uint16, result *bool) hsa.Status {
	return s.extensionSupported(extension, major, minor, result)
}

func (s *system) agentMajorExtensionSupported(
	extension uint16, _ *agent, major uint16, minor *uint16, result *bool,
) hsa.Status {
	return s.majorExtensionSupported(extension, major, minor, result)
}

func (s *system) getMajorExtensionTable(extension, major uint16, size uint64, to address) hsa.Status {
	if _, ok := extensionNames[extension]; !ok || size == 0 {
		return badArgument
	}
	table := map[uint16][]string{extensionImages: imageTable, extensionLoader: loaderTable[:]}[extension]
	if table == nil || major != 1 {
		return hsa.StatusError
	}
	addresses := make([]uint64, len(table))
	for i, name := range table {
		addresses[i] = s.host.Function(name)
	}
	encoded := encode(addresses)
	copy(mem.Bytes(uint64(to), min(size, uint64(len(encoded)))), encoded)
	return success
}

func (s *system) getExtensionTable(extension, major, minor uint16, table address) hsa.Status {
	if extension == extensionImages && minor == 0 {
		return s.getMajorExtensionTable(extension, major, 8*firstImageTableLength, table)
	}
	if extension == extensionImages || int(minor) >= len(loaderTableLengths) {
		return badArgument
	}
	return s.getMajorExtensionTable(extension, major, 8*loaderTableLengths[minor], table)
}

// enableLogging accepts the request. ROCr logs the packets that it sends itself, and this library sends none.
func (*system) enableLogging(_ address, _ ignored) hsa.Status { return success }

func (*system) unsupported() hsa.Status { return hsa.StatusNotSupported }
