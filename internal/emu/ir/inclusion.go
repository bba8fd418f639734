package ir

import "slices"

// Implies reports whether every lane of mask x is provably in mask y.
func (f *Func) Implies(x, y *Value) bool {
	proof := inclusion{fuel: 64}
	holds := proof.holds(x, y)
	f.Spend(StepEffort * proof.steps)
	return holds
}

type inclusion struct {
	fuel    int
	steps   int
	assumed []assumption // phis under proof, by induction over their loops
}

type assumption struct{ phi, bound *Value }

func (p *inclusion) holds(x, y *Value) bool {
	if p.steps++; x == y || x.Is(0) || y.Is(1) {
		return true
	}
	if p.fuel--; p.fuel < 0 {
		return false
	}
	switch {
	case x.Op == And && (p.holds(x.Arg(0), y) || p.holds(x.Arg(1), y)):
		return true
	case (x.Op == Or || x.Op == Xor) && p.holds(x.Arg(1), y) && p.holds(x.Arg(0), y):
		return true
	case y.Op == Or && (p.holds(x, y.Arg(0)) || p.holds(x, y.Arg(1))):
		return true
	case x.Op != Phi || len(x.Args) == 0 || !y.AvailableAt(x.Block):
		return false
	case slices.Contains(p.assumed, assumption{x, y}):
		return true
	}
	p.assumed = append(p.assumed, assumption{x, y})
	defer func() { p.assumed = p.assumed[:len(p.assumed)-1] }()
	for i := range x.Args {
		if !p.holds(x.Arg(i), y) {
			return false
		}
	}
	return true
}
