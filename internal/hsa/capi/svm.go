package capi

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// The values of hsa_amd_svm_attribute_t.
const (
	svmModel uint64 = iota
	svmReadOnly
	svmHiveLocal
	svmGranularity
	svmPreferred
	svmPrefetched
	svmReadMostly
	svmExecutable
)

// Those that take an agent.
const (
	svmAccessible uint64 = 0x200 + iota
	svmInPlace
	svmNoAccess
	svmAccessQuery
)

// The values of hsa_amd_svm_model_t.
const (
	svmFine uint64 = iota
	svmCoarse
	svmMixed
)

const maxGranularity = 18

// svmPair is hsa_amd_svm_attribute_pair_t.
type svmPair struct{ Attribute, Value uint64 }

// svmFlags are the attributes that are true or false.
var svmFlags = map[uint64]func(*soft.Attributes) *bool{
	svmReadOnly:   func(a *soft.Attributes) *bool { return &a.ReadOnly },
	svmHiveLocal:  func(a *soft.Attributes) *bool { return &a.HiveLocal },
	svmReadMostly: func(a *soft.Attributes) *bool { return &a.ReadMostly },
	svmExecutable: func(a *soft.Attributes) *bool { return &a.Executable },
}

// isBuffer reports whether an address is in a pool's memory, which is not SVM.
func (s *system) isBuffer(addr address) bool {
	info, ok := s.describe(uint64(addr))
	return ok && (info.Kind == soft.Allocated || info.Kind == soft.Attached)
}

func (s *system) svmSet(addr address, size uint64, list optional[svmPair], n uint64) hsa.Status {
	pairs, ok := items(list, n)
	if !ok || n > 0 && s.isBuffer(addr) {
		return badArgument
	}
	var changes []func(*soft.Attributes)
	seen, grants := map[svmPair]bool{}, false
	for _, p := range pairs {
		change, status := s.svmChange(p)
		if status != success {
			return status
		}
		subject := svmPair{Attribute: p.Attribute}
		if p.Attribute >= svmAccessible {
			subject = svmPair{svmAccessible, p.Value}
			grants = grants || p.Attribute != svmNoAccess && handle(p.Value) != s.cpu().handle
		}
		if seen[subject] {
			return hsa.StatusIncompatible
		}
		seen[subject], changes = true, append(changes, change)
	}
	err := s.runtime.EditAttributes(uint64(addr), size, func(a *soft.Attributes) {
		for _, change := range changes {
			change(a)
		}
	})
	if err == nil && grants {
		start, end := uint64(addr), uint64(addr)+size
		if !s.exactSVM {
			start, end = start&^(hsa.PoolAlignment-1), mem.AlignUp(end, hsa.PoolAlignment)
		}
		s.runtime.AllowSVM(start, end-start)
	}
	return hsa.StatusOf(err)
}

// svmChange returns what setting an attribute does.
func (s *system) svmChange(p svmPair) (func(*soft.Attributes), hsa.Status) {
	named, isAgent := s.objects.find(handle(p.Value)).(*agent)
	switch flag := svmFlags[p.Attribute]; {
	case flag != nil:
		return func(a *soft.Attributes) { *flag(a) = p.Value != 0 }, success
	case p.Attribute == svmModel && p.Value <= svmCoarse:
		return func(a *soft.Attributes) { a.Coarse = p.Value == svmCoarse }, success
	case p.Attribute == svmGranularity:
		return func(a *soft.Attributes) { a.Granularity = int8(min(p.Value, maxGranularity)) - soft.DefaultGranularity },
			success
	case p.Attribute == svmPreferred && p.Value == 0:
		return func(a *soft.Attributes) { a.Preferred = nil }, success
	case p.Attribute != svmPreferred && (p.Attribute < svmAccessible || p.Attribute > svmNoAccess):
		return nil, badArgument
	case !isAgent:
		return nil, hsa.StatusInvalidAgent
	case p.Attribute == svmPreferred:
		return func(a *soft.Attributes) { a.Preferred = named.soft }, success
	}
	return func(a *soft.Attributes) {
		masks, bit := [...]*uint64{&a.Accessible, &a.InPlace, &a.Denied}, uint64(1)<<named.info.Node
		for _, mask := range masks {
			*mask &^= bit
		}
		*masks[p.Attribute-svmAccessible] |= bit
	}, success
}

func (s *system) svmGet(addr address, size uint64, list optional[svmPair], n uint64) hsa.Status {
	pairs, ok := items(list, n)
	if !ok || n > 0 && s.isBuffer(addr) {
		return badArgument
	}
	all, err := s.runtime.AttributesOf(uint64(addr), size)
	status := hsa.StatusOf(err)
	for i := 0; status == success && i < len(pairs); i++ {
		status = s.svmAnswer(&pairs[i], all)
	}
	return status
}

// svmAnswer answers for pages whose attributes may differ, by the kernel driver's rules.
func (s *system) svmAnswer(p *svmPair, all []soft.Attributes) hsa.Status {
	uniform := func(otherwise uint64, of func(*soft.Attributes) uint64) uint64 {
		if slices.ContainsFunc(all, func(a soft.Attributes) bool { return of(&a) != of(&all[0]) }) {
			return otherwise
		}
		return of(&all[0])
	}
	number := func(b bool) uint64 {
		if b {
			return 1
		}
		return 0
	}
	switch flag := svmFlags[p.Attribute]; {
	case flag != nil:
		p.Value = uniform(0, func(a *soft.Attributes) uint64 { return number(*flag(a)) })
	case p.Attribute == svmModel:
		p.Value = uniform(svmMixed, func(a *soft.Attributes) uint64 { return number(a.Coarse) })
	case p.Attribute == svmGranularity:
		p.Value = maxGranularity
		for _, a := range all {
			p.Value = min(p.Value, uint64(a.Granularity+soft.DefaultGranularity))
		}
	case p.Attribute == svmPreferred:
		p.Value = uniform(0, func(a *soft.Attributes) uint64 { return s.handleOf(a.Preferred) })
	case p.Attribute == svmPrefetched:
		p.Value = uniform(0, func(a *soft.Attributes) uint64 { return s.handleOf(a.Prefetched) })
	case p.Attribute == svmAccessQuery:
		named, ok := s.objects.find(handle(p.Value)).(*agent)
		if !ok {
			return hsa.StatusInvalidAgent
		}
		p.Attribute = uniform(svmNoAccess, func(a *soft.Attributes) uint64 { return s.svmAccess(a, named) })
	default:
		return badArgument
	}
	return success
}

// svmAccess returns the attribute that states an agent's access. The host's is never said to be in place.
func (s *system) svmAccess(a *soft.Attributes, of *agent) uint64 {
	switch bit := uint64(1) << of.info.Node; {
	case a.InPlace&bit != 0 && of.isGPU():
		return svmInPlace
	case a.Accessible&bit != 0, a.Denied&bit == 0 && (!of.isGPU() || s.runtime.XNACK()):
		return svmAccessible
	}
	return svmNoAccess
}

// handleOf returns zero for no agent.
func (s *system) handleOf(wanted *soft.Agent) uint64 {
	for _, a := range s.agents {
		if a.soft == wanted {
			return uint64(a.handle)
		}
	}
	return 0
}

// svmPrefetch moves nothing, but keeps its place among the signals, as a copy of no bytes.
func (s *system) svmPrefetch(
	addr address, size uint64, to *agent, n uint32, list signalList, done hsa.SignalHandle,
) hsa.Status {
	after, status := s.findSignals(list, n)
	var completion *soft.Signal
	if status == success && done != 0 {
		completion, status = s.givenSignal(done)
	}
	if status != success {
		return status
	}
	err := s.runtime.EditAttributes(uint64(addr), size, func(a *soft.Attributes) { a.Prefetched = to.soft })
	if err == nil {
		err = s.runtime.StartCopy(soft.LinearCopy(uint64(addr), uint64(addr), 0), after, completion, s.copyFailed)
	}
	return hsa.StatusOf(err)
}
