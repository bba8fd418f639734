//go:build linux && amd64

package rocmtest

import (
	"encoding/binary"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/isa"
	emutarget "github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

var library = flag.String("library", debianLibs+"/librocrand.so", "what TestLibraryDecodesAsInLLVM reads")

func TestLibraryDecodesAsInLLVM(t *testing.T) {
	if toolchainOf(t, *target).clang22 {
		t.Skip("Debian's libraries have no code for " + *target)
	}
	t.Parallel()
	file, err := os.Open(need(t, *library))
	must.OK(t, err)
	defer file.Close()
	info, err := file.Stat()
	must.OK(t, err)

	decoder := emutarget.Lookup(processorOf(*target)).Decoder(toolchainOf(t, *target).waveSize)
	seen, wrong := map[string]bool{}, map[isa.Op]bool{}
	for part := range image.Scan(file, info.Size()) {
		if part.Target.Processor != processorOf(*target) {
			continue
		}
		entry, err := part.Read()
		must.OK(t, err)
		for line := range strings.Lines(disassemble(t, entry.Data)) {
			want, code := parseInstruction(line)
			if len(code) == 0 || seen[string(code)] {
				continue
			}
			seen[string(code)] = true
			var in isa.Inst
			err := decoder.Decode(&in, code)
			if (err != nil || in.String() != want || int(in.Size) != len(code)) && !wrong[in.Op] {
				wrong[in.Op] = true
				t.Errorf("% x: error %v, %d bytes\n got %s\nwant %s", code, err, in.Size, &in, want)
			}
		}
	}
	if t.Logf("%d distinct instructions", len(seen)); len(seen) == 0 {
		t.Errorf("%s has no code for %s", *library, *target)
	}
}

func disassemble(t *testing.T, codeObject []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "code")
	must.OK(t, os.WriteFile(path, codeObject, 0o600))
	defer os.Remove(path)
	return string(testenv.Run(t, "", "llvm-objdump-22", "--disassemble", path))
}

// parseInstruction reads "TEXT // ADDRESS: WORD WORD", which for a branch ends in its target. Other lines have no code.
func parseInstruction(line string) (text string, code []byte) {
	text, comment, _ := strings.Cut(line, "//")
	_, words, _ := strings.Cut(comment, ":")
	for field := range strings.FieldsSeq(words) {
		if word, err := strconv.ParseUint(field, 16, 32); err == nil {
			code = binary.LittleEndian.AppendUint32(code, uint32(word))
		}
	}
	return strings.TrimSpace(text), code
}
