package image_test

import (
	"flag"
	"os"
	"testing"

	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/image/symbol"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

var library = flag.String("library", "/usr/lib/x86_64-linux-gnu/librocrand.so.1", "what TestLibraryLoads loads")

// The limits must leave room for real code.
func TestLibraryLoads(t *testing.T) {
	file := must.Get(os.Open(testenv.Installed(t, *library)))
	defer file.Close()
	device, kernels := testrig.Open(t, "soft:gfx1030"), 0
	for part := range image.Scan(file, must.Get(file.Stat()).Size()) {
		if part.Target != gfx1030 {
			continue
		}
		program := must.Get(device.Load(t.Context(), must.Get(part.Read()).Data))
		for _, name := range program.Kernels() {
			kernels++
			if k, err := program.Kernel(symbol.Readable(name)); err != nil || k.Info().Name != name {
				t.Errorf("%s is not found by its name in C++: %v", name, err)
			}
		}
		program.Close()
	}
	if t.Logf("%d kernels", kernels); kernels == 0 {
		t.Error("there is nothing for gfx1030")
	}
}
