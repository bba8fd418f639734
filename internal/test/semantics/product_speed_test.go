package semantics

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"testing"
)

var representativeProduct = regexp.MustCompile(`^v_(` +
	`mfma_(f32_(32x32x8_f16|16x16x16_bf16|16x16x4_f32|16x16x32_fp8_fp8|16x16x128_f8f6f4)|f64_16x16x4_f64|` +
	`i32_16x16x(16|32)_i8)|smfmac_f32_16x16x32_f16|wmma_(f32_16x16x16_f16|i32_16x16x16_iu8))$`)

// BenchmarkProducts times one wave, so one core, in a loop that adds a product to its accumulator.
func BenchmarkProducts(b *testing.B) {
	const rounds = 200
	for _, on := range plainTargets {
		lanes := on.waveSizes[0]
		for _, f := range productForms(on, lanes) {
			if !representativeProduct.MatchString(f.op.String()) || on.extends != nil && on.extends.generation() == f.chips {
				continue
			}
			p := f.plain()
			if !f.sparse {
				p.ofC.first = p.ofD
			}
			p.spell()
			p.text = fmt.Sprintf("s_mov_b32 s6, %d\n1: %s\ns_sub_u32 s6, s6, 1\ns_cbranch_scc0 1b", rounds-1, p.text)
			before := p.inputs(rand.New(rand.NewPCG(1, 2)), ordinaryInputs)
			for _, math := range []string{"exact", "fast"} {
				b.Run(fmt.Sprint(on.id, "/", f.mnemonic, "/", math), func(b *testing.B) {
					fastest := waveMachines(b, on, lanes, []*waveKernel{&p.waveKernel}, math == "fast")[0]
					fastest.execute(&p.waveKernel, before)
					for b.Loop() {
						fastest.execute(&p.waveKernel, before)
					}
					terms := b.N * rounds * f.blocks * f.size * f.size * f.depth
					b.ReportMetric(float64(terms)/b.Elapsed().Seconds()/1e9, "G-multiply-adds/s")
				})
			}
		}
	}
}
