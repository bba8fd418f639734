package amd64

import (
	"math"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// Code that has every operation once for each part soon outgrows the processor's instruction cache, and then runs only
// as fast as it is fetched. So a long run of operations that keep to their lanes becomes a loop over the parts. This
// file finds the runs, and roll.go lowers them.

// run is values that are lowered for one part, in a loop.
type run struct {
	values []*ir.Value
	shadow int // bytes that its batches may need
}

// step is a run, or else a value that is lowered for all parts.
type step struct {
	*ir.Value
	run *run
}

const (
	longRun    = 640 // operations on all parts
	largeFunc  = 8 << 10
	shortRun   = 96  // in a function of more operations than that, where compiling costs too
	leastWidth = 3   // operations that can go on at once; with fewer, the parts must fill each other's waits
	lookahead  = 128 // values in a row that wait for a run, after which it ends
)

// planSteps returns the order in which a block is lowered.
func (l *lowering) planSteps(block *ir.Block) (steps []step) {
	least := longRun
	if l.f.NumValues()*l.parts > largeFunc {
		least = shortRun
	}
	single := func(values []*ir.Value) {
		for _, v := range values {
			steps = append(steps, step{Value: v})
		}
	}
	rest := slices.Clone(block.Values)
	for l.parts > 1 && len(rest)*l.parts >= least {
		s := l.nextRun(rest)
		l.f.Spend(ir.StepEffort * s.seen)
		if s.work*l.parts < least || s.work < leastWidth*s.depth {
			single(rest[:s.undisturbed])
			rest = rest[s.undisturbed:]
			continue
		}
		single(s.before)
		for _, v := range s.values {
			l.forms[v.ID].run = s.run
		}
		steps = append(steps, step{run: s.run})
		rest = rest[s.seen-len(s.after):]
		copy(rest, s.after)
	}
	single(rest)
	return steps
}

// split sorts the first values of a sequence into a run, what comes before that, and what must wait for it.
type split struct {
	*run
	before, after []*ir.Value
	seen          int
	undisturbed   int // how many were seen before the first had to wait; at least 1
	work, depth   int // how many operations the run has, and how many on its longest path
}

func (l *lowering) nextRun(values []*ir.Value) split {
	const waits = -1
	s := split{run: new(run)}
	depths := map[*ir.Value]int{} // of the run's values, from 1 up, or waits
	hasLoads, idle := false, 0    // in the run, or after it
	var effects []*ir.Value       // that wait
	members := 0                  // of the run's batches, that are still to come
	for _, v := range values {
		effectWaits := len(effects) > 0
		if idle > lookahead && effectWaits && v.Op != ir.Extract && members == 0 {
			break
		}
		depth, late := 0, false
		for _, arg := range l.inputs(v) {
			depth, late = max(depth, depths[arg]), late || depths[arg] == waits
		}
		b, plainLoad := l.forms[v.ID].batch, v.Op == ir.Load && !v.Access().Coherent()
		var joins bool
		switch {
		case v.Op == ir.Extract, b != nil && v != b.members[0].Value:
			joins = depth > 0
		case b != nil:
			joins = plainLoad && depth == 0 && l.canRoll(b) && s.shadow+int(b.span) <= mostSpan && l.mayPass(b, effects)
			if joins && !late {
				s.shadow, hasLoads = s.shadow+int(b.span), true
			}
		default: // Only what continues the run is worth moving up to it.
			joins = l.keepsToLanes(v) && (depth > 0 || !effectWaits)
		}
		switch s.seen++; {
		case joins && !late:
			if b != nil && v == b.members[0].Value {
				members += len(b.members) - 1
			} else if b != nil {
				members--
			}
			if v.Op != ir.Extract {
				depth, s.work = depth+1, s.work+1
			}
			s.values, depths[v], s.depth, idle = append(s.values, v), depth, max(s.depth, depth), 0
		case late || depth > 0 || effectWaits || hasLoads && v.Op.IsOrdered() && !plainLoad ||
			len(s.values) > 0 && v.Op >= ir.Barrier:
			s.after, depths[v], idle = append(s.after, v), waits, idle+1
			if hasLoads = hasLoads || plainLoad; v.Op.IsOrdered() && !plainLoad {
				effects = append(effects, v)
			}
		default:
			s.before = append(s.before, v)
		}
		if len(effects) == 0 || s.undisturbed == 0 {
			s.undisturbed = s.seen
		}
	}
	return s
}

// mayPass reports whether loads from shared memory may go ahead of effects: those must be stores to other places.
func (l *lowering) mayPass(loads *batch, effects []*ir.Value) bool {
	const most = 32
	if len(effects) == 0 || len(effects) > most || loads.members[0].Access().Space != ir.Shared {
		return len(effects) == 0
	}
	low, high := loads.reach()
	return !slices.ContainsFunc(effects, func(v *ir.Value) bool {
		store := l.forms[v.ID].batch
		if v.Op != ir.Store || store == nil || v.Access().Space != ir.Shared {
			return v.Op != ir.Store || v.Access().Space != ir.Global
		}
		from, to := store.reach()
		return from < high && low < to
	})
}

// reach bounds the offsets of a batch in shared memory.
func (b *batch) reach() (low, high int64) {
	const depth = 8
	low, high = int64(b.origin), int64(b.origin+b.span)
	for _, term := range b.terms {
		if term != nil {
			high += int64(term.PossibleBits(depth))
		}
	}
	if low < 0 || high > math.MaxUint32 {
		return 0, math.MaxInt64
	}
	return low, high
}

// inputs returns the values that must be lowered before v. A batch needs no vector of addresses.
func (l *lowering) inputs(v *ir.Value) []*ir.Value {
	switch b := l.forms[v.ID].batch; {
	case b == nil:
		return v.Args
	case v != b.members[0].Value:
		return []*ir.Value{b.members[0].Value}
	default:
		return slices.Concat(b.terms[:], []*ir.Value{b.start}, v.Args[1:])
	}
}

// keepsToLanes reports whether v is a varying operation that has vector code, and in which no lane sees another part.
func (l *lowering) keepsToLanes(v *ir.Value) bool {
	if v.Op == ir.Shuffle {
		return l.shufflesWithinParts(v)
	}
	return v.Varying && !l.forms[v.ID].asBits && v.Op != ir.Call &&
		v.Evaluator() != nil && (v.Op != ir.LeadingZeros || v.Type == ir.I32)
}

func (l *lowering) shufflesWithinParts(v *ir.Value) bool {
	from, lanes := v.Args[1].Table(), l.partLanes()
	return from != nil && follows(len(from),
		func(lane int) int { return int(from[lane]) % len(from) },
		func(lane int) int { return lane/lanes*lanes + int(from[lane%lanes])%lanes })
}

// canRoll reports whether the lanes of every part of a batch lie alike.
func (l *lowering) canRoll(b *batch) bool {
	lanes := l.partLanes()
	return len(b.lanes) > 1 && b.members[0].Access().Size != 12 && l.partSpan(b) >= 4 && follows(len(b.lanes),
		func(lane int) int { return int(b.lanes[lane] - b.lanes[lane/lanes*lanes]) },
		func(lane int) int { return int(b.lanes[lane%lanes] - b.lanes[0]) })
}

func (l *lowering) partSpan(b *batch) int32 {
	first := b.lanes[:l.partLanes()]
	return slices.Max(first) - slices.Min(first) + b.extent
}

// findArrayPhis marks the phis that a run reads or feeds, and those that they flow into.
func (l *lowering) findArrayPhis() {
	for _, block := range l.f.Blocks {
		for _, v := range block.Values {
			for _, arg := range v.Args {
				if arg.Op == ir.Phi && arg.Varying && l.forms[v.ID].run != nil {
					l.forms[arg.ID].isArray = true
				}
			}
		}
	}
	for _, block := range l.f.Blocks {
		for _, phi := range block.Phis {
			for _, arg := range phi.Args {
				if f := &l.forms[arg.ID]; f.run != nil || f.isArray {
					l.forms[phi.ID].isArray = true
				}
			}
		}
	}
}
