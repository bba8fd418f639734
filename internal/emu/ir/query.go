package ir

import "slices"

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
	return f.contains(func(v *Value) bool {
		a := v.Access()
		return v.Op == Sleep || v.Op == Load && a.SeesOthers() || v.Op == Atomic && v.uses > 0 && a.Space != Shared
	})
}
