package ir

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// Summation is the way in which a dot product rounds. Package matrix states each.
type Summation uint8

// The summations. All but the first two are those of one generation's matrix units.
const (
	FusedSum   Summation = iota // a chain of fused multiply-adds; for integers, the sum that wraps
	FlushedSum                  // the same, but a denormal that one passes to the next is zero
	CDNA2Sum
	CDNA3Sum
	CDNA4Sum
	RDNA3Sum
	RDNA4Sum
)

// Arithmetic describes the dot product c + a₀b₀ + a₁b₁ + ….
type Arithmetic struct {
	A, B, C  Element // the result is like C
	Sum      Summation
	Saturate bool // what overflows stops at the largest finite value; not for the first two summations
}

// Layout is a rule for which lane and register hold each element of a matrix. Package matrix states each.
type Layout uint8

// The layouts.
const (
	CDNALayout Layout = iota
	RDNA3Layout
	RDNA4Layout
)

// Matrix describes a Product: D = A×B + C for each of some blocks, where A is Size × K and B is K × Size.
type Matrix struct {
	Arithmetic
	Layout          Layout
	Size, K, Blocks int

	// Fused is the logarithm of how many such products follow each other, each with the result of the last as its C.
	// Their words of A come one after another, and so do those of B.
	Fused int

	Sparse bool // A holds two of every four elements of a row, and an index of two bits for each says which
	Scaled bool // each 32 elements along K, of A and of B, are scaled by 2^(byte-127), or are NaN if the byte is 255
}

// MostFused bounds [Matrix.Fused].
const MostFused = 4

// Operands counts the operands of a Product, which come in this order.
type Operands struct {
	C     int // one element each, as are the results
	A, B  int // words of packed elements
	Extra int // the word of indices of a sparse product, or the low bytes that scale A and B
}

// Operands returns how many a Product has in waves of that many lanes.
func (m Matrix) Operands(lanes int) Operands {
	sharing := lanes // how many lanes have different elements
	if m.Layout == RDNA3Layout {
		sharing = m.Size
	}
	words := func(e Element, k int) int { return max(m.Size*m.Blocks*k*int(e.Width())/sharing/32, 1) }
	n := Operands{C: m.Size * m.Size * m.Blocks / lanes, A: words(m.A, m.K), B: words(m.B, m.K)}
	switch {
	case m.Sparse:
		n.A, n.Extra = words(m.A, m.K/2), 1
	case m.Scaled:
		n.Extra = 2
	case m.A == ElemF64:
		n.A, n.B = n.A/2, n.B/2 // of I64
	}
	n.A, n.B = n.A<<m.Fused, n.B<<m.Fused
	return n
}

func (m Matrix) takes(args []*Value, lanes int) bool {
	n, t := m.Operands(lanes), m.C.Type()
	return len(args) == n.C+n.A+n.B+n.Extra && !slices.ContainsFunc(args, func(v *Value) bool { return v.Type != t })
}

// The fields of a Product's Aux.
const (
	aByte = iota
	bByte
	cByte
	sumByte
	layoutByte // and above it, Fused
	sizeByte   // and above it, the logarithm of Blocks
	kByte
	flagsByte
)

func (m Matrix) aux() (aux uint64) {
	for i, field := range [...]uint64{
		aByte: uint64(m.A), bByte: uint64(m.B), cByte: uint64(m.C), sumByte: uint64(m.Sum),
		layoutByte: uint64(m.Layout) | uint64(m.Fused)<<2,
		sizeByte:   uint64(bits.Len(uint(m.Size-1)) | bits.Len(uint(m.Blocks-1))<<3),
		kByte:      uint64(m.K), flagsByte: bit(m.Saturate) | bit(m.Sparse)<<1 | bit(m.Scaled)<<2,
	} {
		aux |= field << (8 * i)
	}
	return aux
}

// Matrix describes a Product.
func (v *Value) Matrix() Matrix {
	field := func(i int) uint8 { return uint8(v.Aux >> (8 * i)) }
	return Matrix{
		Arithmetic: Arithmetic{
			A: Element(field(aByte)), B: Element(field(bByte)), C: Element(field(cByte)),
			Sum: Summation(field(sumByte)), Saturate: field(flagsByte)&1 != 0,
		},
		Layout: Layout(field(layoutByte) & 3), Fused: int(field(layoutByte) >> 2),
		Size: 1 << (field(sizeByte) & 7), Blocks: 1 << (field(sizeByte) >> 3),
		K: int(field(kByte)), Sparse: field(flagsByte)&2 != 0, Scaled: field(flagsByte)&4 != 0,
	}
}

// SetMatrix changes a Product into another that has the same results.
func (v *Value) SetMatrix(m Matrix, args []*Value) { v.Aux, v.Args = m.aux(), args }

// matrixAttributes are written as in "a=f16 b=f16 c=f32 sum=cdna3 layout=cdna shape=32x32x1 k=8".
// The shape ends with the number of blocks, and the layout with that of fused products, as in cdna*4.
func (v *Value) matrixAttributes() []attribute {
	named := func(i int, key string, count int, name func(int) string) attribute {
		return v.auxByte(i, namesOf(count, func(n int) string { return key + "=" + name(n) }), true)
	}
	element := func(n int) string { return elements[n].name }
	of := func(names ...string) func(int) string { return func(n int) string { return names[n] } }
	k := v.auxByte(kByte, nil, true)
	k.key = "k"
	return []attribute{
		named(aByte, "a", len(elements), element), named(bByte, "b", len(elements), element),
		named(cByte, "c", len(elements), element),
		named(sumByte, "sum", 7, of("fused", "flushed", "cdna2", "cdna3", "cdna4", "rdna3", "rdna4")),
		named(layoutByte, "layout", (MostFused+1)<<2, func(n int) string {
			return of("cdna", "rdna3", "rdna4", "none")(n&3) + strings.TrimSuffix(fmt.Sprint("*", 1<<(n>>2)), "*1")
		}),
		named(sizeByte, "shape", 5<<3, func(n int) string { return fmt.Sprintf("%dx%[1]dx%d", 1<<(n&7), 1<<(n>>3)) }), k,
		v.auxByte(flagsByte, []string{"", "saturate", "sparse", "sparse+saturate", "scaled", "scaled+saturate"}, false),
	}
}

// Product returns the elements of D that each lane holds. See [Operands].
func (b *Builder) Product(m Matrix, args ...*Value) []*Value {
	check(m.takes(args, b.f.Lanes), Product)
	product, results := b.emit(Product, Tuple, m.aux(), args...), make([]*Value, m.Operands(b.f.Lanes).C)
	for i := range results {
		results[i] = b.Extract(product, i)
	}
	return results
}

// LoadTile gives each lane the element that lies its entry of pattern after a uniform offset in the tile, which is the
// memory of a [Func.Subroutine]. The offset counts words, and the pattern elements; its entries are less than Lanes.
func (b *Builder) LoadTile(t Type, offset, pattern *Value) *Value {
	return b.Append(b.f.NewValue(LoadTile, t, 0, offset, pattern))
}

// StoreTile writes the lanes of v one after another, from a uniform offset in the tile.
func (b *Builder) StoreTile(offset, v *Value) { b.Append(b.f.NewValue(StoreTile, Void, 0, v, offset)) }
