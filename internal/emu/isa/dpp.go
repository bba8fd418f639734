package isa

import (
	"fmt"
	"maps"
	"strings"
)

// DPP says which lane each lane takes its first source from.
type DPP struct {
	Control           uint32 // a pattern, or for DPP8 eight lane numbers of 3 bits
	RowMask, BankMask uint8  // the rows of 16 lanes, and the banks of 4 in each, that are written
	BoundCtrl         bool   // a lane with no source reads 0, where otherwise it would not be written
	FetchInactive     bool   // inactive lanes can be sources
}

const lastQuadPermutation = 0xff

// A pattern maps each lane to its source, or to a negative number.
type pattern struct {
	name   string
	least  uint32 // if the low 4 bits of the control are a count, the least that it can be
	source func(lane, n int) int
}

const uncounted = 16

func inRow(source func(lane, n int) int) func(lane, n int) int {
	return func(lane, n int) int {
		if from := source(lane&15, n); from >= 0 && from < 16 {
			return lane&^15 | from
		}
		return -1
	}
}

// patterns adds a family's own to those that all have. They are keyed by their lowest control.
func patterns(own map[uint32]pattern) map[uint32]pattern {
	maps.Copy(own, map[uint32]pattern{
		0x100: {"row_shl", 1, inRow(func(lane, n int) int { return lane + n })},
		0x110: {"row_shr", 1, inRow(func(lane, n int) int { return lane - n })},
		0x120: {"row_ror", 1, inRow(func(lane, n int) int { return (lane - n) & 15 })},
		0x140: {"row_mirror", uncounted, func(lane, _ int) int { return lane ^ 15 }},
		0x141: {"row_half_mirror", uncounted, func(lane, _ int) int { return lane ^ 7 }},
	})
	return own
}

var (
	shareLane = inRow(func(_, n int) int { return n })

	rdnaPatterns = patterns(map[uint32]pattern{
		0x150: {"row_share", 0, shareLane},
		0x160: {"row_xmask", 0, func(lane, n int) int { return lane ^ n }},
	})
	cdnaPatterns = patterns(map[uint32]pattern{
		0x130: {"wave_shl:1", uncounted, func(lane, _ int) int { return (lane+2)%65 - 1 }},
		0x134: {"wave_rol:1", uncounted, func(lane, _ int) int { return (lane + 1) & 63 }},
		0x138: {"wave_shr:1", uncounted, func(lane, _ int) int { return lane - 1 }},
		0x13c: {"wave_ror:1", uncounted, func(lane, _ int) int { return (lane - 1) & 63 }},
		0x142: {"row_bcast:15", uncounted, func(lane, _ int) int { return lane&^15 - 1 }},
		0x143: {"row_bcast:31", uncounted, func(lane, _ int) int { return lane&^31 - 1 }},
		0x150: {"row_newbcast", 0, shareLane},
	})
)

// pattern returns that of a DPP16 instruction, and whether there is one.
func (in *Inst) pattern() (pattern, bool) {
	const rowBroadcast = 0x150 // the only one for 64-bit operands
	control, known := in.DPP.Control, in.family.dppPatterns
	switch p, ok := known[control]; {
	case max(in.Src[0].Count, in.Dst.Count) > 1 && control&^15 != rowBroadcast:
		return pattern{}, false
	case control <= lastQuadPermutation:
		return pattern{}, true
	case ok && p.least == uncounted:
		return p, true
	}
	p, ok := known[control&^15]
	return p, ok && control&15 >= p.least
}

// SourceLane returns the lane from which a lane of a DPP instruction reads Src[0]. If there is none, it returns one
// that keeps the pattern simple.
func (in *Inst) SourceLane(lane int) (source int, ok bool) {
	switch control := in.DPP.Control; {
	case in.Form == DPP8:
		return lane&^7 | int(control>>(3*(lane&7))&7), true
	case control <= lastQuadPermutation:
		return lane&^3 | int(control>>(2*(lane&3))&3), true
	default:
		p, _ := in.pattern()
		if source = p.source(lane, int(control&15)); source < 0 {
			return lane, false
		}
		return source, true
	}
}

// WritesLane reports whether the row and bank masks of a DPP instruction include a lane.
func (in *Inst) WritesLane(lane int) bool {
	return in.DPP.RowMask>>(lane/16)&1 != 0 && in.DPP.BankMask>>(lane/4%4)&1 != 0
}

func (p *printer) dpp() {
	d := p.in.DPP
	switch pattern, _ := p.in.pattern(); {
	case p.in.Form == DPP8:
		p.modifier("dpp8:[%s]", digits(d.Control, 3, 8))
	case d.Control <= lastQuadPermutation:
		p.modifier("quad_perm:[%s]", digits(d.Control, 2, 4))
	case pattern.least == uncounted:
		p.modifier("%s", pattern.name)
	default:
		p.modifier("%s:%d", pattern.name, d.Control&15)
	}
	if p.in.Form == DPP16 {
		p.modifier("row_mask:%#x bank_mask:%#x", d.RowMask, d.BankMask)
	}
	p.flag(d.BoundCtrl, "bound_ctrl:1")
	p.flag(d.FetchInactive, "fi:1")
}

// digits lists the first n fields of v, each of the given width.
func digits(v uint32, width, n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprint(v >> (width * i) & (1<<width - 1))
	}
	return strings.Join(list, ",")
}
