package amd64

import (
	"testing"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

func TestARunHoldsAllOfItsBatches(t *testing.T) {
	b := ir.NewBuilder(32)
	all, chain := b.Bool(true), b.WorkItem(0)
	at := func(offset uint64) *ir.Value { return b.Imm(ir.Add, b.Imm(ir.Shl, b.LaneID(), 2), offset) }
	first := b.Load(ir.Shared, 4, at(0), all)[0]
	var products []*ir.Value
	for i := range uint64(longRun) {
		products = append(products, b.Imm(ir.FMul, first, i))
	}
	b.Store(ir.Shared, 4, at(4096), all, products[0])
	early := b.Load(ir.Shared, 4, at(256), all)[0]
	for i := range uint64(2 * lookahead) {
		chain = b.Imm(ir.FMul, chain, i)
	}
	late := b.Load(ir.Shared, 4, at(260), all)[0]
	for _, v := range append(products, chain, b.Op(ir.Add, early, late)) {
		b.Store(ir.Shared, 4, at(8192), all, v)
	}
	b.End()
	f := b.Func()
	f.SortBlocks()
	f.Sweep()
	f.FindUniform()
	for _, target := range []*target{&avx2Target, &avx512Target} {
		if p := target.generate(f, nil); len(p.sites[1].members) != 2 {
			t.Errorf("the second and third loads are in a batch of %d", len(p.sites[1].members))
		}
	}
}
