package semantics

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/gpu/isa"
	"github.com/doorbell/doorbell/internal/image"
)

// checkDisassembly holds the decoder to llvm-objdump on every instruction of a code object.
func checkDisassembly(t *testing.T, path string) {
	t.Helper()
	module, err := image.Parse(readFile(t, path))
	if err != nil {
		t.Fatal(err)
	}
	decoder, feature := isa.Decoder{Family: isa.FamilyOf(target)}, "--mattr=+wavefrontsize32"
	if len(module.Kernels) > 0 && module.Kernels[0].Descriptor.WaveSize() == 64 {
		decoder.Wave64, feature = true, "--mattr=+wavefrontsize64"
	}
	seen := map[string]bool{}
	for line := range strings.Lines(string(tool(t, nil, "llvm-objdump-22", "--disassemble", feature, path))) {
		// An instruction is followed by "// ADDRESS: WORD WORD", and a branch then by its target.
		want, comment, found := strings.Cut(line, "//")
		if want = strings.TrimSpace(want); !found || seen[want] {
			continue
		}
		seen[want] = true
		var code []byte
		for _, field := range strings.Fields(comment)[1:] {
			if word, err := strconv.ParseUint(field, 16, 32); err == nil {
				code = binary.LittleEndian.AppendUint32(code, uint32(word))
			}
		}
		var in isa.Inst
		if err := decoder.Decode(&in, code); err != nil || in.String() != want || int(in.Size) != len(code) {
			t.Errorf("% x: error %v, %d bytes\n got %s\nwant %s", code, err, in.Size, &in, want)
		}
	}
	if len(seen) == 0 {
		t.Errorf("%s: no instructions were compared", path)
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
		entries, _, err := image.Entries(readFile(t, path))
		for _, entry := range entries {
			if entry.Format != image.CodeObject || entry.Target.Processor != target {
				continue
			}
			objects++
			t.Run(filepath.Base(path), func(t *testing.T) {
				object := filepath.Join(t.TempDir(), "object.co")
				if err := os.WriteFile(object, entry.Data, 0o600); err != nil {
					t.Fatal(err)
				}
				checkDisassembly(t, object)
			})
		}
		return err
	})
	if err != nil || objects == 0 {
		t.Errorf("found %d code objects; error %v", objects, err)
	}
}
