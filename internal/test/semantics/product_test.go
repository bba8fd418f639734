package semantics

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// plain returns the instruction with no controls, and with registers of its own for each operand.
func (f productForm) plain() *matrixProduct {
	p := &matrixProduct{productForm: f, ofD: 0, ofA: 40, ofB: 52, ofC: productOperand{first: 64}}
	p.mode = keepsDenormals
	if f.mixed {
		p.cbsz, p.blgp = slices.Index(mixedNumerics, f.a), slices.Index(mixedNumerics, f.b)
	}
	p.spell()
	return p
}

// variants is how many instructions it takes for each control of a form to have had each of its values.
const variants = 8

// variant returns the instruction with the n-th choice of operands, MODE and EXEC, and of the controls that LLVM can
// spell. Captures have the others.
func (f productForm) variant(n int, rng *rand.Rand) *matrixProduct {
	p := f.plain()
	p.mode = [variants]uint32{0, saturatesOverflow | 0xf0, 0x3ff, saturatesOverflow | 0x305, 0xd0, 0x3ea,
		saturatesOverflow, saturatesOverflow | 0x3f0}[n]
	if n%3 == 1 {
		p.inactive = rng.Uint32()
	}
	if n%4 == 1 {
		p.ofA, p.ofB = p.ofD, p.ofD+register(2*rng.IntN(2))
	}
	switch {
	case f.sparse && n%4 == 2:
		p.ofC.first = p.ofD + 1
	case f.sparse, n%4 == 3:
	case n == 2 || n == 4 || n == 6:
		p.ofC.first = p.ofD
	default:
		p.ofC.constant = []string{"0", "0.5", "-4.0", "33", "-16"}[rng.IntN(5)]
	}
	if f.isMFMA() {
		p.chooseForMFMA(n, rng)
	} else {
		p.chooseForWMMA(n, rng)
	}
	p.spell()
	return p
}

func (p *matrixProduct) chooseForMFMA(n int, rng *rand.Rand) {
	file := func(accumulators bool) register { return firstAccumulator * register(bit(accumulators)) }
	p.ofA, p.ofB, p.ofD = p.ofA+file(n&2 != 0), p.ofB+file(n < 4), p.ofD+file(n%2 == 0 && n < 6)
	if !p.sparse {
		p.ofC.first += file(p.ofD >= firstAccumulator)
	}
	switch {
	case p.mixed && n%2 == 1:
		p.scales, p.scaleBytes = []productOperand{{first: 100}, {first: 101}}, [2]int{n / 2, rng.IntN(4)}
	case p.mixed, p.result == f64Type && p.chips == cdna2Chips:
	case p.sparse:
		p.cbsz, p.abid = []int{0, 0, 0, 0, 1, 3, 4, 0}[n], n%4+4*(n/7)
	case p.result == f64Type:
		p.cbsz, p.blgp = (3*n+1)%8, n
	default:
		p.cbsz, p.abid, p.blgp = (n+1)%5, rng.IntN(16), n
	}
}

func (p *matrixProduct) chooseForWMMA(n int, rng *rand.Rand) {
	negatable := 7 >> bit(p.sparse)
	switch {
	case p.result.isInteger():
		p.neg, p.clamp = n%4, n%3 != 0
	case p.a.width == 16:
		p.neg, p.negHi = n&negatable, rng.IntN(8)&negatable
	case !p.sparse:
		p.neg, p.negHi = n&4, n<<1&4
	}
	p.highHalf = p.resultStride() == 2 && n%3 != 0
	if p.sparse {
		p.indexKey = n % p.indexSets()
	}
}

// withConstantScale returns the plain f8f6f4 instruction with an inline float as the scale of A. LLVM cannot spell it.
func (f productForm) withConstantScale() *matrixProduct {
	const firstWord, vector = 0xd3ad0800, 256 // with the opcode of the smaller form, and ABID
	p := f.plain()
	p.scales, p.scaleBytes, p.named = []productOperand{{constant: "4.0"}, {first: 101}}, [2]int{0, 3}, p.text
	p.text = fmt.Sprintf("v_mfma_ld_scale_b32 4.0, v101 op_sel:[0,1] op_sel_hi:[0,1]\n.long %#x, %#x",
		firstWord+bit(f.size == 32)<<16, (vector+p.ofA)|(vector+p.ofB)<<9|(vector+p.ofC.first)<<18)
	return p
}

// A productTrial is an instruction, and the kinds of input that it gets.
type productTrial struct {
	*matrixProduct
	kinds []inputKind
}

func productTrials(on *target, lanes int, rng *rand.Rand) (trials []productTrial) {
	next := 0
	add := func(p *matrixProduct, count int) {
		trial := productTrial{matrixProduct: p}
		for range count {
			trial.kinds, next = append(trial.kinds, inputKind(next)%inputKinds), next+1
		}
		trials = append(trials, trial)
	}
	for i, f := range productForms(on, lanes) {
		if testing.Short() {
			add(f.variant(i%variants, rng), 1)
			continue
		}
		add(f.plain(), int(inputKinds))
		for n := range variants {
			add(f.variant(n, rng), 3)
		}
		next++ // so that the next form's variants get other kinds
		if !f.mixed {
			continue
		}
		add(f.withConstantScale(), 2)
		for pair := range len(mixedNumerics) * len(mixedNumerics) {
			mixed := f.withFormats(pair/len(mixedNumerics), pair%len(mixedNumerics))
			add(mixed.variant(2*rng.IntN(variants/2), rng), 2)
			add(mixed.variant(2*rng.IntN(variants/2)+1, rng), 3)
		}
	}
	return trials
}

// forEachMatrixUnit runs a test for each target that has matrix instructions, and each size of wave.
func forEachMatrixUnit(t *testing.T, test func(t *testing.T, on *target, lanes int)) {
	t.Helper()
	for _, on := range plainTargets {
		for _, lanes := range on.waveSizes {
			if productForms(on, lanes) != nil {
				t.Run(fmt.Sprint(on.id, "-wave", lanes), func(t *testing.T) {
					t.Parallel()
					test(t, on, lanes)
				})
			}
		}
	}
}

// runProducts holds every matrix instruction to its model.
func runProducts(t *testing.T, tested *coverage) {
	forEachMatrixUnit(t, func(t *testing.T, on *target, lanes int) {
		rng := rand.New(rand.NewPCG(5, uint64(lanes)))
		trials := productTrials(on, lanes, rng)
		kernels := make([]*waveKernel, len(trials))
		for i, p := range trials {
			kernels[i] = &p.waveKernel
		}
		machines, waves := waveMachines(t, on, lanes, kernels, false), 0
		for _, p := range trials {
			for _, kind := range p.kinds {
				before := p.inputs(rng, kind)
				got, err := executeOnAll(machines, &p.waveKernel, before)
				if err == nil {
					err = p.compare(got, p.model(before))
				}
				if err != nil {
					t.Errorf("%v, on %v inputs: %v", &p.waveKernel, kind, err)
				} else if *got != *before {
					tested.tested.Store(coverageKey{on, p.op}, true)
				}
				waves++
			}
		}
		t.Logf("%d forms, in %d instructions and %d waves", len(productForms(on, lanes)), len(trials), waves)
		tested.runs.Add(1)
	})
}

// compare accepts any NaN for a result that is one.
func (p *matrixProduct) compare(got, want *waveRegisters) error {
	for lane := range p.lanes {
		for n := range p.itemsOfD() {
			item := n*p.resultStride() + int(bit(p.highHalf))
			g, w := got.item(lane, p.ofD, p.result.width, item), want.item(lane, p.ofD, p.result.width, item)
			if g != w && p.result.isNaN(g) && p.result.isNaN(w) {
				want.setItem(lane, p.ofD, p.result.width, item, g)
			}
		}
	}
	return got.differenceFrom(want)
}
