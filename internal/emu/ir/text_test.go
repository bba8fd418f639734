package ir

import (
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
)

const sample = `func lanes=32 shape=8x4x1
b0:
	u0 i64 = param code
	v1 i32 = workitem aux=1
	u2 tuple = load global size=8 device scalar pc=0x40 u0 true
	u3 i32 = extract aux=1 u2
	v4 bool = ltu v1 0x7
	u5 void = fence release+storeload system
	u6 i64 = call scaledirected f16 down 0x1L u3
	goto b1
b1: b0 b1
	v7 i32 = phi undef.i32 v9
	v8 i32 = fsin f16 zero v7
	v9 i32 = atomic shared cas size=4 0x0 v4 v8 i32{0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,9}
	u10 bool = any v4
	if u10 b1 b2
b2: b1
	trap pc=0x44 "a \"reason\" = two words"
`

func TestTextParsesBack(t *testing.T) {
	f, err := Parse(sample)
	must.OK(t, err)
	if got := f.String(); got != sample {
		t.Errorf("got\n%s\nwant\n%s", got, sample)
	}
}

func TestProductsParseBack(t *testing.T) {
	for _, m := range []Matrix{
		{Arithmetic: Arithmetic{A: ElemF64, B: ElemF64, C: ElemF64}, Size: 4, K: 4, Blocks: 4},
		{Arithmetic: Arithmetic{A: ElemF32, B: ElemF32, C: ElemF32, Sum: FlushedSum}, Size: 4, K: 1, Blocks: 16},
		{Arithmetic: Arithmetic{ElemFP8FNUZ, ElemBF8FNUZ, ElemF32, CDNA3Sum, true}, Size: 32, K: 32, Blocks: 1, Sparse: true},
		{Arithmetic: Arithmetic{ElemFP6, ElemFP4, ElemF32, CDNA4Sum, true}, Size: 16, K: 128, Blocks: 1, Scaled: true},
		{Arithmetic: Arithmetic{ElemU4, ElemI4, ElemI32, RDNA3Sum, true}, Layout: RDNA3Layout, Size: 16, K: 16, Blocks: 1},
		{Arithmetic: Arithmetic{ElemF16, ElemF16, ElemF16, RDNA4Sum, false}, Layout: RDNA4Layout, Size: 16, K: 16, Blocks: 1},
	} {
		b, n := NewBuilder(MaxLanes), m.Operands(MaxLanes)
		b.Product(m, slices.Repeat([]*Value{b.Const(m.C.Type(), 7)}, n.C+n.A+n.B+n.Extra)...)
		b.End()
		b.Func().SortBlocks()
		b.Func().FindUniform()
		text := b.Func().String()
		f, err := Parse(text)
		must.OK(t, err)
		if got := f.Blocks[0].Values[0].Matrix(); got != m {
			t.Errorf("got %+v, want %+v, from\n%s", got, m, text)
		}
	}
}

func TestBrokenIRIsRefused(t *testing.T) {
	for _, c := range []struct{ old, broken, want string }{
		{"ltu v1 0x7", "ltu v1 0x7L", "types do not suit ltu"},
		{"ltu v1 0x7", "ltu v1", "types do not suit ltu"},
		{"extract aux=1", "extract aux=2", "types do not suit extract"},
		{"0x1L u3", "0x1L u0", "types do not suit call"},
		{"ltu v1 0x7", "ltu v9 0x7", "v9 is used where it may not have been computed"},
		{"zero v7", "zero v9", "v9 is used where it may not have been computed"},
		{"undef.i32 v9", "v9 v9", "v9 is used where it may not have been computed"},
		{"undef.i32 v9", "v9", "an operand for each predecessor"},
		{"if u10", "if v4", "if needs a uniform bool"},
		{"u10 bool = any v4", "u10 bool = lanes v1", "needs a uniform"},
		{"b2: b1", "b2: b0", "edges differ"},
		{"\tgoto b1\n", "", "no exit"},
		{"goto b1", "goto b7", "line 10: no block b7"},
		{"= ltu", "= less", "line 7: no operation less"},
		{"size=8 device", "size=8 galaxy", "galaxy is neither"},
		{"u6 i64", "u3 i64", "u3 is defined twice"},
	} {
		_, err := Parse(strings.Replace(sample, c.old, c.broken, 1))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.broken, err, c.want)
		}
	}
}
