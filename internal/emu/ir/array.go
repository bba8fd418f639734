package ir

import "slices"

// NumElements is the length of a wave's array, which holds varying I32 values under uniform indices. Unlike Private
// memory it is not the kernel's to see, and has no masks. It lasts as long as one Func.
const NumElements = 257

// LoadElement reads the wave's array. An index past the end stands for the last element.
func (b *Builder) LoadElement(index *Value) *Value {
	return b.place(b.f.newValue(LoadElement, I32, 0, b.Imm(MinU, index, NumElements-1)))
}

// StoreElement writes the wave's array, in all lanes.
func (b *Builder) StoreElement(index, v *Value) {
	check(v.Type == I32, StoreElement)
	b.place(b.f.newValue(StoreElement, Void, 0, v, b.Imm(MinU, index, NumElements-1)))
}

// dropOverwrittenElements removes the stores to the array that a later one in the block hides.
func (b *Block) dropOverwrittenElements() {
	var hidden [NumElements]bool
	for i, v := range slices.Backward(b.Values) {
		if v.Op != LoadElement && v.Op != StoreElement {
			continue
		}
		index, known := v.arg(len(v.Args) - 1).Constant()
		switch {
		case v.Op == LoadElement && known:
			hidden[index] = false
		case v.Op == LoadElement:
			clear(hidden[:])
		case known && hidden[index]:
			b.Values[i] = nil
		case known:
			hidden[index] = true
		}
	}
	b.Values = slices.DeleteFunc(b.Values, func(v *Value) bool { return v == nil })
}

// UsesRegisters reports whether f needs a wave's register file, for a jump or for the array.
func (f *Func) UsesRegisters() bool {
	return slices.ContainsFunc(f.Blocks, func(b *Block) bool {
		return b.Exit == Jump ||
			slices.ContainsFunc(b.Values, func(v *Value) bool { return v.Op == LoadElement || v.Op == StoreElement })
	})
}
