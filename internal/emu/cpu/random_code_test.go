package cpu

import (
	"encoding/binary"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/cpu/interp"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/lift"
	"github.com/doorbell/doorbell/internal/emu/opt"
	"github.com/doorbell/doorbell/internal/emu/regfile"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/test/must"
)

// Random words become arithmetic instructions on few registers once these bits are set, and those cleared.
var randomFormats = []struct{ set, clear uint64 }{
	{0x8000_0000, 0x4070_7070},                     // SOP2, SOPK
	{0xbe80_0000, 0x4170_8070},                     // SOP1
	{0xbf00_0000, 0x40e0_7070},                     // SOPC
	{0, 0x81e1_e070},                               // VOP2
	{0xf9, 0xf8f8_c0f0_81e1_e106},                  // with SDWA
	{0xfa, 0xf0_81e1_e105},                         // with DPP
	{0x7e00_0000, 0x81e1_0070},                     // VOP1
	{0x7c00_0000, 0x8201_e070},                     // VOPC
	{0xd400_0000, 0x1c0_e070_2800_00f0},            // VOP3
	{0xd400_0000, 0xf9c0_e070_2800_fff0},           // with no modifiers
	{0xcc00_0000, 0x1c0_e070_3300_00f0 | 0xc0<<16}, // VOP3P
	{0xd000_0000, 0x1c0_e070_2c00_00f0},            // CDNA's VOP3
	{0xd380_0000, 0x1c0_e070_2c00_00f0},            // and VOP3P
	{0xc800_0000, 0xf0f1_e070_3401_e070},           // VOPD
}

var (
	leavesTheSequence = regexp.MustCompile(`pc_b64|call|branch|subvector|[gs]etreg|waitcnt|illegal|sendmsg|barrier`)
	makesFloats       = regexp.MustCompile(`_b?f(16|32|64)`)
)

// A sequence ends in a jump to what this pair holds, which makes it write its registers back.
const jumpRegister isa.Reg = 100

type instruction struct {
	isa.Inst
	code []byte
}

func randomInstruction(rng *rand.Rand, family *isa.Family, lanes int) instruction {
	decoder := isa.Decoder{Family: family, Wave64: lanes == 64}
	for format, tries := randomFormats[0], 0; ; tries++ {
		if tries%100 == 0 { // The family may lack the format.
			format = pick(rng, randomFormats...)
		}
		code := binary.LittleEndian.AppendUint64(nil, rng.Uint64()&^format.clear|format.set)
		code = binary.LittleEndian.AppendUint32(code, edgeWord(rng))
		var in isa.Inst
		if decoder.Decode(&in, code) != nil || in.Format == isa.SOPP || in.Format > isa.VOPD || !lift.CanExecute(&in) {
			continue
		}
		cutsNaNs := makesFloats.MatchString(in.Op.String()) && in.Dst.Sel != isa.Dword
		setsTarget := in.Dst.Reg&^1 == jumpRegister || in.SDst.Reg&^1 == jumpRegister
		if !cutsNaNs && !setsTarget && !leavesTheSequence.MatchString(in.Op.String()) {
			return instruction{in, code[:in.Size]}
		}
	}
}

// runSequence returns the registers that some instructions leave, starting from seeded ones.
func runSequence(
	t *testing.T, engine wave.Engine, optimize bool, seed uint64, family *isa.Family, lanes int, all []instruction,
) *wave.Registers {
	t.Helper()
	const vectors = 24
	rng := rand.New(rand.NewPCG(seed, 3))
	w := &wave.Wave{Registers: new(wave.Registers)}
	for i := range regfile.Condition {
		w.Registers.Scalar[i] = edgeWord(rng)
	}
	w.Registers.Scalar[lift.ExecLo] |= pick(rng, 0, rng.Uint32(), ^uint32(0))
	for i := range vectors * lanes {
		w.Registers.Vector[i/lanes][i%lanes] = edgeWord(rng)
	}
	a := newAssembler(family, lanes)
	for _, in := range all {
		a.code = append(a.code, in.code...)
	}
	a.sop1(isa.SSetpcB64, 0, uint64(jumpRegister))
	b := regfile.NewBuilder(lanes, false)
	source := lift.Program{Architecture: target.OfFamily(family).Architecture, Code: a.code, Vectors: vectors}
	lift.Region(b, source, lift.Entry{Mode: pick[uint32](rng, 0x3f0, 0x3f0, 0x3c0, 0x300, rng.Uint32N(0x400))})
	f := b.Finish()
	if optimize {
		opt.Optimize(f, opt.Options{Verify: true})
	} else {
		opt.Expand(f)
	}
	program, err := engine.Compile(f, nil)
	must.OK(t, err)
	defer program.Release()
	g := wave.NewGroup(0)
	g.Waves, g.Lanes, g.Budget = []*wave.Wave{w}, lanes, 1<<30
	executor := engine.NewExecutor(g)
	executor.Enter(w, program)
	g.Start()
	if stop, err := executor.Run(); stop != wave.Jumped || err != nil {
		t.Fatalf("seed %d: stopped with %v, %v", seed, stop, err)
	}
	return w.Registers
}

// differOnlyInNaNs reports whether each word that differs is, or belongs to, a NaN of some precision on both sides.
func differOnlyInNaNs(got, want *wave.Registers) bool {
	for r := range len(want.Vector) - 1 {
		for lane, x := range &got.Vector[r] {
			y := want.Vector[r][lane]
			both := func(x, y, ones uint32) bool { return x&ones == ones && y&ones == ones }
			half := func(shift int) bool { return (x^y)>>shift&0xffff == 0 || both(x>>shift, y>>shift, 0x7e00) }
			double := both(x, y, 0x7ff80000) || both(got.Vector[r+1][lane], want.Vector[r+1][lane], 0x7ff80000)
			if !both(x, y, 0x7fc00000) && !double && (!half(0) || !half(16)) {
				return false
			}
		}
	}
	return got.Scalar == want.Scalar
}

// TestEnginesAgreeOnRandomInstructions is TestEnginesAgreeOnRandomPrograms for the IR that machine code lifts to.
func TestEnginesAgreeOnRandomInstructions(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+seedCount(); seed++ {
		rng := rand.New(rand.NewPCG(seed, 4))
		family, lanes, sequence := pick(rng, families...), pick(rng, 32, 64), make([]instruction, 24)
		if !family.HasWave32 {
			lanes = 64
		}
		for i := range sequence {
			sequence[i] = randomInstruction(rng, family, lanes)
		}
		for _, name := range Engines() {
			_, engine, _ := chooseEngine(name)
			run := func(all []instruction) (got, want *wave.Registers) {
				return runSequence(t, engine, true, seed, family, lanes, all),
					runSequence(t, interp.Engine{}, false, seed, family, lanes, all)
			}
			// Engines may choose different NaNs, and what follows may depend on that. Such an instruction is dropped.
			for all := slices.Clone(sequence); ; {
				if got, want := run(all); *got == *want {
					break
				}
				n := 0
				got, want := run(nil)
				for ; *got == *want; got, want = run(all[:n]) {
					n++
				}
				culprit := n - 1 // One more instruction can change the code of those before it.
				for culprit >= 0 && !makesFloats.MatchString(all[culprit].String()) {
					culprit--
				}
				if culprit < 0 || !differOnlyInNaNs(got, want) {
					t.Fatalf("seed %d, %s: the registers differ after instruction %d, %v", seed, name, n, &all[n-1].Inst)
				}
				all = slices.Delete(all, culprit, culprit+1)
			}
		}
	}
}
