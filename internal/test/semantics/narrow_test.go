package semantics

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
)

// minifloat is a format of a conversion, as AMD's manuals and the Open Compute Project tabulate it.
type minifloat struct {
	name                  string
	width, fraction, bias int
	largest               float64
	beyond                float64 // what the bits after those of the largest number are; 0 if that has all ones
	nan                   uint64  // what a NaN becomes; 0 if any will do, or there is none
}

var (
	miniF32  = minifloat{"f32", 32, 23, 127, math.MaxFloat32, math.Inf(1), 0}
	miniF16  = minifloat{"f16", 16, 10, 15, 65504, math.Inf(1), 0}
	miniBF16 = minifloat{"bf16", 16, 7, 127, 0x1.fep127, math.Inf(1), 0}

	sixAndFourBits = []minifloat{{"fp6", 6, 3, 1, 7.5, 0, 0}, {"bf6", 6, 2, 3, 28, 0, 0}, {"fp4", 4, 1, 1, 6, 0, 0}}
	ocpBytes       = []minifloat{{"fp8", 8, 3, 7, 448, math.NaN(), 0xff}, {"bf8", 8, 2, 15, 57344, math.Inf(1), 0xfe}}
	fnuzBytes      = []minifloat{{"fp8", 8, 3, 8, 240, math.NaN(), 0x80}, {"bf8", 8, 2, 16, 57344, math.NaN(), 0x80}}
)

func (f minifloat) sign() uint64       { return 1 << (f.width - 1) }
func (f minifloat) unsignedZero() bool { return f.nan == f.sign() }

// magnitude takes the exponent for unbounded.
func (f minifloat) magnitude(bits uint64) float64 {
	exponent, digits := int(bits>>f.fraction), field(bits, 0, f.fraction)
	return math.Ldexp(float64(digits|bit(exponent > 0)<<f.fraction), max(exponent, 1)-f.bias-f.fraction)
}

// below returns the bits of the greatest magnitude that does not exceed v.
func (f minifloat) below(v float64) uint64 {
	return uint64(sort.Search(int(f.sign())+1, func(i int) bool { return f.magnitude(uint64(i)) > v }) - 1)
}

func (f minifloat) value(bits uint64) float64 {
	magnitude, negative := field(bits, 0, f.width-1), bits&f.sign() != 0
	v := f.magnitude(magnitude)
	switch {
	case negative && v == 0 && f.unsignedZero(), v > f.largest && f.magnitude(magnitude-1) > f.largest:
		return math.NaN()
	case v > f.largest:
		v = f.beyond
	}
	return math.Copysign(v, 0.5-float64(bit(negative)))
}

// bits rounds by a rule that sees the bits below, and how far the number is on its way from them to the next.
func (f minifloat) bits(v float64, saturate bool, roundsUp func(below uint64, way float64) bool) uint64 {
	sign, largest := bit(math.Signbit(v))*f.sign(), f.below(f.largest)
	switch {
	case math.IsNaN(v) && f.nan != 0:
		return f.nan
	case math.IsNaN(v):
		return sign | (f.sign() - 1)
	}
	bits := min(f.below(math.Abs(v)), largest)
	bits += bit(roundsUp(bits, (math.Abs(v)-f.magnitude(bits))/(f.magnitude(bits+1)-f.magnitude(bits))))
	switch {
	case bits > largest && (saturate || f.beyond == 0):
		bits = largest
	case bits == 0 && f.unsignedZero():
		return 0
	}
	return sign | bits
}

// anyNaN compares numbers that lie side by side.
func (f minifloat) anyNaN(got, want uint64) bool {
	for low := 0; low < 64; low += f.width {
		g, w := field(got, low, f.width), field(want, low, f.width)
		if g != w && (!math.IsNaN(f.value(g)) || !math.IsNaN(f.value(w))) {
			return false
		}
	}
	return true
}

// scaledSource has numbers of a format in the low word of an operand, and a scale in the high word.
func scaledSource(f minifloat) source {
	number := func(rng *rand.Rand) uint64 {
		if f.width <= 8 || rng.IntN(8) == 0 {
			return rng.Uint64()
		}
		// Few digits make ties, and a step to either side makes the closest misses.
		digits := float64(rng.IntN(64)-32) + rng.Float64()*float64(rng.IntN(2))
		step := []uint64{0, 0, 1, math.MaxUint64}[rng.IntN(4)]
		return f.bits(math.Ldexp(digits, rng.IntN(9)+rng.IntN(9)+rng.IntN(22)-22), false, toEven) + step
	}
	one := single.bits(1) << 32
	edges := []uint64{one | 1}
	for _, v := range []float64{0, 7, 7.75, 30, 240, 248, 448, 464, 57344, 61440, f.largest, math.Inf(1), math.NaN()} {
		edges = append(edges, one|f.bits(math.Copysign(v, float64(len(edges)%2)-0.5), false, toEven))
	}
	edges = append(edges, edges[1]^f.sign(), edges[len(edges)-2]^f.sign(), edges[len(edges)-1]^f.sign())
	return newSource(edges, func(rng *rand.Rand) uint64 {
		exponent := []int{0, 254, 255, rng.IntN(256), 127 + rng.IntN(9) - 4}[min(rng.IntN(16), 4)]
		numbers := number(rng)
		if f.width == 16 {
			numbers = replace(numbers, 16, 16, number(rng))
		}
		return replace(rng.Uint64()<<32|u32(numbers), 32+23, 8, uint64(exponent))
	})
}

var scaledSources = map[string]source{
	"f32": scaledSource(miniF32), "f16": scaledSource(miniF16), "bf16": scaledSource(miniBF16),
	"": scaledSource(ocpBytes[0]),
}

func toEven(below uint64, way float64) bool { return way > 0.5 || way == 0.5 && below%2 == 1 }

func nextRandom(v uint64) uint64 { return u32(v<<1) ^ 197*field(v, 31, 1) }

// A conversion is one instruction in one mode. Its numbers come from a, b and c, its scale from the high word of a, and
// its random bits from the high word of d.
type conversion struct {
	to, from           minifloat
	infix              string
	scaled, stochastic bool

	part              int  // of the narrow operand's register
	negated           bool // the first source
	flushed           bool // denormal singles
	saturated         bool // MODE.FP16_OVFL
	saturatesInfinity bool
}

// The operands of the widest conversions lie in these registers.
const wideSources, wideResults, wideEnd = 24, 56, 88

func (c conversion) count() int {
	return map[string]int{"": 1, "pk_": 2, "pk32_": 32, "2xpk16_": 32}[c.infix]
}

func (c conversion) words(f minifloat) int { return (c.count()*f.width + 31) / 32 }

// partOf returns the lowest bit of an operand that is less than a register.
func (c conversion) partOf(f minifloat) int { return c.part * c.count() * f.width % 32 }

// variation tells apart the source words that come from one operand.
func (c conversion) variation(word int) uint64 {
	switch c.from.width {
	case 32:
		return uint64(word / 3 << 20)
	case 16:
		return uint64(word/3<<(c.from.fraction-2)) * 0x10001
	}
	return u32(uint64(word) * 0x9e3779b9)
}

func (c conversion) item(x item, i int) uint64 {
	word := func(k int) uint64 { return u32([]uint64{x.a, x.b, x.c}[k%3]) ^ c.variation(k) }
	if c.infix == "2xpk16_" {
		i = i%2*16 + i/2
	}
	low := c.partOf(c.from) + i*c.from.width
	return field(word(low/32)|word(low/32+1)<<32, low%32, c.from.width)
}

func (c conversion) result(x item, i int) uint64 {
	source := c.item(x, i) ^ bit(c.negated && i == 0)*c.from.sign()
	v := c.from.value(source)
	if c.flushed && c.from == miniF32 {
		v = single.flush(v)
	}
	saturate := c.saturated && c.to != miniF32 && (finite(v) || c.saturatesInfinity && c.to.width == 8)
	switch exponent := int(field(x.a, 32+23, 8)); {
	case c.scaled && exponent == 255, math.IsNaN(v):
		v = math.Copysign(math.NaN(), 0.5-float64(source/c.from.sign()))
	case c.scaled && c.to.width < c.from.width:
		v = math.Ldexp(v, 127-exponent)
	case c.scaled:
		v = math.Ldexp(v, exponent-127)
	}
	if !c.stochastic {
		return c.to.bits(v, saturate, toEven)
	}
	random, dropped := x.d>>32, c.from.fraction-c.to.fraction
	for range i {
		random = nextRandom(random)
	}
	return c.to.bits(v, saturate, func(_ uint64, way float64) bool {
		return way >= 1-math.Ldexp(float64(random>>(32-dropped)), -dropped)
	})
}

// want is the model. Of a result that is too wide for D, each lane keeps one word.
func (c conversion) want(x item) uint64 {
	width := c.to.width
	if c.words(c.to) <= 2 {
		d := x.d
		for i := range c.count() {
			d = replace(d, c.partOf(c.to)+i*width, width, c.result(x, i))
		}
		return d
	}
	var word uint64
	low := 32 * (x.lane % 32 % c.words(c.to))
	for i := low / width; i*width < low+32; i++ {
		word |= c.result(x, i) << (i*width - low + 8)
	}
	return replace(x.d, 0, 32, word>>8)
}

// selectors returns the modifiers that pick the parts of registers.
func (c conversion) selectors(sources int) string {
	from, to, sourceBits, resultBits := c.partOf(c.from), c.partOf(c.to), c.count()*c.from.width, c.count()*c.to.width
	switch {
	case from == 0 && to == 0:
		return ""
	case !c.scaled && sources == 1:
		return fmt.Sprintf(" src0_sel:%s_%d", map[int]string{8: "BYTE", 16: "WORD"}[sourceBits], from/sourceBits)
	}
	list := make([]int, sources+1)
	if list[0], list[sources] = from/sourceBits%2, to/16; sourceBits == 8 {
		list[1] = from / 16
	}
	if resultBits == 8 {
		list = []int{list[0], 0, to / 8 % 2, to / 16}
	}
	return " op_sel:" + strings.ReplaceAll(fmt.Sprint(list), " ", ",")
}

func (c conversion) directed() directed {
	var text strings.Builder
	if c.saturated {
		text.WriteString("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1; s_round_mode 6; ")
	}
	if c.flushed {
		text.WriteString("s_denorm_mode 12; ")
	}
	for k := range c.words(c.from) {
		fmt.Fprintf(&text, "v_xor_b32 v%d, %#x, %c; ", wideSources+k, c.variation(k), 'a'+k%3)
	}
	sources := []string{registers("v", wideSources, c.words(c.from))}
	if n := c.words(c.from) / 2; c.from == miniF32 && c.count() > 1 && !c.stochastic {
		sources = []string{registers("v", wideSources, n), registers("v", wideSources+n, n)}
	}
	if c.negated {
		sources[0] = "-" + sources[0]
	}
	if c.stochastic {
		sources = append(sources, "v9")
	}
	if c.scaled {
		sources = append(sources, "v3")
	}
	result, kept := registers("v", 8, c.words(c.to)), 0
	if c.words(c.to) > 2 {
		result, kept = registers("v", wideResults, c.words(c.to)), 32
	}
	fmt.Fprintf(&text, "%s %s, %s%s", c.name(), result, strings.Join(sources, ", "), c.selectors(len(sources)))
	for lane := range kept {
		fmt.Fprintf(&text, "; v_and_b32 v16, 31, v0; v_cmp_eq_u32 VCC, %d, v16; v_cndmask_b32 d, d, v%d, VCC",
			lane, wideResults+lane%c.words(c.to))
	}
	d := directed{text: text.String(), from: scaledSources[""], want: c.want, vectors: wideEnd}
	if c.from.width > 8 {
		d.from = scaledSources[c.from.name]
	}
	if c.to.width > 8 {
		d.same = c.to.anyNaN
	}
	return d
}

// cases runs the instruction plainly, and with each other part of a register in another mode.
func (c conversion) cases() []directed {
	cases := []directed{c.directed()}
	for part := 1; part == 1 || part*c.count()*min(c.to.width, c.from.width) < 32; part++ {
		c.part, c.saturated, c.flushed = part, part != 2, part == 2 || c.count() > 1
		c.negated = c.from.width > 8 && (c.count() == 1 || c.from == miniF32 && c.count() == 2 && !c.stochastic)
		cases = append(cases, c.directed())
	}
	return cases
}

// conversionsOf tries every mnemonic for some narrow formats.
func conversionsOf(on processors, saturatesInfinity bool, formats ...minifloat) (cases []directed) {
	for _, narrow := range formats {
		for _, wide := range []minifloat{miniF32, miniF16, miniBF16} {
			for _, infix := range []string{"", "pk_", "pk32_", "2xpk16_"} {
				for flags := range 8 {
					c := conversion{
						to: narrow, from: wide, infix: infix, scaled: flags&1 != 0, stochastic: flags&2 != 0,
						saturatesInfinity: saturatesInfinity,
					}
					if flags&4 != 0 {
						c.to, c.from = wide, narrow
					}
					if c.exists(on) {
						cases = append(cases, only(on, c.cases()...)...)
					}
				}
			}
		}
	}
	return cases
}

func (c conversion) name() string {
	return "v_cvt_" + strings.Repeat("scalef32_", int(bit(c.scaled))) + strings.Repeat("sr_", int(bit(c.stochastic))) +
		c.infix + c.to.name + "_" + c.from.name
}

func (c conversion) exists(on processors) bool {
	return slices.ContainsFunc(plainTargets, func(t *target) bool {
		_, has := mnemonics[t.is][c.name()]
		return has && t.is&on != 0
	})
}

func narrowConversionCases() []directed {
	cases := slices.Concat(
		conversionsOf(gfx942, true, fnuzBytes...), conversionsOf(gfx1201, false, ocpBytes...),
		conversionsOf(gfx950, true, slices.Concat(ocpBytes, sixAndFourBits)...))
	for _, to := range []minifloat{miniF16, miniBF16} {
		cases = slices.Concat(cases, conversion{to: to, from: miniF32, infix: "pk_"}.cases(),
			conversion{to: to, from: miniF32, stochastic: true}.cases())
	}
	b, s := bfloat.value, single.value
	return append(cases,
		single.gives("v_cvt_f32_bf16 d, -a", bfloatPairs, func(x item) uint64 { return single.bits(-b(x.a)) }),
		single.gives("v_cvt_f32_bf16_sdwa d, |a| src0_sel:WORD_1", bfloatPairs,
			func(x item) uint64 { return single.bits(math.Abs(b(x.a >> 16))) }),
		directed{text: "v_cvt_pk_bf16_f32 d, a, b clamp", from: singles,
			want: func(x item) uint64 { return bfloat.bits(unit(s(x.a))) | bfloat.bits(unit(s(x.b)))<<16 }},
		exact("v_prng_b32 d, a", func(x item) uint64 { return nextRandom(x.a) }))
}
