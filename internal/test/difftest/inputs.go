package difftest

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"sync"
)

// These agree with harness/difftest.h.
const (
	tableLength = 8192
	commonBytes = 1024
	areaBytes   = 32
)

type arguments struct {
	A32  uint32
	A8   uint8
	_    uint8
	A16  int16
	A64  uint64
	AF32 float32
	AF16 uint16
	_    uint16
	AF64 float64
}

// inputs returns what every kernel reads: a table for each width of integer and float, then its scalar arguments.
var inputs = sync.OnceValue(func() []byte {
	rng := rand.New(rand.NewPCG(1, 2))
	var data []byte
	table := func(bits int, draw func() uint64) {
		for range tableLength {
			data = binary.LittleEndian.AppendUint64(data, draw())[:len(data)+bits/8]
		}
	}
	for _, bits := range []int{8, 16, 32, 64} {
		table(bits, func() uint64 { return interestingInteger(rng, bits) })
	}
	for _, format := range [][2]int{{5, 10}, {8, 23}, {11, 52}} {
		table(1+format[0]+format[1], func() uint64 { return interestingFloat(rng, format[0], format[1]) })
	}
	// It fails only for types that have no fixed size.
	data, _ = binary.Append(data, binary.LittleEndian, arguments{
		A32: 0x9e3779b9, A8: 0xc5, A16: -12345, A64: 0x8badf00d_5eed1234, AF32: -math.E, AF16: 0x3e66, AF64: math.Pi,
	})
	return data
})

// interestingInteger favours small numbers and the neighbours of powers of two.
func interestingInteger(rng *rand.Rand, bits int) uint64 {
	n := rng.Uint64()
	switch rng.IntN(8) {
	case 0:
		n = uint64(rng.IntN(9) - 4)
	case 1:
		n = 1<<rng.IntN(bits) + uint64(rng.IntN(3)-1)
	case 2:
		n = 1<<(8<<rng.IntN(4)-rng.IntN(2)) - uint64(rng.IntN(2))
	case 3:
		n = uint64(int64(n) >> rng.IntN(64))
	}
	return n & (1<<bits - 1)
}

// interestingFloat favours moderate numbers, which survive a few operations, but has every kind except signalling NaNs.
func interestingFloat(rng *rand.Rand, exponentBits, fractionBits int) uint64 {
	top := 1<<exponentBits - 1
	exponent, fraction := top/2-3+rng.IntN(9), rng.Uint64()>>(64-fractionBits)
	switch rng.IntN(32) {
	case 0:
		exponent = 0
	case 1:
		exponent, fraction = 0, 0
	case 2:
		exponent, fraction = top, uint64(rng.IntN(2))<<(fractionBits-1)
	case 3:
		exponent = []int{1, top - 1}[rng.IntN(2)]
	case 4, 5, 6:
		exponent = rng.IntN(top)
	case 7, 8:
		exponent = min(top/2+rng.IntN(66), top-1) // at the edges of integers' ranges
	case 9, 10, 11, 12, 13, 14:
		fraction &^= 1<<(fractionBits-rng.IntN(5)) - 1 // whole numbers, ties and equal values
	}
	return (uint64(rng.IntN(2))<<exponentBits|uint64(exponent))<<fractionBits | fraction
}
