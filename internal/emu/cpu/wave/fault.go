package wave

import (
	"fmt"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// Fault is something that the current wave must not do.
type Fault struct {
	PC     uint64
	Reason string

	// The rest is set for a memory access.
	Memory  bool
	Space   ir.Space // never Flat
	Address uint64
	Lane    int
}

func (f *Fault) Error() string { return f.Reason }

func (r *Request) fault(problem string, space ir.Space, address uint64, lane int) *Fault {
	verb := map[ir.Op]string{ir.Load: "load", ir.Store: "store", ir.Atomic: "atomic"}[r.Op]
	where := [...]string{ir.Global: "address", ir.Shared: "shared-memory offset", ir.Private: "scratch offset"}[space]
	return &Fault{
		PC:     r.Access.PC,
		Reason: fmt.Sprintf("%s %s of %d bytes at %s %#x", problem, verb, r.Access.Size, where, address),
		Memory: true, Space: space, Address: address, Lane: lane,
	}
}
