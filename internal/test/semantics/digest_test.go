package semantics

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/test/must"
)

// The models accept any NaN, and an error in the last place of an approximation. Two hosts must not differ even there.
var digests = flag.String("digests", "", "run only the interpreter, and add a digest of each case's results to `file`")

func engines() []string {
	if *digests != "" {
		return []string{"interp"}
	}
	return shortened(cpu.Engines())
}

// writeDigest follows a run, whose records are in memory.
func (c *trial) writeDigest(t *testing.T, memory []byte) {
	t.Helper()
	if *digests == "" {
		return
	}
	sum := sha256.New()
	for _, r := range mem.At[[directedItems]record](mem.AddressOf(memory)) {
		fmt.Fprint(sum, r.Results)
	}
	file := must.Get(os.OpenFile(*digests, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666))
	defer file.Close()
	name, _, _ := strings.Cut(t.Name(), "#") // Tests of one name are numbered as they happen to start.
	must.Get(fmt.Fprintf(file, "%s %q %.8x\n", name, c.assembly, sum.Sum(nil)))
}
