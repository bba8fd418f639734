package semantics

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/test/must"
)

// sampleOnRDNA4 gives a test a function that runs image_sample_lz in one lane, on 64 by 4 bytes that count up.
func sampleOnRDNA4(t *testing.T, test func(t *testing.T, p *picture, sample sampleFunc)) {
	t.Helper()
	on := targets[slices.IndexFunc(targets, func(on *target) bool { return on.id == "gfx1201" })]
	const text = "image_sample_lz v[16:19], [v4, v5], s[8:15], s[16:19] dmask:15 dim:SQ_RSRC_IMG_2D"
	onEveryEngine(t, on, assembleImageKernels(t, on, 32, []string{text}), func(t *testing.T, m *machine) {
		memory, texels := m.allocate(imageCallBytes), m.allocate(4*128)
		for i := range 256 {
			texels[i/64*128+i%64] = byte(i)
		}
		p := &picture{
			imageShape: imageShapes[0], texelFormat: &texelFormats[2], size: [3]int{64, 4, 1}, selectors: [4]uint64{4, 5, 6, 7},
		}
		test(t, p, func(s samplerModel, u, v float32, spoil func(*imageCall)) ([4]uint32, error) {
			call := mem.At[imageCall](mem.AddressOf(memory))
			call.Image, call.Sampler = p.descriptor(on, mem.AddressOf(texels)), s.descriptor(on)
			call.Lanes[0].Address = [12]uint32{math.Float32bits(u), math.Float32bits(v)}
			if spoil != nil {
				spoil(call)
			}
			err := m.run("k0", [3]uint32{1, 1, 1}, [3]uint32{1, 1, 1}, memory)
			return [4]uint32(call.Lanes[0].Data[:]), err
		})
	})
}

type sampleFunc func(s samplerModel, u, v float32, spoil func(*imageCall)) ([4]uint32, error)

// These results are from a gfx1200. Their source is tests/isa/vsample.rs of yoshou/amdgpu-sim.
func TestSamplesAgreeWithACard(t *testing.T) {
	t.Parallel()
	const unorm, snorm, unsigned, signed = 0, 1, 2, 3
	across := []float32{0.25, -0.25, 1.25}
	sampleOnRDNA4(t, func(t *testing.T, p *picture, sample sampleFunc) {
		for _, c := range []struct {
			format       int
			mode, border uint64
			unnormalized bool
			v            float32
			u            []float32
			want         []uint32
		}{
			{unsigned, 0, 0, false, 0.125, []float32{-0.015625, 1, 1.015625, -0.5, 1.5}, []uint32{0x3f, 0, 1, 0x20, 0x20}},
			{unsigned, 0, 0, false, -0.25, []float32{0.5}, []uint32{0xe0}},
			{unsigned, 0, 0, false, 2.5, []float32{2.5}, []uint32{0xa0}},
			{unsigned, 1, 0, false, 0.125, []float32{-0.25, 1.25, -1, 1.75, -1.75}, []uint32{0xf, 0x2f, 0x3f, 0xf, 0x10}},
			{unsigned, 2, 0, false, 0.125, across, []uint32{0x10, 0, 0x3f}},
			{unsigned, 3, 0, false, 0.125, []float32{-0.25, -1, -1.5, 1.25}, []uint32{0xf, 0x3f, 0x3f, 0x3f}},
			{unsigned, 4, 0, false, 0.125, across, []uint32{0x10, 0, 0x3f}},
			{unsigned, 5, 0, false, 0.125, []float32{0.25, -0.25, -1.5}, []uint32{0x10, 0xf, 0x3f}},
			{unsigned, 6, 0, false, 0.125, across, []uint32{0x10, 0, 0}},
			{unsigned, 7, 0, false, 0.125, []float32{-0.25, -1, -1.5, 1.25}, []uint32{0xf, 0x3f, 0, 0}},
			{unsigned, 6, 1, false, 0.125, []float32{-0.25}, []uint32{0}},
			{unsigned, 6, 2, false, 0.125, across[:2], []uint32{0x10, 1}},
			{unorm, 6, 2, false, 0.125, across[:2], []uint32{0x3d808081, 0x3f800000}},
			{unorm, 0, 0, false, 0.875, []float32{0.0078125, 0.9921875}, []uint32{0x3f40c0c1, 0x3f800000}},
			{snorm, 0, 0, false, 0.875, []float32{0.0078125, 0.9921875}, []uint32{0xbf010204, 0xbc010204}},
			{snorm, 0, 0, false, 0.625, []float32{0.0078125}, []uint32{0xbf800000}},
			{signed, 0, 0, false, 0.875, []float32{0.0078125, 0.9921875}, []uint32{0xffffffc0, 0xffffffff}},
			{unsigned, 0, 0, true, 0, []float32{-2, 1, 63, 64, 70}, []uint32{0, 1, 0x3f, 0x3f, 0x3f}},
			{unsigned, 1, 0, true, 0, []float32{-2, -1, 63, 70}, []uint32{1, 0, 0x3f, 0x3f}},
			{unsigned, 6, 0, true, 0, []float32{-2, 63, 70}, []uint32{0, 0x3f, 0}},
			{unsigned, 7, 0, true, 0, []float32{-2, -1, 63, 70}, []uint32{1, 0, 0x3f, 0}},
		} {
			p.texelFormat = &texelFormats[c.format]
			s := samplerModel{modes: [3]uint64{c.mode, c.mode}, border: c.border, unnormalized: c.unnormalized}
			for i, u := range c.u {
				if got := must.Get(sample(s, u, c.v, nil)); got[0] != c.want[i] {
					t.Errorf("%+v at %v gives %#x", c, u, got[0])
				}
			}
		}
		p.selectors = [4]uint64{0, 1, 4, 7}
		if got := must.Get(sample(samplerModel{}, 0.25, 0.125, nil)); got != [4]uint32{0, 1, 0x10, 0x10} {
			t.Errorf("the selectors 0, 1, X and W give %#x", got)
		}
	})
}

func TestBadDescriptorsFault(t *testing.T) {
	t.Parallel()
	sampleOnRDNA4(t, func(t *testing.T, _ *picture, sample sampleFunc) {
		for _, c := range []struct {
			name, want string
			spoil      func(*imageCall)
		}{
			{"tiled", "image's descriptor", func(c *imageCall) { c.Image[3] |= 1 << 20 }},
			{"of no type", "image's descriptor", func(c *imageCall) { c.Image[3] &^= 15 << 28 }},
			{"of no known format", "image's descriptor", func(c *imageCall) { c.Image[1] |= 255 << 17 }},
			{"anisotropic", "sampler", func(c *imageCall) { c.Sampler[0] |= 1 << 9 }},
			{"too high", "out-of-bounds load", func(c *imageCall) { c.Image[2] |= 1 << 18 }},
		} {
			if _, err := sample(samplerModel{}, 0.5, 0.5, c.spoil); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: got %v, want a fault that mentions %q", c.name, err, c.want)
			}
		}
		if got := must.Get(sample(samplerModel{}, 0.5, 0.5, func(c *imageCall) { clear(c.Image[:]) })); got != [4]uint32{} {
			t.Errorf("a descriptor of zeros gives %#x", got)
		}
	})
}
