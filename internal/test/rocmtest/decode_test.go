//go:build linux && amd64

package rocmtest

import (
	"flag"
	"iter"
	"os"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/isa"
	emutarget "github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

var library = flag.String("library", debianLibs+"/librocrand.so", "what TestLibraryDecodesAsInLLVM reads")

// libraryCode yields the code objects of the library that are for the target.
func libraryCode(t *testing.T) iter.Seq[image.Entry] {
	t.Helper()
	if toolchainOf(t, *target).clang22 {
		t.Skip("Debian's libraries have no code for " + *target)
	}
	file := must.Get(os.Open(testenv.Installed(t, *library)))
	t.Cleanup(func() { file.Close() })
	return func(yield func(image.Entry) bool) {
		for part := range image.Scan(file, must.Get(file.Stat()).Size()) {
			if part.Target.Processor == processorOf(*target) && !yield(must.Get(part.Read())) {
				return
			}
		}
	}
}

func TestLibraryDecodesAsInLLVM(t *testing.T) {
	t.Parallel()
	decoder := emutarget.Lookup(processorOf(*target)).Decoder(toolchainOf(t, *target).waveSize)
	seen, wrong := map[string]bool{}, map[isa.Op]bool{}
	for entry := range libraryCode(t) {
		for want, code := range testenv.Disassemble(t, entry.Data) {
			if seen[string(code)] {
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
