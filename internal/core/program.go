package core

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/core/args"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

// Program is an image that has been loaded on a device. Each has its own globals.
type Program struct {
	resource

	be          backend.Program
	entries     backend.EntryPoints
	kernels     map[string]*Kernel
	constructed atomic.Bool
	closeOutput func() // nil unless the program can print

	kernelNames, globalNames *symbol.Table
}

// Fits returns why Load would find no code for the device in an image, or nil.
func (d *Device) Fits(data []byte) error {
	return d.withBackend(func() error {
		target, _ := image.ParseTarget(d.info.Target) // no device opens with one that does not parse
		_, err := backend.SelectModule(data, target)
		return err
	})
}

// Load loads an image and runs its global constructors.
func (d *Device) Load(ctx context.Context, data []byte) (*Program, error) {
	p, err := d.LoadUnconstructed(ctx, data)
	if err != nil {
		return nil, err
	}
	if err := p.Construct(ctx); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// LoadUnconstructed is the first half of Load, for a caller that must set globals before any code runs.
func (d *Device) LoadUnconstructed(ctx context.Context, data []byte) (*Program, error) {
	if err := contextErr(ctx); err != nil {
		return nil, err
	}
	if d.isNil() {
		return nil, errNilDevice
	}
	for _, o := range d.observers {
		o.loading(data)
	}
	p := &Program{resource: resource{dev: d, noun: "program"}, kernels: map[string]*Kernel{}}
	p.free = p.release
	err := d.withBackend(func() (err error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(d.ctx, cancel)()
		if p.be, err = d.be.Load(ctx, bytes.Clone(data)); err != nil {
			if d.closed.Load() {
				return errDeviceClosed
			}
			return err
		}
		p.entries = p.be.EntryPoints()
		for _, k := range p.entries.Kernels {
			p.kernels[k.Info().Name] = newKernel(p, k)
		}
		p.kernelNames, p.globalNames = symbol.NewTable(p.Kernels()), symbol.NewTable(p.be.Globals())
		return nil
	})
	if err != nil {
		return nil, err
	}
	register(d, d.programs, p)
	if err := p.openOutput(ctx); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// Construct runs the global constructors. The destructors run only if it has succeeded.
func (p *Program) Construct(ctx context.Context) (err error) {
	defer func() { p.constructed.Store(err == nil) }()
	if len(p.entries.Constructors) == 0 {
		return nil
	}
	q, err := p.dev.internalQueue()
	if err != nil {
		return err
	}
	defer q.Close()
	if err = q.launchAll(ctx, p.entries.Constructors, &p.resource); err == nil {
		err = q.Sync(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("global constructors: %w", err)
	}
	return err
}

// SkipDestructors keeps the global destructors from running.
func (p *Program) SkipDestructors() { p.constructed.Store(false) }

// release runs once the program is closed and its last use is over.
func (p *Program) release() {
	d := p.dev
	unregister(d, d.programs, p)
	code := &resource{dev: d, noun: "program", free: func() {
		if d.acquireBackend() {
			defer d.releaseBackend()
			p.be.Unload()
			if p.closeOutput != nil {
				p.closeOutput()
			}
		}
	}}
	defer code.close()

	if !p.constructed.Load() || len(p.entries.Destructors) == 0 || !d.acquireBackend() {
		return
	}
	defer d.releaseBackend()
	q, err := d.newQueue(queueOptions{backlog: DefaultBacklog, destructors: true})
	if err == nil {
		defer q.Close()
		err = q.launchAll(context.Background(), p.entries.Destructors, code)
	}
	if err != nil {
		d.reportAtSync(fmt.Errorf("global destructors: %w", err))
	}
}

func (q *Queue) launchAll(ctx context.Context, launches []backend.Launch, code *resource) error {
	b := newBatch()
	defer b.recycle()
	b.use(code)
	for _, l := range launches {
		b.commands = append(b.commands, command{kind: launchCommand, launch: l})
	}
	_, err := q.enqueue(ctx, b)
	return err
}

// usable reports why the program cannot be used.
func (p *Program) usable() error {
	if p == nil || p.dev == nil {
		return errNilProgram
	}
	return p.dev.checkUsable(&p.resource)
}

// withBackend runs f, which asks the back end about the program, while that stays loaded.
func (p *Program) withBackend(f func() error) error {
	if err := p.usable(); err != nil {
		return err
	}
	if !p.acquire() {
		return p.errClosed()
	}
	defer p.drop()
	return p.dev.withBackend(f)
}

// Kernels returns the symbols of the program's kernels, sorted.
func (p *Program) Kernels() []string {
	if p == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(p.kernels))
}

// Kernel finds a kernel by its symbol or by its name in C++.
func (p *Program) Kernel(name string) (*Kernel, error) {
	if err := p.usable(); err != nil {
		return nil, err
	}
	found, err := resolve(p.kernelNames, name)
	if err != nil {
		return nil, err
	}
	return p.kernels[found], nil
}

// resolve returns the one symbol that a name means.
func resolve(names *symbol.Table, name string) (string, error) {
	switch found := names.Find(name); len(found) {
	case 0:
		return "", fmt.Errorf("%w: %s", backend.ErrNotFound, names.Hint(name))
	case 1:
		return found[0], nil
	default:
		return "", backend.Invalidf("the name is ambiguous: it fits %s", symbol.List(found))
	}
}

// Global returns a variable of a program as a buffer.
func Global[T any](p *Program, name string) (*Buffer, error) {
	elem := reflect.TypeFor[T]()
	if err := args.CheckPlain(elem, true); err != nil {
		return nil, err
	}
	var mem backend.Memory
	err := p.withBackend(func() (err error) {
		if name, err = resolve(p.globalNames, name); err == nil {
			mem, err = p.be.Global(name)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	size := uint64(elem.Size())
	if size == 0 || mem.Size%size != 0 {
		return nil, backend.Invalidf("its %d bytes are not a whole number of %v, which has %d", mem.Size, elem, size)
	}
	return &Buffer{owner: &p.resource, len: int(mem.Size / size), addr: mem.Addr, size: mem.Size, mapped: mem.Host}, nil
}

// Close unloads the program after its last use.
func (p *Program) Close() error {
	if p != nil && p.dev != nil {
		p.close()
	}
	return nil
}

// Kernel is an entry point of a program.
type Kernel struct {
	program  *Program
	be       backend.Kernel
	info     *backend.KernelInfo
	params   []args.Param
	argBytes int
}

func newKernel(p *Program, be backend.Kernel) *Kernel {
	k := &Kernel{program: p, be: be, info: be.Info()}
	k.params = make([]args.Param, len(k.info.Params))
	for i, param := range k.info.Params {
		k.params[i].Param = param
		k.argBytes = max(k.argBytes, param.Offset+param.Size)
	}
	return k
}

func (k *Kernel) isNil() bool { return k == nil || k.program == nil }

// Info describes the kernel, with the device's limit on the size of a work-group applied.
func (k *Kernel) Info() backend.KernelInfo {
	if k.isNil() {
		return backend.KernelInfo{}
	}
	info := *k.info
	info.MaxGroupSize = maxGroupSize(&k.program.dev.info.Info, k.info)
	return info
}

// BestGroupSize returns the size of work-group with the highest occupancy. Its errors are ready for the user.
func (k *Kernel) BestGroupSize(sharedBytes int) (size int, err error) {
	if k.isNil() {
		return 0, Failed("best group size", errNilKernel)
	}
	err = k.program.withBackend(func() (err error) {
		if err := checkShared(sharedBytes, &k.program.dev.info.Info, k.info); err != nil {
			return err
		}
		if need := k.info.RequiredGroupSize; need != [3]uint32{} {
			size = int(need[0] * need[1] * need[2])
			return nil
		}
		size, err = k.be.BestGroupSize(sharedBytes)
		return err
	})
	return size, Failed("best group size of "+symbol.Readable(k.info.Name), err)
}
