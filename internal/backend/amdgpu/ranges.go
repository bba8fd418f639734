package amdgpu

import (
	"encoding/binary"
	"slices"

	"github.com/doorbell/doorbell/internal/gpu/mem"
	"github.com/doorbell/doorbell/internal/image"
)

// Most atomics do not cross PCIe, and an address does not show on which side it lies. So kernels from doorbell gen use
// a compare-and-swap loop, except within the ranges of device memory that their launch lists (see update.h in package
// kernelc). Bundles are stored, so the layout that goes with rangesSymbol must never change: a word that LLVM leaves
// reserved among the hidden arguments points to pairs of a 64-bit address and size, which end at a size of zero.
const (
	rangesSymbol       = "__doorbell_device_ranges_v1"
	rangesHiddenOffset = 128
	rangeBytes         = 16

	maxRanges = 30 // a kernel searches them one by one
)

// A rangeList says where in a kernel's argument block its ranges go.
type rangeList struct {
	explicit, pointer, list int // the end of the source's arguments, and two offsets

	program, programSize uint64 // the loaded code object, which holds the program's variables
}

// offerRanges makes room for the list behind the hidden arguments, if the kernel may read it.
func (k *kernel) offerRanges(module *image.Module, source *image.Kernel) {
	first := slices.IndexFunc(source.Hidden, func(a image.HiddenArg) bool { return a.Kind == "hidden_block_count_x" })
	if first < 0 || module.Global(rangesSymbol) == nil {
		return
	}
	r := &rangeList{
		pointer: source.Hidden[first].Offset + rangesHiddenOffset,
		list:    (source.ArgsSize + rangeBytes - 1) / rangeBytes * rangeBytes,
		program: k.object - source.DescriptorAddr, programSize: module.LoadSize,
	}
	for _, arg := range source.Args {
		r.explicit = max(r.explicit, arg.Offset+arg.Size)
	}
	if size := r.list + (maxRanges+2)*rangeBytes; r.pointer+8 <= source.ArgsSize && size <= maxArgsSize {
		k.ranges, k.argsSize, k.info.MaxRanges = r, uint64(size), maxRanges
	}
}

// write fills an argument block, but for its hidden arguments.
func (r *rangeList) write(dst, args []byte) {
	le := binary.LittleEndian
	explicit := copy(dst[:r.explicit], args)
	clear(dst[explicit:])
	le.PutUint64(dst[r.pointer:], mem.AddressOf(dst[r.list:]))
	last := dst[r.list+copy(dst[r.list:], args[explicit:]):]
	le.PutUint64(last, r.program)
	le.PutUint64(last[8:], r.programSize)
}
