package waits

import (
	"iter"
	"maps"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa"
)

// These keep the time linear in the size of the code.
const (
	maxSteps      = 1 << 17
	visitsPerStep = 256 // in straight code, at most 126 loads from ordered units pass a step
	baseVisits    = 1 << 16
)

// Analysis finds the uses of registers whose load may be outstanding, on any path through some machine code.
type Analysis struct {
	Decoder isa.Decoder
	Base    uint64 // the address of Code
	Code    []byte

	steps    map[uint64]*Step
	visits   int
	suspects int
}

// Enter adds the code that direct branches reach from an address, where nothing is outstanding.
func (a *Analysis) Enter(pc uint64) {
	if a.steps == nil {
		a.steps = map[uint64]*Step{}
	}
	added := a.decodeFrom(pc)
	for _, s := range added {
		for i, next := range s.continuesAt() {
			s.successors[i] = a.steps[next]
		}
	}
	var work []visit
	for _, s := range added {
		if s.loads.halves != 0 {
			work = a.follow(s, work)
		}
		if part := s.sharedPart(); part != nil {
			a.steps[s.PC+SharedPart], work = part, a.follow(part, work)
		}
	}
}

// Suspicious reports whether some path uses a register too early. No wave need ever take it.
func (a *Analysis) Suspicious() bool { return a.suspects > 0 }

// Steps returns all that has been entered, by address.
func (a *Analysis) Steps() iter.Seq2[uint64, *Step] { return maps.All(a.steps) }

// Instrumented reports whether a scoreboard must see the instruction at an address.
func (a *Analysis) Instrumented(pc uint64) bool {
	s := a.steps[pc]
	return s == nil || s.Suspect() || s.unit != units || strings.HasPrefix(s.in.Op.String(), "s_wait")
}

// Suspect reports whether a load may be outstanding when the step uses its register.
func (s *Step) Suspect() bool { return s.needs != noWait }

func (a *Analysis) decodeFrom(entry uint64) (added []*Step) {
	for work := []uint64{entry}; len(work) > 0; {
		pc := work[len(work)-1]
		work = work[:len(work)-1]
		indexing := false // Compilers keep CDNA's indexing mode to a straight run of instructions.
		for a.steps[pc] == nil && pc-a.Base < uint64(len(a.Code)) && pc%4 == 0 && len(a.steps) < maxSteps {
			s := &Step{PC: pc}
			if a.Decoder.Decode(&s.in, a.Code[pc-a.Base:]) != nil {
				break
			}
			indexing = s.in.Op == isa.SSetGprIdxOn || indexing && s.in.Op != isa.SSetGprIdxOff
			s.describe(a.Decoder.Wave64, indexing)
			a.steps[pc], added = s, append(added, s)
			next := s.continuesAt()
			if next[1] != nowhere {
				work = append(work, next[1])
			}
			if pc = next[0]; s.calls() {
				pc = s.PC + uint64(s.in.Size)
			}
		}
	}
	return added
}

// nowhere is the address of no instruction.
const nowhere = 1

// A function starts by waiting for everything, and does so again before it returns.
func (s *Step) calls() bool { return s.in.Op == isa.SSwappcB64 || s.in.Op == isa.SCallB64 }

// continuesAt returns where outstanding loads go from the step: on, and along its branch.
func (s *Step) continuesAt() [2]uint64 {
	const abort = 2
	in, next := &s.in, s.PC+uint64(s.in.Size)
	switch {
	case s.calls(), in.Op == isa.SEndpgm, in.Op == isa.SSetpcB64, in.Op == isa.SCodeEnd,
		in.Op == isa.STrap && in.Imm == abort:
		return [2]uint64{nowhere, nowhere}
	case in.Op == isa.SBranch:
		return [2]uint64{nowhere, in.BranchTarget(s.PC)}
	case in.Branches():
		return [2]uint64{next, in.BranchTarget(s.PC)}
	}
	return [2]uint64{next, nowhere}
}

// visit is a load that leaves a step at some age.
type visit struct {
	from *Step
	age  age
}

// follow takes a load along all paths until waits cover it. It returns its work list, emptied, for use with the next.
func (a *Analysis) follow(load *Step, work []visit) []visit {
	for work = append(work, visit{from: load}); len(work) > 0; a.visits++ {
		if a.visits > baseVisits+visitsPerStep*len(a.steps) {
			break
		}
		v := work[len(work)-1]
		work = work[:len(work)-1]
		for _, s := range v.from.successors {
			if s == nil || s.visitor == load && s.youngest <= v.age {
				continue
			}
			s.visitor, s.youngest = load, v.age
			if _, ok := s.touches(load); ok {
				s.needs.cover(load, v.age)
				a.suspects++
			}
			if after, outstanding := s.pass(load.unit, v.age); outstanding {
				work = append(work, visit{s, after})
			}
		}
	}
	return work[:0]
}
