package semantics

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/lift"
	emutarget "github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// LLVM prints the C of a 16-bit WMMA as a double, and objects to the constant scales that AMD's manual allows.
var matrixQuirks = strings.NewReplacer("0.15915494309189532", "0.15915494", "/*Invalid immediate*/", "")

// checkDisassembly compares the decoder with llvm-objdump on every instruction of a code object.
func checkDisassembly(tb testing.TB, object []byte) {
	tb.Helper()
	module := must.Get(image.Parse(object))
	decoder, feature := isa.Decoder{Family: emutarget.Running(module.Target).Family}, "--mattr=+wavefrontsize32"
	if len(module.Kernels) > 0 && module.Kernels[0].Descriptor.WaveSize() == 64 {
		decoder.Wave64, feature = true, "--mattr=+wavefrontsize64"
	}
	seen := map[string]bool{}
	for want, code := range testenv.Disassemble(tb, object, feature) {
		if seen[want] || strings.HasPrefix(want, ".long") { // Cases write as words what LLVM has no syntax for.
			continue
		}
		seen[want] = true
		var in isa.Inst
		err := decoder.Decode(&in, code)
		got := in.String()
		if !lift.Supports(in.Op) || in.Op == isa.SVersion || in.Op == isa.SAtcProbe || in.Op == isa.SAtcProbeBuffer {
			got, want = mnemonic.FindString(got), mnemonic.FindString(want) // their operands do not matter
		}
		if in.Format == isa.MIMG { // LLVM doubles a space before some scattered addresses.
			want = strings.Replace(want, "  ", " ", 1)
		}
		if in.IsMatrix() && in.Src[2].Type != isa.F64 {
			want = matrixQuirks.Replace(want)
		}
		if decoder.Family == isa.GFX1200 { // There LLVM shows no halves of registers, and misplaces a bar.
			want = strings.NewReplacer(", vcc_lo|", "|, vcc_lo", ", vcc|", "|, vcc").Replace(want)
			if in.OpSel != 0 && in.Format != isa.VOP3P {
				got, want = mnemonic.FindString(got), mnemonic.FindString(want)
			}
		}
		if err != nil || got != want || int(in.Size) != len(code) {
			tb.Errorf("% x: error %v, %d bytes\n got %s\nwant %s", code, err, in.Size, got, want)
		}
	}
	if len(seen) == 0 {
		tb.Error("no instructions were compared")
	}
}

func TestCommittedImagesDisassembleAsInLLVM(t *testing.T) {
	t.Parallel()
	const root = "../../.."
	objects := 0
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if extension := filepath.Ext(path); err != nil || extension != ".co" && extension != ".bundle" {
			return err
		}
		entries, _, err := image.Entries(must.ReadFile(t, path))
		for _, entry := range entries {
			if entry.Format != image.CodeObject || emutarget.Running(entry.Target) == nil {
				continue
			}
			objects++
			t.Run(filepath.Base(path)+"-"+entry.Target.Processor, func(t *testing.T) { checkDisassembly(t, entry.Data) })
		}
		return err
	})
	if err != nil || objects == 0 {
		t.Errorf("found %d code objects; error %v", objects, err)
	}
}
