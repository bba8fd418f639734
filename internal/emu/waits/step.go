// Package waits finds registers that a wave uses before the wait that covers their load. On the software GPU a
// load is over at once, so such a program gives the right result here and a wrong one, now and then, on a card.
//
// It works in two stages. An [Analysis] follows each load through the machine code, along every branch, and in the
// output of a compiler it finds nothing. Only code in which it finds something is instrumented, to report its steps to
// a [Scoreboard]. That knows the path that a wave took and the lanes that were active, and so has no false positives.
package waits

import (
	"fmt"
	"math"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa"
)

// A unit is the part of the hardware that serves a load.
type unit uint8

const (
	vectorMemory unit = iota // in order, counted by vmcnt or loadcnt
	sharedMemory             // in order, counted by lgkmcnt or dscnt
	scalarMemory             // in any order, counted by lgkmcnt or kmcnt; also s_memtime
	samples                  // in order, counted by samplecnt; other families count them as vectorMemory
	messages                 // in order, counted with scalarMemory
	units
)

// unlimited is a count that nobody waits for.
const unlimited = math.MaxUint8

// counts holds, for each unit, how many operations may be outstanding.
type counts [units]uint8

var noWait = counts{unlimited, unlimited, unlimited, unlimited, unlimited}

// halves is a set of the two halves of a register.
type halves uint8

const (
	lowHalf halves = 1 << iota
	highHalf
	bothHalves = lowHalf | highHalf
)

// registers is a run of registers, or of one half.
type registers struct {
	first, end isa.Reg
	halves     halves
}

func (r registers) and(other registers) (common registers, ok bool) {
	common = registers{max(r.first, other.first), min(r.end, other.end), r.halves & other.halves}
	return common, common.first < common.end && common.halves != 0
}

func (r registers) String() string {
	if r.first >= isa.VCC && r.first < isa.TTMP0 {
		return "vcc"
	}
	return r.first.RangeName(int(r.end - r.first))
}

// Step is one instruction: the registers that it uses and loads, and its effect on the wait counters.
type Step struct {
	PC uint64
	in isa.Inst

	uses      []registers // what it reads or writes at once
	loads     registers   // what it writes later, if anything
	unit      unit        // that serves its access, or units if it has none
	queued    [units]bool // the units in whose in-order queues it takes a place
	remaining counts      // how many operations can still be outstanding after it
	needs     counts      // the wait that belongs before it, for all the loads that reach it

	successors [2]*Step
	visitor    *Step // the load that was last followed here
	youngest   uint8 // and the least age that it had
}

func (s *Step) String() string { return s.in.String() }

// age is how many operations have been issued behind a load, that cannot complete before it.
type age = uint8

// pass returns the age of a load after the step, and whether it may still be outstanding.
func (s *Step) pass(u unit, before age) (after age, outstanding bool) {
	if after = before; s.queued[u] {
		after++
	}
	return after, after < s.remaining[u]
}

// touches returns the registers of a load that the step uses. A load over another does not count: if neither has been
// waited for, that shows when the register is read.
func (s *Step) touches(load *Step) (registers, bool) {
	for _, r := range s.uses {
		if common, ok := r.and(load.loads); ok {
			return common, true
		}
	}
	return registers{}, false
}

// cover lowers the counts so that they cover a load of some age.
func (c *counts) cover(load *Step, a age) {
	if c[load.unit] = min(c[load.unit], a); load.in.Format == isa.Flat {
		c[vectorMemory], c[sharedMemory] = 0, 0 // A flat address may be in global or in shared memory.
	}
}

// inFamily returns what the counts come to in a family, where units share a counter.
func (c counts) inFamily(f *isa.Family) counts {
	scalar := min(c[scalarMemory], c[messages])
	if !f.HasSplitCounters {
		scalar = min(scalar, c[sharedMemory])
		c[sharedMemory] = scalar
	}
	c[scalarMemory], c[messages] = scalar, scalar
	return c
}

// splitCounters are those of the units, and the instructions that wait for them, in a family that HasSplitCounters.
var splitCounters = [units]struct {
	isa.Counter
	wait isa.Op
}{
	vectorMemory: {isa.LoadCounter, isa.SWaitLoadcnt},
	sharedMemory: {isa.SharedCounter, isa.SWaitDscnt},
	scalarMemory: {isa.ScalarCounter, isa.SWaitKmcnt},
	samples:      {isa.SampleCounter, isa.SWaitSamplecnt},
	messages:     {isa.ScalarCounter, isa.SWaitKmcnt},
}

// instructions returns the assembly that waits for the counts.
func (c counts) instructions(f *isa.Family) string {
	if f.HasSplitCounters {
		var waits []string
		for u, n := range c[:messages] {
			if n != unlimited {
				waits = append(waits, fmt.Sprint(splitCounters[u].wait, " ", n))
			}
		}
		return strings.Join(waits, "; ")
	}
	text := "s_waitcnt"
	if n := c[vectorMemory]; n != unlimited {
		text += fmt.Sprintf(" vmcnt(%d)", n)
	}
	if n := c[sharedMemory]; n != unlimited {
		text += fmt.Sprintf(" lgkmcnt(%d)", n)
	}
	return text
}

// SharedPart is added to the address of a flat load to name a step of its own, for the lanes that load from the LDS.
// Only those need lgkmcnt: compilers leave it out where they know that there are none.
const SharedPart = 2

// sharedPart returns that step, or nil.
func (s *Step) sharedPart() *Step {
	if s.in.Format != isa.Flat || s.loads.halves == 0 {
		return nil
	}
	return &Step{
		PC: s.PC, in: s.in, loads: s.loads, successors: s.successors,
		unit: sharedMemory, remaining: noWait, needs: noWait,
	}
}

// describe fills in a step from its instruction.
func (s *Step) describe(wave64, indexing bool) {
	s.needs = noWait
	s.describeCounting()
	in := &s.in
	if s.describeOperands(in, indexing); in.Format == isa.VOPD {
		s.describeOperands(new(in.Second()), indexing)
	}
	for _, r := range in.Image.Address[:in.Image.Words] {
		s.uses = append(s.uses, registers{r, r + 1, bothHalves})
	}
	switch in.Op {
	case isa.SCbranchVccz, isa.SCbranchVccnz, isa.VDivFmasF32, isa.VDivFmasF64:
		vcc := registers{isa.VCC, isa.VCC + 1, bothHalves}
		if wave64 {
			vcc.end++
		}
		s.uses = append(s.uses, vcc)
	default:
	}
}

func (s *Step) describeCounting() {
	in := &s.in
	s.unit = units
	switch in.Format {
	case isa.SMEM:
		s.unit = scalarMemory
	case isa.DS:
		s.unit, s.queued[sharedMemory] = sharedMemory, true
	case isa.Flat, isa.Global, isa.Scratch, isa.MUBUF, isa.MTBUF, isa.MIMG:
		s.unit, s.queued[sharedMemory] = vectorMemory, in.Format == isa.Flat
		isStore := !in.Dst.Present() && in.Src[1].Present() || in.Op == isa.GlobalWb || in.Op == isa.GlobalWbinv
		s.queued[vectorMemory] = !isStore || !in.Family().HasStoreCounter
	default:
	}
	if in.Image.Access.UsesSampler() && in.Family().HasSplitCounters {
		s.unit, s.queued = samples, [units]bool{samples: true}
	}
	switch in.Op {
	case isa.SSendmsg, isa.SSendmsgRtnB32, isa.SSendmsgRtnB64, isa.SGetBarrierState:
		s.unit, s.queued[messages] = messages, true
	default:
	}
	if s.remaining = remainingAfter(in); s.remaining[scalarMemory] != 0 {
		s.remaining[scalarMemory] = unlimited
	}
}

// remainingAfter returns the highest counts after an instruction. A counter cannot overflow, so an operation with that
// many behind it is over even if nothing waits.
func remainingAfter(in *isa.Inst) (c counts) {
	if in.Family().HasSplitCounters {
		for u, counter := range splitCounters {
			n, waits := in.WaitsFor(counter.Counter)
			if !waits {
				n = counter.Most()
			}
			c[u] = uint8(n)
		}
		return c
	}
	vector, shared := in.Family().MostOutstanding()
	switch in.Op {
	case isa.SWaitcnt:
		vector, shared = in.Waits()
	case isa.SWaitcntVmcnt: // Their register is taken to add nothing.
		vector &= int(in.Imm)
	case isa.SWaitcntLgkmcnt:
		shared &= int(in.Imm)
	case isa.SWaitIdle:
		vector, shared = 0, 0
	default:
	}
	return counts{uint8(vector), uint8(shared), uint8(shared), unlimited, uint8(shared)}
}

func (s *Step) describeOperands(in *isa.Inst, indexing bool) {
	name := in.Op.String()
	// Which registers M0 picks, as an index or from a block, is not known here.
	indexed := indexing && in.Format >= isa.VOP1 && in.Format <= isa.VOP3P ||
		strings.Contains(name, "movrel") || in.Op == isa.VSwaprelB32
	const destination = len(in.Src)
	scales := in.Matrix.Scales
	for i, o := range [...]isa.Operand{in.Src[0], in.Src[1], in.Src[2], in.Src[3], in.Dst, in.SDst, scales[0], scales[1]} {
		if !o.Present() || o.Reg == isa.Null || !o.Reg.IsScalar() && !o.Reg.IsVector() ||
			indexed && o.Reg.IsVector() == (in.Format >= isa.VOP1) || o.Type == isa.B1024 && in.Format >= isa.DS {
			continue
		}
		r := registers{o.Reg, o.Reg + isa.Reg(o.Count), bothHalves}
		if in.Format >= isa.DS && (i == 1 || i == destination) {
			r.halves = dataHalves(name, i == destination)
		} else if o.Reg.IsVector() {
			r.halves = operandHalves(o, in.OpSel>>min(i, 3)&1 != 0)
		}
		if i == destination && s.unit != units {
			s.loads = r
		} else {
			s.uses = append(s.uses, r)
		}
	}
}

func operandHalves(o isa.Operand, high bool) halves {
	low, width := o.Sel.Bits()
	switch {
	case width < 32:
		return lowHalf << (low / 16)
	case !o.Type.Is16Bit():
		return bothHalves
	case high:
		return highHalf
	}
	return lowHalf
}

// dataHalves returns what a memory instruction fills or stores of its registers.
func dataHalves(mnemonic string, loads bool) halves {
	switch last := mnemonic[strings.LastIndexByte(mnemonic, '_')+1:]; {
	case strings.Contains(mnemonic, "d16_hi"):
		return highHalf
	case last == "d16", last == "x" && strings.Contains(mnemonic, "d16"):
		return lowHalf
	case !loads && (last == "byte" || last == "short" || last == "b8" || last == "b16"):
		return lowHalf
	}
	return bothHalves
}
