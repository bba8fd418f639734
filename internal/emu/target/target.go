// Package target describes the AMD processors that the software GPU can be, with one row for each in [Processors].
//
// No other package asks which processor or generation it is dealing with. It asks for a feature, whose name says what
// differs. Features of the instruction encoding are in [isa.Family], to which a row points; all others are here. So a
// new chip of a known architecture is one more row, and a new architecture is an [Architecture] and a family's tables.
package target

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/texture"
	"github.com/doorbell/doorbell/internal/image"
)

// Processor is one chip.
type Processor struct {
	Name string // as LLVM has it

	// What HSA reports of a typical card with the chip.
	ChipID     uint32    // the PCI device id
	CacheSizes [4]uint32 // in bytes, from L1 on

	*Architecture
}

// Architecture is what the chips of one generation share.
type Architecture struct {
	Family *isa.Family

	WaveSize     int // what compilers choose by default
	SIMDsPerUnit int // of a compute unit
	WavesPerUnit int // resident at once
	UnitsPerCore int // compute units reported for each CPU core. Clients count RDNA's in pairs, and need a whole pair.

	Integrated bool // HSA reports an APU, which clients take for a reason to use the host's memory in place

	MaxGroupSize   int // work-items in a work-group (thread block)
	MaxSharedSize  int // bytes of shared memory (LDS) for a work-group
	MaxPrivateSize int // bytes of scratch for a work-item

	RealTimeShift  uint          // the real-time counter runs at 100 MHz, shifted right by this
	SRAMECC, XNACK image.Feature // as cards are delivered; image.Any if there is no such setting

	// The kernel ABI: how to read a kernel descriptor, and what a wave finds in its registers.
	PackedWorkItemIDs bool // all three coordinates arrive in v0
	AccumOffset       bool // vector registers end where RSRC3 says that the accumulation registers start
	KernargPreload    bool // the first arguments can arrive in scalar registers

	// ArchitectedGroupIDs says that the group's id and the wave's arrive in TTMP7 to TTMP9, and not after the user's
	// registers. Y and Z have 16 bits there.
	ArchitectedGroupIDs bool

	// Instructions that all architectures have, but that do not behave alike.
	IndexingMode      bool // a bit of MODE has M0 index vector registers (s_set_gpr_idx_on)
	PermuteLanes      int  // how far ds_permute and ds_bpermute reach
	IgnoredFlatOffset int  // bits of a flat instruction's offset that have no effect
	FlushesAtomicAdds bool // an f32 atomic add outside shared memory flushes denormals, whatever the mode

	// NoIEEEMode says that MODE has neither IEEE nor DX10_CLAMP. Output modifiers then apply in every mode, clamping
	// makes a NaN zero, and a signalling NaN loses a minimum or a maximum like any other.
	NoIEEEMode bool

	// PrivilegedState says that SCC is read from STATE_PRIV and not from STATUS, and that MODE enables scalar prefetches
	// and no exceptions.
	PrivilegedState bool

	// FP8 and BF8 are the formats that those names mean in a mnemonic, if the family has such instructions.
	FP8, BF8 ir.Element
	// FP8SaturatesInfinity says that MODE.FP16_OVFL also saturates an infinity that is converted to those formats. Every
	// manual says so, but a gfx1201 saturates only finite numbers.
	FP8SaturatesInfinity bool

	// Matrix and dot products.
	MatrixLayout    ir.Layout
	MatrixSum       ir.Summation
	MatrixSaturates bool         // MODE.FP16_OVFL makes an MFMA of narrow factors saturate
	MatrixMovesAnyB bool         // BLGP applies also to an MFMA of narrow factors that has one block
	MatrixTakesAbs  bool         // CBSZ takes the magnitudes of an f64 MFMA's operands
	DotSum          ir.Summation // ir.FusedSum and ir.CDNA2Sum stand in for what nobody has measured

	// Buffer descriptors.
	SwizzleBits      uint // at the top of word 1; they give the size of an element
	FormatBits       uint // in word 3, unless the family has SplitBufferFormats
	SelectRangeCheck bool // word 3 picks the range check (OOB_SELECT); otherwise the way of addressing does
	ScalesStride     bool // word 3 has a factor for the stride

	Images *texture.Layout // of the descriptors of images and samplers; nil if there are none

	// The memory model.
	GroupScope, DeviceScope isa.MemoryFlags // the cache bits that stand for these scopes and no wider one, or 0
	WaitScope               ir.Scope        // how far stores have got after s_waitcnt vmcnt(0), if that counts them

	// CoherentLoad is the cache bit of a load that may be sequentially consistent, where there is no wait for stores
	// alone (s_waitcnt_vscnt). The fence that orders an earlier store before such a load must go with the load.
	CoherentLoad isa.MemoryFlags
}

// Names lists the processors, the default first.
func Names() []string {
	names := make([]string, len(Processors))
	for i, p := range Processors {
		names[i] = p.Name
	}
	return names
}

// Representatives lists the first processor of each architecture, for work that would only repeat on the others.
func Representatives() []string {
	return slices.DeleteFunc(Names(), func(name string) bool { return OfFamily(Lookup(name).Family).Name != name })
}

// OfFamily returns the first processor that has an instruction set, or nil.
func OfFamily(f *isa.Family) *Processor {
	for _, p := range Processors {
		if p.Family == f {
			return p
		}
	}
	return nil
}

// Lookup returns the processor of a name such as "gfx1030", or nil.
func Lookup(name string) *Processor {
	for _, p := range Processors {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// Running returns the first processor that runs code for a target, which may be a generic one, or nil.
func Running(t image.Target) *Processor {
	for _, name := range t.Processors() {
		if p := Lookup(name); p != nil {
			return p
		}
	}
	return nil
}

// Choose reads a target id such as "gfx90a:xnack+", and settles the features that it leaves open. "" is the default.
func Choose(id string) (*Processor, image.Target, error) {
	id = cmp.Or(id, Processors[0].Name)
	name, _, _ := strings.Cut(id, ":")
	p := Lookup(name)
	if p == nil {
		return nil, image.Target{}, fmt.Errorf("the software GPU has no target %q, only %s", id, strings.Join(Names(), ", "))
	}
	t, err := image.ParseTarget(id)
	if err != nil {
		return nil, t, err
	}
	if p.XNACK == image.Any && t != (image.Target{Processor: name}) {
		return nil, t, fmt.Errorf("target %q: a %s has neither sramecc nor xnack", id, name)
	}
	t.SRAMECC, t.XNACK = cmp.Or(t.SRAMECC, p.SRAMECC), cmp.Or(t.XNACK, p.XNACK)
	return p, t, nil
}

// MaxGroups returns how many work-groups a grid may have along each axis.
func (a *Architecture) MaxGroups() [3]uint32 {
	if a.ArchitectedGroupIDs {
		return [3]uint32{math.MaxUint32, 1 << 16, 1 << 16}
	}
	return [3]uint32{math.MaxUint32, math.MaxUint32, math.MaxUint32}
}

// Decoder returns the decoder for waves of a size, or for those of 64 lanes if the processor has no others.
func (a *Architecture) Decoder(waveSize int) isa.Decoder {
	return isa.Decoder{Family: a.Family, Wave64: waveSize == 64 || !a.Family.HasWave32}
}
