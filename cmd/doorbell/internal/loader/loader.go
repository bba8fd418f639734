// Package loader runs whole programs that were built for the GPU, by the convention of LLVM libc's GPU loader.
package loader

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/core"
	"github.com/doorbell/doorbell/internal/service/rpc"
)

// clockRate is where LLVM's libc expects the rate of an AMD GPU's constant clock, which only the driver knows.
const clockRate = "__llvm_libc_clock_freq"

// ownConstructors is in the name of a function of the start-up code of LLVM 22's libc, which runs the constructors and
// destructors itself. The compiler may have added kernels that would run them again.
const ownConstructors = "call_fini_array_callbacks"

// A Process is one run of a program.
type Process struct {
	Image     []byte
	Args, Env []string // Args starts with the program's name
	Grid      core.Grid
}

// Run runs the program and returns its status. What it allocates is released with the device, and what it leaves
// running is aborted with that.
func (p *Process) Run(ctx context.Context, device *core.Device) (status int, err error) {
	r := &run{Process: p, device: device}
	if r.program, err = device.LoadUnconstructed(ctx, p.Image); err != nil {
		return 0, core.Failed("load", err)
	}
	if r.start, err = r.program.Kernel("_start"); err != nil {
		return 0, fmt.Errorf("the image is not a whole program: %w", core.FailedFor("kernel", "_start", err))
	}
	if r.queue, err = device.NewQueue(core.DefaultBacklog); err != nil {
		return 0, err
	}
	defer r.queue.Close()
	if err := errors.Join(r.prepare(ctx), r.connect(ctx)); err != nil {
		return 0, err
	}
	for _, step := range []func(context.Context) error{r.construct, r.begin, r.main, r.end, r.destroy} {
		if err = r.serveDuring(ctx, step); err != nil {
			break
		}
	}
	if r.server != nil && err == nil {
		r.server.Close()
	} else if r.server != nil {
		r.program.SkipDestructors() // they may call the host, which no longer answers
	}
	if exit, ok := errors.AsType[*rpc.ExitError](err); ok {
		return exit.Status, nil
	}
	return int(r.status[0]), err
}

// run is the state of Process.Run.
type run struct {
	*Process
	device  *core.Device
	program *core.Program
	start   *core.Kernel
	queue   *core.Queue
	server  *rpc.Server // nil unless the program calls the host

	argv, envp, ret *core.Buffer
	status          [1]int32
}

func (r *run) prepare(ctx context.Context) error {
	if rate, err := core.Global[uint64](r.program, clockRate); err == nil {
		if err := core.Fill(ctx, r.queue, rate, r.device.Info().TimestampHz); err != nil {
			return err
		}
	}
	var errs [3]error
	r.argv, errs[0] = stringVector(r.device, r.Args)
	r.envp, errs[1] = stringVector(r.device, r.Env)
	r.ret, errs[2] = core.Alloc[int32](r.device, backend.DeviceMemory, 1)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	if err := core.Fill(ctx, r.queue, r.ret, int32(0)); err != nil {
		return err
	}
	return r.queue.Sync(ctx)
}

func (r *run) construct(ctx context.Context) error {
	if r.server != nil && bytes.Contains(r.Image, []byte(ownConstructors)) {
		return nil
	}
	return core.Failed("load", r.program.Construct(ctx))
}

var oneThread = core.Grid{Groups: core.Dim{X: 1}, GroupSize: core.Dim{X: 1}}

func (r *run) launch(ctx context.Context, k *core.Kernel, grid core.Grid, args ...any) error {
	if err := r.queue.Launch(ctx, k, &grid, nil, args...); err != nil {
		return err
	}
	return core.Failed("sync queue", r.queue.Sync(ctx))
}

func (r *run) begin(ctx context.Context) error {
	if begin, err := r.program.Kernel("_begin"); err == nil {
		return r.launch(ctx, begin, oneThread, int32(len(r.Args)), r.argv, r.envp)
	}
	return nil
}

func (r *run) main(ctx context.Context) error {
	if err := r.launch(ctx, r.start, r.Grid, int32(len(r.Args)), r.argv, r.envp, r.ret); err != nil {
		return err
	}
	return core.Read(ctx, r.queue, r.ret, r.status[:])
}

func (r *run) end(ctx context.Context) error {
	if end, err := r.program.Kernel("_end"); err == nil {
		var args []any
		if len(end.Info().Params) == 1 { // older releases of libc pass it on to exit
			args = append(args, r.status[0])
		}
		if err := r.launch(ctx, end, oneThread, args...); err != nil {
			return err
		}
	}
	return core.Read(ctx, r.queue, r.ret, r.status[:])
}

// destroy reports a fault in a destructor too.
func (r *run) destroy(ctx context.Context) error {
	return errors.Join(r.program.Close(), core.Failed("sync device", r.device.Sync(ctx)))
}

// stringVector lays strings out as C's argv: pointers that end in NULL, and what they point to.
func stringVector(device *core.Device, values []string) (*core.Buffer, error) {
	var text []byte
	offsets := make([]uint64, len(values))
	for i, s := range values {
		offsets[i] = uint64(len(text))
		text = append(append(text, s...), 0)
	}
	characters, err := core.Alloc[byte](device, backend.HostMemory, len(text))
	if err != nil {
		return nil, err
	}
	pointers, err := core.Alloc[uint64](device, backend.HostMemory, len(values)+1)
	if err != nil {
		return nil, err
	}
	copy(core.Host[byte](characters), text)
	addresses := core.Host[uint64](pointers)
	clear(addresses)
	for i, offset := range offsets {
		addresses[i] = characters.Addr() + offset
	}
	return pointers, nil
}
