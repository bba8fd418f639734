package doorbell

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

// Program is an image that has been loaded on a device. Each has its own globals.
type Program struct {
	resource

	be          backend.Program
	kernels     map[string]*Kernel
	constructed atomic.Bool
	closeOutput func() // nil unless the program can print

	kernelNames, globalNames *symbol.Table
}

// Fits returns nil if an image holds code that the device can run, and otherwise the [ErrInvalidImage] that
// [Device.Load] would. It loads nothing, so code that fits may still fail to compile.
func (d *Device) Fits(image []byte) error {
	return failed("check image", d.visit(func() error { return d.be.Fits(image) }))
}

// Load loads an AMD code object, PTX or a cubin, or picks the device's code out of a bundle or a fat binary of them.
// It runs the program's global constructors, and does not keep image.
//
// NVIDIA's driver loads code only while no kernel runs, so there Load waits for a pause in the device's work.
func (d *Device) Load(ctx context.Context, image []byte) (*Program, error) {
	p, err := d.load(ctx, image)
	return p, failed("load", err)
}

func (d *Device) load(ctx context.Context, image []byte) (*Program, error) {
	if err := contextErr(ctx); err != nil {
		return nil, err
	}
	if !d.isNil() && d.ledger != nil && d.ledger.OnLoad != nil {
		d.ledger.OnLoad(image)
	}
	p := &Program{resource: resource{dev: d, noun: "program"}, kernels: map[string]*Kernel{}}
	p.free = p.release
	var constructors []backend.Launch
	err := d.visit(func() (err error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(d.life, cancel)()
		if p.be, err = d.be.Load(ctx, bytes.Clone(image)); err != nil {
			if d.closed.Load() {
				return errDeviceClosed
			}
			return err
		}
		for _, k := range p.be.Kernels() {
			p.kernels[k.Info().Name] = newKernel(p, k)
		}
		p.kernelNames, p.globalNames = symbol.NewTable(p.Kernels()), symbol.NewTable(p.be.Globals())
		constructors = p.be.Constructors()
		return nil
	})
	if err != nil {
		return nil, err
	}
	enrol(d, d.programs, p)
	if err = p.openOutput(ctx); err == nil {
		err = p.construct(ctx, constructors)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	p.constructed.Store(true)
	return p, nil
}

func (p *Program) construct(ctx context.Context, constructors []backend.Launch) error {
	if len(constructors) == 0 {
		return nil
	}
	q, err := p.dev.ownQueue()
	if err != nil {
		return err
	}
	defer q.close()
	if err = q.launchAll(ctx, constructors, &p.resource); err == nil {
		err = q.sync(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("global constructors: %w", err)
	}
	return err
}

// release runs once the program is closed and its last use is over.
func (p *Program) release() {
	d := p.dev
	strike(d, d.programs, p)
	code := &resource{dev: d, noun: "program", free: func() {
		if d.enter() {
			defer d.leave()
			p.be.Unload()
			if p.closeOutput != nil {
				p.closeOutput()
			}
		}
	}}
	defer code.close()

	if !p.constructed.Load() || !d.enter() {
		return
	}
	defer d.leave()
	destructors := p.be.Destructors()
	if len(destructors) == 0 {
		return
	}
	q, err := d.newQueue(queueOptions{backlog: defaultBacklog, destructors: true})
	if err == nil {
		defer q.close()
		err = q.launchAll(context.Background(), destructors, code)
	}
	if err != nil {
		d.saveForSync(fmt.Errorf("global destructors: %w", err))
	}
}

func (q *Queue) launchAll(ctx context.Context, launches []backend.Launch, code *resource) error {
	b := newBatch()
	defer b.recycle()
	b.use(code)
	for _, l := range launches {
		b.commands = append(b.commands, command{kind: launchCommand, launch: l})
	}
	_, err := q.submit(ctx, b)
	return err
}

// usable reports why nothing more can be had from the program.
func (p *Program) usable() error {
	if p == nil || p.dev == nil {
		return errNilProgram
	}
	return p.dev.owns(&p.resource)
}

// visit runs f, which asks the back end about the program, while that stays loaded.
func (p *Program) visit(f func() error) error {
	if err := p.usable(); err != nil {
		return err
	}
	if !p.acquire() {
		return p.errClosed()
	}
	defer p.drop()
	return p.dev.visit(f)
}

// Kernels returns the symbols of the program's kernels, sorted.
func (p *Program) Kernels() []string {
	if p == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(p.kernels))
}

// Kernel finds a kernel by its symbol or by its name in C++. That may leave out whatever is not needed to tell it from
// the others, so "scale", "scale<float>" and "blas::scale<float>(float *, int)" can all mean one kernel.
//
// An unknown name is [ErrNotFound], and the message lists the near ones. A name that fits several kernels is
// [ErrInvalidArgument], and the message lists those.
func (p *Program) Kernel(name string) (*Kernel, error) {
	var found string
	err := p.usable()
	if err == nil {
		found, err = resolve(p.kernelNames, name)
	}
	if err != nil {
		return nil, failed(fmt.Sprintf("kernel %q", name), err)
	}
	return p.kernels[found], nil
}

// resolve returns the one symbol that a name means.
func resolve(names *symbol.Table, name string) (string, error) {
	switch found := names.Find(name); len(found) {
	case 0:
		return "", fmt.Errorf("%w: %s", ErrNotFound, names.Hint(name))
	case 1:
		return found[0], nil
	default:
		return "", invalid("the name is ambiguous: it fits %s", symbol.List(found))
	}
}

// Global returns a variable of a program as a buffer of as many elements as it holds. It takes names as
// [Program.Kernel] does. The buffer lives as long as the program does, and needs no closing.
func Global[T any](p *Program, name string) (*Buffer[T], error) {
	v, err := p.global(name, reflect.TypeFor[T]())
	if err != nil {
		return nil, failed(fmt.Sprintf("global %q", name), err)
	}
	return &Buffer[T]{v}, nil
}

func (p *Program) global(name string, elem reflect.Type) (view, error) {
	if err := checkPlain(elem, true); err != nil {
		return view{}, err
	}
	var mem backend.Memory
	err := p.visit(func() (err error) {
		if name, err = resolve(p.globalNames, name); err == nil {
			mem, err = p.be.Global(name)
		}
		return err
	})
	if err != nil {
		return view{}, err
	}
	size := uint64(elem.Size())
	if size == 0 || mem.Size%size != 0 {
		return view{}, invalid("its %d bytes are not a whole number of %v, which has %d", mem.Size, elem, size)
	}
	return view{owner: &p.resource, len: int(mem.Size / size), addr: mem.Addr, size: mem.Size, mapped: mem.Host}, nil
}

// Close releases the program once the work that uses its kernels and globals has finished, and does not wait for that.
// The release runs its global destructors, for which [Device.Sync] waits. Closing twice does nothing.
func (p *Program) Close() error {
	if p != nil && p.dev != nil {
		p.close()
	}
	return nil
}
