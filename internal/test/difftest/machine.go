package difftest

import (
	"context"
	"encoding/binary"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/baregpu"
)

const (
	// dynamicStack is the scratch that a kernel gets for calls whose depth the compiler could not tell.
	dynamicStack = 16 << 10
	// Kernels take milliseconds.
	kernelTimeout = 30 * time.Second
)

// machine is a software GPU with one code object, and the inputs of its kernels.
type machine struct {
	*baregpu.Machine
	inputs []byte
}

func newMachine(target, engine string, module *image.Module) (*machine, error) {
	gpu, err := baregpu.New(cpu.Config{Verify: true, Target: target, Engine: engine}, module)
	if err != nil {
		return nil, err
	}
	gpu.DynamicStack = dynamicStack
	m := &machine{gpu, gpu.Allocate("inputs", len(inputs()), true)}
	copy(m.inputs, inputs())
	return m, nil
}

// check runs a kernel, and returns how its results differ from the host's, or why it has none.
func (m *machine) check(ctx context.Context, r reference) (mismatch string, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	k := m.Module.Kernel(r.name)
	if k == nil {
		return "", fmt.Errorf("the code object has no kernel %s", r.name)
	}
	want := r.memory[k.WaveSize]
	got, scalars := m.Allocate("memory", len(want), false), m.inputs[len(m.inputs)-binary.Size(arguments{}):]
	ctx, cancel := context.WithTimeout(ctx, kernelTimeout)
	defer cancel()
	if err := m.Run(ctx, k, r.grid, r.group, [][]byte{m.inputs, got}, scalars); err != nil {
		return "", err
	}
	return difference(got, want), nil
}
