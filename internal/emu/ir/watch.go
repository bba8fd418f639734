package ir

import "slices"

// Watch says how an access is shown to whoever watches the wave.
type Watch uint8

// The ways of watching.
const (
	Unwatched Watch = iota
	Logged          // its addresses are noted, and handed over later in bulk
	Watched         // the watcher performs it
)

// Marks are what a wave has done to order its accesses. The Mark operation sets them.
type Marks uint8

// The marks.
const (
	Released Marks = 1 << iota // it has waited for its stores
	Fenced                     // it has run a fence that reaches beyond its group
)

// Purpose is what a program does with an access, as far as its code shows. [Func.Watch] finds it.
type Purpose struct {
	Polls   bool   // it reads in order to hear from somebody else
	Returns bool   // it is an atomic whose result is used
	Used    uint16 // the words of a load that are read at all
	Needed  uint16 // and those that are more than copied to other memory
}

// Mark emits the operation that sets marks.
func (b *Builder) Mark(m Marks) { b.place(b.f.newValue(Mark, Void, uint64(m))) }

// Watch has the accesses of an optimized Func watched, in one way for each space. Private memory is never watched,
// nor are the kernel's arguments and its packet.
func (f *Func) Watch(global, shared Watch) {
	ways := [...]Watch{Global: global, Shared: shared, Private: Unwatched, Flat: max(global, shared)}
	needed, polled, count := f.neededValues(), f.polledAddresses(), uint16(0)
	for _, block := range f.Blocks {
		for _, v := range block.Values {
			if v.Op == Word {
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
			a.Watch, a.Returns = ways[a.Space], v.Op == Atomic && v.uses > 0
			a.Polls = v.Op == Load && (a.Coherent || polled[v.Args[0]]) || a.Returns
		}
	}
}

func isArgument(address *Value) bool {
	for (address.Op == Add || address.Op == And) && address.Args[1].isConst() { // Scalar loads align their address.
		address = address.Args[0]
	}
	return address.Op == Param && address.Type == I64
}

// neededValues finds, by ID, the values that reach anything but the data of a store.
func (f *Func) neededValues() []bool {
	needed := make([]bool, f.numValues)
	var need func(v *Value)
	need = func(v *Value) {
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
			case v.Op == Store:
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

func passesOn(v *Value) bool {
	return slices.Contains([]Op{Phi, Select, Pack, Lo, Hi, ReadLane, WriteReg}, v.Op)
}

// polledAddresses finds those that a loop loads from again and again though it stores nothing. A compiler would have
// taken the load out, unless it is volatile or atomic. In shared memory nothing else tells.
func (f *Func) polledAddresses() map[*Value]bool {
	polled := map[*Value]bool{}
	for _, tail := range f.Blocks {
		for _, head := range tail.Succs {
			if head.Index > tail.Index {
				continue
			}
			var invariant []*Value
			quiet := true
			for _, block := range f.Blocks[head.Index : tail.Index+1] {
				for _, v := range block.Values {
					quiet = quiet && v.Op != Barrier && (v.Op != Store || v.Access().Space == Private)
					if v.Op == Load && !v.Access().Scalar && v.Args[0].invariantIn(head) {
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

// invariantIn reports whether an address is the same in every round of a loop.
func (v *Value) invariantIn(head *Block) bool {
	if v.Op == Add && v.Args[1].isConst() {
		v = v.Args[0]
	}
	return v.availableAt(head)
}
