package capi

import (
	"encoding/binary"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/emu/texture"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// imageRegion is hsa_ext_image_region_t.
type imageRegion struct{ Offset, Range [3]uint32 }

// part returns a copy to a region of the image, from nowhere yet, or false if the image does not hold it. The axes that
// an image lacks are ignored, and an array of lines has its layers as rows.
func (v *imageView) part(r imageRegion) (c soft.Copy, ok bool) {
	start, size := v.View()
	c.Dst = soft.Box{RowPitch: v.Pitch, SlicePitch: v.SlicePitch()}
	axes := 3
	switch v.Type {
	case texture.Buffer, texture.Line:
		axes = 1
	case texture.Plane:
		axes = 2
	case texture.Lines:
		axes, size[1], c.Dst.RowPitch = 2, size[2], c.Dst.SlicePitch
	default:
	}
	counts := [3]uint64{1, 1, 1}
	for axis, step := range []uint64{v.TexelSize(), c.Dst.RowPitch, c.Dst.SlicePitch}[:axes] {
		if counts[axis] = uint64(r.Range[axis]); uint64(r.Offset[axis])+counts[axis] > uint64(size[axis]) {
			return c, false
		}
		start += uint64(r.Offset[axis]) * step
	}
	c.Dst.Addr, c.Width, c.Rows, c.Slices = start, counts[0]*v.TexelSize(), counts[1], counts[2]
	return c, true
}

// hostBox returns the other side of such a copy. Pitches that are too small stand for the least.
func hostBox(c *soft.Copy, at address, row, slice uint64) soft.Box {
	row = max(row, c.Width)
	return soft.Box{Addr: uint64(at), RowPitch: row, SlicePitch: max(slice, row*c.Rows)}
}

func (s *system) imageImport(_ *agent, from address, row, slice uint64, to *imageView, r *imageRegion) hsa.Status {
	c, ok := to.part(*r)
	if !ok {
		return badArgument
	}
	c.Src = hostBox(&c, from, row, slice)
	return s.copyStatus(s.runtime.Copy(c))
}

func (s *system) imageExport(_ *agent, from *imageView, to address, row, slice uint64, r *imageRegion) hsa.Status {
	c, ok := from.part(*r)
	if !ok {
		return badArgument
	}
	c.Src, c.Dst = c.Dst, hostBox(&c, to, row, slice)
	return s.copyStatus(s.runtime.Copy(c))
}

// imageCopy takes images of one format, or converts between sRGB and its linear counterpart.
func (s *system) imageCopy(_ *agent, from *imageView, src *[3]uint32, to *imageView, dst, size *[3]uint32) hsa.Status {
	read, srcFits := from.part(imageRegion{*src, *size})
	c, dstFits := to.part(imageRegion{*dst, *size})
	if !srcFits || !dstFits || read.Rows != c.Rows || read.Slices != c.Slices {
		return badArgument
	}
	have, want := ir.ParseFormat(from.Format), ir.ParseFormat(to.Format)
	switch c.Src = read.Dst; {
	case have&^ir.FormatSRGB != want&^ir.FormatSRGB || from.Swizzle != to.Swizzle:
		return badArgument
	case have == want || c.Bytes() == 0:
		return s.copyStatus(s.runtime.Copy(c))
	}
	return s.convertTexels(c, have, want)
}

// convertTexels copies texels of one word through a row of its own, so that both sides are checked as any copy is.
func (s *system) convertTexels(c soft.Copy, have, want ir.DataFormat) hsa.Status {
	row, err := mem.Map(c.Width)
	if err != nil {
		return hsa.StatusOutOfResources
	}
	defer func() { _ = mem.Unmap(row) }()
	for dst, src := range c.Runs {
		if err := s.runtime.Copy(soft.LinearCopy(mem.AddressOf(row), src, c.Width)); err != nil {
			return s.copyStatus(err)
		}
		for at := uint64(0); at < c.Width; at += 4 {
			colour := have.Unpack([4]uint32{binary.LittleEndian.Uint32(row[at:])})
			binary.LittleEndian.PutUint32(row[at:], want.Pack(colour)[0])
		}
		if err := s.runtime.Copy(soft.LinearCopy(dst, mem.AddressOf(row), c.Width)); err != nil {
			return s.copyStatus(err)
		}
	}
	return success
}

// imageClear takes four floats or integers, or one float for a depth.
func (s *system) imageClear(_ *agent, v *imageView, data address, r *imageRegion) hsa.Status {
	c, ok := v.part(*r)
	if !ok {
		return badArgument
	}
	colour := [4]uint32{*mem.At[uint32](uint64(data))}
	if v.format.Order != orderDepth {
		colour = *mem.At[[4]uint32](uint64(data))
	}
	texel := encode(ir.ParseFormat(v.Format).Pack(v.Swizzle.Channels(colour)))
	return s.copyStatus(s.runtime.FillRows(c, texel[:v.TexelSize()]))
}
