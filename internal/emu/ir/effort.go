package ir

// Effort is the compile budget. Hostile code can take the compiler quadratic time and memory, or worse, so whatever
// allocates for each value, or repeats more often than there are values, calls [Func.Spend]. The unit is about a
// nanosecond, or a byte that stays allocated.
const (
	StepEffort  = 8 // for a round of a tight loop
	valueEffort = 160
	VisitEffort = 32 // for taking a value through a pass

	effortBetweenReports = 1 << 20
)

// Spend counts effort, and now and then tells [Func.OnEffort] the total.
func (f *Func) Spend(effort int) {
	if f.effort += int64(effort); f.effort >= f.nextReport {
		f.report()
	}
}

func (f *Func) report() {
	if f.nextReport = f.effort + effortBetweenReports; f.OnEffort != nil {
		f.OnEffort(f.effort)
	}
}

// Size returns how many steps a pass over the block takes.
func (b *Block) Size() int { return 1 + len(b.Values) + len(b.Phis)*len(b.Preds) }
