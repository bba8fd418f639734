package device

import (
	"errors"
	"fmt"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/waits"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

// Dispatch is a kernel launch, as an AQL packet describes it.
type Dispatch struct {
	Kernel     string // for reports
	Descriptor uint64
	GridSize   [3]uint32 // work-items; work-groups (thread blocks) at the far edges may be partial
	GroupSize  [3]uint16

	GroupSegmentSize, PrivateSegmentSize uint32
	Kernarg, Packet, Queue, ID           uint64

	// Chaos, if not zero, is a seed by which work-groups and waves are reordered.
	Chaos uint64

	Client Client
}

// Client is the submitter of a dispatch. A device calls it from any goroutine.
type Client interface {
	// Slow is for a device that runs the dispatch inside Submit. It says that Submit will not return soon, so that the
	// queue can go on with packets that may overlap this one. It is called at most once, before Submit returns.
	Slow()

	// StrayLoad and MissingWait report a mistake after which the kernel goes on, once for each instruction.
	StrayLoad(*Fault)
	MissingWait(MissingWait)

	// Done is the last call. The error is a *Fault if the kernel is to blame.
	Done(error)
}

// MissingWait is a register that a wave used before the s_waitcnt that covers its load.
type MissingWait struct {
	waits.Finding
	Group, WorkItem [3]uint32
}

// ErrOutOfMemory is a dispatch that has no room for its scratch memory, its waves or its compiled code.
var ErrOutOfMemory = errors.New("out of memory")

// Fault is something that a kernel must not do: a bad access, a trap, or an instruction that cannot be executed.
type Fault struct {
	Kernel string
	Group  [3]uint32
	Wave   int
	PC     uint64
	Offset int64 // of PC from the kernel's first instruction
	Reason string

	// The rest is set for a memory access.
	Memory   bool
	Address  uint64
	WorkItem [3]uint32
	Bounds   string // how the address stands to the nearest memory that the kernel may touch

	// Unmapped is set if the host has unmapped or protected the memory. PC and WorkItem are not known then.
	Unmapped bool
}

func (f *Fault) Error() string {
	var out strings.Builder
	fmt.Fprintf(&out, "kernel %s: %s", symbol.Readable(f.Kernel), f.Reason)
	if f.Bounds != "" {
		fmt.Fprintf(&out, ", %s", f.Bounds)
	}
	fmt.Fprintf(&out, " (group %d,%d,%d", f.Group[0], f.Group[1], f.Group[2])
	if f.Unmapped {
		return out.String() + ")"
	}
	if f.Memory {
		fmt.Fprintf(&out, ", work-item %d,%d,%d", f.WorkItem[0], f.WorkItem[1], f.WorkItem[2])
	} else {
		fmt.Fprintf(&out, ", wave %d", f.Wave)
	}
	fmt.Fprintf(&out, ", instruction %#x, entry%+#x)", f.PC, f.Offset)
	return out.String()
}
