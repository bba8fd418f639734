package semantics

import (
	"math"
	"math/rand/v2"
)

// An inputKind is a way to fill the matrices.
type inputKind int

const (
	ordinaryInputs     inputKind = iota // near 1
	scatteredInputs                     // each row and column has a magnitude of its own, and C is somewhere near the sum
	arbitraryInputs                     // any finite numbers
	tinyInputs                          // zeros and denormals among numbers near 1
	tiedInputs                          // a few scattered numbers near powers of two, which make sums beside ties
	underflowingInputs                  // the same, where the result's format runs out of exponents
	cancellingInputs                    // few digits, and a C that takes away all that the products add
	specialInputs                       // some infinities, NaNs and greatest numbers
	inputKinds
)

func (k inputKind) String() string {
	return [...]string{"ordinary", "scattered", "arbitrary", "tiny", "tied", "underflowing",
		"cancelling", "special"}[k]
}

// near returns a finite number whose exponent is within a spread of a centre, if the type reaches so far.
func (n numeric) near(rng *rand.Rand, centre, spread int) uint64 {
	biased := min(max(n.bias+centre-spread+rng.IntN(2*spread+1), 0), n.topField())
	bits := replace(field(rng.Uint64(), 0, n.width), n.fraction, n.width-1-n.fraction, uint64(biased))
	if !finite(n.decode(bits).value) {
		bits = bits&n.sign() | (field(bits, 0, n.width-1)-1<<n.fraction)&(n.sign()-1)
	}
	return bits
}

// draw returns an element. One in so many is special, if the kind has any.
func (k inputKind) draw(rng *rand.Rand, n numeric, centre, spread, rarity int) uint64 {
	sign, least := n.sign()*rng.Uint64N(2), uint64(1)<<n.fraction
	switch {
	case n.isInteger() && k >= cancellingInputs: // the ends of both ranges
		return field(sign+rng.Uint64N(4)-2, 0, n.width)
	case n.isInteger() && k != ordinaryInputs && n.width == 32: // where some of the products can overflow
		return field(n.sign()+uint64(int64(rng.Uint64())>>(46+rng.IntN(14))), 0, n.width)
	case n.isInteger():
		return field(rng.Uint64(), 0, n.width)
	case k == scatteredInputs:
		return n.near(rng, centre, spread)
	case k == arbitraryInputs:
		return n.near(rng, 0, n.bias+1)
	case k == tinyInputs && rng.IntN(4) > 0:
		tiny := [...]uint64{0, 0, rng.Uint64N(least) >> rng.IntN(n.fraction), rng.Uint64N(2 * least)}[rng.IntN(4)]
		if tiny == 0 && n.codes == minusIsNaN {
			return 0
		}
		return sign | tiny
	case k == tiedInputs || k == underflowingInputs:
		if rng.IntN(rarity/4+4) >= 3 {
			return 0
		}
		bits := n.near(rng, centre, spread)
		power := field(bits, 0, n.width-1) &^ (least - 1)
		if power == 0 || !finite(n.decode(power|(least-1)).value) {
			return bits
		}
		return sign | power | [...]uint64{0, 0, 0, 1, least - 1}[rng.IntN(5)]
	case k == cancellingInputs:
		return sign | (uint64(n.bias)*least + rng.Uint64N(2)*least/2 + rng.Uint64N(4)/3)
	case k == specialInputs && rng.IntN(rarity) == 0:
		top := uint64(n.topField()) * least
		return sign | [...]uint64{0, top, top, top - 1, top + 1, n.sign() - 1}[rng.IntN(6)]
	}
	return n.near(rng, 0, 3)
}

// inputs returns registers to start with. Those that hold no matrix have arbitrary bits.
func (p *matrixProduct) inputs(rng *rand.Rand, kind inputKind) *waveRegisters {
	w := new(waveRegisters)
	for _, first := range p.quads() {
		for n := range 4 * p.lanes {
			w[n/4][int(first)+n%4] = rng.Uint32()
		}
	}
	rows, columns := make([]int, p.size), make([]int, p.size)
	for i := range rows {
		rows[i], columns[i] = rng.IntN(2*p.a.bias+1)-p.a.bias, rng.IntN(2*p.b.bias+1)-p.b.bias
		if kind == underflowingInputs {
			rows[i], columns[i] = -p.result.bias/2-rng.IntN(16), -p.result.bias/2+30-rng.IntN(36)
		}
	}
	fillC := func(c func(at place, centre int) uint64) {
		for n := range p.blocks * p.size * p.size * int(bit(p.ofC.constant == "")) {
			row, column := n/p.size%p.size, n%p.size
			at := p.resultPlace(n/p.size/p.size, row, column)
			w.setItem(at.lane, p.addend().first, p.result.width, at.item, c(at, rows[row]+columns[column]))
		}
	}
	fillC(func(_ place, centre int) uint64 {
		switch {
		case p.result.isInteger():
		case kind == cancellingInputs:
			return 0
		case kind == tiedInputs:
			return kind.draw(rng, p.result, centre+p.result.fraction, 6, 0)
		case kind == underflowingInputs:
			return kind.draw(rng, p.result, -p.result.bias, 2, 6)
		}
		return kind.draw(rng, p.result, centre, 36, 6)
	})
	for lane := range p.lanes {
		for item := range p.itemsOfA() {
			w.setItem(lane, p.ofA, p.a.width, item, kind.draw(rng, p.a, rows[lane%p.size], 6, 2*p.depth))
		}
		for item := range p.itemsOfB() {
			w.setItem(lane, p.ofB, p.b.width, item, kind.draw(rng, p.b, columns[lane%p.size], 6, 2*p.depth))
		}
		for side, scale := range p.scales {
			if scale.constant == "" {
				w.setItem(lane, scale.first, 8, p.scaleBytes[side], kind.drawScale(rng))
			}
		}
	}
	if kind == cancellingInputs && !p.result.isInteger() && p.addend().first != p.ofA {
		sums := p.model(w)
		fillC(func(at place, _ int) uint64 {
			sum := p.result.decode(sums.item(at.lane, p.ofD, p.result.width, at.item)).value
			if math.IsNaN(sum) {
				return 0
			}
			return p.result.encode(-sum) ^ rng.Uint64N(2)
		})
	}
	return w
}

func (k inputKind) drawScale(rng *rand.Rand) uint64 {
	switch {
	case k == arbitraryInputs:
		return rng.Uint64N(0xff)
	case k == tinyInputs:
		return 50 + rng.Uint64N(20)
	case k == specialInputs && rng.IntN(8) == 0:
		return [...]uint64{0, 0xfe, 0xff}[rng.IntN(3)]
	}
	return 120 + rng.Uint64N(15)
}
