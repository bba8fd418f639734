package backend

import (
	"fmt"

	"github.com/doorbell/doorbell/internal/image"
)

// SelectModule returns the part of an image that suits a target, or an error that wraps ErrInvalidImage.
func SelectModule(data []byte, target image.Target) (*image.Module, error) {
	module, err := image.Select(data, target)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidImage, err)
	}
	return module, nil
}

var paramKinds = map[image.ArgKind]ParamKind{
	image.ArgValue:         ValueParam,
	image.ArgSharedPointer: ValueParam,
	image.ArgPointer:       PointerParam,
}

// Signature returns a kernel's name, parameters and required group size. The back end adds its use of resources.
func Signature(k *image.Kernel) KernelInfo {
	info := KernelInfo{Name: k.Name}
	for axis, size := range k.RequiredGroupSize {
		info.RequiredGroupSize[axis] = uint32(size)
	}
	for _, a := range k.Args {
		info.Params = append(info.Params, Param{Name: a.Name, Offset: a.Offset, Size: a.Size, Kind: paramKinds[a.Kind]})
	}
	return info
}

// EntryPoints is the kernels of a program. A back end embeds it for three methods of [Program].
type EntryPoints struct {
	kernels                   []Kernel
	constructors, destructors []Launch
}

// Add files a kernel under its role.
func (e *EntryPoints) Add(k Kernel, role image.Role) {
	once := Launch{Kernel: k, Groups: [3]uint32{1, 1, 1}, GroupSize: [3]uint32{1, 1, 1}}
	switch role {
	case image.Init:
		e.constructors = append(e.constructors, once)
	case image.Fini:
		e.destructors = append(e.destructors, once)
	default:
		e.kernels = append(e.kernels, k)
	}
}

// Kernels implements [Program].
func (e *EntryPoints) Kernels() []Kernel { return e.kernels }

// Constructors implements [Program].
func (e *EntryPoints) Constructors() []Launch { return e.constructors }

// Destructors implements [Program].
func (e *EntryPoints) Destructors() []Launch { return e.destructors }
