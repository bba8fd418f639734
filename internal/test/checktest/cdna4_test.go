package checktest

import (
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/gen/kernelc"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

func TestChecksOfCDNA4sSharedMemory(t *testing.T) {
	bundle := must.Get(kernelc.Compile(t.Context(), "testdata/cdna4.cu", testrig.Options(t, "gfx950")))
	for _, c := range []struct {
		name, kernel    string
		faulty          int32
		kind, details   string
		element, result int32
	}{
		{"direct load", "loadDirectly", 0, "", "", 3, 4*67 + 3},
		{"direct load without a barrier", "loadDirectly", 1, "shared-race", `offset 16[23]\d\d\d of shared`, 0, 0},
		{"transposed tile with padding", "transposeTile", 0, "", "", 9, 9 + 25 + 41 + 57},
		{"transposed tile without a barrier", "transposeTile", 1, "shared-race", `load of 8 bytes`, 0, 0},
	} {
		for _, engine := range cpu.Engines() {
			t.Run(c.name+","+engine, func(t *testing.T) {
				r := newRaceRig(t, "soft:gfx950", engine, map[int32]string{0: "all", 1: c.kind}[c.faulty], bundle)
				r.RunKernel(c.kernel, doorbell.Cover(128, 128), r.data, r.out, c.faulty)
				r.expect(c.kind, c.details)
				got := make([]int32, 2*raceItems)
				if must.OK(t, r.out.Read(t.Context(), r.first, got)); c.faulty == 0 && got[c.element] != c.result {
					t.Errorf("element %d is %d, want %d", c.element, got[c.element], c.result)
				}
			})
		}
	}
}
