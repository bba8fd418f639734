package ir

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

// TestSingleFMARoundsOnce aims at sums that lie just beside half-way between two singles.
func TestSingleFMARoundsOnce(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	exact := func(x float32) *big.Float { return new(big.Float).SetPrec(400).SetFloat64(float64(x)) }
	naiveWrong := 0
	for range 20_000 {
		scale := rng.IntN(200) - 140
		c := float32(math.Ldexp(float64(1<<23+rng.IntN(1<<23)), scale-23))
		// The product is half a unit in c's last place, times 1 - k*k/2^46.
		k, half := float64(1+rng.IntN(100)), max(scale, -126)-24
		a := float32(math.Ldexp(1+k/(1<<23), half/2))
		b := float32(math.Ldexp(1-k/(1<<23), half-half/2)) * float32(1-2*rng.IntN(2))

		sum := exact(a)
		want, _ := sum.Add(sum.Mul(sum, exact(b)), exact(c)).Float32()
		got := []uint64{0}
		fma32(got, []uint64{bits32(a)}, []uint64{bits32(b)}, []uint64{bits32(c)})
		if got[0] != bits32(want) {
			t.Fatalf("fma(%x, %x, %x) = %x, want %x", a, b, c, f32(got[0]), want)
		}
		if float32(math.FMA(float64(a), float64(b), float64(c))) != want {
			naiveWrong++
		}
	}
	if naiveWrong == 0 {
		t.Error("no case tells one rounding from two")
	}
}

func TestNaNsAreTheSameOnEveryHost(t *testing.T) {
	type operands = [3]uint64
	for _, f := range []struct {
		typ                        Type
		infinity, quiet, sign, one uint64
	}{
		{I32, bits32(float32(math.Inf(1))), 1 << 22, 1 << 31, bits32(1)},
		{I64, bits64(math.Inf(1)), 1 << 51, 1 << 63, bits64(1)},
	} {
		quiet, signalling, fresh := f.infinity|f.quiet|1, f.infinity|2, f.sign|f.infinity|f.quiet
		check := func(op Op, in operands, want uint64) {
			kernel, got := ops[op].narrow, []uint64{0}
			if f.typ == I64 {
				kernel = ops[op].wide
			}
			if kernel(got, in[:1], in[1:2], in[2:]); got[0] != want {
				t.Errorf("%v of %#x is %#x, want %#x", op, in, got[0], want)
			}
		}
		for op, invalid := range map[Op]operands{
			FAdd: {f.infinity, f.sign | f.infinity}, FSub: {f.infinity, f.infinity}, FMul: {0, f.infinity}, FDiv: {0, 0},
			FMA: {0, f.infinity, f.one},
		} {
			check(op, invalid, fresh)
			check(op, operands{quiet, signalling, signalling}, quiet)
			check(op, operands{signalling, quiet, quiet}, signalling|f.quiet)
			check(op, operands{f.one, quiet, signalling}, quiet)
		}
		check(FMA, operands{0, f.infinity, quiet}, quiet)
		check(FSqrt, operands{f.sign | f.one}, fresh)
		check(FSqrt, operands{signalling}, signalling|f.quiet)
	}
}
