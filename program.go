package doorbell

import (
	"context"

	"github.com/doorbell/doorbell/internal/core"
)

// Program is an image that has been loaded on a device. Each has its own globals.
type Program struct{ impl core.Program }

// Fits returns nil if an image holds code that the device can run, and otherwise the [ErrInvalidImage] that
// [Device.Load] would. It loads nothing, so code that fits may still fail to compile.
func (d *Device) Fits(image []byte) error { return core.Failed("check image", impl(d).Fits(image)) }

// Load loads an AMD code object, PTX or a cubin, or picks the device's code out of a bundle or a fat binary of them.
// It runs the program's global constructors, and does not keep image.
//
// NVIDIA's driver loads code only while no kernel runs, so there Load waits for a pause in the device's work.
func (d *Device) Load(ctx context.Context, image []byte) (*Program, error) {
	p, err := impl(d).Load(ctx, image)
	return wrap[Program](p), core.Failed("load", err)
}

// Kernels returns the symbols of the program's kernels, sorted.
func (p *Program) Kernels() []string { return impl(p).Kernels() }

// Kernel finds a kernel by its symbol or by its name in C++. That may leave out whatever is not needed to tell it from
// the others, so "scale", "scale<float>" and "blas::scale<float>(float *, int)" can all mean one kernel.
//
// An unknown name is [ErrNotFound], and the message lists the near ones. A name that fits several kernels is
// [ErrInvalidArgument], and the message lists those.
func (p *Program) Kernel(name string) (*Kernel, error) {
	k, err := impl(p).Kernel(name)
	return wrap[Kernel](k), core.FailedFor("kernel", name, err)
}

// Global returns a variable of a program as a buffer of as many elements as it holds. It takes names as
// [Program.Kernel] does. The buffer lives as long as the program does, and needs no closing.
func Global[T any](p *Program, name string) (*Buffer[T], error) {
	b, err := core.Global[T](impl(p), name)
	return wrap[Buffer[T]](b), core.FailedFor("global", name, err)
}

// Close releases the program once the work that uses its kernels and globals has finished, and does not wait for that.
// The release runs its global destructors, for which [Device.Sync] waits. Closing twice does nothing.
func (p *Program) Close() error { return impl(p).Close() }
