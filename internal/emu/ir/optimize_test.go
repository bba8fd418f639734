package ir

import "testing"

// These tests pin what speed depends on. That optimizing keeps the meaning is tested in package gpu.

func optimized(b *Builder) *Func {
	b.End()
	f := b.Finish()
	Optimize(f)
	return f
}

func find(f *Func, op Op) (found []*Value) {
	for _, block := range f.Blocks {
		for _, v := range block.Values {
			if v.Op == op {
				found = append(found, v)
			}
		}
	}
	return found
}

func TestMaskedWritesThatNobodySeesLoseTheirSelects(t *testing.T) {
	b := NewBuilder(32, false)
	exec := b.Op(Lanes, b.Get(Scalar(0)))
	for range 3 {
		b.Set(Vector(0), b.Op(Select, exec, b.Op(Mul, b.Get(Vector(0)), b.Get(Vector(1))), b.Get(Vector(0))))
	}
	b.Store(Shared, 4, b.Get(Vector(2)), exec, b.Get(Vector(0)))
	if f := optimized(b); len(find(f, Select)) != 0 || len(find(f, Mul)) != 3 {
		t.Error(f)
	}
}

func TestExecIsFullAgainAfterIfElse(t *testing.T) {
	b := NewBuilder(32, true)
	all := b.I32(^uint32(0))
	then := b.Op(And, all, b.Op(Ballot, b.Imm(LtU, b.WorkItem(0), 7)))
	otherwise := b.Op(Xor, b.Op(Or, then, b.Op(Xor, all, then)), then)
	b.Store(Shared, 4, b.I32(0), b.Op(Lanes, b.Op(Or, otherwise, then)), b.I32(1))
	if f := optimized(b); !find(f, Store)[0].Args[1].Is(1) {
		t.Error(f)
	}
}

func TestAPointerThatALoopAdvancesStaysWhole(t *testing.T) {
	b := NewBuilder(32, true)
	start := b.Op(Add, b.Param(KernargAddress), b.Imm(Shl, b.Op(ZExt, b.WorkItem(0)), 2))
	b.Func().RowLanes = 32
	b.Set(Vector(0), b.Op(Lo, start))
	b.Set(Vector(1), b.Op(Hi, start))
	loop, after := b.NewBlock(), b.NewBlock()
	b.Goto(loop)
	b.Enter(loop)
	word := b.Load(Global, 4, b.Op(Pack, b.Get(Vector(0)), b.Get(Vector(1))), b.Bool(true))[0]
	lo, carry := b.AddCarry(b.Get(Vector(0)), b.I32(1024), nil)
	hi, _ := b.AddCarry(b.Get(Vector(1)), b.I32(0), carry)
	b.Set(Vector(0), lo)
	b.Set(Vector(1), hi)
	b.If(b.Op(Any, b.Imm(Ne, word, 0)), loop, after)
	b.Enter(after)

	f := optimized(b)
	stride, ok := FindStrides(f, 16).Of(find(f, Load)[0].Args[0])
	if len(find(f, Carry))+len(find(f, Pack)) != 0 || !ok || stride != 4 {
		t.Errorf("stride %d, %v\n%v", stride, ok, f)
	}
}

func TestAnIndexThatMayWrapHasNoStrideOnceExtended(t *testing.T) {
	b := NewBuilder(32, true)
	b.Func().RowLanes = 32
	index := b.Op(Add, b.Param(GroupX), b.WorkItem(0))
	b.Load(Global, 4, b.Op(ZExt, index), b.Bool(true))
	f := optimized(b)
	strides := FindStrides(f, 16)
	if stride, ok := strides.Of(index); !ok || stride != 1 {
		t.Errorf("the index has stride %d, %v", stride, ok)
	}
	if stride, ok := strides.Of(find(f, Load)[0].Args[0]); ok {
		t.Errorf("the address has stride %d", stride)
	}
}

// Following each select back on its own would take 2^60 steps.
func TestPacksOfASortingNetworkAreJoinedOnce(t *testing.T) {
	b := NewBuilder(32, false)
	for step := range 60 {
		swap := b.Op(Lanes, b.Get(Scalar(step)))
		for half := range 2 {
			x, y := b.Get(Vector(half)), b.Get(Vector(2+half))
			b.Set(Vector(half), b.Op(Select, swap, y, x))
			b.Set(Vector(2+half), b.Op(Select, swap, x, y))
		}
	}
	b.Load(Global, 4, b.Op(Pack, b.Get(Vector(0)), b.Get(Vector(1))), b.Bool(true))
	if f := optimized(b); len(find(f, Pack)) != 2 {
		t.Error(f)
	}
}
