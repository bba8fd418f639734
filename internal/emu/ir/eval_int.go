package ir

import "math/bits"

// The meaning of the integer operations. The loops are small enough for the compiler to inline their bodies.

type (
	unsigned interface{ uint32 | uint64 }
	integer  interface{ unsigned | int32 | int64 }
)

func each1(d, a []uint64, f func(x uint64) uint64) {
	a = a[:len(d)]
	for i := range d {
		d[i] = f(a[i])
	}
}

func each2(d, a, b []uint64, f func(x, y uint64) uint64) {
	a, b = a[:len(d)], b[:len(d)]
	for i := range d {
		d[i] = f(a[i], b[i])
	}
}

func each3(d, a, b, c []uint64, f func(x, y, z uint64) uint64) {
	a, b, c = a[:len(d)], b[:len(d)], c[:len(d)]
	for i := range d {
		d[i] = f(a[i], b[i], c[i])
	}
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func width[T unsigned]() uint64 { return uint64(bits.Len64(uint64(^T(0)))) }

func add[T unsigned](d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return uint64(T(x + y)) })
}

func sub[T unsigned](d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return uint64(T(x - y)) })
}

func mul[T unsigned](d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return uint64(T(x * y)) })
}

func mulHigh[T uint32 | int32](d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return uint64(T(x)) * uint64(T(y)) >> 32 })
}

func dotPairs(d, a, b, c []uint64) {
	each3(d, a, b, c, func(x, y, sum uint64) uint64 {
		return uint64(uint32(int32(sum) + int32(int16(x))*int32(int16(y)) + int32(x)>>16*(int32(y)>>16)))
	})
}

func dotBytes[A, B int8 | uint8](d, a, b, c []uint64) {
	each3(d, a, b, c, func(x, y, sum uint64) uint64 {
		for at := 0; at < 32; at += 8 {
			sum += uint64(A(x>>at)) * uint64(B(y>>at))
		}
		return uint64(uint32(sum))
	})
}

func and(d, a, b, _ []uint64) { each2(d, a, b, func(x, y uint64) uint64 { return x & y }) }
func or(d, a, b, _ []uint64)  { each2(d, a, b, func(x, y uint64) uint64 { return x | y }) }
func xor(d, a, b, _ []uint64) { each2(d, a, b, func(x, y uint64) uint64 { return x ^ y }) }

func shiftLeft[T unsigned](d, a, b, _ []uint64) {
	limit := width[T]() - 1
	each2(d, a, b, func(x, y uint64) uint64 { return uint64(T(x << (y & limit & 63))) })
}

func shiftRight[T integer, U unsigned](d, a, b, _ []uint64) {
	limit := width[U]() - 1
	each2(d, a, b, func(x, y uint64) uint64 { return uint64(U(T(x) >> (y & limit & 63))) })
}

func least[T integer, U unsigned](d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return uint64(U(min(T(x), T(y)))) })
}

func most[T integer, U unsigned](d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return uint64(U(max(T(x), T(y)))) })
}

func popCount(d, a, _, _ []uint64) {
	each1(d, a, func(x uint64) uint64 { return uint64(bits.OnesCount64(x)) })
}

func leadingZeros[T unsigned](d, a, _, _ []uint64) {
	n := width[T]()
	each1(d, a, func(x uint64) uint64 { return n - uint64(bits.Len64(x)) })
}

func trailingZeros[T unsigned](d, a, _, _ []uint64) {
	n := width[T]()
	each1(d, a, func(x uint64) uint64 { return min(n, uint64(bits.TrailingZeros64(x))) })
}

func reverseBits[T unsigned](d, a, _, _ []uint64) {
	n := width[T]()
	each1(d, a, func(x uint64) uint64 { return bits.Reverse64(x) >> (64 - n) })
}

func equal(d, a, b, _ []uint64)    { each2(d, a, b, func(x, y uint64) uint64 { return bit(x == y) }) }
func notEqual(d, a, b, _ []uint64) { each2(d, a, b, func(x, y uint64) uint64 { return bit(x != y) }) }
func carry(d, a, b, _ []uint64)    { each2(d, a, b, func(x, y uint64) uint64 { return (x + y) >> 32 }) }

func less[T integer](d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return bit(T(x) < T(y)) })
}

func lessOrEqual[T integer](d, a, b, _ []uint64) {
	each2(d, a, b, func(x, y uint64) uint64 { return bit(T(x) <= T(y)) })
}

func choose(d, a, b, c []uint64) {
	each3(d, a, b, c, func(condition, x, y uint64) uint64 { return y ^ (x^y)&-condition })
}

func low(d, a, _, _ []uint64)        { each1(d, a, func(x uint64) uint64 { return uint64(uint32(x)) }) }
func high(d, a, _, _ []uint64)       { each1(d, a, func(x uint64) uint64 { return x >> 32 }) }
func signExtend(d, a, _, _ []uint64) { each1(d, a, func(x uint64) uint64 { return uint64(int32(x)) }) }
func pack(d, a, b, _ []uint64)       { each2(d, a, b, func(x, y uint64) uint64 { return x | y<<32 }) }
