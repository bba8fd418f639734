//go:build linux

package rocr

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/doorbell/doorbell/internal/driver/dylib"
	"github.com/doorbell/doorbell/internal/driver/rocr"
	"github.com/doorbell/doorbell/internal/hsa"
)

// ErrAbsent is wrapped by the error of [Open] on a machine that has no AMD GPU or no ROCr, as opposed to one where they
// do not work.
var ErrAbsent = errors.New("found no AMD GPU")

// system is what the library knows of the machine. It does not change.
type system struct {
	info  hsa.RuntimeInfo
	nodes []*node // CPUs first

	// coherent is a fine-grained pool of the host's.
	coherent uintptr
}

// node is a CPU or a GPU.
type node struct {
	handle  uintptr
	info    hsa.AgentInfo
	profile uint32
	regions []region
}

// region is a pool of global memory that can be allocated from.
type region struct {
	handle uintptr
	info   hsa.PoolInfo
}

// start initialises the library, once. It is never shut down: handlers cannot be withdrawn, and other code in the
// process may be using it.
var start = sync.OnceValues(func() (*system, error) {
	library, err := openLibrary()
	if err != nil {
		return nil, err
	}
	if err := rocr.Functions.Bind(library); err != nil {
		return nil, fmt.Errorf("%s is older than ROCm 5.2: %w", rocr.Library, err)
	}
	if err := invoke(rocr.Init); err != nil {
		return nil, explainInit(err)
	}
	s, err := discover()
	if err != nil {
		return nil, err
	}
	return s, invoke(rocr.RegisterEventHandler, onSystemEvent(), 0)
})

func discover() (*system, error) {
	s := new(system)
	var err error
	if s.info.TimestampHz, err = out[uint64](rocr.SystemGetInfo, rocr.SystemTimestampFrequency); err != nil {
		return nil, err
	}
	s.info.Driver = "ROCr"
	if version, err := out[*byte](rocr.SystemGetInfo, rocr.SystemBuildVersion); err == nil && version != nil {
		s.info.Driver += " " + strings.Trim(dylib.GoString(version), `"`)
	}

	handles, err := list(rocr.IterateAgents)
	if err != nil {
		return nil, err
	}
	for _, handle := range handles {
		kind, err := out[hsa.AgentKind](rocr.AgentGetInfo, handle, rocr.AgentDevice)
		if err != nil {
			return nil, err
		}
		if kind == hsa.CPU || kind == hsa.GPU { // newer machines have neural processors too
			s.nodes = append(s.nodes, &node{handle: handle, info: hsa.AgentInfo{Kind: kind}})
		}
	}
	slices.SortStableFunc(s.nodes, func(a, b *node) int { return cmp.Compare(a.info.Kind, b.info.Kind) })
	if len(s.nodes) == 0 || s.nodes[len(s.nodes)-1].info.Kind != hsa.GPU {
		return nil, fmt.Errorf("%w: ROCr lists none", ErrAbsent)
	}
	for i, n := range s.nodes {
		if err := s.describe(n); err != nil {
			return nil, fmt.Errorf("agent %d: %w", i, err)
		}
	}
	return s, nil
}

// A query reads attributes of one object, and remembers the first failure.
type query struct {
	get    *dylib.Function
	handle uintptr
	err    error
}

func getAttr[T any](q *query, attribute uintptr) T {
	value, err := out[T](q.get, q.handle, attribute)
	if err != nil && q.err == nil {
		q.err = fmt.Errorf("attribute %#x: %w", attribute, err)
	}
	return value
}

func untilNUL(text []byte) string {
	text, _, _ = bytes.Cut(text, []byte{0})
	return strings.TrimSpace(string(text))
}

// describe must see the CPUs first.
func (s *system) describe(n *node) error {
	q, info := &query{get: rocr.AgentGetInfo, handle: n.handle}, &n.info
	name := getAttr[[64]byte](q, rocr.AgentName)
	product, _ := out[[64]byte](rocr.AgentGetInfo, n.handle, rocr.AgentProductName) // blank if libdrm lacks the card
	info.Model = cmp.Or(untilNUL(product[:]), untilNUL(name[:]))
	info.Node = int(getAttr[uint32](q, rocr.AgentNode))
	info.ComputeUnits = int(getAttr[uint32](q, rocr.AgentComputeUnitCount))
	if err := cmp.Or(q.err, n.findPools()); err != nil {
		return err
	}
	if info.Kind == hsa.CPU {
		for _, r := range n.regions {
			if s.coherent == 0 && r.info.Flags&hsa.FineGrained != 0 && r.info.Size > 0 {
				s.coherent = r.handle
			}
		}
		return nil
	}
	if s.coherent == 0 {
		return errors.New("the host has no fine-grained memory")
	}

	n.profile = getAttr[uint32](q, rocr.AgentProfile)
	info.SIMDsPerUnit = int(getAttr[uint32](q, rocr.AgentSIMDsPerCU))
	info.WavesPerUnit = int(getAttr[uint32](q, rocr.AgentMaxWavesPerCU))
	info.WaveSize = int(getAttr[uint32](q, rocr.AgentWavefrontSize))
	info.ClockHz = uint64(getAttr[uint32](q, rocr.AgentMaxClockFrequency)) * 1e6
	info.TimestampHz, _ = out[uint64](rocr.AgentGetInfo, n.handle, rocr.AgentTimestampFrequency) // not in old ROCr
	info.MaxGroupSize = int(getAttr[uint32](q, rocr.AgentWorkgroupMaxSize))
	for axis, size := range getAttr[[3]uint16](q, rocr.AgentWorkgroupMaxDim) {
		info.MaxGroupDim[axis] = uint32(size)
	}
	info.MaxGridDim = getAttr[[3]uint32](q, rocr.AgentGridMaxDim)
	info.MinQueueSize = getAttr[uint32](q, rocr.AgentQueueMinSize)
	info.MaxQueueSize = getAttr[uint32](q, rocr.AgentQueueMaxSize)
	info.HostAtomics = n.hasAtomicsOn(s.coherent)
	return cmp.Or(q.err, n.findTarget())
}

func (n *node) findPools() error {
	handles, err := list(rocr.IteratePools, n.handle)
	if err != nil {
		return err
	}
	for _, handle := range handles {
		q := &query{get: rocr.PoolGetInfo, handle: handle}
		switch segment, size := getAttr[uint32](q, rocr.PoolSegment), getAttr[uint64](q, rocr.PoolSize); {
		case segment == rocr.SegmentGroup:
			n.info.GroupMemorySize = int(size)
		case segment == rocr.SegmentGlobal && getAttr[bool](q, rocr.PoolAllocAllowed):
			n.regions = append(n.regions,
				region{handle, hsa.PoolInfo{Flags: getAttr[hsa.PoolFlags](q, rocr.PoolGlobalFlags), Size: size}})
		}
		if q.err != nil {
			return q.err
		}
	}
	return nil
}

// findTarget takes the first instruction set, which is the card's own. Generic ones follow it.
func (n *node) findTarget() error {
	isas, err := list(rocr.IterateISAs, n.handle)
	if err != nil || len(isas) == 0 {
		return cmp.Or(err, errors.New("it has no instruction set"))
	}
	length, err := out[uint32](rocr.ISAGetInfo, isas[0], rocr.ISANameLength)
	if err != nil {
		return err
	}
	name := make([]byte, length+1)
	err = invoke(rocr.ISAGetInfo, isas[0], rocr.ISAName, uintptr(unsafe.Pointer(&name[0])))
	n.info.Target = strings.TrimPrefix(untilNUL(name), "amdgcn-amd-amdhsa--")
	return err
}

// hasAtomicsOn reports whether every link on the way to a pool carries atomics. Some PCIe bridges do not.
func (n *node) hasAtomicsOn(pool uintptr) bool {
	hops, err := out[uint32](rocr.AgentPoolGetInfo, n.handle, pool, rocr.AgentPoolLinkHops)
	if err != nil || hops == 0 {
		return false
	}
	links := make([]rocr.LinkInfo, hops)
	// ROCr sums the way up in one link, however many hops it counts.
	err = invoke(rocr.AgentPoolGetInfo, n.handle, pool, rocr.AgentPoolLinkInfo, uintptr(unsafe.Pointer(&links[0])))
	return err == nil && links[0].Atomic64
}
