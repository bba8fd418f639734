package isa

import (
	"fmt"
	"strings"
)

// DPP says which lane each lane takes its first source from.
type DPP struct {
	Control           uint32 // a pattern, or for DPP8 eight lane numbers of 3 bits
	RowMask, BankMask uint8  // the rows of 16 lanes, and the banks of 4 in each, that are written
	BoundCtrl         bool   // a lane with no source reads 0, where otherwise it would not be written
	FetchInactive     bool   // inactive lanes can be sources
}

const (
	lastQuadPermutation = 0xff
	rowMirror           = 0x140
	rowHalfMirror       = 0x141
)

// rowPatterns are the controls whose low 4 bits are a count. Each maps a lane of a row to its source, which may lie
// outside the row.
var rowPatterns = map[uint32]struct {
	name   string
	least  uint32
	source func(lane, n int) int
}{
	0x100: {"row_shl", 1, func(lane, n int) int { return lane + n }},
	0x110: {"row_shr", 1, func(lane, n int) int { return lane - n }},
	0x120: {"row_ror", 1, func(lane, n int) int { return (lane - n) & 15 }},
	0x150: {"row_share", 0, func(_, n int) int { return n }},
	0x160: {"row_xmask", 0, func(lane, n int) int { return lane ^ n }},
}

func validControl(control uint32) bool {
	if control <= lastQuadPermutation || control == rowMirror || control == rowHalfMirror {
		return true
	}
	pattern, ok := rowPatterns[control&^15]
	return ok && control&15 >= pattern.least
}

// SourceLane returns the lane from which a lane of a DPP instruction reads Src[0], if there is one.
func (in *Inst) SourceLane(lane int) (source int, ok bool) {
	switch control := in.DPP.Control; {
	case in.Form == DPP8:
		return lane&^7 | int(control>>(3*(lane&7))&7), true
	case control <= lastQuadPermutation:
		return lane&^3 | int(control>>(2*(lane&3))&3), true
	case control == rowMirror:
		return lane ^ 15, true
	case control == rowHalfMirror:
		return lane ^ 7, true
	default:
		source = rowPatterns[control&^15].source(lane&15, int(control&15))
		return lane&^15 | source&15, source >= 0 && source < 16
	}
}

// WritesLane reports whether the row and bank masks of a DPP instruction include a lane.
func (in *Inst) WritesLane(lane int) bool {
	return in.DPP.RowMask>>(lane/16)&1 != 0 && in.DPP.BankMask>>(lane/4%4)&1 != 0
}

func (p *printer) dpp() {
	d := p.in.DPP
	switch {
	case p.in.Form == DPP8:
		p.modifier("dpp8:[%s]", digits(d.Control, 3, 8))
	case d.Control <= lastQuadPermutation:
		p.modifier("quad_perm:[%s]", digits(d.Control, 2, 4))
	case d.Control == rowMirror:
		p.modifier("row_mirror")
	case d.Control == rowHalfMirror:
		p.modifier("row_half_mirror")
	default:
		p.modifier("%s:%d", rowPatterns[d.Control&^15].name, d.Control&15)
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
