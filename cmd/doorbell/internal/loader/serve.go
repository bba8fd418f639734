package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/core"
	"github.com/doorbell/doorbell/internal/service/rpc"
)

// oldClient is the client of LLVM 19 and earlier, whose calls are numbered differently.
const oldClient = "__llvm_libc_rpc_client"

var errOtherRelease = errors.New("the program's libc is not from LLVM 22, whose RPC protocol is the one served")

// connect starts a server if the program has a client.
func (r *run) connect(ctx context.Context) error {
	client, err := core.Global[byte](r.program, rpc.ClientSymbol)
	if err != nil {
		if _, err := core.Global[byte](r.program, oldClient); err == nil {
			return fmt.Errorf("%w: it defines %s", errOtherRelease, oldClient)
		}
		return nil
	}
	if client.Len() != rpc.ClientSize {
		return fmt.Errorf("%w: %s has %d bytes, not %d", errOtherRelease, rpc.ClientSymbol, client.Len(), rpc.ClientSize)
	}
	waveSize := cmp.Or(r.start.Info().WaveSize, r.device.Info().WaveSize)
	ports, err := core.Alloc[byte](r.device, backend.HostMemory, rpc.MemorySize(waveSize))
	if err != nil {
		return err
	}
	ports.Trust()
	host := rpc.Host{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Alloc: r.allocate}
	r.server = rpc.NewServer(core.Host[byte](ports), waveSize, host)
	if err := core.Write(ctx, r.queue, client, rpc.Client(ports.Addr())); err != nil {
		return err
	}
	return r.queue.Sync(ctx)
}

func (r *run) allocate(size uint64, slab bool) (addr uint64, free func(), err error) {
	block, err := core.Alloc[byte](r.device, backend.DeviceMemory, int(size))
	if err != nil {
		return 0, nil, err
	}
	if slab {
		block.Trust()
	}
	return block.Addr(), func() { block.Close() }, nil
}

// serveDuring runs a step, and answers the program's calls meanwhile. If the program exits, it ends the step.
func (r *run) serveDuring(interrupt context.Context, step func(context.Context) error) error {
	if r.server == nil {
		return step(interrupt)
	}
	ctx, cancel := context.WithCancelCause(interrupt)
	defer cancel(nil)
	finished, served := make(chan struct{}), make(chan error, 1)
	go func() {
		err := r.server.Serve(finished)
		if err != nil {
			cancel(err)
		}
		served <- err
	}()
	err := step(ctx)
	if close(finished); err == nil {
		return <-served // a wave does not wait for the host to read its last message, which may be its exit status
	}
	r.server.Detach() // It may be waiting for input, so it is left behind.
	if errors.Is(err, context.Canceled) && interrupt.Err() == nil {
		return context.Cause(ctx)
	}
	return err
}
