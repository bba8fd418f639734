package capi

import (
	"slices"

	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// The values of hsa_amd_segment_t, hsa_amd_memory_pool_access_t and hsa_amd_link_info_type_t.
const (
	segmentGlobal uint32 = 0
	segmentGroup  uint32 = 3

	accessNever     uint32 = 0
	accessByDefault uint32 = 1
	accessOnRequest uint32 = 2

	linkPCIe uint32 = 2
)

// pool is a source of global memory, or the description of a GPU's LDS.
type pool struct {
	identity
	owner   *agent
	soft    *soft.Pool // nil for LDS
	segment uint32
	hsa.PoolInfo

	smallBAR bool // the CPU is told that it cannot reach the pool
}

func (*pool) invalid(handle) hsa.Status { return hsa.StatusInvalidPool }

// region is what the core API calls a pool. They share their handles, as clients of ROCr assume.
type region pool

func (*region) invalid(handle) hsa.Status { return hsa.StatusInvalidRegion }

func (s *system) addPools(a *agent) {
	for _, from := range a.soft.Pools() {
		p := register(s, &pool{identity: s.newIdentity(), owner: a, segment: segmentGlobal, PoolInfo: from.Info()})
		p.soft, _ = from.(*soft.Pool)
		p.smallBAR = a.isGPU() && p.Flags&hsa.CoarseGrained != 0 && s.needsSmallBAR()
		s.pools[p.soft] = p
		a.pools = append(a.pools, p)
	}
	if a.isGPU() {
		lds := register(s, &pool{identity: s.newIdentity(), owner: a, segment: segmentGroup})
		lds.Size = uint64(a.info.GroupMemorySize)
		a.pools = append(a.pools, lds)
	}
}

// allocatable returns size for a pool that can allocate, and zero for LDS.
func (p *pool) allocatable(size uint64) uint64 {
	if p.soft == nil {
		return 0
	}
	return size
}

func (p *pool) granule() uint64 { return p.allocatable(hsa.PoolAlignment) }

var poolAttributes = attributes[*pool]{
	{0, "HSA_AMD_MEMORY_POOL_INFO_SEGMENT", func(p *pool) any { return p.segment }},
	{1, "HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS", func(p *pool) any { return p.Flags }},
	{2, "HSA_AMD_MEMORY_POOL_INFO_SIZE", func(p *pool) any { return p.Size }},
	{5, "HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED", func(p *pool) any { return p.soft != nil }},
	{6, "HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE", func(p *pool) any { return p.granule() }},
	{7, "HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT", func(p *pool) any { return p.granule() }},
	{15, "HSA_AMD_MEMORY_POOL_INFO_ACCESSIBLE_BY_ALL", func(p *pool) any { return !p.owner.isGPU() }},
	{16, "HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE", func(p *pool) any { return p.allocatable(p.Size) }},
	{17, "HSA_AMD_MEMORY_POOL_INFO_LOCATION", func(p *pool) any { return p.owner.info.Kind }},
	{18, "HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE", func(p *pool) any { return p.granule() }},
}

var regionAttributes = attributes[*pool]{
	{0, "HSA_REGION_INFO_SEGMENT", func(p *pool) any { return p.segment }},
	{1, "HSA_REGION_INFO_GLOBAL_FLAGS", func(p *pool) any { return p.Flags }},
	{2, "HSA_REGION_INFO_SIZE", func(p *pool) any { return p.Size }},
	{4, "HSA_REGION_INFO_ALLOC_MAX_SIZE", func(p *pool) any { return p.allocatable(p.Size) }},
	{5, "HSA_REGION_INFO_RUNTIME_ALLOC_ALLOWED", func(p *pool) any { return p.soft != nil }},
	{6, "HSA_REGION_INFO_RUNTIME_ALLOC_GRANULE", func(p *pool) any { return p.granule() }},
	{7, "HSA_REGION_INFO_RUNTIME_ALLOC_ALIGNMENT", func(p *pool) any { return p.granule() }},
	{8, "HSA_REGION_INFO_ALLOC_MAX_PRIVATE_WORKGROUP_SIZE", uint32(0)},
	{0xA000, "HSA_AMD_REGION_INFO_HOST_ACCESSIBLE", func(p *pool) any { return p.soft != nil }},
	{0xA001, "HSA_AMD_REGION_INFO_BASE", uint64(0)},
	{0xA002, "HSA_AMD_REGION_INFO_BUS_WIDTH", uint32(busWidth)},
	{0xA003, "HSA_AMD_REGION_INFO_MAX_CLOCK_FREQUENCY", uint32(memoryMHz)},
}

// linkInfo is hsa_amd_memory_pool_link_info_t.
type linkInfo struct {
	MinLatency, MaxLatency     uint32
	MinBandwidth, MaxBandwidth uint32
	Atomics32, Atomics64       bool
	Coherent                   bool
	_                          byte
	Type                       uint32
	Distance                   uint32
}

// route is how an agent reaches a pool.
type route struct {
	access uint32
	links  []linkInfo
}

func (p *pool) routeFrom(a *agent) route {
	switch {
	case a == p.owner:
		return route{access: accessByDefault}
	case p.soft == nil, p.smallBAR && !a.isGPU():
		return route{access: accessNever}
	}
	// HIP refuses kernels that use printf or malloc unless the link has atomics.
	link := linkInfo{Atomics32: true, Atomics64: true, Coherent: true, Type: linkPCIe, Distance: 20}
	return route{accessOnRequest, []linkInfo{link}}
}

var routeAttributes = attributes[route]{
	{0, "HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS", func(r route) any { return r.access }},
	{1, "HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS", func(r route) any { return uint32(len(r.links)) }},
	{2, "HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO", func(r route) any { return r.links }},
}

func (s *system) agentIteratePools(a *agent, f callback, data userData) hsa.Status {
	return iterate(s, a.pools, f, data)
}

// agentIterateRegions includes the host's memory for a GPU, since regions are what an agent can reach.
func (s *system) agentIterateRegions(a *agent, f callback, data userData) hsa.Status {
	regions := a.pools
	if a.isGPU() {
		// Fine-grained memory is expected to be the host's.
		regions = slices.DeleteFunc(slices.Clone(regions), func(p *pool) bool { return p.Flags&hsa.FineGrained != 0 })
		regions = append(regions, s.cpu().pools...)
	}
	return iterate(s, regions, f, data)
}

func (*system) regionGetInfo(r *region, attribute uint32, value address) hsa.Status {
	return regionAttributes.answer((*pool)(r), attribute, value)
}

func (*system) agentPoolGetInfo(a *agent, p *pool, attribute uint32, value address) hsa.Status {
	return routeAttributes.answer(p.routeFrom(a), attribute, value)
}

func (*system) poolCanMigrate(_, _ *pool, result *bool) hsa.Status {
	*result = false
	return success
}
