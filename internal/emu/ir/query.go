package ir

import "slices"

// AllValues yields the phis and then the values of each block.
func (f *Func) AllValues(yield func(*Value) bool) {
	for _, block := range f.Blocks {
		for _, values := range [...][]*Value{block.Phis, block.Values} {
			for _, v := range values {
				if !yield(v) {
					return
				}
			}
		}
	}
}

// UsesParam reports whether f reads a parameter.
func (f *Func) UsesParam(p Parameter) bool {
	return f.contains(func(v *Value) bool { return v.Op == Param && Parameter(v.Aux) == p })
}

func (f *Func) contains(match func(*Value) bool) bool {
	return slices.ContainsFunc(f.Blocks, func(b *Block) bool { return slices.ContainsFunc(b.Values, match) })
}

// UsesRegisters reports whether f needs a wave's register file, for a jump or for the array.
func (f *Func) UsesRegisters() bool {
	return slices.ContainsFunc(f.Blocks, func(b *Block) bool { return b.Exit == Jump }) ||
		f.contains(func(v *Value) bool { return v.Op == LoadElement || v.Op == StoreElement })
}

// Polls reports whether an optimized Func may wait for other groups: it sleeps, or reads what they may be writing.
func (f *Func) Polls() bool {
	return f.contains(func(v *Value) bool { return v.Op == Sleep || v.Polls() })
}

// Polls reports whether v is a way to learn of what other groups, or the host, have stored since the kernel began.
func (v *Value) Polls() bool {
	switch v.Op {
	case Load:
		return v.Access().SeesOthers()
	case Atomic:
		return v.uses > 0 && v.Access().Space != Shared
	case Fence:
		order, scope := v.Fence()
		return order&Acquire != 0 && scope > GroupScope
	}
	return false
}
