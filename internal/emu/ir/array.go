package ir

// NumElements is the length of a wave's array, which holds varying I32 values under uniform indices. Unlike Private
// memory it is not the kernel's to see, and has no masks. It lasts as long as one Func.
const NumElements = 257

// LoadElement reads the wave's array. An index past the end stands for the last element.
func (b *Builder) LoadElement(index *Value) *Value {
	return b.Append(b.f.NewValue(LoadElement, I32, 0, b.Imm(MinU, index, NumElements-1)))
}

// StoreElement writes the wave's array, in all lanes.
func (b *Builder) StoreElement(index, v *Value) {
	check(v.Type == I32, StoreElement)
	b.Append(b.f.NewValue(StoreElement, Void, 0, v, b.Imm(MinU, index, NumElements-1)))
}
