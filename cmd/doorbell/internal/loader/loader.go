// Package loader runs whole programs that were built for the GPU, by the convention of LLVM libc's GPU loader.
package loader

import (
	"context"
	"errors"
	"fmt"

	"github.com/doorbell/doorbell"
)

// rpcClients are the names, new and old, of the variable through which LLVM's libc calls the host.
var rpcClients = []string{"__llvm_rpc_client", "__llvm_libc_rpc_client"}

// clockRate is where LLVM's libc expects the rate of an AMD GPU's constant clock, which only the driver knows.
const clockRate = "__llvm_libc_clock_freq"

// A Process is one run of a program.
type Process struct {
	Image     []byte
	Args, Env []string // Args starts with the program's name
	Grid      doorbell.Grid
}

// Run runs the program and returns its status. What it allocates is released with the device.
func (p *Process) Run(ctx context.Context, device *doorbell.Device) (status int, err error) {
	program, err := device.Load(ctx, p.Image)
	if err != nil {
		return 0, err
	}
	defer program.Close()
	for _, name := range rpcClients {
		if _, err := doorbell.Global[byte](program, name); err == nil {
			return 0, fmt.Errorf("the program needs the RPC server of LLVM's libc, which Doorbell does not have: "+
				"it defines %s, through which stdio, malloc and exit call the host", name)
		}
	}
	start, err := program.Kernel("_start")
	if err != nil {
		return 0, fmt.Errorf("the image is not a whole program: %w", err)
	}
	q, err := device.NewQueue()
	if err != nil {
		return 0, err
	}
	defer q.Close()
	if rate, err := doorbell.Global[uint64](program, clockRate); err == nil {
		if err := rate.Fill(ctx, q, device.Info().TimestampHz); err != nil {
			return 0, err
		}
	}

	argc := int32(len(p.Args))
	argv, argvErr := stringVector(device, p.Args)
	envp, envpErr := stringVector(device, p.Env)
	ret, retErr := doorbell.Alloc[int32](device, 1)
	if err := errors.Join(argvErr, envpErr, retErr); err != nil {
		return 0, err
	}
	if err := ret.Fill(ctx, q, 0); err != nil {
		return 0, err
	}

	one := doorbell.Cover(1, 1)
	if begin, err := program.Kernel("_begin"); err == nil {
		if err := q.Launch(ctx, begin, one, argc, argv, envp); err != nil {
			return 0, err
		}
	}
	if err := q.Launch(ctx, start, p.Grid, argc, argv, envp, ret); err != nil {
		return 0, err
	}
	var result [1]int32
	finish := func() error {
		if err := q.Sync(ctx); err != nil {
			return err
		}
		return ret.Read(ctx, q, result[:])
	}
	if err := finish(); err != nil {
		return 0, err
	}
	if end, err := program.Kernel("_end"); err == nil {
		var args []any
		if len(end.Info().ArgSizes) == 1 { // older releases of libc pass it on to exit
			args = append(args, result[0])
		}
		if err := q.Launch(ctx, end, one, args...); err != nil {
			return 0, err
		}
	}
	if err := finish(); err != nil {
		return 0, err
	}
	// A fault in a destructor counts too.
	if err := errors.Join(program.Close(), device.Sync(ctx)); err != nil {
		return 0, err
	}
	return int(result[0]), nil
}

// stringVector lays strings out as C's argv: pointers that end in NULL, and what they point to.
func stringVector(device *doorbell.Device, values []string) (*doorbell.Buffer[uint64], error) {
	var text []byte
	offsets := make([]uint64, len(values))
	for i, s := range values {
		offsets[i] = uint64(len(text))
		text = append(append(text, s...), 0)
	}
	characters, err := doorbell.AllocHost[byte](device, len(text))
	if err != nil {
		return nil, err
	}
	pointers, err := doorbell.AllocHost[uint64](device, len(values)+1)
	if err != nil {
		return nil, err
	}
	copy(characters.Host(), text)
	clear(pointers.Host())
	for i, offset := range offsets {
		pointers.Host()[i] = characters.Addr() + offset
	}
	return pointers, nil
}
