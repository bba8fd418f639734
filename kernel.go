package doorbell

import "github.com/doorbell/doorbell/internal/core"

// Kernel is an entry point of a [Program]. It lives as long as the program does, and needs no closing.
type Kernel struct{ impl core.Kernel }

// KernelInfo describes a kernel as it was compiled for one device.
type KernelInfo struct {
	Name     string // the symbol
	ArgSizes []int  // the size in bytes of each argument

	MaxGroupSize      int // work-items in a group
	RequiredGroupSize Dim // zero unless the kernel takes only this size
	SharedBytes       int // static shared memory, for each group
	PrivateBytes      int // scratch or local memory, for each work-item
	Registers         int // vector registers, for each work-item
}

// Info describes the kernel.
func (k *Kernel) Info() KernelInfo {
	from := impl(k).Info()
	info := KernelInfo{
		Name:              from.Name,
		MaxGroupSize:      from.MaxGroupSize,
		RequiredGroupSize: Dim(core.DimOf(from.RequiredGroupSize)),
		SharedBytes:       from.SharedBytes,
		PrivateBytes:      from.PrivateBytes,
		Registers:         from.Registers,
	}
	for _, param := range from.Params {
		info.ArgSizes = append(info.ArgSizes, param.Size)
	}
	return info
}

// BestGroupSize returns the number of work-items in a group that keeps the device busiest with this kernel, when each
// group has sharedBytes of dynamic shared memory.
func (k *Kernel) BestGroupSize(sharedBytes int) (size int, err error) {
	return impl(k).BestGroupSize(sharedBytes)
}
