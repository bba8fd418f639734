package opt

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// watch marks the accesses that a checker is to see, and finds their purposes. Private memory is never watched, nor are
// the kernel's arguments and its packet.
func (o *optimizer) watch() {
	f, global, shared := o.f, o.WatchGlobal, o.WatchShared
	if global == ir.Unwatched && shared == ir.Unwatched {
		return
	}
	ways := [...]ir.Watch{ir.Global: global, ir.Shared: shared, ir.Private: ir.Unwatched, ir.Flat: max(global, shared)}
	needed, polled, count := neededValues(f), polledAddresses(f), uint16(0)
	for _, block := range f.Blocks {
		for _, v := range block.Values {
			if v.IsLoaded() {
				p := &v.Args[0].Access().Purpose
				if p.Used |= 1 << v.Aux; needed[v.ID] {
					p.Needed |= 1 << v.Aux
				}
			}
			a := v.Access()
			if a == nil || isArgument(v.Args[0]) {
				continue
			}
			a.Number, count = count, count+1
			a.Watch, a.Returns = ways[a.Space], v.Op == ir.Atomic && v.Uses() > 0
			a.Polls = v.Op == ir.Load && (a.Coherent() || polled[v.Args[0]]) || a.Returns
		}
	}
}

func isArgument(address *ir.Value) bool {
	for (address.Op == ir.Add || address.Op == ir.And) && address.Args[1].IsConst() { // Scalar loads align their address.
		address = address.Args[0]
	}
	return address.Op == ir.Param && ir.Parameter(address.Aux) <= ir.QueueAddress
}

// neededValues finds, by ID, the values that reach anything but the data of a store.
func neededValues(f *ir.Func) []bool {
	needed := make([]bool, f.NumValues())
	var need func(v *ir.Value)
	need = func(v *ir.Value) {
		if needed[v.ID] {
			return
		}
		if needed[v.ID] = true; passesOn(v) {
			for _, arg := range v.Args {
				need(arg)
			}
		}
	}
	for _, block := range f.Blocks {
		for _, v := range block.Values {
			switch {
			case v.Op == ir.Store:
				need(v.Args[0])
			case !passesOn(v):
				for _, arg := range v.Args {
					need(arg)
				}
			}
		}
	}
	return needed
}

func passesOn(v *ir.Value) bool {
	return slices.Contains([]ir.Op{ir.Phi, ir.Select, ir.Pack, ir.Lo, ir.Hi, ir.ReadLane, ir.WriteReg}, v.Op)
}

// polledAddresses finds those that a loop loads from again and again though it stores nothing. A compiler would have
// taken the load out, unless it is volatile or atomic. In shared memory nothing else tells.
func polledAddresses(f *ir.Func) map[*ir.Value]bool {
	polled := map[*ir.Value]bool{}
	for _, tail := range f.Blocks {
		for _, head := range tail.Succs {
			if head.Index > tail.Index {
				continue
			}
			var invariant []*ir.Value
			quiet := true
			for _, block := range f.Blocks[head.Index : tail.Index+1] {
				for _, v := range block.Values {
					quiet = quiet && !isBarrier(v) && (v.Op != ir.Store || v.Access().Space == ir.Private)
					if v.Op == ir.Load && !v.Access().Scalar && invariantIn(v.Args[0], head, addressDepth) {
						invariant = append(invariant, v.Args[0])
					}
				}
			}
			for _, address := range invariant {
				polled[address] = polled[address] || quiet
			}
		}
	}
	return polled
}

// addressDepth is enough for the sums that separateLanes writes.
const addressDepth = 6

// invariantIn reports whether an address is the same in every round of a loop.
func invariantIn(v *ir.Value, head *ir.Block, depth int) bool {
	varies := func(arg *ir.Value) bool { return !invariantIn(arg, head, depth-1) }
	return v.AvailableAt(head) || depth > 0 && v.Evaluator() != nil && !slices.ContainsFunc(v.Args, varies)
}
