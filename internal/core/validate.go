package core

import (
	"context"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/core/args"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

// Dim is an extent in three dimensions.
type Dim struct{ X, Y, Z int }

// DimOf converts an extent from the back end's form.
func DimOf(a [3]uint32) Dim { return Dim{int(a[0]), int(a[1]), int(a[2])} }

// Grid is the shape of a launch.
type Grid struct {
	Groups      Dim // CUDA's gridDim
	GroupSize   Dim // CUDA's blockDim
	SharedBytes int // dynamic shared memory for each group
}

// Uses lists the buffers and signals that a launch keeps alive besides its arguments.
type Uses []any

var argTypes = args.Classifier{
	Buffer: reflect.TypeFor[Buffer](), Signal: reflect.TypeFor[Signal](), Uses: reflect.TypeFor[Uses](),
}

// Launch validates a launch and queues it. Its errors are ready for the user.
func (q *Queue) Launch(ctx context.Context, k *Kernel, g *Grid, uses Uses, values ...any) error {
	switch {
	case q.isNil():
		return Failed("launch", errNilQueue)
	case k.isNil():
		return Failed("launch", errNilKernel)
	}
	b := newBatch()
	defer b.recycle()
	err := b.launch(q.dev, k, g, uses, values)
	if err == nil {
		_, err = q.enqueue(ctx, b)
	}
	if err != nil {
		return Failed("launch "+symbol.Readable(k.info.Name), err)
	}
	return nil
}

// launch adds a validated launch to the batch.
//
// Nothing here may let values escape, or every launch would allocate: copy out of them, and give errors only types.
func (b *batch) launch(d *Device, k *Kernel, g *Grid, uses Uses, values []any) error {
	if err := d.checkUsable(&k.program.resource); err != nil {
		return err
	}
	b.use(&k.program.resource)
	b.commands = append(b.commands, command{kind: launchCommand})
	l := &b.commands[0].launch
	if err := g.shape(l, &d.info.Info, k.info); err != nil {
		return err
	}

	for i, item := range uses {
		if err := b.useItem(d, item); err != nil {
			return fmt.Errorf("item %d of Uses (%v): %w", i+1, reflect.TypeOf(item), err)
		}
	}

	params, firstArgument := k.params, len(b.ranges)
	if len(values) != len(params) {
		return backend.Invalidf("got %d arguments, and the kernel takes %d", len(values), len(params))
	}
	b.bytes = slices.Grow(b.bytes, k.argBytes)[:k.argBytes]
	clear(b.bytes)
	for i, arg := range values {
		if err := b.pack(d, &params[i], arg); err != nil {
			return argumentError(i, &params[i], reflect.TypeOf(arg), err)
		}
	}
	if rangeBytes := k.info.MaxRanges * 2 * args.PointerSize; rangeBytes > 0 {
		// The arguments come before Uses, which may be too many to list.
		b.bytes = append(append(b.bytes, b.ranges[firstArgument:]...), b.ranges[:firstArgument]...)
		b.bytes = b.bytes[:min(len(b.bytes), k.argBytes+rangeBytes)]
	}
	l.Kernel, l.Args = k.be, b.bytes
	return nil
}

// pack writes one argument into the batch's argument block.
func (b *batch) pack(d *Device, p *args.Param, arg any) (err error) {
	var addr uint64
	switch at := p.Classify(&argTypes, reflect.TypeOf(arg)); at.Class {
	case args.Number, args.Aggregate:
		return p.PackValue(b.bytes, at, arg)
	case args.Null:
	case args.Buffer:
		addr, err = b.useBuffer(d, args.As[Buffer](arg))
	case args.Signal:
		addr, err = b.useSignal(d, args.As[Signal](arg))
	default:
		return at.Refusal
	}
	if err != nil {
		return err
	}
	return p.PackPointer(b.bytes, addr)
}

func argumentError(i int, p *args.Param, t reflect.Type, err error) error {
	what := "nil"
	if t != nil {
		what = t.String()
	}
	if p.Name != "" {
		what = p.Name + ", " + what
	}
	return fmt.Errorf("argument %d (%s): %w", i+1, what, err)
}

// useItem keeps one item of Uses alive.
func (b *batch) useItem(d *Device, item any) (err error) {
	switch argTypes.Classify(reflect.TypeOf(item)).Class {
	case args.Null:
	case args.Buffer:
		_, err = b.useBuffer(d, args.As[Buffer](item))
	case args.Signal:
		_, err = b.useSignal(d, args.As[Signal](item))
	case args.BufferSlice:
		for _, v := range *args.As[[]*Buffer](item) {
			if _, err = b.useBuffer(d, v); err != nil {
				break
			}
		}
	case args.SignalSlice:
		for _, s := range *args.As[[]*Signal](item) {
			if _, err = b.useSignal(d, s); err != nil {
				break
			}
		}
	default:
		err = backend.Invalidf("it is not a buffer, a signal or a slice of either")
	}
	return err
}

func (b *batch) useBuffer(d *Device, v *Buffer) (addr uint64, err error) {
	if v == nil {
		return 0, nil
	}
	if v.owner == nil {
		return 0, errNilBuffer
	}
	if !v.hostVisible && v.size > 0 {
		b.ranges = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b.ranges, v.addr), v.size)
	}
	return v.addr, b.useArgument(d, v.owner)
}

func (b *batch) useSignal(d *Device, s *Signal) (addr uint64, err error) {
	if s == nil {
		return 0, nil
	}
	if s.owner == nil {
		return 0, errNilSignal
	}
	return s.addr, b.useArgument(d, s.owner)
}

// useArgument keeps r alive. If r were seen to escape, the list of Uses would be put on the heap.
func (b *batch) useArgument(d *Device, r *resource) error {
	kept := args.NoEscape(r)
	b.use(kept)
	return d.checkUsable(kept)
}

// checkUsable reports why work on the device may not use r.
func (d *Device) checkUsable(r *resource) error {
	switch {
	case r.dev != d:
		return backend.Invalidf("the %s belongs to another device", r.noun)
	case d.closed.Load():
		return errDeviceClosed
	case r.closed():
		return r.errClosed()
	}
	return nil
}

const axisNames = "XYZ"

// store writes the extent with its defaults filled in, if it is not empty and no larger than limit.
func (d Dim) store(extent *[3]uint32, what string, limit *[3]uint32) error {
	for axis, n := range [3]int{d.X, d.Y, d.Z} {
		if n == 0 && axis > 0 {
			n = 1
		}
		if n < 1 || uint64(n) > uint64(limit[axis]) {
			return backend.Invalidf("grid: %s.%c is %d, and must be from 1 to %d", what, axisNames[axis], n, limit[axis])
		}
		extent[axis] = uint32(n)
	}
	return nil
}

// shape checks the grid against a device and a kernel, and puts it in l.
func (g *Grid) shape(l *backend.Launch, dev *backend.Info, k *backend.KernelInfo) error {
	if err := g.GroupSize.store(&l.GroupSize, "GroupSize", &dev.MaxGroupDim); err != nil {
		return err
	}
	if err := g.Groups.store(&l.Groups, "Groups", &dev.MaxGroups); err != nil {
		return err
	}
	size := uint64(1)
	for axis, n := range &l.GroupSize {
		size *= uint64(n)
		if items := uint64(n) * uint64(l.Groups[axis]); dev.MaxItems != 0 && items > dev.MaxItems {
			return backend.Invalidf("grid: %d work-items along %c, and the device takes %d",
				items, axisNames[axis], dev.MaxItems)
		}
	}
	if limit := maxGroupSize(dev, k); size > uint64(limit) {
		return backend.Invalidf("grid: a group of %d work-items, and the kernel takes at most %d", size, limit)
	}
	if need := k.RequiredGroupSize; need != [3]uint32{} && need != l.GroupSize {
		return backend.Invalidf("grid: GroupSize is %v, and the kernel takes only %v", DimOf(l.GroupSize), DimOf(need))
	}
	if err := checkShared(g.SharedBytes, dev, k); err != nil {
		return fmt.Errorf("grid: %w", err)
	}
	l.SharedBytes = uint32(g.SharedBytes)
	return nil
}

func maxGroupSize(dev *backend.Info, k *backend.KernelInfo) int {
	if k.MaxGroupSize == 0 {
		return dev.MaxGroupSize
	}
	return min(k.MaxGroupSize, dev.MaxGroupSize)
}

func checkShared(bytes int, dev *backend.Info, k *backend.KernelInfo) error {
	if left := dev.MaxSharedBytes - k.SharedBytes; bytes < 0 || bytes > left {
		return backend.Invalidf("%d bytes of dynamic shared memory, and the kernel has room for %d", bytes, left)
	}
	return nil
}
