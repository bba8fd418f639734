package isa

// counter is a field of an instruction that waits.
type counter struct {
	name       string
	low, width uint
}

// splitWaits is the layout of s_waitcnt in which vmcnt has four bits at the bottom and two at the top.
func splitWaits(sharedWidth uint) []counter {
	return []counter{{"vmcnt", 16, 6}, {"expcnt", 4, 3}, {"lgkmcnt", 8, sharedWidth}}
}

var rdna3Waits = []counter{{"vmcnt", 10, 6}, {"expcnt", 0, 3}, {"lgkmcnt", 4, 6}}

// joinWaits puts the two parts of vmcnt together, above the other bits.
func joinWaits(imm uint16) uint64 { return uint64(imm) | uint64(imm&15|imm>>14<<4)<<16 }

// Waits returns how many vector memory operations an s_waitcnt leaves outstanding, and how many of those on the LDS or
// the scalar unit. With HasSplitCounters it leaves none, whatever its operand.
func (in *Inst) Waits() (vector, shared int) {
	if in.family.HasSplitCounters {
		return 0, 0
	}
	bits, counters := joinWaits(uint16(in.Imm)), in.family.waitCounters
	return int(field(bits, counters[0].low, counters[0].width)), int(field(bits, counters[2].low, counters[2].width))
}

// MostOutstanding returns the highest counts that [Inst.Waits] can give.
func (f *Family) MostOutstanding() (vector, shared int) {
	return 1<<f.waitCounters[0].width - 1, 1<<f.waitCounters[2].width - 1
}

// Counter counts one kind of a wave's outstanding operations, in a family that HasSplitCounters.
type Counter uint8

// The counters of compute instructions.
const (
	LoadCounter   Counter = iota // loadcnt: vector loads, atomics that return, and invalidations
	StoreCounter                 // storecnt: vector stores, other atomics, and write-backs
	SharedCounter                // dscnt: accesses to the LDS
	ScalarCounter                // kmcnt: scalar loads and messages
	SampleCounter                // samplecnt: image instructions with a sampler
)

// Most returns the highest count.
func (c Counter) Most() int {
	if c == ScalarCounter {
		return 31
	}
	return 63
}

// WaitsFor returns how many operations the instruction leaves outstanding, if it waits for a counter.
func (in *Inst) WaitsFor(c Counter) (outstanding int, waits bool) {
	switch op := in.Op; {
	case op == SWaitcnt, op == SWaitIdle:
		return 0, true
	case c == LoadCounter && op == SWaitLoadcntDscnt, c == StoreCounter && op == SWaitStorecntDscnt:
		return int(in.Imm) >> 8 & c.Most(), true
	case c == LoadCounter && op == SWaitLoadcnt, c == StoreCounter && op == SWaitcntVscnt,
		c == SharedCounter && (op == SWaitDscnt || op == SWaitLoadcntDscnt || op == SWaitStorecntDscnt),
		c == ScalarCounter && op == SWaitKmcnt, c == SampleCounter && op == SWaitSamplecnt:
		return int(in.Imm) & c.Most(), true
	}
	return 0, false
}
