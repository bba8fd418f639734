package doorbell

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/doorbell/doorbell/internal/image/symbol"
)

// Launch queues a run of a kernel over a grid. Each argument is one of:
//
//   - a *[Buffer], for a pointer; nil is NULL
//   - a *[Signal], for an int64_t*
//   - a bool or a sized number, such as int32 or float64, or a type defined as one
//   - a struct or array of those, which is copied as Go lays it out
//
// Arguments are checked against the image: their count and sizes always, and whether each is a pointer or a value
// where the image says. A last argument from [Uses] is not passed on.
//
// The kernel's program, buffers and signals stay alive until it has finished, even if they are closed.
func (q *Queue) Launch(ctx context.Context, k *Kernel, g Grid, args ...any) error {
	switch {
	case q.isNil():
		return failed("launch", errNilQueue)
	case k.isNil():
		return failed("launch", errNilKernel)
	}
	b := newBatch()
	defer b.recycle()
	err := b.launch(q.dev, k, g, args)
	if err == nil {
		_, err = q.submit(ctx, b)
	}
	if err != nil {
		return failed("launch "+symbol.Readable(k.info.Name), err)
	}
	return nil
}

// Uses makes a last argument for [Queue.Launch] that keeps alive what the kernel reaches through [Buffer.Addr], rather
// than through its arguments. It takes buffers, signals, and slices of either.
func Uses(buffers ...any) any {
	return used{buffers}
}

type used struct{ items []any }

// launch adds a checked launch to the batch.
//
// Nothing here may let args escape, or every launch would allocate: copy out of them, and give errors only their types.
func (b *batch) launch(d *Device, k *Kernel, g Grid, args []any) error {
	if err := d.owns(&k.program.resource); err != nil {
		return err
	}
	b.use(&k.program.resource)
	b.commands = append(b.commands, command{kind: launchCommand})
	l := &b.commands[0].launch
	if err := g.shape(l, &d.limits, k.info); err != nil {
		return err
	}

	if last := len(args) - 1; last >= 0 {
		if u, ok := args[last].(used); ok {
			args = args[:last]
			for i, item := range u.items {
				if err := b.useItem(d, item); err != nil {
					return fmt.Errorf("item %d of Uses (%v): %w", i+1, reflect.TypeOf(item), err)
				}
			}
		}
	}

	params, firstArgument := k.params, len(b.ranges)
	if len(args) != len(params) {
		return invalid("got %d arguments, and the kernel takes %d", len(args), len(params))
	}
	b.bytes = slices.Grow(b.bytes, k.argBytes)[:k.argBytes]
	clear(b.bytes)
	for i, arg := range args {
		if err := b.pack(d, &params[i], arg); err != nil {
			return argumentError(i, &params[i], reflect.TypeOf(arg), err)
		}
	}
	if room := k.info.MaxRanges * 2 * pointerSize; room > 0 {
		// The arguments come before Uses, which may be too many to list.
		b.bytes = append(append(b.bytes, b.ranges[firstArgument:]...), b.ranges[:firstArgument]...)
		b.bytes = b.bytes[:min(len(b.bytes), k.argBytes+room)]
	}
	l.Kernel, l.Args = k.be, b.bytes
	return nil
}

func argumentError(i int, p *parameter, t reflect.Type, err error) error {
	what := "nil"
	if t != nil {
		what = t.String()
	}
	if p.Name != "" {
		what = p.Name + ", " + what
	}
	return fmt.Errorf("argument %d (%s): %w", i+1, what, err)
}

// owns reports why work on the device may not use r.
func (d *Device) owns(r *resource) error {
	switch {
	case r.dev != d:
		return invalid("the %s belongs to another device", r.noun)
	case d.closed.Load():
		return errDeviceClosed
	case r.closed():
		return r.errClosed()
	}
	return nil
}
