package capi

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/emu/texture"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
	"github.com/doorbell/doorbell/internal/image"
)

// Figures that mean nothing in software, but that clients divide by or size their work with. They are a card's.
const (
	cacheLine    = 64
	busWidth     = 256
	memoryMHz    = 1000
	fbarriers    = 32
	maxQueues    = 128
	copyEngines  = 2
	minQueueSize = 64

	pitchAlignment = 256
)

const featureKernelDispatch uint32 = 1

// memoryOfAPU is the number of a bit, though AMD's header writes it as a mask.
const memoryOfAPU = 1

type agent struct {
	identity
	chipID     uint32
	cacheSizes [4]uint32
	memory     [8]byte // a bit for each property
	soft       *soft.Agent
	info       hsa.AgentInfo
	isa        *isa            // nil for the CPU
	images     *texture.Layout // nil if it has none
	pools      []*pool
	caches     []*cache
	attributes attributes[*agent]

	coherency    atomic.Uint32
	scratchLimit atomic.Uint64
}

func (*agent) invalid(handle) hsa.Status { return hsa.StatusInvalidAgent }

func (a *agent) isGPU() bool { return a.info.Kind == hsa.GPU }

func (s *system) addAgent(from *soft.Agent) {
	a := register(s, &agent{identity: s.newIdentity(), soft: from, info: from.Info()})
	s.agents = append(s.agents, a)
	a.cacheSizes = [4]uint32{16 << 10, 4 << 20} // the CPU's
	if t, err := image.ParseTarget(a.info.Target); err == nil {
		p := target.Lookup(t.Processor)
		a.isa, a.chipID, a.cacheSizes = s.isaOf(t, a.info), p.ChipID, p.CacheSizes
		a.images = p.Images
		if p.Integrated {
			a.memory[0] |= 1 << memoryOfAPU
		}
	}
	for level, size := range a.cacheSizes {
		if size != 0 {
			a.caches = append(a.caches, register(s, &cache{s.newIdentity(), uint8(level + 1), size}))
		}
	}
	s.addPools(a)
	a.scratchLimit.Store(a.maxScratch())
	a.attributes = slices.Concat(a.coreAttributes(), s.amdAttributes(a), a.imageAttributes())
}

func uuid(info hsa.AgentInfo) string {
	if info.Kind == hsa.CPU {
		return "CPU-XX"
	}
	return fmt.Sprintf("GPU-%016x", uniqueID(info))
}

// cuid identifies an agent by a UUID of version 8.
func cuid(info hsa.AgentInfo) [16]byte {
	return [16]byte{0: 0xd0, 1: 0x0b, 2: 0xbe, 3: 0x11, 6: 0x80, 8: 0x80, 15: byte(info.Node)}
}

func groupDims(info *hsa.AgentInfo) [3]uint16 {
	return [3]uint16{uint16(info.MaxGroupDim[0]), uint16(info.MaxGroupDim[1]), uint16(info.MaxGroupDim[2])}
}

// onGPU returns value for a GPU and zero for the CPU.
func (a *agent) onGPU(value uint32) uint32 {
	if a.isGPU() {
		return value
	}
	return 0
}

func (a *agent) coreAttributes() attributes[*agent] {
	info := &a.info
	name, vendor, profile, isa := info.Model, "CPU", profileFull, handle(0)
	if a.isGPU() {
		name, vendor, profile, isa = a.isa.target.Processor, "AMD", profileBase, a.isa.handle
	}
	return attributes[*agent]{
		{0, "HSA_AGENT_INFO_NAME", name64(name)},
		{1, "HSA_AGENT_INFO_VENDOR_NAME", name64(vendor)},
		{2, "HSA_AGENT_INFO_FEATURE", a.onGPU(featureKernelDispatch)},
		{3, "HSA_AGENT_INFO_MACHINE_MODEL", machineLarge},
		{4, "HSA_AGENT_INFO_PROFILE", profile},
		{5, "HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE", roundNear},
		{6, "HSA_AGENT_INFO_WAVEFRONT_SIZE", uint32(info.WaveSize)},
		{7, "HSA_AGENT_INFO_WORKGROUP_MAX_DIM", groupDims(info)},
		{8, "HSA_AGENT_INFO_WORKGROUP_MAX_SIZE", uint32(info.MaxGroupSize)},
		{9, "HSA_AGENT_INFO_GRID_MAX_DIM", info.MaxGridDim},
		{10, "HSA_AGENT_INFO_GRID_MAX_SIZE", a.onGPU(math.MaxUint32)},
		{11, "HSA_AGENT_INFO_FBARRIER_MAX_SIZE", a.onGPU(fbarriers)},
		{12, "HSA_AGENT_INFO_QUEUES_MAX", a.onGPU(maxQueues)},
		{13, "HSA_AGENT_INFO_QUEUE_MIN_SIZE", a.onGPU(minQueueSize)},
		{14, "HSA_AGENT_INFO_QUEUE_MAX_SIZE", info.MaxQueueSize},
		{15, "HSA_AGENT_INFO_QUEUE_TYPE", uint32(hsa.QueueTypeMulti)},
		{16, "HSA_AGENT_INFO_NODE", uint32(info.Node)},
		{17, "HSA_AGENT_INFO_DEVICE", info.Kind},
		{18, "HSA_AGENT_INFO_CACHE_SIZE", a.cacheSizes},
		{19, "HSA_AGENT_INFO_ISA", isa},
		{20, "HSA_AGENT_INFO_EXTENSIONS", extensionMask},
		{21, "HSA_AGENT_INFO_VERSION_MAJOR", versionMajor},
		{22, "HSA_AGENT_INFO_VERSION_MINOR", versionMinor},
		{23, "HSA_AGENT_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES", roundNear},
		{24, "HSA_AGENT_INFO_FAST_F16_OPERATION", a.isGPU()},
	}
}

func (s *system) amdAttributes(a *agent) attributes[*agent] {
	info, zero, pci := &a.info, uint32(0), pciAddress(a.info)
	// As on a card without thread block clusters, a cluster is one work-group.
	cluster := uint64(a.onGPU(1))
	groups := [3]uint64{cluster * math.MaxInt32, cluster * math.MaxUint16, cluster * math.MaxUint16}
	return attributes[*agent]{
		{0xA000, "HSA_AMD_AGENT_INFO_CHIP_ID", a.chipID},
		{0xA001, "HSA_AMD_AGENT_INFO_CACHELINE_SIZE", uint32(cacheLine)},
		{0xA002, "HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT", uint32(info.ComputeUnits)},
		{0xA003, "HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY", uint32(info.ClockHz / 1e6)},
		{0xA004, "HSA_AMD_AGENT_INFO_DRIVER_NODE_ID", uint32(info.Node)},
		{0xA005, "HSA_AMD_AGENT_INFO_MAX_ADDRESS_WATCH_POINTS", zero},
		{0xA006, "HSA_AMD_AGENT_INFO_BDFID", pci.Location()},
		{0xA007, "HSA_AMD_AGENT_INFO_MEMORY_WIDTH", uint32(busWidth)},
		{0xA008, "HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY", uint32(memoryMHz)},
		{0xA009, "HSA_AMD_AGENT_INFO_PRODUCT_NAME", name64(info.Model)},
		{0xA00A, "HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU", uint32(info.WavesPerUnit)},
		{0xA00B, "HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU", uint32(info.SIMDsPerUnit)},
		{0xA00C, "HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES", a.onGPU(1)},
		{0xA00D, "HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE", a.onGPU(1)},
		{0xA00E, "HSA_AMD_AGENT_INFO_HDP_FLUSH", [2]uint64{}},
		{0xA00F, "HSA_AMD_AGENT_INFO_DOMAIN", pci.Domain()},
		{0xA010, "HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES", a.isGPU()},
		{0xA011, "HSA_AMD_AGENT_INFO_UUID", terminated(uuid(*info))},
		{0xA012, "HSA_AMD_AGENT_INFO_ASIC_REVISION", zero},
		{0xA013, "HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS", !a.isGPU()},
		{0xA014, "HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT", uint32(info.ComputeUnits)},
		{0xA015, "HSA_AMD_AGENT_INFO_MEMORY_AVAIL", func(a *agent) any { return a.soft.Available() }},
		{0xA016, "HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY", info.TimestampHz},
		{0xA107, "HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID", zero},
		{0xA108, "HSA_AMD_AGENT_INFO_UCODE_VERSION", zero},
		{0xA109, "HSA_AMD_AGENT_INFO_SDMA_UCODE_VERSION", zero},
		{0xA10A, "HSA_AMD_AGENT_INFO_NUM_SDMA_ENG", a.onGPU(copyEngines)},
		{0xA10B, "HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG", zero},
		{0xA110, "HSA_AMD_AGENT_INFO_IOMMU_SUPPORT", zero},
		{0xA111, "HSA_AMD_AGENT_INFO_NUM_XCC", a.onGPU(1)},
		{0xA112, "HSA_AMD_AGENT_INFO_DRIVER_UID", uint32(info.Node)},
		{0xA113, "HSA_AMD_AGENT_INFO_NEAREST_CPU", s.cpu().handle},
		{0xA114, "HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES", a.memory},
		{0xA115, "HSA_AMD_AGENT_INFO_AQL_EXTENSIONS", [8]byte{}},
		{0xA116, "HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_MAX", a.maxScratch()},
		{0xA117, "HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_CURRENT", func(a *agent) any { return a.scratchLimit.Load() }},
		{0xA118, "HSA_AMD_AGENT_INFO_CLOCK_COUNTERS", func(a *agent) any { return a.clockCounters() }},
		{0xA119, "HSA_AMD_AGENT_INFO_PM4_EMULATION", false},
		{0xA11A, "HSA_AMD_AGENT_INFO_LUID", [2]uint32{}}, // only Windows has one
		{0xA11B, "HSA_AMD_AGENT_INFO_HAS_EXPERT_SCHED_MODE", false},
		{0xA11C, "HSA_AMD_AGENT_INFO_CUID", cuid(*info)},
		{0xA11D, "HSA_AMD_AGENT_INFO_KERNEL_WG_MAX_SIZE", groups[0] * groups[1] * groups[2]},
		{0xA11E, "HSA_AMD_AGENT_INFO_KERNEL_CLUSTER_MAX_DIM", groups},
		{0xA11F, "HSA_AMD_AGENT_INFO_KERNEL_CLUSTER_MAX_SIZE", groups[0] * groups[1] * groups[2]},
		{0xA120, "HSA_AMD_AGENT_INFO_CLUSTER_MAX_DIM", [3]uint64{cluster, cluster, cluster}},
		{0xA121, "HSA_AMD_AGENT_INFO_CLUSTER_MAX_SIZE", cluster},
		{0xA122, "HSA_AMD_AGENT_INFO_KERNEL_WG_MAX_DIM", groups},
		{0xA123, "HSA_AMD_AGENT_INFO_MAX_DATA_PREFETCH_REGIONS", zero},
		{0xA124, "HSA_AMD_AGENT_INFO_HOST_ALLOC_DMABUF_SUPPORTED", false},
		{0xA125, "HSA_AMD_AGENT_INFO_REQUEST_PERSISTING_L2_CACHE_SIZE", uint64(0)},
		{0xA126, "HSA_AMD_AGENT_INFO_MAX_PERSISTING_L2_CACHE_SIZE", uint64(0)},
	}
}

// maxScratch is the most that a GPU's scratch can take, which is all of its memory.
func (a *agent) maxScratch() uint64 {
	if !a.isGPU() {
		return 0
	}
	return a.pools[0].Size
}

// setScratchLimit says how much scratch a queue may keep between dispatches, not how much a kernel may use. It only
// keeps a record: scratch that is kept gives way to any allocation, so it never costs the program memory.
func (*system) setScratchLimit(a *agent, limit uint64) hsa.Status {
	switch {
	case !a.isGPU():
		return hsa.StatusInvalidAgent
	case limit > a.maxScratch():
		return badArgument
	}
	a.scratchLimit.Store(limit)
	return success
}

func (s *system) iterateAgents(f callback, data userData) hsa.Status {
	return iterate(s, s.agents, f, data)
}

func (a *agent) answer(attribute uint32, value address) hsa.Status {
	return a.attributes.answer(a, attribute, value)
}

// exceptionPolicies says that an agent or an instruction set has none.
func exceptionPolicies[T object](_ *system, _ T, profile uint32, mask *uint16) hsa.Status {
	if profile > profileFull {
		return badArgument
	}
	*mask = 0
	return success
}

// agentPreload has nothing to prepare.
func (*system) agentPreload(a *agent, _ ignored) hsa.Status {
	if !a.isGPU() {
		return hsa.StatusInvalidAgent
	}
	return success
}

const nonCoherent = 1 // the last hsa_amd_coherency_type_t

func (*system) coherencyGetType(a *agent, kind *uint32) hsa.Status {
	if !a.isGPU() {
		return hsa.StatusInvalidAgent
	}
	*kind = a.coherency.Load()
	return success
}

// coherencySetType only keeps a record: coherent memory is also what a non-coherent setting allows.
func (*system) coherencySetType(a *agent, kind uint32) hsa.Status {
	switch {
	case kind > nonCoherent:
		return badArgument
	case !a.isGPU():
		return hsa.StatusInvalidAgent
	}
	a.coherency.Store(kind)
	return success
}

type cache struct {
	identity
	level uint8
	size  uint32
}

func (*cache) invalid(handle) hsa.Status { return hsa.StatusInvalidCache }

func (c *cache) name() string { return fmt.Sprintf("L%d", c.level) }

var cacheAttributes = attributes[*cache]{
	{0, "HSA_CACHE_INFO_NAME_LENGTH", func(c *cache) any { return uint32(len(c.name())) }},
	{1, "HSA_CACHE_INFO_NAME", func(c *cache) any { return terminated(c.name()) }},
	{2, "HSA_CACHE_INFO_LEVEL", func(c *cache) any { return c.level }},
	{3, "HSA_CACHE_INFO_SIZE", func(c *cache) any { return c.size }},
}

func (s *system) agentIterateCaches(a *agent, f callback, data userData) hsa.Status {
	return iterate(s, a.caches, f, data)
}
