// Package opt holds the passes over the IR, and the analyses that engines ask for.
//
// Machine code hides a simple program behind EXEC masks and 32-bit registers, and most passes undo that. None moves,
// merges or drops a memory access that has an active lane. Each has files of IR in testdata.
package opt

import (
	"fmt"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// Options adapt the passes to an engine and to the checks that are on.
type Options struct {
	// Keeps reports whether the engine lowers a compound operation itself. The rest are expanded. It may be nil.
	Keeps func(*ir.Value) bool

	// WatchGlobal and WatchShared say how a checker sees the accesses to each space.
	WatchGlobal, WatchShared ir.Watch

	// Verify runs [ir.Func.Verify] after every pass, and panics with the name of one that breaks a rule.
	Verify bool
}

// stage says when a pass runs.
type stage uint8

const (
	first   stage = iota // once, before the rounds
	round                // in every round; rounds repeat while they change anything
	settled              // at the end of a round, once the masks have settled
	late                 // once, after the rounds; a change starts them again
	later                // likewise, after those rounds
	last                 // once; these change no value
)

type pass struct {
	name  string
	stage stage
	run   func(*optimizer)
}

// passes lists them in the order that they run.
var passes = [...]pass{
	{"flushes", first, (*optimizer).dropFlushes},
	{"expand", first, (*optimizer).expand},

	{"trivial-phis", round, (*optimizer).dropTrivialPhis},
	{"simplify", round, (*optimizer).simplify},
	{"branches", round, (*optimizer).foldBranches},
	{"trivial-phis", round, (*optimizer).dropTrivialPhis},
	{"loop-masks", round, (*optimizer).simplifyLoopMasks},
	{"sweep", round, (*optimizer).sweep},

	{"hidden-lanes", settled, (*optimizer).dropHiddenLanes},
	{"pairs", settled, (*optimizer).fusePairs},

	{"broadcasts", late, (*optimizer).yieldAfterBroadcasts}, // An address that only a wave's lanes share is none.
	{"products", late, (*optimizer).fuseProducts},
	{"coordinates", late, (*optimizer).uniformCoordinates},
	{"separate", late, (*optimizer).separateLanes},
	{"coalesce", late, (*optimizer).coalesceLoads}, // Only now is it known which addresses are uniform anyway.

	{"separate-pointers", later, (*optimizer).separatePointers},

	{"chains", last, (*optimizer).sinkChains},
	{"before-atomics", last, (*optimizer).markLoadsBeforeAtomics},
	{"loop-effort", last, (*optimizer).spendOnLoops},
	{"watch", last, (*optimizer).watch},
}

// maxRounds bounds compile time. Rounds enable each other, but real kernels settle in fewer.
const maxRounds = 10

// Optimize runs all passes on f.
func Optimize(f *ir.Func, options Options) {
	o := &optimizer{Builder: ir.Edit(f), Options: options, f: f}
	o.verify("the builder")
	if o.runStage(first) {
		o.sweep()
	}
	o.runRounds()
	for _, s := range []stage{late, later} {
		if o.runStage(s) {
			o.runRounds()
		}
	}
	o.runStage(last)
}

// Expand only expands the compound operations, which is the least that an engine needs.
func Expand(f *ir.Func) {
	o := &optimizer{Builder: ir.Edit(f), f: f}
	o.expand()
	o.sweep()
}

type optimizer struct {
	*ir.Builder
	Options
	f       *ir.Func
	changed bool // by the pass that is running
}

func (o *optimizer) runRounds() {
	for n := range maxRounds {
		changed := o.runStage(round)
		if changed && n == 0 { // The first round leaves packs whose high half nobody reads.
			continue
		}
		if !o.runStage(settled) && !changed {
			return
		}
		o.sweep()
	}
}

// runStage reports whether a pass has changed anything. A settled one that does so ends its stage, because the next
// needs a swept Func.
func (o *optimizer) runStage(s stage) (changed bool) {
	for i := range passes {
		if p := &passes[i]; p.stage == s && (s != settled || !changed) {
			changed = o.run(p) || changed
		}
	}
	return changed
}

func (o *optimizer) run(p *pass) (changed bool) {
	o.changed = false
	p.run(o)
	o.verify(p.name)
	return o.changed
}

func (o *optimizer) verify(after string) {
	if !o.Verify {
		return
	}
	if err := o.f.Verify(); err != nil {
		panic(fmt.Sprintf("BUG: after %s: %v\n%v", after, err, o.f))
	}
}

func (o *optimizer) replace(v, with *ir.Value) {
	v.ReplaceWith(with)
	o.changed = true
}

// sweep drops dead values, and finds anew which are uniform.
func (o *optimizer) sweep() {
	o.f.Sweep()
	o.f.FindUniform()
}

// spendOnLoops pays in advance for the later passes that walk the blocks of each loop.
func (o *optimizer) spendOnLoops() {
	f := o.f
	before := make([]int, len(f.Blocks)+1)
	for i, block := range f.Blocks {
		before[i+1] = before[i] + len(block.Values) + 1
		for _, head := range block.Succs {
			if head.Index <= i {
				f.Spend(ir.StepEffort * (before[i+1] - before[head.Index]))
			}
		}
	}
}
