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
