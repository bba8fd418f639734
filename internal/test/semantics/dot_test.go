package semantics

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// A floatDot is a dot product of floats on one generation. Its cases have factors in the low words of A and B, and the
// addend in v7, which is the high word of C.
type floatDot struct {
	chips    generation
	a, b, to numeric
	from     source
}

func newFloatDot(chips generation, a, b, to string) floatDot {
	d := floatDot{chips: chips, a: numerics[a], b: numerics[b], to: numerics[to]}
	word := func(rng *rand.Rand, n numeric, kind inputKind) (bits uint64) {
		for low := 0; low < 32; low += n.width {
			bits |= kind.draw(rng, n, 0, 12, 3) << low
		}
		return bits
	}
	d.from = newSource([]uint64{0, 1<<63 | 1<<31}, func(rng *rand.Rand) uint64 {
		kind := inputKind(rng.IntN(int(inputKinds)))
		return word(rng, d.a, kind) | word(rng, d.to, kind)<<32
	})
	return d
}

func (d floatDot) terms(a, b uint64) (terms []term) {
	for low := 0; low < 32; low += d.a.width {
		terms = append(terms, term{d.a.decode(field(a, low, d.a.width)), d.b.decode(field(b, low, d.b.width))})
	}
	return terms
}

func (d floatDot) sum(mode uint32, a, b, c uint64) uint64 {
	addend := d.to.decode(field(c, 0, d.to.width)).value
	return d.to.encode(dotSummation(d.chips, d.a, d.to, mode).add(d.terms(a, b), addend, nil))
}

func (d floatDot) plain(x item) uint64 { return d.sum(0, x.a, x.b, x.c>>32) }

func (d floatDot) gives(text string, want model) directed {
	f := map[numeric]format{f16Type: half, bf16Type: bfloat, f32Type: single}[d.to]
	return directed{text: text, from: d.from, want: want, same: f.inPairs, chips: d.chips}
}

const (
	// otherModes flushes denormals and rounds toward zero, neither of which dot products heed.
	otherModes   = "s_denorm_mode 0; s_round_mode 15; "
	withOverflow = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1; "

	lowSign, highSign = 1 << 15, 1 << 31
)

// intoSingle has what the products of two and of four have in common.
func (d floatDot) intoSingle(name string) []directed {
	cases := []directed{
		d.gives(name+" d, a, b, v7", d.plain),
		d.gives(otherModes+withOverflow+name+" d, a, b, v7", d.plain),
		d.gives(name+" d, a, b, -4.0", func(x item) uint64 { return d.sum(0, x.a, x.b, single.bits(-4)) }),
		d.gives(name+" d, a, b, 0; "+name+" d, a, b, d neg_lo:[0,0,1]",
			func(x item) uint64 { return d.sum(0, x.a, x.b, d.sum(0, x.a, x.b, 0)^highSign) }),
	}
	if d.chips != rdna3Chips && d.chips != rdna4Chips {
		return cases
	}
	return append(cases,
		d.gives(name+" d, a, b, v7 neg_hi:[0,0,1]", func(x item) uint64 { return d.sum(0, x.a, x.b, x.c>>32&^highSign) }),
		d.gives(name+" d, a, b, v7 neg_lo:[0,0,1] neg_hi:[0,0,1]",
			func(x item) uint64 { return d.sum(0, x.a, x.b, x.c>>32|highSign) }),
		d.gives(name+"_e64_dpp d, a, b, v7 dpp8:[1,0,3,2,5,4,7,6] fi:1",
			func(x item) uint64 { return d.sum(0, x.at(x.lane^1).a, x.b, x.c>>32) }))
}

func (d floatDot) pairsIntoSingle(of string) []directed {
	name := "v_dot2_f32_" + of
	cases := append(d.intoSingle(name),
		d.gives(name+" d, a, b, v7 neg_lo:[1,0,0] neg_hi:[0,1,0]",
			func(x item) uint64 { return d.sum(0, x.a^lowSign, x.b^highSign, x.c>>32) }),
		d.gives(name+" d, a, b, v7 clamp", d.plain),
		d.gives("v_mov_b32 d, v7; v_dot2c_f32_"+of+" d, a, b", d.plain))
	if d.chips < cdna3Chips { // LLVM has no op_sel for the later ones.
		cases = append(cases, d.gives(name+" d, a, b, v7 op_sel:[1,1,0] op_sel_hi:[0,1,1] neg_lo:[1,0,0]",
			func(x item) uint64 {
				return d.sum(0, (field(x.a, 16, 16)|x.a<<16)^lowSign, field(x.b, 16, 16)*0x10001, x.c>>32)
			}))
	}
	for _, dual := range []directed{
		d.gives("v_mov_b32 d, v7; v_dual_dot2acc_f32_"+of+" d, a, b :: v_dual_mov_b32 v9, v3",
			func(x item) uint64 { return d.plain(x) | x.a>>32<<32 }),
		d.gives("v_mov_b32 v9, v7; v_dual_mov_b32 d, v3 :: v_dual_dot2acc_f32_"+of+" v9, a, b",
			func(x item) uint64 { return x.a>>32 | d.plain(x)<<32 }),
	} {
		dual.lanes = 32
		cases = append(cases, dual)
	}
	return cases
}

func (d floatDot) pairsIntoHalf(name string) []directed {
	inHighHalf := func(m model) model { return func(x item) uint64 { return replace(x.d, 16, 16, m(x)) } }
	return []directed{
		d.gives(name+" d.l, a, b, v7.l", inLowHalf(d.plain)),
		d.gives(otherModes+name+" d.h, a, b, v7.l", inHighHalf(d.plain)),
		d.gives(withOverflow+name+" d.l, a, b, v7.h",
			inLowHalf(func(x item) uint64 { return d.sum(saturatesOverflow, x.a, x.b, x.c>>48) })),
		d.gives(name+" d.h, -a, |b|, -|v7.h|", inHighHalf(func(x item) uint64 {
			return d.sum(0, x.a^(lowSign|highSign), x.b&^(lowSign|highSign), x.c>>48|lowSign)
		})),
		d.gives(name+" d.l, 2.0, b, 0.5",
			inLowHalf(func(x item) uint64 { return d.sum(0, d.a.encode(2)*0x10001, x.b, d.to.encode(0.5)) })),
	}
}

func floatDotCases() (cases []directed) {
	for chips := rdna2Chips; chips <= cdna4Chips; chips++ {
		for _, of := range []string{"f16", "bf16"} {
			cases = slices.Concat(cases, newFloatDot(chips, of, of, "f32").pairsIntoSingle(of),
				newFloatDot(chips, of, of, of).pairsIntoHalf(fmt.Sprintf("v_dot2_%s_%[1]s", of)))
		}
		for _, a := range []string{"fp8", "bf8"} {
			for _, b := range []string{"fp8", "bf8"} {
				cases = append(cases, newFloatDot(chips, a, b, "f32").intoSingle("v_dot4_f32_"+a+"_"+b)...)
			}
		}
	}
	return existing(cases)
}
