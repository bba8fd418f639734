package amd64

import (
	"math"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// If it is known where a wave's lanes lie from each other, one comparison checks them all, together with the loads
// beside them that differ by a constant. The vector code then works on memory through a pointer.
//
// Where that check fails, as it does when an inactive lane is out of range, the pointer leads to a shadow of the memory
// instead. A routine checks the active lanes one by one, and copies their bytes to or from the shadow. It leaves to Go
// what fails there too.

// batch is accesses that are checked together: some loads, or one store.
type batch struct {
	address
	members []member
	lanes   []int32 // how far each lane lies from the lowest
	origin  int32   // the lowest byte of all, from the address's base
	extent  int32   // of one lane's bytes, from its lowest
	span    int32   // of all lanes' bytes

	distances []int32 // from each lane to each, sorted; see cuts
}

type member struct {
	*ir.Value
	offset int32 // in the end, from the lowest member
}

// patternSite is what a site for a batch has beyond one for a part.
type patternSite struct {
	members []siteMember
	offsets []int32 // see batch.lanes
	steps   []int32 // by which the lanes' indices exceed the uniform one, if they may wrap
}

type siteMember struct {
	access *ir.Access
	offset int32
}

const (
	mostMembers = 256
	mostSpan    = wave.ShadowSize / 2
)

// batchKey is what the loads of a batch have in common.
type batchKey struct {
	terms       [maxTerms]*ir.Value
	index, mask *ir.Value // the first only if it may wrap
	pattern     [ir.MaxLanes]int32
	space       ir.Space
}

// findBatches notes each batch of a block at its first member.
func (l *lowering) findBatches(block *ir.Block) {
	open := map[batchKey]*batch{}
	for _, v := range block.Values {
		access := v.Access()
		if v.Op.HasEffect() && (v.Op != ir.Load || access.Coherent()) {
			clear(open)
		}
		if access == nil || v.Op == ir.Atomic || access.Space > ir.Shared || access.Watch != ir.Unwatched {
			continue
		}
		a := l.decompose(v.Args[0])
		key, m := batchKey{terms: a.terms, mask: v.Args[1], space: access.Space}, member{v, a.offset}
		if copy(key.pattern[:], a.pattern); a.start != nil || a.pattern == nil {
			key.index = a.varying
		}
		b := open[key]
		if b == nil || !b.admit(m) {
			if b = l.newBatch(a, m); b == nil {
				continue
			}
		}
		if l.forms[v.ID].batch = b; v.Op == ir.Load && !access.Coherent() {
			open[key] = b
		}
	}
}

// newBatch returns nil for an access that must go part by part.
func (l *lowering) newBatch(a address, m member) *batch {
	if a.pattern == nil {
		return nil
	}
	lanes, access := slices.Clone(a.pattern), m.Access()
	if !m.Args[0].Varying {
		lanes = lanes[:1]
	}
	lowest := slices.Min(lanes)
	for i := range lanes {
		lanes[i] -= lowest
	}
	size := int32(access.Size)
	b := &batch{a, []member{m}, lanes, lowest + m.offset, size, slices.Max(lanes) + size, nil}
	switch {
	case b.span > mostSpan,
		a.start != nil && b.overlaps(a.steps, size): // After a wrap, the shadow would need two bytes in one place.
		return nil
	case m.Op == ir.Store:
		// In the shadow, an inactive lane must not overwrite an active one.
		if b.overlaps(nil, size) || len(lanes) == 1 || size == 12 {
			return nil
		}
	case len(lanes) == 1:
		if !rereadable(access) && size > 8 && size != 16 {
			return nil
		}
	case b.cuts(m, m):
		return nil
	case b.span < 4 || size == 12 && b.span < 20: // No vector load would stay inside it.
		return nil
	}
	return b
}

// admit adds a load to a batch, if it lies near enough.
func (b *batch) admit(m member) bool {
	const nearest = 1 << 10 // Further apart they may well be in different allocations.
	lanesSpan, lowestLane := b.span-b.extent, slices.Min(b.pattern)
	low := min(int64(b.origin-lowestLane), int64(m.offset))
	extent := max(int64(b.origin-lowestLane+b.extent), int64(m.offset)+int64(m.Access().Size)) - low
	size, global := m.Access().Size, m.Access().Space == ir.Global
	switch {
	case len(b.members) == mostMembers, int64(lanesSpan)+extent > mostSpan, global && extent > nearest,
		size == 12 && !rereadable(m.Access()), size == 12 && len(b.lanes) > 1,
		b.start != nil && b.overlaps(b.steps, int32(extent)),
		b.cuts(m, m), slices.ContainsFunc(b.members, func(earlier member) bool { return b.cuts(m, earlier) }):
		return false
	}
	b.members, b.origin, b.extent = append(b.members, m), lowestLane+int32(low), int32(extent)
	b.span = lanesSpan + b.extent
	return true
}

// cuts reports whether copying a load to the shadow could overwrite a part of a record of an earlier one, and tear it.
func (b *batch) cuts(later, earlier member) bool {
	if rereadable(earlier.Access()) {
		return false
	}
	if b.distances == nil {
		b.distances = distancesWithin(b.lanes)
	}
	apart, size, whole := later.offset-earlier.offset, int32(later.Access().Size), int32(earlier.Access().Size)
	first, _ := slices.BinarySearch(b.distances, 1-size-apart)
	end, _ := slices.BinarySearch(b.distances, whole-apart)
	return slices.ContainsFunc(b.distances[first:end], func(d int32) bool { return d+apart > 0 || d+apart+size < whole })
}

func distancesWithin(offsets []int32) (distances []int32) {
	span := slices.Max(offsets)
	occurs := make([]bool, 2*span+1)
	for _, x := range offsets {
		for _, y := range offsets {
			occurs[span+x-y] = true
		}
	}
	for i := range occurs {
		if occurs[i] {
			distances = append(distances, int32(i)-span)
		}
	}
	return distances
}

// overlaps reports whether two lanes have a byte in common if each covers that many. Lanes with equal steps may.
func (b *batch) overlaps(steps []int32, extent int32) bool {
	for i, x := range b.lanes {
		for j, y := range b.lanes[:i] {
			if max(x-y, y-x) < extent && (steps == nil || steps[i] != steps[j]) {
				return true
			}
		}
	}
	return false
}

// locateBatch returns a pointer to the lowest byte of a batch, in memory or in the shadow. It also returns what
// completes a store in the second case.
func (l *lowering) locateBatch(b *batch) (pointer vreg, complete func()) {
	first, number := b.members[0], len(l.sites)
	access, t := first.Access(), first.Args[0].Type
	s := site{access: access, span: int(b.span), lanes: len(b.lanes), patternSite: &patternSite{offsets: b.lanes}}
	s.op, s.space, s.signed, s.scale = first.Op, access.Space, b.signed, b.scale
	lowest := b.origin - slices.Min(b.pattern)
	for i := range b.members {
		b.members[i].offset -= lowest
		s.members = append(s.members, siteMember{b.members[i].Access(), b.members[i].offset})
	}
	var start, mask vreg
	if b.start != nil {
		start, s.steps = l.scalar(b.start), b.steps
	}
	if !first.Args[1].Is(1) {
		mask = l.ballot(first.Args[1])
	}
	l.sites = append(l.sites, s)

	if first.Op == ir.Store || l.shadowUsed+int(b.span) > wave.ShadowSize {
		l.keepOrder()
	}
	shadow := groupShadow.Plus(l.shadowUsed)
	l.shadowUsed += int(b.span)
	in := l.define(general, func(d operand, in []operand) {
		done := l.NewLabel()
		slow := l.later(func() {
			if l.stageBatch(b, t, shadow, in); first.Op == ir.Load {
				l.copyLanes(&s, number)
			}
			l.Emit(x86.LEA, d, shadow)
			l.Jump(done)
		})
		if first.Op == ir.Store && mask != 0 && !l.storesUnderMask(b) {
			l.Emit(x86.CMP, sized(in[2], l.f.MaskType()), x86.Imm(-1))
			l.JumpIf(x86.NotEqual, slow)
		}
		l.checkBatch(b, number, d, in, slow)
		l.Bind(done)
	}, l.sumOf(b.terms, t), start, mask)
	in.Effect = true
	pointer = in.WritingEarly(0b110)
	return pointer, func() {
		l.do(func(in []operand) {
			done := l.NewLabel()
			l.Emit(x86.LEA, x86.RAX, shadow)
			l.Emit(x86.CMP, x86.RAX, in[0])
			l.JumpIf(x86.Equal, l.later(func() {
				l.copyLanes(&s, number)
				l.Jump(done)
			}))
			l.Bind(done)
		}, pointer).Reading(1)
	}
}

// batchAddress computes the address of the lowest byte, as if no index wrapped. It overwrites RAX.
func (l *lowering) batchAddress(b *batch, d operand, in []operand) {
	if b.start == nil {
		l.addOffset(d, in[0], b.origin)
		return
	}
	if b.signed {
		l.Emit(x86.MOVSXD, x86.RAX, in[1].As(4))
	} else {
		l.Emit(x86.MOV, x86.EAX, in[1].As(4))
	}
	l.addScaled(d, in[0], int(b.scale), b.origin)
}

func (l *lowering) checkBatch(b *batch, site int, d operand, in []operand, otherwise x86.Label) {
	if b.members[0].Access().Space == ir.Shared {
		l.batchAddress(b, x86.EAX, in)
		l.Emit(x86.LEA, x86.RCX, x86.At(x86.RAX, b.span))
		l.Emit(x86.CMP, x86.RCX, groupParam(ir.SharedSize))
		l.JumpIf(x86.Above, otherwise)
		l.Emit(x86.LEA, d, groupShared.Indexed(x86.RAX, 1))
		return
	}
	if b.start != nil {
		l.jumpIfWraps(in[1].As(4), b.signed, slices.Max(b.steps), otherwise)
	}
	cached := x86.At(cacheRegister, site*boundsSize)
	l.batchAddress(b, d, in)
	l.Emit(x86.MOV, x86.RCX, d)
	l.Emit(x86.SUB, x86.RCX, cached)
	l.Emit(x86.CMP, x86.RCX, cached.Plus(boundsSpans))
	l.JumpIf(x86.AboveOrEqual, otherwise)
	l.unshift(d, cached)
	if len(b.members) == 1 && l.strideOf(b.lanes) == b.extent {
		// The next wave will want what follows, but only after this one has run all its loops.
		for offset := b.span; offset < 2*b.span; offset += cacheLine {
			l.Emit(x86.PREFETCHT0, x86.At(d, offset))
		}
	}
}

// jumpIfWraps jumps if an index would pass the end of its range by going up by a step.
func (g *generator) jumpIfWraps(index operand, signed bool, step int32, to x86.Label) {
	if signed {
		g.Emit(x86.CMP, index, x86.Imm(math.MaxInt32-step))
		g.JumpIf(x86.Greater, to)
	} else {
		g.Emit(x86.CMP, index, x86.Imm(-1-step))
		g.JumpIf(x86.Above, to)
	}
}
