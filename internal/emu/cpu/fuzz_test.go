//go:build unix

package cpu

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math/bits"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/lift"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/image"
)

// Random bytes trap at their first instruction, and random addresses fault at their first access. So an input is a list
// of choices, each of which becomes an instruction or a few. Most are valid, compute in the first 16 registers of each
// file, and take their addresses from higher ones, which start near the ends of memory. Some are unconstrained. Each
// group's addresses are a few bytes nearer than the last one's, so an access has its range cached when it first leaves.

// choice is a kind of instruction, which one of that kind, and its operands.
type choice struct {
	Kind, Role uint8
	Which      uint16
	Bits       uint64
}

const choiceSize, maxChoices = 12, 400

// The scalar registers above the data.
const (
	sPointers    = 16 // four pairs, each at the start of a region
	sOffsets     = 24 // four, near the ends of any region
	sStride      = 28
	sZero        = 29 // which the compiler cannot know
	sCounter     = 30
	sDescriptors = 32 // four of buffers
	sTable       = 48
	sResults     = 50
	sTarget      = 52
	sReturn      = 54
	sDrift       = 56 // how far this group's addresses have moved
)

// The vector registers above the data.
const (
	vAddresses = 16 // four pairs: loaded, loaded and of all spaces, counted, and scaled
	vOffsets   = 24 // four: loaded twice, counted, and equal
	vLane      = 28
	vRecord    = 29 // the offset of the lane's record in the table and in the results
)

const (
	recordSize = 128
	scalarsAt  = ir.MaxLanes * recordSize // in the table
)

// scenario is all about a run that is not its code. It follows from a seed.
type scenario struct {
	seed    uint64
	family  *isa.Family
	lanes   int
	size    uint64 // of each region and segment
	ragged  uint64 // the low bits that addresses may have
	repeats int
	high    bool
	config  Config
	grid    device.Dispatch
}

func newScenario(seed uint64) *scenario {
	rng := rand.New(rand.NewPCG(seed, 5))
	s := &scenario{
		seed: seed, family: families[seed%uint64(len(families))], lanes: 64,
		ragged: pick[uint64](rng, 0, 0, 0, 4, 4, 7), high: rng.IntN(3) > 0, repeats: pick(rng, 1, 1, 1, 1, 1, 1, 2, 12),
	}
	s.size = s.aligned(3072 + rng.Uint64N(256))
	if s.family.HasWave32 {
		s.lanes = pick(rng, 32, 32, 64)
	}
	watch := func() ir.Watch { return pick(rng, ir.Unwatched, ir.Logged, ir.Watched) }
	if s.config = (Config{Target: target.OfFamily(s.family).Name, Workers: 1}); rng.IntN(4) == 0 {
		s.config.WatchGlobal, s.config.WatchShared, s.config.CheckWaits = watch(), watch(), rng.IntN(2) == 0
	}
	shape := pick(rng, [][3]uint16{{64, 1, 1}, {64, 1, 1}, {1, 1, 1}, {75, 1, 1}, {16, 4, 2}, {5, 3, 7}}...)
	s.grid = device.Dispatch{
		Kernel: "fuzz", GroupSize: shape, GroupSegmentSize: uint32(s.size), PrivateSegmentSize: uint32(s.size),
		GridSize: [3]uint32{uint32(shape[0])*24 + rng.Uint32N(2), uint32(shape[1]), uint32(shape[2])},
		Chaos:    pick(rng, 0, 0, 0, seed),
	}
	return s
}

func (s *scenario) aligned(n uint64) uint64 { return n &^ (7 &^ s.ragged) }

// setUpMemory gives the device its memory, and returns the table of what the registers start with, and the results.
func (s *scenario) setUpMemory(c *sandbox) (tableAt, resultsAt uint64) {
	rng := rand.New(rand.NewPCG(s.seed, 6))
	var regions [4]uint64
	c.table.Shifted = s.seed%3 != 0 // Without it, accesses to shifted regions are slow but still right.
	for i := range regions {
		r := mem.Region{Size: s.size, Label: "buffer", ReadOnly: i == 3, Shift: pick[uint64](rng, 0, 0, 1<<47)}
		var memory []byte
		memory, regions[i] = c.give(r)
		for at := 0; at+4 <= len(memory); at += 4 {
			binary.LittleEndian.PutUint32(memory[at:], edgeWord(rng))
		}
		if r.ReadOnly {
			c.keep("a read-only buffer", memory)
		}
	}
	// The last lane is a little short of the end, or the first a little past the start.
	nearEdge := func(stride uint64) uint64 {
		margin := 24 + rng.Uint64N(pick[uint64](rng, 64, 128, 512))
		if s.high {
			return s.aligned(s.size - 63*stride - margin)
		}
		return s.aligned(margin)
	}
	stride := func() uint64 { return s.aligned(pick[uint64](rng, 1, 2, 4, 4, 4, 8, 8, 12, 16, 16, 24, 32)) }
	pattern := func() func(lane int) uint64 {
		step := stride()
		first, order := nearEdge(step), rng.Perm(ir.MaxLanes)
		if rng.IntN(3) > 0 {
			slices.Sort(order)
		}
		return func(lane int) uint64 { return first + uint64(order[lane])*step }
	}
	table, tableAt := c.give(mem.Region{Size: imagesAt + 4*imageWords*images, Label: "table", ReadOnly: true})
	put := func(at int, words ...uint64) {
		for i, word := range words {
			binary.LittleEndian.PutUint32(table[at+4*i:], uint32(word))
		}
	}
	for at := 0; at < len(table); at += 4 {
		put(at, uint64(edgeWord(rng)))
	}
	spaces := [...]uint64{regions[1], ir.SharedAperture << 32, ir.PrivateAperture << 32, regions[2]}
	plain, mixed, first, second, mix := pattern(), pattern(), pattern(), pattern(), pick(rng, 0, 1, 2, 3, 3)
	for lane := range ir.MaxLanes {
		x, y := regions[0]+plain(lane), spaces[cmp.Or(mix%3, rng.IntN(mix+1))]+mixed(lane)
		put(lane*recordSize+4*vAddresses, x, x>>32, y, y>>32)
		put(lane*recordSize+4*vOffsets, first(lane), second(lane))
	}
	for i, r := range regions {
		put(scalarsAt+4*sPointers+8*i, r, r>>32)
		put(scalarsAt+4*sDescriptors+16*i, r, r>>32|pick(rng, 0, 0, 1<<16, rng.Uint64()<<16),
			pick(rng, s.size, s.size, 1<<32-1), pick(rng, 3<<28|22<<12|0xfac, rng.Uint64()))
	}
	for i, word := range lift.ScratchDescriptor(s.lanes) {
		put(scalarsAt+4*sDescriptors+16+4*i, uint64(word))
	}
	step := stride()
	put(scalarsAt+4*sOffsets, nearEdge(step), nearEdge(0), nearEdge(0), 0, step, 0, 0)
	for i := range images {
		for k, word := range s.imageAndSampler(rng, regions[i%len(regions)]) {
			put(imagesAt+4*(i*imageWords+k), uint64(word))
		}
	}
	c.keep("the table", table)
	_, resultsAt = c.give(mem.Region{Size: scalarsAt, Label: "block of results"})
	return tableAt, resultsAt
}

// codeWriter turns choices into code.
type codeWriter struct {
	*assembler
	*scenario
	starts []int // of each choice's code, from the previous pass
	at     int   // the choice in hand
}

func (s *scenario) write(choices []choice, tableAt, resultsAt uint64) *codeWriter {
	o := &codeWriter{scenario: s, starts: make([]int, len(choices)+1)}
	for range 2 { // The first pass finds where branches lead.
		o.assembler = newAssembler(s.family, s.lanes)
		o.prologue(tableAt, resultsAt)
		for i, g := range choices {
			o.at, o.starts[i] = i, len(o.code)
			choiceKinds[int(g.Kind)%len(choiceKinds)](o, g)
		}
		o.starts[len(choices)] = len(o.code)
		o.epilogue()
	}
	return o
}

func (o *codeWriter) prologue(tableAt, resultsAt uint64) {
	o.set(sTable, tableAt)
	o.set(sResults, resultsAt)
	drift := map[uint64]uint64{0: 8, 4: 4, 7: 5}[o.ragged]
	if !o.high {
		drift = -drift
	}
	o.emit(isa.SMulI32, isa.SOP2, sDrift<<16|o.groupX()<<8|literal|drift<<32)
	for r := uint64(0); r < sTable; r += 16 {
		o.emit(isa.SLoadDwordx16, isa.SMEM, r<<6|o.scalarAddress(sTable, scalarsAt+4*r))
	}
	o.vop2(isa.VAndB32, vLane, inlineZero+63, 0)
	o.vop2(isa.VLshlrevB32, vRecord, inlineZero+7, vLane)
	for r := uint64(0); r < vLane; r += 4 {
		if (r >= vAddresses || o.seed>>(8+r/4)&3 != 0) && r != vAddresses+4 { // Some stay undefined.
			o.global(isa.GlobalLoadDwordx4, r, sTable, vRecord, 4*r)
		}
	}
	for _, r := range []uint64{vAddresses, vAddresses + 2, vOffsets, vOffsets + 1} {
		o.vop2(isa.VAddNcU32, r, sDrift, r)
	}
	o.sop2(isa.SAddU32, sOffsets, sOffsets, sDrift)
	o.sop2(isa.SAddU32, sOffsets+1, sOffsets+1, sDrift)
	stride := []uint64{sStride, inlineZero + o.aligned(1), inlineZero + o.aligned(4), inlineZero + 8}[o.seed>>2%4]
	o.vop3(isa.VMulLoU32, vOffsets+2, vgpr+vLane, stride, 0)
	o.vop2(isa.VAddNcU32, vOffsets+2, sOffsets, vOffsets+2)
	o.vop1(isa.VMovB32, vOffsets+3, sOffsets+1)
	o.vop3(isa.VMadU64U32, vAddresses+4|sTarget<<8, vgpr+vOffsets+2, inlineZero+1, sPointers)
	o.vop2(isa.VLshrrevB32, vAddresses+6, inlineZero+2, vOffsets)
	o.vop3(isa.VMadI64I32, vAddresses+6|sTarget<<8, vgpr+vAddresses+6, inlineZero+4, sPointers+2)
}

// epilogue keeps the data alive, and puts it where a canary among it is found.
func (o *codeWriter) epilogue() {
	for r := uint64(0); r < 16; r += 4 {
		o.global(isa.GlobalStoreDwordx4, r, sResults, vRecord, 4*r)
		for i := range uint64(4) {
			o.vop1(isa.VMovB32, r+i, r+i)
		}
		o.global(isa.GlobalStoreDwordx4, r, sResults, vRecord, 64+4*r)
	}
	o.sopp(isa.SEndpgm, 0)
}

var choiceKinds = slices.Concat(
	slices.Repeat([]func(*codeWriter, choice){(*codeWriter).compute}, 26),
	slices.Repeat([]func(*codeWriter, choice){(*codeWriter).access}, 17),
	slices.Repeat([]func(*codeWriter, choice){
		(*codeWriter).moveAddress, (*codeWriter).index, (*codeWriter).condBranch,
	}, 4),
	slices.Repeat([]func(*codeWriter, choice){(*codeWriter).loop, (*codeWriter).anyInstruction}, 3),
	[]func(*codeWriter, choice){(*codeWriter).jump, (*codeWriter).jump, (*codeWriter).raw},
	[]func(*codeWriter, choice){(*codeWriter).accessImage, (*codeWriter).accessImage},
)

// dataFields are, for each format, the bits that leave its registers among the data, or make them constants.
var dataFields = map[isa.Format]uint64{
	isa.SOP1: 0x000f_008f, isa.SOP2: 0x000f_8f8f, isa.SOPC: 0x8f8f, isa.SOPK: 0x000f_ffff, isa.SOPP: 0,
	isa.VOP1: 0x001e_018f, isa.VOP2: 0x001e_1f8f, isa.VOPC: 0x1f8f,
	isa.VOP3: 0xfe3f_1f8f_0000_8f0f, isa.VOP3P: 0xfe3f_1f8f_0000_ff0f, isa.VOPD: 0x0f0e_1f8f_003e_1f8f,

	isa.SMEM: 0x0001_43c0, isa.DS: 0x0f0f_0f00_0003_0000,
	isa.Flat: 0x0f00_0f00_0001_6000, isa.Global: 0x0f00_0f00_0001_6000, isa.Scratch: 0x0f80_0f00_0001_6000,
	isa.MUBUF: 0x00e0_0f00_0001_7000, isa.MTBUF: 0x00e0_0f00_03f8_7000,
}

var (
	computeFormats = []isa.Format{
		isa.SOP1, isa.SOP2, isa.SOPC, isa.SOPK, isa.SOPP, isa.VOP1, isa.VOP2, isa.VOP2, isa.VOPC, isa.VOP3, isa.VOP3,
		isa.VOP3P, isa.VOPD,
	}
	accessFormats = []isa.Format{
		isa.SMEM, isa.DS, isa.DS, isa.Flat, isa.Global, isa.Global, isa.Scratch, isa.MUBUF, isa.MTBUF,
	}
	isTransfer = regexp.MustCompile(`load|store_|read|write`)
	endsTheRun = []isa.Op{
		isa.SEndpgm, isa.STrap, isa.VIllegal, isa.SSetpcB64, isa.SSwappcB64, isa.SCallB64,
		isa.SSubvectorLoopBegin, isa.SSubvectorLoopEnd,
	}
)

func (o *codeWriter) choose(g choice, formats []isa.Format) (isa.Format, template) {
	format := formats[int(g.Which)%len(formats)]
	if len(o.byFormat[format]) == 0 {
		format = formats[0]
	}
	return format, o.byFormat[format][int(g.Which)/len(formats)%len(o.byFormat[format])]
}

// emitValid emits an instruction with as many of the loose bits as leave it valid.
func (o *codeWriter) emitValid(t template, fixed, loose uint64, extra uint32) {
	for round := 1; !o.try(t, fixed|loose, extra) && loose != 0; round++ {
		loose &^= bits.RotateLeft64(0x0303_0303_0303_0303, 2*round) | loose&-loose
	}
}

func (o *codeWriter) compute(g choice) {
	format, t := o.choose(g, computeFormats)
	if slices.Contains(endsTheRun, t.op) {
		return
	}
	loose := g.Bits & dataFields[format]
	if format >= isa.VOP1 && format <= isa.VOPC && g.Role < 64 { // DPP, SDWA or a literal, in the next word
		source := []uint64{0xe9, 0xf9, 0xfa, literal}[g.Role%4]
		if o.try(t, loose&^0x1ff|source|g.Bits&0xffff_ff0f_0000_0000, 0) {
			return
		}
	}
	o.emitValid(t, 0, loose, uint32(g.Bits>>20))
}

func (o *codeWriter) access(g choice) {
	format, t := o.choose(g, accessFormats)
	for tries := g.Bits >> 62 * 2; tries > 0 && !isTransfer.MatchString(t.op.String()); tries-- { // Most are atomics.
		g.Which += 7 * uint16(len(accessFormats))
		format, t = o.choose(g, accessFormats)
	}
	which, other := uint64(g.Role%4), uint64(g.Role/4%4)
	offset := o.aligned(g.Bits & []uint64{0, 0, 8, 0x3f}[g.Role/16%4])
	pointer, vectorOffset := sPointers+2*min(other, uint64(2+g.Role/224)), (vOffsets+which)<<32
	var address uint64
	switch whole := (vAddresses+2*which)<<32 | o.null()<<48; {
	case format == isa.SMEM && strings.Contains(t.op.String(), "buffer"):
		address = o.scalarAddress(sDescriptors+4*other, o.size&^7-192+offset)
	case format == isa.SMEM:
		address = o.scalarAddress(pointer, o.size&^7-192+offset)
	case format == isa.DS:
		address = vectorOffset | offset
	case format == isa.Flat && !o.Family.HasWave32:
		address = whole&^(0x7f<<48) | offset
	case format == isa.Flat, format == isa.Global && g.Role >= 128 && which != 1:
		address = whole | offset
	case format == isa.Global:
		address = vectorOffset | pointer<<48 | offset
	case format == isa.Scratch:
		address = vectorOffset | []uint64{o.null(), sOffsets + 3}[other%2]<<48 | offset
	default:
		address = vectorOffset | (sDescriptors/4+other)<<48 | inlineZero<<56 | offset
	}
	if format == isa.SMEM {
		address = address&^(0x7f<<57) | sDrift<<57
	}
	o.emitValid(t, address, g.Bits&dataFields[format], 0)
}

// moveAddress moves an address. In a loop, that walks an access off the end of the range that it has cached.
func (o *codeWriter) moveAddress(g choice) {
	steps := []uint64{inlineZero + o.aligned(1), inlineZero + o.aligned(4), inlineZero + 16, minusOne + 7}
	step := steps[int(g.Which)%len(steps)]
	if r := uint64(g.Role % 4); g.Role < 64 {
		o.sop2(isa.SAddU32, sPointers+2*r, sPointers+2*r, step)
	} else {
		r = []uint64{vAddresses + 2*r, vOffsets + r}[g.Role/4%2]
		o.vop2(isa.VAddNcU32, r, step, r)
	}
}

// index gives M0 or EXEC a value, and reaches for a register or a lane.
func (o *codeWriter) index(g choice) {
	m0 := map[bool]uint64{false: 124, true: 125}[o.Family.HasWave32 && o.Family != isa.GFX1030] // from RDNA 3 on
	source := []uint64{g.Bits % 16, sCounter, inlineZero + g.Bits%8, minusOne}[g.Role%4]
	o.sop1(isa.SMovB32, []uint64{m0, m0, execLo, execLo + 1}[g.Role/4%4], source)
	ops := []templateName{
		{isa.VMovrelsB32, isa.VOP1}, {isa.VMovreldB32, isa.VOP1}, {isa.VSwaprelB32, isa.VOP1},
		{isa.SMovrelsB64, isa.SOP1}, {isa.SMovreldB32, isa.SOP1}, {isa.SSetGprIdxOn, isa.SOPC},
		{isa.SSetGprIdxOff, isa.SOPP}, {isa.VReadlaneB32, isa.VOP3}, {isa.VWritelaneB32, isa.VOP3},
		{isa.DsBpermuteB32, isa.DS}, {isa.DsPermuteB32, isa.DS},
	}
	name := ops[int(g.Which)%len(ops)]
	o.emitValid(o.named(name), 0, g.Bits>>4&dataFields[name.format], 0)
}

// distance is how many choices a branch goes. Few go back, since those seldom end.
func (g choice) distance() int {
	if g.Bits>>60 == 0 {
		return -int(g.Role % 8)
	}
	return 1 + int(g.Role%4)
}

// nearby returns where the code of a choice starts that is some way from the one in hand.
func (o *codeWriter) nearby(distance int) int {
	return o.starts[min(max(o.at+distance, 0), len(o.starts)-1)]
}

var branches = []isa.Op{
	isa.SCbranchScc0, isa.SCbranchScc1, isa.SCbranchVccz, isa.SCbranchVccnz, isa.SCbranchExecz, isa.SCbranchExecnz,
}

func (o *codeWriter) condBranch(g choice) {
	if o.branch(branches[int(g.Which)%len(branches)], o.nearby(g.distance())); g.Role >= 192 {
		o.barrier()
	}
}

// loop goes back three times out of four.
func (o *codeWriter) loop(g choice) {
	o.sop2(isa.SAddU32, sCounter, sCounter, inlineZero+1)
	o.sop2(isa.SAndB32, sTarget, sCounter, inlineZero+[]uint64{3, 3, 3, 31}[g.Which%4])
	o.branch(isa.SCbranchScc1, o.nearby(-int(g.Role%16)))
}

// jump goes or calls to an address that is known, unknown or data, or returns.
func (o *codeWriter) jump(g choice) {
	o.sop1(isa.SGetpcB64, sTarget, 0)
	distance := o.nearby(g.distance()) - len(o.code)
	o.emit(isa.SAddU32, isa.SOP2, sTarget<<16|sTarget<<8|literal|uint64(distance)<<32)
	o.sop2(isa.SAddU32, sTarget, sTarget, []uint64{inlineZero, sZero, sZero, sZero - g.Bits%4}[g.Role/16%4])
	switch g.Which % 8 {
	case 0:
		o.sop1(isa.SSetpcB64, 0, sReturn)
	case 1, 2, 3:
		o.sop1(isa.SSetpcB64, 0, sTarget)
	default:
		o.sop1(isa.SSwappcB64, sReturn, sTarget)
	}
}

// anyInstruction is any instruction, with any operands.
func (o *codeWriter) anyInstruction(g choice) {
	_, t := o.choose(g, slices.Concat(computeFormats, accessFormats))
	opcode := uint64(0xffffffff) << 16 &^ (uint64(g.Role) << 16) & 0xffffffff
	o.emitValid(t, 0, g.Bits&^opcode, uint32(g.Bits>>20))
}

func (o *codeWriter) raw(g choice) {
	o.code = binary.LittleEndian.AppendUint64(o.code, g.Bits)[:len(o.code)+4<<(g.Role%2)]
}

// trial is what came of one run.
type trial struct {
	result, escape error
	culprit        int // the choice that faulted, or -1
	executed       []isa.Op
}

// run has damage laid over the kernel's descriptor, and then over the sizes in its packet.
func (s *scenario) run(tb testing.TB, engine string, choices []choice, damage []byte) trial {
	tb.Helper()
	config := s.config
	config.Engine = engine
	c := newSandbox(tb, config, s.high)
	defer c.close()
	c.maxEffort = 48 << 20 // so that long inputs are cut into regions
	tableAt, resultsAt := s.setUpMemory(c)
	o := s.write(choices, tableAt, resultsAt)

	var header [image.DescriptorSize + 26]byte
	copy(header[:], descriptorFor(s.lanes, 32))
	d, sizes := s.grid, header[image.DescriptorSize:]
	for i, b := range damage[:min(len(damage), len(header))] {
		header[i] ^= b
	}
	for axis := range 3 {
		d.GroupSize[axis] ^= binary.LittleEndian.Uint16(sizes[2*axis:])
		d.GridSize[axis] ^= binary.LittleEndian.Uint32(sizes[6+4*axis:])
	}
	d.GroupSegmentSize ^= binary.LittleEndian.Uint32(sizes[18:])
	d.PrivateSegmentSize ^= binary.LittleEndian.Uint32(sizes[22:])

	size := uint64(image.DescriptorSize + len(o.code))
	loaded, base := c.give(mem.Region{Size: size, Label: "code", ReadOnly: true})
	copy(loaded[copy(loaded, header[:image.DescriptorSize]):], o.code)
	c.keep("the code", loaded)
	c.LoadCode(base, size)
	d.Descriptor, d.Kernarg, d.Packet, d.Queue = base, tableAt, resultsAt, resultsAt

	t := trial{culprit: -1}
	t.result, t.escape = c.run(&d)
	if fault, ok := errors.AsType[*device.Fault](t.result); ok {
		after, _ := slices.BinarySearch(o.starts, int(fault.PC-base-image.DescriptorSize)+1)
		if after <= len(choices) {
			t.culprit = after - 1
		}
	}
	t.executed = c.Executed()
	return t
}

// check runs choices on every engine. One that faults hides those after it, so it is dropped and the rest run again.
func (s *scenario) check(tb testing.TB, engines []string, choices []choice, damage []byte) (last trial) {
	tb.Helper()
	choices = slices.Repeat(choices, s.repeats)
	choices = choices[:min(len(choices), maxChoices)]
	for range 3 {
		for _, engine := range engines {
			if last = s.run(tb, engine, choices, damage); errors.Is(last.escape, errCanaryRead) {
				last = s.run(tb, engine, choices, damage) // with another canary, in case it was computed by chance
			}
			if last.escape != nil || last.result != nil && strings.Contains(last.result.Error(), "internal error") {
				tb.Fatalf("%s on %s: %v; it ended with: %v", s.family.Name, engine, last.escape, last.result)
			}
		}
		if last.culprit < 0 {
			break
		}
		choices = slices.Delete(choices, last.culprit, last.culprit+1)
	}
	return last
}

func decodeChoices(data []byte) []choice {
	choices := make([]choice, min(len(data)/choiceSize, maxChoices))
	_, _ = binary.Decode(data, binary.LittleEndian, choices) // There is enough.
	return choices
}

func randomChoices(seed uint64, count int) []byte {
	data := make([]byte, count*choiceSize)
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	_, _ = rand.NewChaCha8(key).Read(data)
	return data
}

// FuzzDispatch runs arbitrary code, under an arbitrary descriptor and packet, in a sandbox on every engine.
func FuzzDispatch(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(seed, randomChoices(seed, 8<<(seed/2)), []byte{})
	}
	for seed := range uint64(len(families)) { // nothing but the last kind, which is for images
		choices := randomChoices(seed, 4)
		for at := 0; at < len(choices); at += choiceSize {
			choices[at] = byte(len(choiceKinds) - 1)
		}
		f.Add(seed, choices, []byte{})
	}
	f.Add(uint64(8), randomChoices(8, 16), append(make([]byte, 44), randomChoices(9, 2)[:16]...))
	f.Add(uint64(9), randomChoices(9, 16), append(make([]byte, image.DescriptorSize), 3, 0, 2, 0, 0, 0, 0, 0, 0, 0xff))
	f.Fuzz(func(t *testing.T, seed uint64, choices, damage []byte) {
		newScenario(seed).check(t, Engines(), decodeChoices(choices), damage)
	})
}

// TestRandomCodeStaysInItsSandbox also holds the choices to their purpose: many of them must be executed, and some runs
// must reach the end of memory.
func TestRandomCodeStaysInItsSandbox(t *testing.T) {
	const count = 40
	runs, executed, endings := max(seedCount()/20, 12), 0, map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+runs; seed++ {
		s, choices := newScenario(seed), decodeChoices(randomChoices(seed, count))
		switch result := s.check(t, Engines(), choices, nil).result; {
		case result == nil:
			endings["finished"]++
		case errors.Is(result, context.Canceled):
			endings["cancelled"]++
		default:
			endings["faulted"]++
		}
		s.config.Tally = true
		fixed := s.run(t, "interp", nil, nil).executed
		executed += len(s.check(t, []string{"interp"}, choices, nil).executed) - len(fixed)
	}
	mean := executed / int(runs)
	t.Logf("%d different operations from %d choices; runs %v", mean, count, endings)
	if mean < count/3 || endings["faulted"] == 0 {
		t.Errorf("%d different operations from %d choices; runs %v", mean, count, endings)
	}
}
