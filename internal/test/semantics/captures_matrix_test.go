package semantics

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	emutarget "github.com/doorbell/doorbell/internal/emu/target"
)

// A waveReplay is a capture as one wave runs it.
type waveReplay struct {
	capture
	kernel *waveKernel
	inputs map[int][]uint64
	wanted []capturedWord
}

// TestMatrixCaptures is TestCaptures for matrix instructions. A capture of one element is run in every place of the
// result, and in each size of wave. With -short it takes a sample.
func TestMatrixCaptures(t *testing.T) {
	t.Parallel()
	forEachMatrixUnit(t, func(t *testing.T, on *target, lanes int) {
		replays, kernels := matrixReplays(t, on, lanes)
		if replays == nil {
			t.Skip("there are no captures")
		}
		machines, counts := waveMachines(t, on, lanes, kernels, false), map[verdict]int{}
		for _, r := range replays {
			before := new(waveRegisters)
			for register, words := range r.inputs {
				for lane := range lanes {
					before[lane][register] = uint32(words[lane%len(words)])
				}
			}
			got, err := executeOnAll(machines, r.kernel, before)
			v := wrong
			if err == nil {
				v, err = r.judge(on, got)
			}
			if counts[v]++; err != nil {
				t.Errorf("%s:%d: %v: %v", r.file, r.line, r.kernel, err)
			}
		}
		t.Logf("%d with the card's bits, %d with another NaN, %d wrong", counts[identical], counts[otherNaN], counts[wrong])
	})
}

func matrixReplays(t *testing.T, on *target, lanes int) (replays []waveReplay, kernels []*waveKernel) {
	t.Helper()
	p, forms, known := emutarget.Lookup(on.id), productForms(on, lanes), map[waveKernel]*waveKernel{}
	for i, c := range captures() {
		r := waveReplay{capture: c}
		switch {
		case !c.isFor(p), testing.Short() && i%16 != 0:
			continue
		case c.wave != nil && c.wave.lanes == lanes:
			r.kernel = &waveKernel{text: c.assembly, mode: uint32(c.modes[0])}
			r.inputs, r.wanted = c.wave.inputs, c.wave.wanted
			if words, raw := strings.CutPrefix(c.assembly, ".long "); raw {
				r.kernel.named = decodeWords(p.Decoder(lanes), words).String()
			}
		case c.element != nil:
			r.spread(forms[slices.IndexFunc(forms, func(f productForm) bool { return f.op == c.op(p) })])
		default:
			continue
		}
		if len(r.wanted) == 0 {
			t.Errorf("%s:%d has no result", c.file, c.line)
		}
		if known[*r.kernel] == nil {
			known[*r.kernel], kernels = r.kernel, append(kernels, r.kernel)
		}
		r.kernel = known[*r.kernel]
		replays = append(replays, r)
	}
	return replays, kernels
}

var mixedFormat = regexp.MustCompile(`(?: cbsz:(\d))?(?: blgp:(\d))?$`)

// spread gives every row of A the captured one, and likewise the columns of B and the elements of C.
func (r *waveReplay) spread(f productForm) {
	if numbers := mixedFormat.FindStringSubmatch(r.assembly); f.mixed {
		a, _ := strconv.Atoi(numbers[1])
		b, _ := strconv.Atoi(numbers[2])
		f = f.withFormats(a, b)
	}
	p, w := f.plain(), new(waveRegisters)
	for n := range p.blocks * p.size {
		block, row := n/p.size, n%p.size
		inA, inB := p.factorsOfRow(w, block, row)
		for k := range inA {
			w.setItem(inA[k].lane, p.ofA, p.a.width, inA[k].item, r.element.row[k])
			w.setItem(inB[k].lane+row, p.ofB, p.b.width, inB[k].item, r.element.column[k])
		}
	}
	r.kernel, r.inputs = &p.waveKernel, map[int][]uint64{}
	for lane := range p.lanes {
		for item := range p.itemsOfD() {
			w.setItem(lane, p.ofC.first, p.result.width, item, r.element.c)
			r.wanted = append(r.wanted, capturedWord{int(p.ofD) + item, lane, r.element.d})
		}
		for _, first := range p.quads() {
			for register := int(first); register < int(first)+4; register++ {
				r.inputs[register] = append(r.inputs[register], uint64(w[lane][register]))
			}
		}
	}
}

// judge returns the worst verdict on any word.
func (r *waveReplay) judge(on *target, got *waveRegisters) (worst verdict, _ error) {
	op := r.op(emutarget.Lookup(on.id))
	for _, want := range r.wanted {
		word := uint64(got[want.lane][want.register])
		if word == want.bits {
			continue
		}
		if worst = judge(op, []uint64{word}, []uint64{want.bits}); worst == wrong {
			return wrong, fmt.Errorf("lane %d of v%d is %#x, want %#x", want.lane, want.register, word, want.bits)
		}
	}
	return worst, nil
}
