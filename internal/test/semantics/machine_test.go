package semantics

import (
	"context"
	"encoding/binary"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/baregpu"
	"github.com/doorbell/doorbell/internal/test/must"
)

// dynamicStack is the scratch that a kernel gets beyond what the compiler could count. LLVM takes the stack pointer,
// which counts the bytes of a whole wave, for the address of a variable-length array.
const dynamicStack = 64 << 10

// machine is a software GPU that lasts as long as a test.
type machine struct {
	*baregpu.Machine
	tb          testing.TB
	timeout     time.Duration // for one dispatch
	interrupted atomic.Bool
}

func newMachine(tb testing.TB, config cpu.Config, object []byte) *machine {
	tb.Helper()
	m := &machine{tb: tb, timeout: time.Minute}
	config.Interrupt = func() { m.interrupted.Store(true) }
	m.Machine = must.Get(baregpu.New(config, must.Get(image.Parse(object))))
	m.DynamicStack = dynamicStack
	tb.Cleanup(m.Close)
	return m
}

func (m *machine) allocate(size int) []byte { return m.Allocate("test buffer", size, false) }

// upload returns device memory that holds the encoding of data.
func (m *machine) upload(data any) []byte {
	block := m.allocate(binary.Size(data))
	must.Get(binary.Encode(block, binary.LittleEndian, data))
	return block
}

func (m *machine) kernel(name string) *image.Kernel {
	k := m.Module.Kernel(name)
	if k == nil {
		m.tb.Fatalf("no kernel %s", name)
	}
	return k
}

// run runs a kernel whose arguments are buffers.
func (m *machine) run(name string, groups, size [3]uint32, buffers ...[]byte) error {
	grid := [3]uint32{groups[0] * size[0], groups[1] * size[1], groups[2] * size[2]}
	ctx, cancel := context.WithTimeout(m.tb.Context(), m.timeout)
	defer cancel()
	return m.Run(ctx, m.kernel(name), grid, size, buffers, nil)
}
