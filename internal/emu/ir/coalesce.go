package ir

// coalesceLoads gives the lanes of a coherent load that share the first active lane's address that lane's value. A card
// reads such an address once. Compilers count on it: to them a load from a uniform address is uniform, even if it is
// atomic. Engines read lane by lane or part by part, and another worker may store in between.
func (o *optimizer) coalesceLoads() (changed bool) {
	o.forget()
	for _, block := range o.f.Blocks {
		values := block.Values
		o.block, block.Values = block, make([]*Value, 0, len(values))
		for _, v := range values {
			if v.Op != Word || !v.Args[0].Varying || !v.Args[0].Access().SeesOthers() {
				o.place(v)
				continue
			}
			load := v.Args[0]
			word := o.place(o.f.newValue(Word, I32, v.Aux, load))
			first, same := o.lanesAtFirstAddress(load)
			o.replace(v, o.Op(Select, same, o.Op(ReadLane, word, first), word))
			changed = true
		}
	}
	return changed
}

func (o *optimizer) lanesAtFirstAddress(load *Value) (first, same *Value) {
	address, mask := load.arg(0), load.arg(1)
	if first = o.Op(TrailingZeros, o.Op(Ballot, mask)); first.Type == I64 {
		first = o.Op(Lo, first)
	}
	same = o.Bool(true)
	if load.Access().Space == Flat { // Each lane has private memory of its own.
		same = o.Imm(Ne, o.Op(Hi, address), PrivateAperture)
	}
	for _, half := range []Op{Lo, Hi} {
		// Without the select, the address would count as read in inactive lanes.
		word := o.Op(Select, mask, o.Op(half, address), o.I32(0))
		same = o.Op(And, same, o.Op(Eq, word, o.Op(ReadLane, word, first)))
	}
	return first, same
}
