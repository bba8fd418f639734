//go:build linux

package cuda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
	cu "github.com/doorbell/doorbell/internal/driver/cuda"
	"github.com/doorbell/doorbell/internal/driver/dylib"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/image"
)

const (
	pointerSize = 8
	logSize     = 16 << 10
)

type program struct {
	entries backend.EntryPoints
	dev     *device
	module  uintptr
	all     []*kernel
	globals map[string]backend.Memory
	arrays  []uint64 // device memory that lists its constructors and destructors
}

type kernel struct {
	dev      *device
	function uintptr
	info     backend.KernelInfo

	route atomic.Uint32 // how its launches reach the driver
	last  lastUse       // of its last launch
}

func (d *device) Load(ctx context.Context, data []byte) (backend.Program, error) {
	m, err := backend.SelectModule(data, d.target)
	if err != nil {
		return nil, err
	}
	var p *program
	err = d.whenIdle(ctx, func() (err error) {
		p, err = d.load(m)
		return err
	})
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.programs[p] = struct{}{}
	return p, nil
}

// load needs the context current and idle. It resolves everything now, since doing so later would need that again.
func (d *device) load(m *image.Module) (*program, error) {
	p := &program{dev: d, globals: map[string]backend.Memory{}}
	if err := p.compile(m); err != nil {
		return nil, err
	}
	if err := p.resolve(m); err != nil {
		p.unload()
		if errors.Is(err, backend.ErrNotFound) {
			err = fmt.Errorf("%w: the driver lacks a symbol that the image lists: %s", backend.ErrInvalidImage, err.Error())
		}
		return nil, err
	}
	return p, nil
}

func (p *program) compile(m *image.Module) error {
	code := append(append(make([]byte, 0, len(m.Data)+1), m.Data...), 0)
	log := make([]byte, logSize)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&log[0])
	options := [...]int32{cu.JITErrorLogBuffer, cu.JITErrorLogBufferSizeBytes}
	values := [...]uint64{mem.AddressOf(log), logSize - 1}

	err := invoke(cu.ModuleLoadDataEx, uintptr(unsafe.Pointer(&p.module)), uintptr(unsafe.Pointer(&code[0])),
		uintptr(len(options)), uintptr(unsafe.Pointer(&options)), uintptr(unsafe.Pointer(&values)))
	if err == nil {
		return nil
	}
	// What the driver calls a damaged cubin depends on where the damage is.
	if !errors.Is(err, backend.ErrInvalidImage) && !errors.Is(err, backend.ErrOutOfMemory) &&
		!errors.Is(err, backend.ErrUnsupported) && !errors.Is(err, backend.ErrDeviceLost) {
		err = fmt.Errorf("%w: %s", backend.ErrInvalidImage, err.Error())
	}
	if text := strings.TrimSpace(dylib.GoString(&log[0])); text != "" {
		err = fmt.Errorf("%w\n%s", err, text)
	}
	return err
}

func (p *program) resolve(m *image.Module) error {
	localBytes := 0
	for i := range m.Kernels {
		k, err := p.resolveKernel(&m.Kernels[i])
		if err != nil {
			return fmt.Errorf("kernel %s: %w", image.Brief(m.Kernels[i].Name), err)
		}
		p.all = append(p.all, k)
		p.entries.Add(k, m.Kernels[i].Role)
		localBytes = max(localBytes, k.info.PrivateBytes)
	}
	for _, g := range m.Globals {
		var found backend.Memory
		switch r := cu.ModuleGetGlobal.Status(uintptr(unsafe.Pointer(&found.Addr)), uintptr(unsafe.Pointer(&found.Size)),
			p.module, uintptr(unsafe.Pointer(dylib.CString(g.Name)))); r {
		case cu.Success:
			p.globals[g.Name] = found
		case cu.ErrorNotFound: // the compiler dropped it
		default:
			return fmt.Errorf("global %s: %w", image.Brief(g.Name), errorFor(cu.ModuleGetGlobal, r))
		}
	}
	for _, role := range [...]image.Role{image.Init, image.Fini} {
		if err := p.buildArray(m.FunctionArray(role)); err != nil {
			return err
		}
	}
	return cmp.Or(reserveLocalMemory(localBytes), invoke(cu.CtxSynchronize))
}

func (p *program) resolveKernel(desc *image.Kernel) (*kernel, error) {
	k := &kernel{dev: p.dev, info: backend.Signature(desc)}
	err := invoke(cu.ModuleGetFunction, uintptr(unsafe.Pointer(&k.function)), p.module,
		uintptr(unsafe.Pointer(dylib.CString(desc.Name))))
	if err != nil {
		return nil, err
	}
	attr := func(which uintptr) int {
		var value int32
		err = cmp.Or(err, invoke(cu.FuncGetAttribute, uintptr(unsafe.Pointer(&value)), which, k.function))
		return int(value)
	}
	k.info.MaxGroupSize, k.info.Registers = attr(cu.FuncMaxThreads), attr(cu.FuncRegisters)
	k.info.SharedBytes, k.info.PrivateBytes = attr(cu.FuncSharedBytes), attr(cu.FuncLocalBytes)
	if err != nil {
		return nil, err
	}
	// A kernel gets more than 48 KiB of shared memory only if it has asked beforehand.
	dynamic := p.dev.info.MaxSharedBytes - k.info.SharedBytes
	return k, invoke(cu.FuncSetAttribute, k.function, cu.FuncMaxDynamicShared, uintptr(dynamic))
}

// buildArray does for a module's constructors or destructors what a linker would.
func (p *program) buildArray(array image.FunctionArray) error {
	if len(array.Elements) == 0 {
		return nil
	}
	var err error
	word := func(name string) uintptr {
		g := p.globals[name]
		if g.Size != pointerSize {
			err = cmp.Or(err, fmt.Errorf("%w: %s is not a pointer", backend.ErrInvalidImage, name))
		}
		return uintptr(g.Addr)
	}
	first, last := word(array.Start), word(array.End)
	elements := make([]uintptr, len(array.Elements))
	for i, name := range array.Elements {
		elements[i] = word(name)
	}
	if err != nil {
		return err
	}

	var start uint64
	size := uintptr(pointerSize * len(elements))
	if err := invoke(cu.MemAlloc, uintptr(unsafe.Pointer(&start)), size); err != nil {
		return err
	}
	p.arrays = append(p.arrays, start)
	for i, element := range elements {
		err = cmp.Or(err, invoke(cu.Memcpy, uintptr(start)+uintptr(pointerSize*i), element, pointerSize))
	}
	end := start + uint64(size)
	return cmp.Or(err,
		invoke(cu.Memcpy, first, uintptr(unsafe.Pointer(&start)), pointerSize),
		invoke(cu.Memcpy, last, uintptr(unsafe.Pointer(&end)), pointerSize))
}

// reserveLocalMemory grows the context's local memory now, so that no launch has to.
func reserveLocalMemory(bytes int) error {
	var limit uint64
	err := invoke(cu.CtxGetLimit, uintptr(unsafe.Pointer(&limit)), cu.LimitStackSize)
	if err == nil && uint64(bytes) > limit {
		// If there is too little memory, it is for a launch of that one kernel to say so.
		cu.CtxSetLimit.Status(cu.LimitStackSize, uintptr(bytes))
	}
	return err
}

func (p *program) EntryPoints() backend.EntryPoints { return p.entries }
func (p *program) Globals() []string                { return slices.Collect(maps.Keys(p.globals)) }

func (p *program) Global(name string) (backend.Memory, error) {
	g, ok := p.globals[name]
	if !ok {
		return g, backend.ErrNotFound
	}
	return g, nil
}

func (p *program) Unload() {
	p.dev.mu.Lock()
	delete(p.dev.programs, p)
	p.dev.mu.Unlock()
	p.dev.runWhenIdle(p.unload)
}

// unload needs the context current and idle. Its calls fail only in a context that is lost.
func (p *program) unload() {
	p.dev.renewChains()
	cu.ModuleUnload.Status(p.module)
	for _, addr := range p.arrays {
		cu.MemFree.Status(uintptr(addr))
	}
}

func (k *kernel) Info() *backend.KernelInfo { return &k.info }

func (k *kernel) BestGroupSize(sharedBytes int) (int, error) {
	var groups, size int32
	err := k.dev.do(func() error {
		return invoke(cu.OccupancyMaxPotentialBlockSize, uintptr(unsafe.Pointer(&groups)), uintptr(unsafe.Pointer(&size)),
			k.function, 0, uintptr(sharedBytes), 0)
	})
	return int(size), err
}
