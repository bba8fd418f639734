package opt

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

type value = *ir.Value

// expander writes out one compound operation.
type expander struct {
	*ir.Builder
	mode ir.Mode
}

// expand replaces the compound operations that the engine does not keep by sequences of basic ones.
func (o *optimizer) expand() {
	tuples := map[value][]value{}
	for _, block := range o.f.Blocks {
		if len(tuples) > 0 || slices.ContainsFunc(block.Values, o.expands) {
			o.expandBlock(block, tuples)
		}
		for slices.ContainsFunc(block.Values, o.expands) { // An expansion has made use of another.
			o.Forget()
			o.expandBlock(block, tuples)
		}
	}
}

func (o *optimizer) expands(v value) bool {
	return v.Op.IsCompound() && (o.Keeps == nil || !o.Keeps(v))
}

// expandBlock notes in tuples the results of the operations that have several.
func (o *optimizer) expandBlock(block *ir.Block, tuples map[value][]value) {
	values := block.Values
	o.Enter(block)
	block.Values = make([]value, 0, len(values))
	for _, v := range values {
		switch {
		case o.expands(v) && v.Type == ir.Tuple:
			tuples[v] = (&expander{o.Builder, v.Mode()}).results(v)
		case o.expands(v):
			o.replace(v, (&expander{o.Builder, v.Mode()}).results(v)[0])
		case v.Op == ir.Extract && tuples[v.Args[0]] != nil:
			o.replace(v, tuples[v.Args[0]][v.Aux])
		default:
			o.Append(v)
		}
	}
}

var unaryExpansions = map[ir.Op]func(*expander, value) value{
	ir.FFlush: func(e *expander, a value) value { return e.flush(e.mode.Format, a) },
	ir.FRcp:   (*expander).reciprocal,
	ir.FRsqrt: (*expander).reciprocalRoot,
	ir.FExp2:  (*expander).powerOfTwo,
	ir.FLog2:  (*expander).logarithm,
	ir.FSin:   (*expander).sine,
	ir.FCos:   (*expander).cosine,
}

func (e *expander) results(v value) []value {
	switch v.Op {
	case ir.FFlushIf:
		tiny := e.Imm(ir.LtS, e.Abs(v.Arg(1)), 2*e.mode.LeastNormal())
		return []value{e.choose(tiny, e.SignOf(v.Arg(0)), v.Arg(0))}
	case ir.FDivScale:
		scaled, unequally := e.scaleForDivision(v.Arg(0), v.Arg(1), v.Arg(2))
		return []value{scaled, unequally}
	case ir.FDivFMA:
		return []value{e.multiplyAddAndScale(v.Arg(0), v.Arg(1), v.Arg(2), v.Arg(3))}
	case ir.FDivFixup:
		return []value{e.fixQuotient(v.Arg(0), v.Arg(1), v.Arg(2))}
	}
	return []value{unaryExpansions[v.Op](e, v.Arg(0))}
}

func (e *expander) choose(c, a, b value) value { return e.Op(ir.Select, c, a, b) }

func (e *expander) flush(f ir.Format, a value) value {
	return e.choose(e.Imm(ir.Eq, e.Imm(ir.And, a, f.Infinity()), 0), e.Imm(ir.And, a, f.Sign()), a)
}
