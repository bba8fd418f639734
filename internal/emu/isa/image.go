package isa

import (
	"fmt"
	"math/bits"
	"regexp"
	"strings"
	"sync"

	"github.com/doorbell/doorbell/internal/emu/isa/internal/layout"
)

// Image is what an image instruction has beside its operands.
type Image struct {
	ImageForm
	Mask uint8 // the components that it moves, or the words of an atomic
	Dim  Dim

	Unnormalized bool // coordinates count texels
	Array        bool // with NoDim, the address has a layer
	Short        bool // only the first four words of the descriptor count
	A16, D16     bool // the coordinates, or the components, have 16 bits each
	LWE          bool // as with TFE, a status follows the data

	// Address has the register of each word of the address: offsets, gradients, coordinates, and the level. With NoDim
	// only one word is certain, and those that may follow it are here too.
	Address [maxAddressWords]Reg
	Words   uint8

	fields uint8 // that name those registers
}

const maxAddressWords = 11

// ImageForm is what the mnemonic of an image instruction says.
type ImageForm struct {
	Access  ImageAccess
	Level   LevelSource
	Offsets bool // the address starts with a word of offsets in texels
	G16     bool // gradients have 16 bits each
}

// ImageAccess is what an instruction does with an image.
type ImageAccess uint8

// The kinds of access. Instructions for graphics alone, such as those that compare depths, are only named.
const (
	OnlyNamed ImageAccess = iota
	LoadsTexel
	StoresTexel
	UpdatesTexel
	QueriesSize
	Samples
	Gathers
)

// UsesSampler reports whether the access has a sampler, and so coordinates that are floats.
func (a ImageAccess) UsesSampler() bool { return a >= Samples }

// LevelSource says how an instruction picks its mipmap level.
type LevelSource uint8

// The sources of a level.
const (
	LevelZero      LevelSource = iota
	LevelGiven                 // at the end of the address
	LevelGradients             // from gradients in the address
	LevelQuad                  // from the differences between the coordinates of four lanes
)

// Dim says which coordinates an address has.
type Dim uint8

// The dimensions.
const (
	Dim1D Dim = iota
	Dim2D
	Dim3D
	DimCube
	Dim1DArray
	Dim2DArray
	Dim2DMSAA
	Dim2DMSAAArray
	NoDim // the family leaves it to the descriptor
)

var dims = [...]struct {
	name              string
	coordinates, axes uint8
}{
	{"1D", 1, 1}, {"2D", 2, 2}, {"3D", 3, 3}, {"CUBE", 3, 2}, {"1D_ARRAY", 2, 1}, {"2D_ARRAY", 3, 2},
	{"2D_MSAA", 3, 2}, {"2D_MSAA_ARRAY", 4, 2}, NoDim: {"", 1, 3},
}

// Coordinates returns how many an address has.
func (d Dim) Coordinates() int { return int(dims[d].coordinates) }

// Axes returns along how many of the coordinates there may be a gradient.
func (d Dim) Axes() int { return int(dims[d].axes) }

// ImageFormOf returns the form of an operation, which is zero unless it is an image instruction with operands.
func ImageFormOf(op Op) ImageForm { return imageForms()[op] }

var imageForms = sync.OnceValue(func() map[Op]ImageForm {
	pattern := regexp.MustCompile(`^image_(?:(atomic)_\w+|(load|store|get_resinfo|sample|gather4)(_mip|_lz|_l|_d)?` +
		`(_o)?(_g16)?)$`)
	accesses := map[string]ImageForm{
		"load": {Access: LoadsTexel}, "store": {Access: StoresTexel}, "atomic": {Access: UpdatesTexel},
		"get_resinfo": {Access: QueriesSize, Level: LevelGiven},
		"sample":      {Access: Samples, Level: LevelQuad}, "gather4": {Access: Gathers, Level: LevelQuad},
	}
	levels := map[string]LevelSource{"_mip": LevelGiven, "_l": LevelGiven, "_lz": LevelZero, "_d": LevelGradients}
	forms := map[Op]ImageForm{}
	for op, name := range mnemonics {
		if m := pattern.FindStringSubmatch(name); m != nil {
			form := accesses[m[1]+m[2]]
			if m[3] != "" {
				form.Level = levels[m[3]]
			}
			form.Offsets, form.G16 = m[4] != "", m[5] != ""
			forms[Op(op)] = form
		}
	}
	return forms
})

// GradientWords returns how many words hold each of the two gradients.
func (m *Image) GradientWords() int {
	if m.Level != LevelGradients {
		return 0
	}
	return wordsFor(m.Dim.Axes(), m.G16)
}

// CoordinatesAt returns the word of the address in which the coordinates start.
func (m *Image) CoordinatesAt() int {
	if m.Offsets {
		return 1 + 2*m.GradientWords()
	}
	return 2 * m.GradientWords()
}

func wordsFor(values int, inHalves bool) int {
	if inHalves {
		return (values + 1) / 2
	}
	return values
}

func (m *Image) addressWords() int {
	if m.Dim == NoDim || m.Access == QueriesSize {
		return 1
	}
	values := m.Dim.Coordinates()
	if m.Level == LevelGiven {
		values++
	}
	return m.CoordinatesAt() + wordsFor(values, m.A16)
}

func (m *Image) dataWords() int {
	if m.Access == Gathers {
		return wordsFor(4, m.D16)
	}
	return wordsFor(max(bits.OnesCount8(m.Mask), 1), m.D16)
}

func registerRun(first Reg, count int) Operand {
	return Operand{Reg: first, Type: B32, Count: uint8(count)}
}

// decodeImage reads all of an image instruction but its opcode and its size.
func (in *Inst) decodeImage(format *layout.Format, all layout.Bits, code []byte) error {
	if int(in.Size) > len(code) {
		return ErrTruncated
	}
	form, at, m := ImageFormOf(in.Op), format.Image, &in.Image
	if form.Access == OnlyNamed {
		in.traits |= opaque
		return nil
	}
	has := func(f layout.Field) bool { return f.Get(all) != 0 }
	*m = Image{
		ImageForm: form, Mask: uint8(at.Mask.Get(all)), Dim: Dim(at.Dim.Get(all)), Unnormalized: has(at.Unnormalized),
		Array: has(at.Array), Short: has(at.Short), A16: has(at.A16), D16: has(at.D16), LWE: has(at.LWE),
	}
	if at.Dim.Width == 0 {
		m.Dim = NoDim
	}
	in.Memory = MemoryFlags(format.Flags.Get(all.Low))
	in.Scope, in.Hint = Scope(format.Scope.Get(all)), uint8(format.Hint.Get(all))

	operand := func(s layout.Slot, count int) Operand {
		return registerRun(in.family.register(Reg(s.Base)+Reg(s.Get(all))<<s.Shift), count)
	}
	data := operand(at.Data, m.dataWords())
	if in.Memory&TFE != 0 {
		data.Count++
	}
	if in.Memory&accumulatorData != 0 {
		data.toAccumulator()
	}
	if m.Access != StoresTexel && m.Access != UpdatesTexel {
		in.Dst = data
	} else if in.Src[1] = data; in.returnsOld() {
		in.Dst = data
	}
	if in.Src[2] = operand(at.Resource, 8); m.Access.UsesSampler() {
		in.Src[3] = operand(at.Sampler, 4)
	}
	if !in.Src[2].Reg.IsScalar() || !in.Src[3].Reg.IsScalar() || !m.readAddress(at.Addresses, code[:in.Size]) {
		return ErrOperand
	}
	in.Src[0] = m.addressField(0)
	return in.checkOperands()
}

// readAddress reports whether the address's registers exist.
func (m *Image) readAddress(fields []uint8, code []byte) bool {
	m.Words = uint8(m.addressWords())
	var next Reg
	for i := range m.Address {
		if i < int(m.Words) && i < len(fields) && int(fields[i]) < len(code) {
			next = V0 + Reg(code[fields[i]])
			m.fields++
		}
		if next >= A0 && i < int(m.Words) {
			return false
		}
		m.Address[i] = min(next, A0-1)
		next++
	}
	return true
}

func (m *Image) addressField(i uint8) Operand {
	if i == m.fields-1 {
		return registerRun(m.Address[i], int(m.Words-i))
	}
	return registerRun(m.Address[i], 1)
}

func (p *printer) image() {
	in, m := p.in, &p.in.Image
	if p.operands(in.Src[1]); !in.Src[1].Present() {
		p.operands(in.Dst)
	}
	var address []string
	for i := range m.fields {
		address = append(address, p.value(m.addressField(i)))
	}
	if len(address) > 1 {
		p.item("[%s]", strings.Join(address, ", "))
	} else {
		p.operands(in.Src[0])
	}
	p.operands(in.Src[2], in.Src[3])
	p.flag(m.Mask != 0, fmt.Sprintf("dmask:%#x", m.Mask))
	p.flag(m.Dim != NoDim, "dim:SQ_RSRC_IMG_"+dims[m.Dim].name)
	p.flag(m.Unnormalized, "unorm")
	p.memoryFlags(GLC | SLC | DLC | SC1)
	p.flag(m.Short, "r128")
	p.flag(m.A16, "a16")
	p.memoryFlags(TFE)
	p.flag(m.LWE, "lwe")
	p.flag(m.Array, "da")
	p.flag(m.D16, "d16")
}
