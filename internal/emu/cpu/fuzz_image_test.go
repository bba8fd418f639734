//go:build unix

package cpu

import (
	"math/rand/v2"

	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/emu/texture"
)

// The dispatch fuzzer's images. The table has several, each followed by a sampler.

const (
	sImage, sSampler = 60, 68
	imagesAt         = scalarsAt + 4*sTable // in the table
	images           = 16
	imageWords       = 12
)

// imageAndSampler returns descriptors of an image that ends near the end of a region, before or after it. Some have
// bits flipped.
func (s *scenario) imageAndSampler(rng *rand.Rand, region uint64) (words [imageWords]uint32) {
	layout := target.OfFamily(s.family).Images
	if layout == nil {
		return words
	}
	levels := pick[uint32](rng, 0, 0, 2)
	m := texture.Image{
		Type:    pick(rng, texture.Line, texture.Plane, texture.Volume, texture.Lines, texture.Planes),
		Format:  pick(rng, "8_UNORM", "16_FLOAT", "32_UINT", "32_32_UINT", "8_8_8_8_SRGB", "32_32_32_32_FLOAT"),
		Swizzle: texture.Swizzle{texture.X, texture.Y, texture.Z, texture.W}, LastLevel: levels, MaxLevel: levels,
		Size: [3]uint32{1 + rng.Uint32N(64), 1, 1},
	}
	if m.Type != texture.Line && m.Type != texture.Lines {
		m.Size[1] += rng.Uint32N(3)
	}
	if m.Type != texture.Line && m.Type != texture.Plane {
		m.Size[2] += rng.Uint32N(2)
	}
	m.Pitch = layout.LeastPitch(&m)
	m.Address = region + s.size - min(m.SlicePitch()*uint64(m.Size[2]), s.size) + rng.Uint64N(2*texture.Alignment)
	mode := func() texture.AddressMode { return texture.AddressMode(rng.IntN(8)) }
	image := layout.Describe(&m)
	sampler := layout.DescribeSampler(texture.Sampler{
		Modes: [3]texture.AddressMode{mode(), mode(), mode()}, Unnormalized: rng.IntN(2) == 0, Linear: rng.IntN(2) == 0,
	})
	copy(words[copy(words[:], image[:]):], sampler[:])
	for range pick(rng, 0, 0, 1, 3, 12) { // but not in the address, which could then be another region's
		words[1+rng.IntN(imageWords-1)] ^= 1 << (8 + rng.IntN(24))
	}
	return words
}

// accessImage loads a pair of descriptors, and uses them at coordinates that are data or count the lanes.
func (o *codeWriter) accessImage(g choice) {
	if len(o.byFormat[isa.MIMG]) == 0 {
		return
	}
	_, t := o.choose(g, []isa.Format{isa.MIMG})
	at := imagesAt + 4*imageWords*uint64(g.Role%images)
	o.emit(isa.SLoadDwordx8, isa.SMEM, sImage<<6|o.scalarAddress(sTable, at))
	o.emit(isa.SLoadDwordx4, isa.SMEM, sSampler<<6|o.scalarAddress(sTable, at+32))
	address, data := g.Bits>>8%4, 4+g.Bits>>12%8
	for r := range uint64(4) * (g.Bits >> 16 % 2) {
		o.vop2(isa.VLshrrevB32, address+r, inlineZero+min(5*r, 5), vLane)
	}
	mask, dim, loose := []uint64{1, 1, 3, 15}[g.Role/images%4], g.Bits%6, g.Bits&(g.Bits>>20|g.Bits<<44)
	switch fields := mask<<8 | address<<32 | data<<40 | sImage/4<<48; {
	case o.Family.HasScopeField:
		fields = dim | mask<<22 | data<<32 | sImage<<41 | sSampler<<55 | loose&0x001c_0000_0000_0070
		o.try(t, fields, 0x03020100+0x01010101*uint32(address))
	case !o.Family.HasWave32:
		o.try(t, fields|sSampler/4<<53|loose&0x8000_0000_0000_f000, 0)
	case o.Family == isa.GFX1030:
		o.try(t, fields|sSampler/4<<53|dim<<3|loose&0xc000_0000_0001_b002, uint32(g.Bits>>24)&0x0f0f0f0f)
	default:
		o.try(t, fields|sSampler/4<<58|dim<<2|loose&0x0020_0000_0003_c081, uint32(g.Bits>>24)&0x0f0f0f0f)
	}
}
