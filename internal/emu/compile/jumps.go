package compile

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/image"
)

// JumpTargets returns, in order, where in a code object a compiler's computed jumps can go: to a function, to an
// address that the data or the code holds, or back behind a call. An engine that cannot compile on a miss compiles
// these beforehand. A region's jumps to known places, as where it is cut, show in its IR.
func JumpTargets(m *image.Module, decoder isa.Decoder) ([]uint64, error) {
	functions, err := m.Functions()
	targets := m.RelocationTargets()
	for _, f := range functions {
		targets = append(targets, f.Addr)
		var in isa.Inst
		for offset, readPC := 0, false; offset+4 <= len(f.Code); offset += int(in.Size) {
			pc, valid := f.Addr+uint64(offset), decoder.Decode(&in, f.Code[offset:]) == nil
			switch {
			case !valid:
			case in.Op == isa.SSwappcB64 || in.Op == isa.SCallB64:
				targets = append(targets, pc+uint64(in.Size))
			case readPC && in.Op == isa.SAddU32 && in.Src[1].Reg == isa.Literal: // Its symbol may have been stripped.
				targets = append(targets, pc+uint64(int32(in.Literal)))
			}
			readPC = in.Op == isa.SGetpcB64
		}
	}
	targets = slices.DeleteFunc(targets, func(addr uint64) bool {
		holds := func(s image.Segment) bool { return s.Executable && addr-s.Addr < s.Size }
		return !slices.ContainsFunc(m.Segments, holds)
	})
	slices.Sort(targets)
	return slices.Compact(targets), err
}
