package semantics

import (
	"bytes"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/lift"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// Each image instruction runs with random modifiers on random images and samplers, against image_model_test.go.

// imageCall is what the kernel of testdata/image.s works on.
type imageCall struct {
	Image   [8]uint32
	Sampler [4]uint32
	Lanes   [64]imageLane
}

type imageLane struct {
	Address [12]uint32
	Data    [8]uint32
}

const imageBytes, imageCallBytes = 128 << 10, 8 << 10

// imageCase is an instruction with its modifiers.
type imageCase struct {
	op isa.Op
	imageShape
	mask                     int
	a16, d16, tfe, scattered bool
}

// has reports whether a word is part of the mnemonic.
func (c *imageCase) has(words ...string) bool {
	return slices.ContainsFunc(strings.Split(c.op.String(), "_"), func(w string) bool { return slices.Contains(words, w) })
}

func (c *imageCase) swapsIfEqual() bool { return c.has("cmpswap", "fcmpswap") }

func imageCases(on *target, rng *rand.Rand) (cases []imageCase) {
	for _, op := range on.family().Ops() {
		if !strings.HasPrefix(op.String(), "image_") || !lift.Supports(op) {
			continue
		}
		shapes := []imageShape{imageShapes[rng.IntN(len(imageShapes))]}
		if op == isa.ImageLoadMip || op == isa.ImageStore || op == isa.ImageSampleL ||
			op == isa.ImageSample && on.is == gfx90a {
			shapes = imageShapes
		}
		for _, shape := range shapes {
			c := imageCase{op: op, imageShape: shape, mask: 1 + rng.IntN(15), scattered: rng.IntN(2) == 0}
			c.a16, c.d16 = rng.IntN(3) == 0, rng.IntN(3) == 0 && !c.has("atomic", "resinfo")
			c.tfe = rng.IntN(4) == 0 && on.is != gfx90a && c.has("load", "sample")
			switch wide := rng.IntN(2) == 0 && !c.has("flt", "pk", "fmin", "fmax", "fcmpswap"); {
			case c.has("gather4"):
				c.imageShape, c.mask = imageShapes[rng.IntN(2)], 1<<rng.IntN(4)
			case c.has("atomic"):
				c.mask = 1<<(1<<(bit(wide)+bit(c.swapsIfEqual()))) - 1
			}
			cases = append(cases, c)
		}
	}
	return cases
}

func halved(n int, is bool) int { return (n + int(bit(is))) >> bit(is) }

func (c *imageCase) dataWords() int {
	if c.has("gather4") {
		return halved(4, c.d16)
	}
	return halved(bits.OnesCount(uint(c.mask)), c.d16)
}

// imageAddress is what a lane addresses.
type imageAddress struct {
	at        [3]float64
	offsets   [3]int
	gradients [2][3]float64
	level     float64
}

func (c *imageCase) words(a *imageAddress) (words []uint32) {
	add := func(short bool, values ...float64) {
		for i, v := range values {
			word := uint32(int32(v))
			if c.has("sample", "gather4") {
				word = uint32(formats[32>>bit(short)].bits(v))
			}
			if short && i%2 == 1 {
				words[len(words)-1] = words[len(words)-1]&0xffff | word<<16
			} else {
				words = append(words, word)
			}
		}
	}
	if c.has("o") {
		words = append(words, uint32(a.offsets[0]&63|a.offsets[1]&63<<8|a.offsets[2]&63<<16))
	}
	for i := 0; i < 2 && c.has("d"); i++ {
		add(c.has("g16"), a.gradients[i][:c.axes]...)
	}
	body := slices.Clone(a.at[:c.axes])
	if c.layered {
		body = append(body, a.at[2])
	}
	if c.has("resinfo") {
		body = nil
	}
	if c.has("mip", "l", "resinfo") {
		body = append(body, a.level)
	}
	add(c.a16, body...)
	return words
}

// scatters reports whether the first two words of the address are in each other's registers.
func (c *imageCase) scatters(on *target) bool {
	return on.is != gfx90a && (c.scattered || on.is&gfx1201 != 0) && len(c.words(new(imageAddress))) > 1
}

func (c *imageCase) text(on *target) string {
	count, sampler, fields := len(c.words(new(imageAddress))), "", 5
	if c.has("sample", "gather4") {
		sampler, fields = ", s[16:19]", 5-int(bit(on.is&gfx1201 != 0))
	}
	address := registers("v", 4, count)
	if on.is == gfx90a {
		address = "v4"
	} else if c.scatters(on) {
		list := []string{"v5", "v4"}
		for len(list) < count && (len(list) < fields-1 || on.is == gfx1030) {
			list = append(list, registers("v", 4+len(list), 1))
		}
		if len(list) < count {
			list = append(list, registers("v", 4+len(list), count-len(list)))
		}
		address = "[" + strings.Join(list, ", ") + "]"
	}
	text := fmt.Sprintf("%s %s, %s, s[8:15]%s dmask:%d", c.op, registers("v", 16, c.dataWords()+int(bit(c.tfe))), address,
		sampler, c.mask)
	for i, modifier := range []string{"dim:SQ_RSRC_IMG_" + c.dim, "glc", "a16", "tfe", "da", "d16"} {
		if []bool{on.is != gfx90a, c.has("atomic"), c.a16, c.tfe, on.is == gfx90a && c.layered, c.d16}[i] {
			text += " " + modifier
		}
	}
	text, _ = on.translate(text)
	return text
}

func leastPitch(on *target, bytes int) int {
	unit := 256 >> bit(on.is&gfx1201 != 0)
	return (bytes + unit - 1) / unit * unit
}

func (c *imageCase) randomPicture(on *target, rng *rand.Rand) *picture {
	p := &picture{imageShape: c.imageShape, texelFormat: &texelFormats[rng.IntN(len(texelFormats))], size: [3]int{1, 1, 1}}
	if c.has("atomic") {
		p.texelFormat = &texelFormats[3+bits.OnesCount(uint(c.mask))>>bit(c.swapsIfEqual())]
	}
	for axis, most := range []int{20, 7, 5}[:c.axes] {
		p.size[axis] = 1 + rng.IntN(most)
	}
	if c.layered {
		p.firstLayer, p.size[2] = rng.IntN(2), 1+rng.IntN(4)
	}
	p.maxLevel = rng.IntN(4)
	p.lastLevel = max(p.maxLevel-rng.IntN(2), 0)
	p.firstLevel = min(rng.IntN(2), p.lastLevel)
	p.padded = rng.IntN(2) == 0 && (on.is == gfx90a || c.axes < 3 && !c.layered)
	p.pitch = leastPitch(on, p.size[0]*p.bytes()) + 256*int(bit(p.padded))
	for i := range p.selectors {
		p.selectors[i] = []uint64{0, 1, 4, 5, 6, 7, uint64(4 + i), uint64(4 + i), uint64(4 + i)}[rng.IntN(9)]
	}
	return p
}

func randomSampler(rng *rand.Rand) *samplerModel {
	coin := func() bool { return rng.IntN(2) == 0 }
	rarely := func() bool { return rng.IntN(4) == 0 }
	return &samplerModel{
		modes: [3]uint64{rng.Uint64N(8), rng.Uint64N(8), rng.Uint64N(8)}, unnormalized: rarely(), truncates: coin(),
		magLinear: coin(), minLinear: coin(), depthFilter: rng.Uint64N(3), mipFilter: rng.Uint64N(3), border: rng.Uint64N(3),
		minLOD: float64(bit(rarely())) / 4, maxLOD: 1.5 + float64(rng.IntN(4)), bias: float64(rng.IntN(3)-1) / 8,
	}
}

func (c *imageCase) randomAddress(rng *rand.Rand, p *picture, s *samplerModel) (a imageAddress) {
	if !c.has("sample", "gather4") {
		a.level = float64(rng.IntN(p.lastLevel-p.firstLevel+2)) * float64(bit(c.has("mip", "resinfo")))
		for axis, n := range p.sizeAt(p.firstLevel + int(a.level)) {
			if a.at[axis] = float64(rng.IntN(n)); (axis < c.axes || axis == 2 && c.layered) && rng.IntN(8) == 0 {
				a.at[axis] = float64([]int{-1, n}[rng.IntN(2)])
			}
		}
		return a
	}
	body, gradient := formats[32>>bit(c.a16)], formats[32>>bit(c.has("g16"))]
	a.level, a.at[2] = body.rounded(4*rng.Float64()-1)*float64(bit(c.has("l"))), float64(rng.IntN(24)-4)/4
	for axis, n := range p.sizeAt(p.firstLevel) {
		span := 1.0
		if s.unnormalized {
			span = float64(n)
		}
		if axis < c.axes {
			a.at[axis] = body.rounded(span * (0.5 + rng.NormFloat64()*[]float64{0.2, 0.2, 2}[rng.IntN(3)]))
			a.offsets[axis] = (rng.IntN(64) - 32) >> rng.IntN(6) * int(bit(c.has("o")))
			for i := range a.gradients {
				a.gradients[i][axis] = gradient.rounded(rng.NormFloat64() * span / float64(n))
			}
		}
	}
	return a
}

// levelOfDetail is that of a lane, among the four of its quad.
func (c *imageCase) levelOfDetail(p *picture, s *samplerModel, a *imageAddress, quad []imageAddress) float64 {
	if c.has("l", "lz") {
		return a.level
	}
	var lengths [2]float64
	for i := range lengths {
		for axis := range c.axes {
			step := a.gradients[i][axis]
			if !c.has("d") {
				step = quad[1+i].at[axis] - quad[0].at[axis]
			}
			if !s.unnormalized {
				step *= float64(p.sizeAt(p.firstLevel)[axis])
			}
			lengths[i] = math.Hypot(lengths[i], step)
		}
	}
	return math.Log2(max(lengths[0], lengths[1]))
}

// update is the model of an atomic.
func (c *imageCase) update(old, a, b uint64, width int) uint64 {
	x, y := single.value(old), single.value(a)
	pair := func(f format) uint64 {
		return f.bits(f.value(old&0xffff)+f.value(a&0xffff)) | f.bits(f.value(old>>16)+f.value(a>>16))<<16
	}
	pick := func(first bool, p, q uint64) uint64 { return []uint64{q, p}[bit(first)] }
	less := signedField(old, 0, width) < signedField(a, 0, width)
	return map[string]uint64{
		"swap": a, "cmpswap": pick(old == b, a, old), "add": old + a, "sub": old - a, "and": old & a, "or": old | a,
		"xor": old ^ a, "umin": min(old, a), "umax": max(old, a), "smin": pick(less, old, a), "smax": pick(less, a, old),
		"inc": pick(old >= a, 0, old+1), "dec": pick(old == 0 || old > a, a, old-1),
		"fcmpswap": pick(x == single.value(b), a, old), "fmin": single.bits(min(x, y)), "fmax": single.bits(max(x, y)),
		"add_flt": single.bits(x + y), "pk_add_f16": pair(half), "pk_add_bf16": pair(bfloat),
	}[strings.TrimPrefix(c.op.String(), "image_atomic_")]
}

func (c *imageCase) masked(colour [4]float64) (values []float64) {
	for i, v := range colour {
		if c.mask>>i&1 != 0 {
			values = append(values, v)
		}
	}
	return values
}

// component returns the bits of one in the data registers.
func (c *imageCase) component(data *[8]uint32, i int) (v uint64, width int) {
	width = 32 >> bit(c.d16)
	return field(uint64(data[i*width/32]), i*width%32, width), width
}

// execute applies a lane's access to the model's memory. It returns the components that the lane must get.
func (c *imageCase) execute(on *target, p *picture, s *samplerModel, all []imageAddress, lane int, data *[8]uint32,
) []float64 {
	a := &all[lane]
	level := p.firstLevel + int(a.level)
	if c.has("sample", "gather4") {
		sum, corners := s.sample(p, a.at, a.offsets, c.levelOfDetail(p, s, a, all[lane&^3:]), c.has("gather4"))
		if c.has("sample") {
			return c.masked(sum)
		}
		return slices.Concat(c.masked(corners[2]), c.masked(corners[3]), c.masked(corners[1]), c.masked(corners[0]))
	}
	switch texel := p.texel([3]int{int(a.at[0]), int(a.at[1]), int(a.at[2])}, level); {
	case c.has("load"):
		return c.masked(p.colour(texel, [4]float64{}))
	case c.has("resinfo"):
		size, answers := p.sizeAt(level), [4]float64{3: float64(p.lastLevel - p.firstLevel + 1)}
		if level <= p.lastLevel {
			answers[0], answers[1], answers[2] = float64(size[0]), float64(size[1+bit(c.axes == 1)]), float64(size[2])
		}
		return c.masked(answers)
	case c.has("atomic"):
		words := p.bytes() / 4
		operand := func(i int) uint64 { return field(uint64(data[i*words])|uint64(data[i*words+1])<<32, 0, 32*words) }
		var old uint64
		for i, b := range texel {
			old |= uint64(b) << (8 * i)
		}
		if c.swapsIfEqual() && lane%2 == 0 {
			copy(data[words:2*words], []uint32{uint32(old), uint32(old >> 32)})
		}
		for i := range texel {
			texel[i] = byte(c.update(old, operand(0), operand(1), 32*words) >> (8 * i))
		}
		return []float64{float64(uint32(old)), float64(old >> 32)}[:words]
	case texel != nil:
		p.store(texel, c.stored(on, p, data))
	}
	return nil
}

func (c *imageCase) stored(on *target, p *picture, data *[8]uint32) (colour [4]float64) {
	for i, component := range c.masked([4]float64{0, 1, 2, 3}) {
		bits, width := c.component(data, i)
		v := formats[width].value(bits)
		if p.integer() {
			v = float64(element(bits, 0, width, p.signed()))
		}
		if colour[int(component)] = v; i == 0 && on.is&gfx1201 != 0 {
			colour = [4]float64{v, v, v, v}
		}
	}
	return colour
}

// agrees allows a filter the rounding of its sum, and to flush denormals.
func (c *imageCase) agrees(p *picture, data *[8]uint32, i int, want float64) bool {
	got, width := c.component(data, i)
	if p.integer() || c.has("resinfo") {
		return got == field(uint64(int64(want)), 0, width)
	}
	f := formats[width]
	if c.has("load") {
		return got == f.bits(want)
	}
	return math.Abs(f.value(got)-want) <= 1e-12 || f.within(1)(got, f.bits(want))
}

// finiteWord is finite in every format of floats.
func finiteWord(rng *rand.Rand) uint32 { return rng.Uint32() &^ 0x40004000 }

func (c *imageCase) check(on *target, m *machine, kernel string, lanes int, memory []byte, rng *rand.Rand) error {
	p, s := c.randomPicture(on, rng), randomSampler(rng)
	p.memory = slices.Clone(memory[imageCallBytes:])
	call := mem.At[imageCall](mem.AddressOf(memory))
	call.Image, call.Sampler = p.descriptor(on, mem.AddressOf(memory)+imageCallBytes), s.descriptor(on)
	addresses, wanted := make([]imageAddress, lanes), make([][]float64, lanes)
	for lane := range addresses {
		addresses[lane] = c.randomAddress(rng, p, s)
	}
	for lane := range addresses {
		l := &call.Lanes[lane]
		if copy(l.Address[:], c.words(&addresses[lane])); c.scatters(on) {
			l.Address[0], l.Address[1] = l.Address[1], l.Address[0]
		}
		for i := range l.Data {
			l.Data[i] = finiteWord(rng)
		}
		wanted[lane] = c.execute(on, p, s, addresses, lane, &l.Data)
	}
	before := call.Lanes
	if err := m.run(kernel, [3]uint32{1, 1, 1}, [3]uint32{uint32(lanes), 1, 1}, memory); err != nil {
		return err
	}
	for lane, want := range wanted {
		got, rest := &call.Lanes[lane].Data, c.dataWords()
		if c.tfe {
			before[lane].Data[rest] = 0
		}
		right := slices.Equal(got[rest:], before[lane].Data[rest:])
		for i, v := range want {
			right = right && c.agrees(p, got, i, v)
		}
		if !right {
			return fmt.Errorf("%+v of %x, format %v, with %+v gives %#x, want %v", addresses[lane], call.Image,
				*p.texelFormat, *s, got, want)
		}
	}
	if !bytes.Equal(memory[imageCallBytes:], p.memory) {
		return fmt.Errorf("the texels of %x, format %v, differ", call.Image, *p.texelFormat)
	}
	return nil
}

func assembleImageKernels(t *testing.T, on *target, lanes int, texts []string) []byte {
	t.Helper()
	return assemble(t, on, lanes, false, "image.s", map[string]any{"Texts": texts, "Lanes": lanes})
}

func hasImages(on *target) bool {
	return slices.Contains(on.family().Ops(), isa.ImageLoad) && on.only == nil
}

// runImages takes the usual size of wave, but the other on a target that extends another.
func runImages(t *testing.T, tested *coverage) {
	for seed, on := range targets {
		if !hasImages(on) {
			continue
		}
		t.Run(on.id, func(t *testing.T) {
			lanes, rng := on.waveSizes[bit(on.extends != nil)], rand.New(rand.NewPCG(uint64(seed), 16))
			cases := imageCases(on, rng)
			var texts []string
			for _, c := range cases {
				texts = append(texts, c.text(on))
			}
			onEveryEngine(t, on, assembleImageKernels(t, on, lanes, texts), func(t *testing.T, m *machine) {
				memory, texels := m.allocate(imageCallBytes+imageBytes), make([]byte, imageBytes)
				for i := range texels {
					texels[i] = byte(finiteWord(rng) >> (8 * (i % 4)))
				}
				for i, c := range cases {
					for range 8 {
						copy(memory[imageCallBytes:], texels)
						if err := c.check(on, m, fmt.Sprint("k", i), lanes, memory, rng); err != nil {
							t.Errorf("%s: %v", texts[i], err)
							break
						}
					}
					tested.tested.Store(coverageKey{on, c.op}, true)
				}
			})
			tested.runs.Add(1)
		})
	}
}
