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

// EntryPoints is the kernels of a program, by role.
type EntryPoints struct {
	Kernels      []Kernel // those that users may launch
	Constructors []Launch // the core runs them, in order, before it hands the program out
	Destructors  []Launch // and these before it calls Unload
}

// Add files a kernel under its role.
func (e *EntryPoints) Add(k Kernel, role image.Role) {
	once := Launch{Kernel: k, Groups: [3]uint32{1, 1, 1}, GroupSize: [3]uint32{1, 1, 1}}
	switch role {
	case image.Init:
		e.Constructors = append(e.Constructors, once)
	case image.Fini:
		e.Destructors = append(e.Destructors, once)
	default:
		e.Kernels = append(e.Kernels, k)
	}
}
