package semantics

import (
	"fmt"
	"math"
)

func (f format) converted(v float64, mode int) uint64 { return f.fma(v, 1, math.Copysign(0, v), mode) }

func roundingCases() []directed {
	var cases []directed
	for mode := range 4 {
		set := fmt.Sprintf("s_round_mode %d; ", 5*mode)
		for _, f := range formats {
			for text, operands := range map[string]func(a, b, c float64) (p, q, r float64){
				"v_fma_# d, a, b, c": func(a, b, c float64) (p, q, r float64) { return a, b, c },
				"v_add_# d, a, -b":   func(a, b, _ float64) (p, q, r float64) { return a, 1, -b },
				"v_sub_# d, a, b":    func(a, b, _ float64) (p, q, r float64) { return a, 1, -b },
				"v_mul_# d, a, b": func(a, b, _ float64) (p, q, r float64) {
					return a, b, math.Copysign(0, a) * math.Copysign(0, b)
				},
				"v_ldexp_# d, a, -9": func(a, _, _ float64) (p, q, r float64) { return a, 0x1p-9, math.Copysign(0, a) },
			} {
				cases = append(cases, f.gives(set+f.text(text), f.source, func(x item) uint64 {
					p, q, r := operands(f.value(x.a), f.value(x.b), f.value(x.c))
					return f.fma(p, q, r, mode)
				}))
			}
		}
		convert := func(text string, to format, from source, value func(bits uint64) float64) {
			cases = append(cases, to.gives(set+text, from, func(x item) uint64 { return to.converted(value(x.a), mode) }))
		}
		integral := [...]func(float64) float64{math.RoundToEven, math.Ceil, math.Floor, math.Trunc}[mode]
		cases = append(cases, directed{text: set + "v_cvt_pk_u8_f32 d, a, b, c", from: singles, want: func(x item) uint64 {
			return replace(x.c, 8*int(x.b&3), 8, saturated(integral(single.value(x.a)), 0, 255))
		}})
		convert("v_cvt_f16_f32 d, a", half, singles, single.value)
		convert("v_cvt_f32_f64 d, A", single, doubles, double.value)
		convert("v_cvt_f32_u32 d, a", single, integers, func(v uint64) float64 { return float64(uint32(v)) })
		convert("v_cvt_f32_i32 d, a", single, integers, func(v uint64) float64 { return float64(int32(v)) })
		convert("v_cvt_f16_i16 d, a", half, integers, func(v uint64) float64 { return float64(int16(v)) })
		convert("v_cvt_f16_u16 d, a", half, integers, func(v uint64) float64 { return float64(uint16(v)) })
	}
	return existing(cases) // doubles have no subtraction
}

func conversionCases() []directed {
	h, s := half.value, single.value
	pair := func(from format, text string, f func(v float64) uint64) directed {
		return directed{text: text + " d, a, b", from: from.source, want: func(x item) uint64 {
			return f(from.value(x.a))&0xffff | f(from.value(x.b))<<16
		}}
	}
	signed := func(v float64) uint64 { return normalised(v, -32767, 32767) }
	unsigned := func(v float64) uint64 { return normalised(v, 0, 65535) }
	toInt := func(v float64) uint64 { return saturated(v, math.MinInt32, math.MaxInt32) }
	// Unlike the manuals, cards do not round the sum, and take a NaN for an infinity.
	floor := func(bits uint64, plus float64) uint64 {
		if math.IsNaN(s(bits)) {
			return math.MaxInt32 + field(bits, 31, 1)
		}
		return toInt(math.Floor(s(bits) + plus))
	}
	truncated := pair(single, "v_cvt_pkrtz_f16_f32", func(v float64) uint64 { return half.converted(v, towardZero) })
	truncated.same = half.inPairs
	cases := []directed{
		truncated,
		pair(single, "v_cvt_pknorm_i16_f32", signed), pair(single, "v_cvt_pknorm_u16_f32", unsigned),
		pair(half, "v_cvt_pknorm_i16_f16", signed), pair(half, "v_cvt_pknorm_u16_f16", unsigned),
		single.gives("v_cvt_off_f32_i4 d, a", integers,
			func(x item) uint64 { return single.bits(float64(signedField(x.a, 0, 4)) / 16) }),
		pair(single, "v_cvt_pk_i16_f32", func(v float64) uint64 { return saturated(v, math.MinInt16, math.MaxInt16) }),
		pair(single, "v_cvt_pk_u16_f32", func(v float64) uint64 { return saturated(v, 0, math.MaxUint16) }),
		single.gives("v_cvt_f32_f16 d, a", halves, func(x item) uint64 { return single.bits(h(x.a)) }),
		double.gives("v_cvt_f64_f32 D, a", singles, func(x item) uint64 { return double.bits(s(x.a)) }),
		double.gives("v_cvt_f64_i32 D, a", integers, func(x item) uint64 { return double.bits(float64(int32(x.a))) }),
		double.gives("v_cvt_f64_u32 D, a", integers, func(x item) uint64 { return double.bits(float64(uint32(x.a))) }),
		{text: "v_cvt_i32_f64 d, A", from: doubles, want: func(x item) uint64 { return toInt(double.value(x.a)) }},
		{text: "v_cvt_u32_f64 d, A", from: doubles, want: func(x item) uint64 {
			return saturated(double.value(x.a), 0, math.MaxUint32)
		}},
	}
	for i := range 4 {
		cases = append(cases, single.gives(fmt.Sprintf("v_cvt_f32_ubyte%d d, a", i), integers,
			func(x item) uint64 { return single.bits(float64(field(x.a, 8*i, 8))) }))
	}
	for text, want := range map[string]model{
		"v_floor_f32 a, a; v_cvt_pkaccum_u8_f32 d, a, b": func(x item) uint64 {
			return replace(x.d, 8*int(x.b&3), 8, saturated(s(x.a), 0, 255))
		},
		"v_cvt_i32_f32 d, a":     func(x item) uint64 { return toInt(s(x.a)) },
		"v_cvt_u32_f32 d, a":     func(x item) uint64 { return saturated(s(x.a), 0, math.MaxUint32) },
		"v_cvt_flr_i32_f32 d, a": func(x item) uint64 { return floor(x.a, 0) },
		"v_cvt_rpi_i32_f32 d, a": func(x item) uint64 { return floor(x.a, 0.5) },
	} {
		cases = append(cases, directed{text: text, from: singles, want: want})
	}
	for text, want := range map[string]model{
		"v_cvt_i16_f16 d, a":      func(x item) uint64 { return saturated(h(x.a), math.MinInt16, math.MaxInt16) },
		"v_cvt_u16_f16 d, a":      func(x item) uint64 { return saturated(h(x.a), 0, math.MaxUint16) },
		"v_cvt_norm_i16_f16 d, a": func(x item) uint64 { return signed(h(x.a)) },
		"v_cvt_norm_u16_f16 d, a": func(x item) uint64 { return unsigned(h(x.a)) },
	} {
		cases = append(cases, directed{text: text, from: halves, want: inLowHalf(want)})
	}
	return cases
}
