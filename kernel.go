package doorbell

import (
	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

// Kernel is an entry point of a [Program]. It lives as long as the program does, and needs no closing.
type Kernel struct {
	program  *Program
	be       backend.Kernel
	info     *backend.KernelInfo
	params   []parameter
	argBytes int
}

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

func newKernel(p *Program, be backend.Kernel) *Kernel {
	k := &Kernel{program: p, be: be, info: be.Info()}
	k.params = make([]parameter, len(k.info.Params))
	for i, param := range k.info.Params {
		k.params[i].Param = param
		k.argBytes = max(k.argBytes, param.Offset+param.Size)
	}
	return k
}

func (k *Kernel) isNil() bool { return k == nil || k.program == nil }

// Info describes the kernel.
func (k *Kernel) Info() KernelInfo {
	if k.isNil() {
		return KernelInfo{}
	}
	info := KernelInfo{
		Name:              k.info.Name,
		MaxGroupSize:      maxGroupSize(&k.program.dev.limits, k.info),
		RequiredGroupSize: dimOf(k.info.RequiredGroupSize),
		SharedBytes:       k.info.SharedBytes,
		PrivateBytes:      k.info.PrivateBytes,
		Registers:         k.info.Registers,
	}
	for _, param := range k.info.Params {
		info.ArgSizes = append(info.ArgSizes, param.Size)
	}
	return info
}

// BestGroupSize returns the number of work-items in a group that keeps the device busiest with this kernel, when each
// group has sharedBytes of dynamic shared memory.
func (k *Kernel) BestGroupSize(sharedBytes int) (size int, err error) {
	if k.isNil() {
		return 0, failed("best group size", errNilKernel)
	}
	err = k.program.visit(func() (err error) {
		if err := checkShared(sharedBytes, &k.program.dev.limits, k.info); err != nil {
			return err
		}
		if need := k.info.RequiredGroupSize; need != [3]uint32{} {
			size = int(need[0] * need[1] * need[2])
			return nil
		}
		size, err = k.be.BestGroupSize(sharedBytes)
		return err
	})
	return size, failed("best group size of "+symbol.Readable(k.info.Name), err)
}
