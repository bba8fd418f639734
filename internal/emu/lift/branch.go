package lift

import "github.com/doorbell/doorbell/internal/emu/ir"

// Control flow within one instruction, on uniform conditions.

// either runs one of two pieces of code, which return as many values of the same types.
func (l *lifter) either(condition value, then, otherwise func() []value) []value {
	switch {
	case condition.Is(1):
		return then()
	case condition.Is(0):
		return otherwise()
	}
	first, second, done := l.NewBlock(), l.NewBlock(), l.NewBlock()
	l.If(condition, first, second)
	l.enter(first)
	a := then()
	l.Goto(done)
	l.enter(second)
	b := otherwise()
	l.Goto(done)
	l.enter(done)
	merged := make([]value, len(a))
	for i := range merged {
		merged[i] = l.Func().NewPhi(done, a[i].Type)
		merged[i].Args, merged[i].Varying = append(merged[i].Args, a[i], b[i]), a[i].Varying || b[i].Varying
	}
	return merged
}

func giving(values ...value) func() []value { return func() []value { return values } }

// trapIf fails the dispatch if a condition holds while some lane is active.
func (l *lifter) trapIf(condition value, reason string) {
	if condition.Is(0) {
		return
	}
	trap, rest := l.NewBlock(), l.NewBlock()
	l.If(l.and(condition, l.Op(ir.Any, l.exec())), trap, rest)
	l.enter(trap)
	l.Trap(reason)
	l.enter(rest)
}

// eachSubset takes some values through a step for each subset of the bits of a uniform set, from the empty one.
func (l *lifter) eachSubset(set value, initial []value, step func(subset value, state []value) []value) []value {
	body, done := l.NewBlock(), l.NewBlock()
	l.Goto(body)
	l.enter(body)
	subset, state := l.Func().NewPhi(body, ir.I32), make([]value, len(initial))
	for i, v := range initial {
		state[i] = l.Func().NewPhi(body, v.Type)
		state[i].Varying = true
	}
	final, next := step(subset, state), l.and(l.sub(subset, set), set)
	l.If(l.isSet(next), body, done)
	subset.Args = append(subset.Args, l.I32(0), next)
	for i, phi := range state {
		phi.Args = append(phi.Args, initial[i], final[i])
	}
	l.enter(done)
	return final
}
