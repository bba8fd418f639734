package semantics

import (
	"math"
	"slices"
	"strings"
)

// This file says how cards add up the products of a dot product or a matrix product. The rules are those that AMD's
// rocjitsu (ROCm/rocm-systems) fitted to captures, and for CDNA 2 those of Microsoft's MMA-Sim. Doubles hold every term
// and every aligned sum exactly. All NaNs are alike here.

// A generation is the chips whose products behave alike.
type generation int

const (
	rdna2Chips generation = iota + 1
	rdna3Chips
	rdna4Chips
	cdna2Chips
	cdna3Chips
	cdna4Chips
)

var generationsByPrefix = map[string]generation{
	"gfx10": rdna2Chips, "gfx11": rdna3Chips, "gfx12": rdna4Chips,
	"gfx90a": cdna2Chips, "gfx942": cdna3Chips, "gfx950": cdna4Chips,
}

// generation goes by the name, so that the rows of package target are tested too.
func (t *target) generation() generation {
	for prefix, g := range generationsByPrefix {
		if strings.HasPrefix(t.id, prefix) {
			return g
		}
	}
	panic("no model of products for " + t.id)
}

// A numeric is the type of a matrix's elements.
type numeric struct {
	width, fraction, bias int
	codes                 specialCodes
}

type specialCodes int

const (
	ieeeCodes    specialCodes = iota
	shortenedF32              // xf32, whose low 13 bits are not read
	topIsNaN                  // no infinity
	minusIsNaN                // FNUZ: no infinity, and no negative zero
	allFinite
	signedInteger
	unsignedInteger
)

var (
	f16Type, bf16Type, f32Type = numeric{16, 10, 15, ieeeCodes}, numeric{16, 7, 127, ieeeCodes}, numeric{32, 23, 127, 0}
	f64Type, xf32Type          = numeric{64, 52, 1023, ieeeCodes}, numeric{32, 23, 127, shortenedF32}
	fp8Type, bf8Type           = numeric{8, 3, 7, topIsNaN}, numeric{8, 2, 15, ieeeCodes}

	numerics = map[string]numeric{
		"f16": f16Type, "bf16": bf16Type, "f32": f32Type, "f64": f64Type, "xf32": xf32Type, "fp8": fp8Type, "bf8": bf8Type,
		"i32": {32, 0, 0, signedInteger}, "i8": {8, 0, 0, signedInteger},
		"iu8": {8, 0, 0, unsignedInteger}, "iu4": {4, 0, 0, unsignedInteger},
	}
	fnuzNumerics = map[string]numeric{"fp8": {8, 3, 8, minusIsNaN}, "bf8": {8, 2, 16, minusIsNaN}}

	// mixedNumerics are those of f8f6f4, by their numbers.
	mixedNumerics = []numeric{fp8Type, bf8Type, {6, 3, 1, allFinite}, {6, 2, 3, allFinite}, {4, 1, 1, allFinite}}
)

func (n numeric) isInteger() bool { return n.codes >= signedInteger }
func (n numeric) sign() uint64    { return 1 << (n.width - 1) }
func (n numeric) topField() int   { return 1<<(n.width-1-n.fraction) - 1 }

// A factor has the exponent that its bits give: denormals are not normalized.
type factor struct {
	value    float64
	exponent int
}

func (x factor) isDenormal() bool { return x.value != 0 && math.Abs(x.value) < powerOfTwo(x.exponent) }

func (n numeric) decode(bits uint64) factor {
	if n.isInteger() {
		return factor{value: float64(element(bits, 0, n.width, n.codes == signedInteger))}
	}
	if n.codes == shortenedF32 {
		bits &^= 1<<13 - 1
	}
	magnitude, fraction := field(bits, 0, n.width-1), field(bits, 0, n.fraction)
	biased, negative := int(magnitude>>n.fraction), bits&n.sign() != 0
	x := factor{exponent: max(biased, 1) - n.bias}
	x.value = math.Ldexp(float64(fraction|bit(biased > 0)<<n.fraction), x.exponent-n.fraction)
	special := n.codes <= shortenedF32 && biased == n.topField()
	switch {
	case special && fraction == 0:
		x.value = math.Inf(1)
	case special, n.codes == topIsNaN && magnitude == n.sign()-1, n.codes == minusIsNaN && negative && magnitude == 0:
		x.value = math.NaN()
	}
	if negative {
		x.value = -x.value
	}
	return x
}

// encode is for the types of results, and numbers that they hold.
func (n numeric) encode(v float64) uint64 {
	switch n {
	case f16Type:
		return half.bits(v)
	case bf16Type:
		return uint64(math.Float32bits(float32(v)) >> 16)
	case f32Type:
		return uint64(math.Float32bits(float32(v)))
	case f64Type:
		return math.Float64bits(v)
	}
	return uint64(uint32(int64(v)))
}

func (n numeric) isNaN(bits uint64) bool { return math.IsNaN(n.decode(bits).value) }

// A term is a product that is yet to be added.
type term struct{ a, b factor }

func (t term) value() float64 { return float64(t.a.value * t.b.value) }

// noExponent is that of a zero product. It is below any other, and 2 to its power is still a normal double.
const noExponent = -900

func greatestExponent(terms []term) int {
	greatest := noExponent
	for _, t := range terms {
		if t.value() != 0 {
			greatest = max(greatest, t.a.exponent+t.b.exponent)
		}
	}
	return greatest
}

func powerOfTwo(n int) float64 { return math.Float64frombits(uint64(1023+n) << 52) }

// exponentOf is that of the leading bit, or least if that is greater.
func exponentOf(v float64, least int) int {
	return max(int(field(math.Float64bits(v), 52, 11))-1023, least)
}

// floorTo and chopTo round to a multiple of 2^unit, downwards and toward zero.
func floorTo(v float64, unit int) float64 { return math.Floor(v*powerOfTwo(-unit)) * powerOfTwo(unit) }
func chopTo(v float64, unit int) float64  { return math.Trunc(v*powerOfTwo(-unit)) * powerOfTwo(unit) }

func toSingle(v float64) float64 { return float64(float32(v)) }

func flushSingle(v float64) float64 {
	if math.Abs(v) < 0x1p-126 {
		return math.Copysign(0, v)
	}
	return v
}

func withoutNegativeZero(v float64) float64 {
	if v == 0 {
		return 0
	}
	return v
}

// plainSum is an infinity or a NaN just when the terms make the result one.
func plainSum(terms []term, c float64) float64 {
	for _, t := range terms {
		c += t.value()
	}
	return c
}

// A summation adds terms to C a step at a time. Each step's result is the next one's C.
type summation struct {
	of, to    numeric // of is the wider of the factors' types
	size      int     // terms in a step
	mode      uint32
	saturates bool // of integers
	flushesC  bool // to +0, before the first step
	step      func(s *summation, terms []term, c float64, scale int) float64
}

// add takes a scale, which is an exponent, for each 32 terms if there are any.
func (s *summation) add(terms []term, c float64, scales []int) float64 {
	if s.flushesC {
		c = withoutNegativeZero(flushSingle(c))
	}
	for k := 0; k < len(terms); k += s.size {
		scale := 0
		if scales != nil {
			scale = scales[k/32]
		}
		c = s.step(s, terms[k:min(k+s.size, len(terms))], c, scale)
	}
	return c
}

func (s *summation) integerStep(terms []term, c float64, _ int) float64 {
	if s.saturates {
		return min(max(plainSum(terms, c), math.MinInt32), math.MaxInt32)
	}
	return plainSum(terms, c)
}

// fusedStep is one fused multiply-add. Only one of f32 factors obeys the denormal mode.
func (s *summation) fusedStep(terms []term, c float64, _ int) float64 {
	a, b := terms[0].a.value, terms[0].b.value
	if s.to == f64Type {
		return math.FMA(a, b, c)
	}
	if s.of == f32Type && s.mode&keepsSingleInputs == 0 {
		a, b, c = flushSingle(a), flushSingle(b), flushSingle(c)
	}
	// A double that is rounded to odd can be rounded again.
	product := float64(a * b)
	sum := product + c
	part := sum - product
	if lost := (product - (sum - part)) + (c - part); finite(sum) && lost != 0 && math.Float64bits(sum)&1 == 0 {
		sum = math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
	}
	if s.of == f32Type && s.mode&keepsSingleResults == 0 {
		return flushSingle(toSingle(sum))
	}
	return toSingle(sum)
}

// cdna2Step adds in pairs. It rounds and flushes every product and sum, and a denormal input is +0.
func (s *summation) cdna2Step(terms []term, c float64, _ int) float64 {
	return flushSingle(toSingle(c + pairwise(terms)))
}

func pairwise(terms []term) float64 {
	if middle := len(terms) / 2; middle > 0 {
		return flushSingle(toSingle(pairwise(terms[:middle]) + pairwise(terms[middle:])))
	}
	t := terms[0]
	if t.a.isDenormal() {
		t.a.value = 0
	}
	if t.b.isDenormal() {
		t.b.value = 0
	}
	return flushSingle(toSingle(withoutNegativeZero(t.value())))
}

// nanScale stands for a scale that is a NaN.
const nanScale = math.MaxInt

func (s *summation) cdna3Step(terms []term, c float64, scale int) float64 {
	if s.of.width > 8 {
		return s.foldGroups(terms, c, scale, len(terms), 24)
	}
	var evenThenOdd [16]term
	for k, t := range terms {
		evenThenOdd[k%2*8+k/2] = t
	}
	return s.foldGroups(evenThenOdd[:], c, scale, 8, 24)
}

func (s *summation) cdna4Step(terms []term, c float64, scale int) float64 {
	if s.of.width > 8 {
		return s.foldGroups(terms, c, scale, len(terms), 24)
	}
	return s.foldGroups(terms, c, scale, 8, 13)
}

// foldGroups is the step of CDNA 3 and 4. A group keeps so many bits below its greatest exponent.
func (s *summation) foldGroups(terms []term, c float64, scale, groupSize, kept int) float64 {
	special := c
	for _, t := range terms {
		if v := t.value(); !(math.Abs(v) < 0x1p128) {
			special += v * math.Inf(1)
		}
	}
	if scale == nanScale {
		special = math.NaN()
	}
	if !finite(special) {
		return s.withoutSpecials(special)
	}
	sum, greatest := 0.0, noExponent
	for group := range slices.Chunk(terms, groupSize) {
		own, part := greatestExponent(group), 0.0
		for _, t := range group {
			part += chopTo(t.value(), own-kept)
		}
		greatest = max(greatest, own)
		sum = floorTo(sum, greatest-24) + floorTo(part, greatest-24)
	}
	if greatest != noExponent {
		sum, greatest = sum*powerOfTwo(scale), greatest+scale
	}
	top := max(greatest, exponentOf(c, -126))
	if s.of.width <= 8 && exponentOf(c, -126) < top-25 {
		c = 0
	}
	total := floorTo(sum, top-32) + floorTo(c, top-24)
	return s.withoutSpecials(withoutNegativeZero(toSingle(floorTo(total, exponentOf(total, -126)-31))))
}

func (s *summation) withoutSpecials(v float64) float64 {
	switch {
	case s.mode&saturatesOverflow == 0:
		return v
	case math.IsNaN(v):
		return 0
	}
	return min(max(v, -math.MaxFloat32), math.MaxFloat32)
}

// rdna3Step takes the ones' complement of each term that has not C's sign.
func (s *summation) rdna3Step(terms []term, c float64, _ int) float64 {
	pair := [2]term(terms)
	if s.of == bf16Type {
		for i := range pair {
			pair[i].a.value, pair[i].b.value = flushSingle(pair[i].a.value), flushSingle(pair[i].b.value)
		}
	}
	cExponent := exponentOf(c, -14)
	if s.to != f16Type {
		c = flushSingle(c)
		cExponent = exponentOf(c, noExponent)
	}
	if special := plainSum(pair[:], c); !finite(special) {
		return special
	}
	greatest := greatestExponent(pair[:])
	if greatest == noExponent && c == 0 {
		return 0
	}
	unit, sum := max(greatest-24, cExponent-26), 0.0
	for _, v := range []float64{pair[0].value(), pair[1].value(), c} {
		if m := floorTo(math.Abs(v), unit); math.Signbit(v) == math.Signbit(c) {
			sum += m
		} else {
			sum -= m + powerOfTwo(unit)
		}
	}
	sum *= math.Copysign(1, c)
	if s.to != f16Type {
		last := powerOfTwo(exponentOf(sum, noExponent) - 23)
		sum = flushSingle(math.RoundToEven(sum/last) * last)
	}
	return s.rdnaResult(sum)
}

func (s *summation) rdna4Step(terms []term, c float64, _ int) float64 {
	if special := plainSum(terms, c); !finite(special) {
		return special
	}
	least := 1 - s.to.bias
	unit, sum := max(greatestExponent(terms)-24, exponentOf(c, least)-26), 0.0
	for group := range slices.Chunk(terms, 32/s.of.width) {
		own, part := greatestExponent(group), 0.0
		for _, t := range group {
			part += floorTo(t.value(), own-24)
		}
		sum += floorTo(part, unit)
	}
	if math.Abs(c) >= powerOfTwo(unit) || unit <= least {
		sum += floorTo(c, unit)
	}
	return s.rdnaResult(sum)
}

func (s *summation) rdnaResult(sum float64) float64 {
	switch {
	case s.to == f16Type && s.mode&saturatesOverflow != 0:
		sum = half.rounded(min(max(sum, -65504), 65504))
	case s.to == f16Type:
		sum = half.rounded(sum)
	case s.to == bf16Type:
		// Cutting off the low half may leave a negative zero.
		return float64(math.Float32frombits(math.Float32bits(float32(withoutNegativeZero(toSingle(sum)))) &^ 0xffff))
	default:
		sum = toSingle(sum)
	}
	return withoutNegativeZero(sum)
}

// dotSummation is that of a dot product of floats. Where nothing is known, it is fused multiply-adds.
func dotSummation(g generation, of, to numeric, mode uint32) *summation {
	s := &summation{of: of, to: to, size: 32 / of.width, mode: mode}
	switch g {
	case rdna3Chips:
		s.step = (*summation).rdna3Step
	case rdna4Chips:
		s.step = (*summation).rdna4Step
	case cdna4Chips:
		s.step, s.mode = (*summation).cdna4Step, 0
	case cdna2Chips: // AMD's manual says that it flushes, as the matrix unit does.
		s.step, s.flushesC = (*summation).cdna2Step, true
	default:
		s.step, s.size = (*summation).fusedStep, 1
	}
	return s
}
