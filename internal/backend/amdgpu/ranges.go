package amdgpu

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/image"
)

// Most atomics do not cross PCIe, and an address does not show on which side it lies. So kernels from doorbell gen use
// a compare-and-swap loop, except within the ranges of device memory that their launch lists (see update.h in package
// kernelc). Bundles are stored, so the layout that goes with rangesSymbol must never change. A range is a 64-bit
// address and size. Bytes that LLVM leaves reserved among the hidden arguments hold two of them, which cost the
// kernel least, and then a pointer to the others. Those end at a size of zero.
const (
	rangesSymbol       = "__doorbell_device_ranges_v1"
	rangesHiddenOffset = 128
	nearRanges         = 2
	rangeBytes         = 16

	maxRanges = 30 // a kernel searches them one by one
)

type addressRange struct{ addr, size uint64 }

// A rangeList says where in a kernel's argument block its ranges go.
type rangeList struct {
	explicit  int          // the end of the source's arguments
	near, far int          // the offsets of the first ranges, and of the others
	program   addressRange // the loaded code object, which holds the program's variables
}

// offerRanges reserves space for the list behind the hidden arguments, if the kernel may read it.
func (k *kernel) offerRanges(module *image.Module, source *image.Kernel) {
	first := slices.IndexFunc(source.Hidden, func(a image.HiddenArg) bool { return a.Kind == "hidden_block_count_x" })
	if first < 0 || module.Global(rangesSymbol) == nil {
		return
	}
	r := &rangeList{
		near:    source.Hidden[first].Offset + rangesHiddenOffset,
		far:     (source.ArgsSize + rangeBytes - 1) / rangeBytes * rangeBytes,
		program: addressRange{k.object - source.DescriptorAddr, module.LoadSize},
	}
	for _, arg := range source.Args {
		r.explicit = max(r.explicit, arg.Offset+arg.Size)
	}
	if size := r.far + maxRanges*rangeBytes; r.near+(nearRanges+1)*rangeBytes <= r.far && size <= maxArgsSize {
		k.ranges, k.argsSize, k.info.MaxRanges = r, uint64(size), maxRanges
	}
}

// write fills an argument block, but for LLVM's hidden arguments.
func (r *rangeList) write(dst, args []byte) {
	le := binary.LittleEndian
	explicit := copy(dst[:r.explicit], args)
	clear(dst[explicit:])

	ranges := make([]addressRange, 0, maxRanges+1)
	for pair := range slices.Chunk(args[explicit:], rangeBytes) {
		ranges = append(ranges, addressRange{le.Uint64(pair), le.Uint64(pair[8:])})
	}
	// Counters and histograms tend to be smaller than the data that they are made from.
	slices.SortFunc(ranges, func(a, b addressRange) int { return cmp.Compare(a.size, b.size) })
	at := r.near
	for i, each := range append(ranges, r.program) {
		if i == nearRanges {
			le.PutUint64(dst[at:], mem.AddressOf(dst[r.far:]))
			at = r.far
		}
		le.PutUint64(dst[at:], each.addr)
		le.PutUint64(dst[at+8:], each.size)
		at += rangeBytes
	}
}
