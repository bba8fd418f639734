package capi

import (
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// The values of hsa_amd_memory_copy_op_type_t. Those above a broadcast are swaps and indirect copies, which only the
// copy engines of some cards have.
const (
	copyLinear    = 0
	copyBroadcast = 1
	lastCopyType  = 5
)

const copyOpVersion = 1

// copyOp is hsa_amd_memory_copy_op_t. With Entries, Dst and DstAgent point to arrays of so many, and so do Src and
// Size unless it is a broadcast.
type copyOp struct {
	Version, Type, Entries, TrafficClass uint16

	Completion         hsa.SignalHandle
	Src                uint64
	SrcAgent, DstAgent handle
	Dst                uint64
	Size, SwapSize     uint64
	Wait               [4]uint64 // for a word in memory, before the copy
	Signal             [3]uint64 // an atomic operation on memory, after it
	Reserved           uint64
}

// asyncBatchCopy decrements each operation's signal once, however many entries it has. If any operation is malformed,
// none starts.
func (s *system) asyncBatchCopy(list optional[copyOp], count, n uint32, dependencies signalList) hsa.Status {
	ops, ok := list.slice(count)
	if !ok || count == 0 {
		return badArgument
	}
	after, status := s.findSignals(dependencies, n)
	if status != success {
		return status
	}
	batches := make([]soft.Batch, len(ops))
	for i := range ops {
		if batches[i].Copies, status = s.copiesOf(&ops[i]); status != success {
			return status
		}
		if batches[i].Completion, status = s.givenSignal(ops[i].Completion); status != success {
			return status
		}
	}
	return s.copyStatus(s.runtime.StartBatches(batches, after, s.copyFailed))
}

func (s *system) copiesOf(op *copyOp) ([]soft.Copy, hsa.Status) {
	switch {
	case op.Version != copyOpVersion || op.Type > lastCopyType || op.Reserved != 0:
		return nil, badArgument
	case op.Type > copyBroadcast || op.Wait != [4]uint64{} || op.Signal != [3]uint64{}:
		s.note("invalid-argument", "a batch copy cannot swap, take addresses from memory, or wait or signal through memory")
		return nil, hsa.StatusNotSupported
	case op.SwapSize != 0 || op.Type == copyBroadcast && op.Entries == 0:
		return nil, badArgument
	}

	n, listed := uint32(op.Entries), op.Entries > 0
	dsts, haveDsts := oneOrMany(op.Dst, n, listed)
	agents, haveAgents := oneOrMany(op.DstAgent, n, listed)
	srcs, haveSrcs := oneOrMany(op.Src, n, listed && op.Type == copyLinear)
	sizes, haveSizes := oneOrMany(op.Size, n, listed && op.Type == copyLinear)
	if !haveDsts || !haveAgents || !haveSrcs || !haveSizes {
		return nil, badArgument
	}
	isAgent := func(h handle) bool { _, ok := s.objects.find(h).(*agent); return ok }
	copies := make([]soft.Copy, len(dsts))
	for i, dst := range dsts {
		src, size := srcs[i%len(srcs)], sizes[i%len(sizes)]
		switch {
		case !isAgent(op.SrcAgent) || !isAgent(agents[i]):
			return nil, hsa.StatusInvalidAgent
		case dst == 0 || src == 0:
			return nil, badArgument
		}
		copies[i] = soft.LinearCopy(dst, src, size)
	}
	return copies, success
}

// oneOrMany reads a union of a value and a pointer to n of them.
func oneOrMany[T ~uint64](field T, n uint32, many bool) ([]T, bool) {
	if !many {
		return []T{field}, true
	}
	if list := optional[T](field); list.allows(uint64(field)) {
		return list.slice(n)
	}
	return nil, false
}
