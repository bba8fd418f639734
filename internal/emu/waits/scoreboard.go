package waits

import (
	"math/bits"
	"slices"
)

// Scoreboard holds the outstanding loads of one wave.
type Scoreboard struct{ loads []outstanding }

type outstanding struct {
	*Step
	lanes uint64
	age   age
}

// Finding is a use that came too early.
type Finding struct {
	Load, Use *Step
	Lane      int // the first that is affected

	registers registers
	wait      counts
}

// Registers names what was used, as in "v[2:3]".
func (f Finding) Registers() string { return f.registers.String() }

// Wait returns what is missing before the use.
func (f Finding) Wait() string { return f.wait.instructions(f.Use.in.Family()) }

// Unordered reports whether the load is of a kind that only a count of zero covers.
func (f Finding) Unordered() bool { return f.Load.unit == scalarMemory }

// Clear forgets all loads.
func (b *Scoreboard) Clear() { b.loads = b.loads[:0] }

// Execute takes the wave through a step. After a finding it goes on as if the missing wait had been there, so that one
// mistake makes one finding.
func (b *Scoreboard) Execute(s *Step, exec uint64) (f Finding, found bool) {
	lanes := ^uint64(0)
	if s.in.UsesExec() {
		lanes = exec
	}
	f.wait = s.needs
	for _, load := range b.loads {
		if common, ok := s.touches(load.Step); ok && load.lanes&lanes != 0 {
			f.Load, f.Use, f.registers, f.Lane = load.Step, s, common, firstLane(load.lanes&lanes&exec)
			f.wait.cover(load.Step, load.age)
			found = true
		}
	}
	if found {
		f.wait = f.wait.inFamily(s.in.Family())
		b.loads = slices.DeleteFunc(b.loads, f.wait.covers)
	}

	kept := b.loads[:0]
	for _, load := range b.loads {
		var stays bool
		// Scalar loads do not age, so a loop would pile them up.
		if load.age, stays = s.pass(load.unit, load.age); stays && (load.Step != s || s.unit != scalarMemory) {
			kept = append(kept, load)
		}
	}
	if b.loads = kept; s.loads.halves != 0 {
		b.loads = append(b.loads, outstanding{Step: s, lanes: lanes})
	}
	return f, found
}

func (c counts) covers(load outstanding) bool { return load.age >= c[load.unit] }

func firstLane(lanes uint64) int { return bits.TrailingZeros64(lanes) % 64 }
