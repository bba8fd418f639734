package capi

import (
	"math"
	"math/bits"

	"github.com/doorbell/doorbell/internal/check"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

func (s *system) memoryCopy(dst, src address, size uint64) hsa.Status {
	return s.copyStatus(s.runtime.Copy(soft.LinearCopy(uint64(dst), uint64(src), size)))
}

// copyStatus also reports what is wrong, since a card would fault on such a copy and clients seldom check the status.
func (s *system) copyStatus(err error) hsa.Status {
	status := hsa.StatusOf(err)
	if status == badArgument {
		s.log().Fault(check.DescribeFault(cause(err)))
	}
	return status
}

func (s *system) memoryFill(addr address, word uint32, count uint64) hsa.Status {
	if addr%4 != 0 || count > math.MaxUint64/4 {
		return badArgument
	}
	return s.copyStatus(s.runtime.Fill(uint64(addr), 4*count, word))
}

func (s *system) startCopy(c soft.Copy, n uint32, list signalList, completion requiredSignal) hsa.Status {
	after, status := s.findSignals(list, n)
	if status != success {
		return status
	}
	return s.copyStatus(s.runtime.StartCopy(c, after, completion.Signal, s.copyFailed))
}

func (s *system) asyncCopy(
	dst address, _ *agent, src address, _ *agent, size uint64, n uint32, after signalList, completion requiredSignal,
) hsa.Status {
	return s.startCopy(soft.LinearCopy(uint64(dst), uint64(src), size), n, after, completion)
}

// allEngines is the mask of the copy engines. They are all the same, and none is ever busy.
const allEngines = 1<<copyEngines - 1

func (s *system) asyncCopyOnEngine(
	dst address, to *agent, src address, from *agent, size uint64, n uint32, after signalList,
	completion requiredSignal, engine uint32, _ bool,
) hsa.Status {
	if bits.OnesCount32(engine) != 1 || engine&allEngines == 0 {
		return badArgument
	}
	return s.asyncCopy(dst, to, src, from, size, n, after, completion)
}

func (*system) copyEngineStatus(_, _ *agent, mask *uint32) hsa.Status {
	*mask = allEngines
	return success
}

// pitchedPointer is hsa_pitched_ptr_t.
type pitchedPointer struct{ Base, Pitch, Slice uint64 }

// box returns the part that starts at an offset, or false if its rows or slices would overlap.
func (p *pitchedPointer) box(offset, size *[3]uint32) (soft.Box, bool) {
	x, y, z := uint64(offset[0]), uint64(offset[1]), uint64(offset[2])
	fits := p.Base != 0 && x+uint64(size[0]) <= p.Pitch &&
		(p.Slice == 0 && size[2] <= 1 || p.Pitch != 0 && y+uint64(size[1]) <= p.Slice/p.Pitch)
	return soft.Box{Addr: p.Base + x + y*p.Pitch + z*p.Slice, RowPitch: p.Pitch, SlicePitch: p.Slice}, fits
}

// The range of hsa_amd_copy_direction_t that a GPU carries out.
const (
	hostToDevice   = 1
	deviceToDevice = 3
)

func (s *system) asyncCopyRect(
	dst *pitchedPointer, dstOffset *[3]uint32, src *pitchedPointer, srcOffset, size *[3]uint32,
	a *agent, direction, n uint32, after signalList, completion requiredSignal,
) hsa.Status {
	to, dstFits := dst.box(dstOffset, size)
	from, srcFits := src.box(srcOffset, size)
	switch {
	case !a.isGPU():
		return hsa.StatusInvalidAgent
	case direction < hostToDevice || direction > deviceToDevice || !dstFits || !srcFits:
		return badArgument
	}
	c := soft.Copy{Dst: to, Src: from, Width: uint64(size[0]), Rows: uint64(size[1]), Slices: uint64(size[2])}
	return s.startCopy(c, n, after, completion)
}
