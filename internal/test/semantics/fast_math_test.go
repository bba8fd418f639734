package semantics

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"testing"
)

// fastBound holds results of fast math to the bound that the manual states.
//
// Let a result add K products to c, and let S be the sum of all their magnitudes. Let ε be the distance from 1 to the
// next number in the result's format, and λ its least normal number. If S is under half of the greatest, then fast math
// is within K(εS + λ) of the real sum: it rounds K times at most, by εS/2 or by less than λ.
//
// If no factor is denormal, it is within twice that of the card's result. A card loses less than εS/2 to the alignment
// of each product, of each group and of c, and to each rounding, which is five times for two products at worst. It
// flushes K+1 times at most. CDNA 4 keeps only 13 bits of a product of 8 bits or fewer, so there ε is 2^-13.
type fastBound struct {
	compared, different int
}

func (f *fastBound) check(chips generation, s *summation, x *innerProduct, fast float64) error {
	exact, magnitudes, normal := x.c, math.Abs(x.c), true
	for k, t := range x.terms {
		v := t.value()
		if x.scales != nil {
			v = math.Ldexp(v, x.scales[k/32])
		}
		exact, magnitudes = exact+v, magnitudes+math.Abs(v)
		normal = normal && !t.a.isDenormal() && !t.b.isDenormal()
	}
	if !(magnitudes < powerOfTwo(s.to.bias)) {
		return nil
	}
	bound := func(digits int) float64 {
		return float64(len(x.terms)) * (powerOfTwo(-digits)*magnitudes + powerOfTwo(1-s.to.bias))
	}
	if !(math.Abs(fast-exact) <= bound(s.to.fraction)) {
		return fmt.Errorf("%g is further than %g from the real sum, %g", fast, bound(s.to.fraction), exact)
	}
	if !normal {
		return nil
	}
	card, digits := s.add(x.terms, x.c, x.scales), s.to.fraction
	if chips == cdna4Chips && s.of.width <= 8 {
		digits = 13
	}
	if f.compared++; fast != card {
		f.different++
	}
	if !(math.Abs(fast-card) <= 2*bound(digits)) {
		return fmt.Errorf("%g is further than %g from the card's %g", fast, 2*bound(digits), card)
	}
	return nil
}

func (f *fastBound) finish(t *testing.T) {
	t.Helper()
	if t.Logf("%d of %d results differ from the card's", f.different, f.compared); f.different == 0 {
		t.Error("fast math changes nothing")
	}
}

// fastKinds leave out special values, for which there is no bound.
var fastKinds = []inputKind{scatteredInputs, ordinaryInputs, tinyInputs, cancellingInputs}

func TestFastMatrixProducts(t *testing.T) {
	t.Parallel()
	forEachMatrixUnit(t, func(t *testing.T, on *target, lanes int) {
		rng := rand.New(rand.NewPCG(6, uint64(lanes)))
		var products []*matrixProduct
		var kernels []*waveKernel
		for i, f := range productForms(on, lanes) {
			some := []*matrixProduct{f.plain(), f.variant(i%variants, rng)}
			for n := range len(mixedNumerics) * int(bit(f.mixed)) {
				some = append(some, f.withFormats(n, (n+i)%len(mixedNumerics)).variant(5, rng))
			}
			if f.a == f32Type {
				some = append(some, f.variant(0, rng)) // which flushes denormals
			}
			for _, p := range shortened(some) {
				products, kernels = append(products, p), append(kernels, &p.waveKernel)
			}
		}
		var bound fastBound
		machines := waveMachines(t, on, lanes, kernels, true)
		for _, p := range products {
			for _, kind := range shortened(fastKinds) {
				before := p.inputs(rng, kind)
				got, err := executeOnAll(machines, &p.waveKernel, before)
				if err == nil {
					err = p.checkFast(before, got, &bound)
				}
				if err != nil {
					t.Errorf("%v, on %v inputs: %v", &p.waveKernel, kind, err)
				}
			}
		}
		bound.finish(t)
	})
}

// checkFast wants integers, f32, f64 and what saturates to be as they are without fast math.
func (p *matrixProduct) checkFast(before, got *waveRegisters, bound *fastBound) (err error) {
	saturates := p.mode&saturatesOverflow != 0 && (p.chips >= cdna3Chips || p.result == f16Type)
	if p.result.isInteger() || p.a == f32Type || p.a == f64Type || saturates {
		return p.compare(got, p.model(before))
	}
	s := p.summation()
	p.innerProducts(before, func(x *innerProduct) {
		if err == nil {
			err = bound.check(p.chips, s, x, p.result.decode(got.item(x.at.lane, p.ofD, p.result.width, x.at.item)).value)
		}
	})
	return err
}

var floatDotName = regexp.MustCompile(`^v_dot[24]_(f32|f16|bf16)_([a-z0-9]+)(?:_([a-z0-9]+))?$`)

func TestFastDotProducts(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(7, 8))
	for _, on := range plainTargets {
		if dotSummation(on.generation(), f16Type, f32Type, 0).size == 1 {
			continue // It has the fast arithmetic in any case.
		}
		t.Run(on.id, func(t *testing.T) {
			var dots []floatDot
			var kernels []*waveKernel
			for _, op := range on.family().Ops() {
				if name := floatDotName.FindStringSubmatch(op.String()); name != nil {
					dots = append(dots, newFloatDot(on.generation(), name[2], cmp.Or(name[3], name[2]), name[1]))
					kernels = append(kernels, &waveKernel{text: name[0] + " v0, v1, v2, v3", mode: keepsDenormals})
				}
			}
			machines := waveMachines(t, on, 64, kernels, true)
			var bound fastBound
			for i, d := range dots {
				for range 16 {
					if err := d.checkFast(machines, kernels[i], rng, &bound); err != nil {
						t.Errorf("%v: %v", kernels[i], err)
					}
				}
			}
			bound.finish(t)
		})
	}
}

func (d floatDot) checkFast(machines []waveMachine, k *waveKernel, rng *rand.Rand, bound *fastBound) error {
	before := new(waveRegisters)
	for lane := range before {
		copy(before[lane][1:], []uint32{uint32(d.from.random(rng)), uint32(d.from.random(rng)),
			uint32(d.from.random(rng) >> 32)})
	}
	read := func(word uint32) float64 { return d.to.decode(field(uint64(word), 0, d.to.width)).value }
	for _, m := range machines {
		got := m.execute(k, before)
		for lane := range before {
			x := innerProduct{terms: d.terms(uint64(before[lane][1]), uint64(before[lane][2])), c: read(before[lane][3])}
			if err := bound.check(d.chips, dotSummation(d.chips, d.a, d.to, 0), &x, read(got[lane][0])); err != nil {
				return err
			}
		}
	}
	return nil
}
