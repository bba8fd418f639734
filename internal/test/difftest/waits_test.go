package difftest

import (
	"errors"
	"flag"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/emu/waits/waitstest"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
)

var waitKernels = flag.Uint64("wait-kernels", 2, "how many kernels TestGeneratedKernelsMissNoWait compiles")

// The check for missing waits must ask for no more than the compiler does, on any target and at any level.
func TestGeneratedKernelsMissNoWait(t *testing.T) {
	tester := newTester(t, Config{})
	var result waitstest.Result
	for first := uint64(0); first < *waitKernels; first += batchSize {
		var source strings.Builder
		for seed := first; seed < min(first+batchSize, *waitKernels); seed++ {
			source.WriteString(generate(seed).source(kernelName(seed)) + "\n")
		}
		for _, processor := range target.Representatives() {
			for _, b := range buildsFor(first/batchSize, processor, Levels) {
				object, err := tester.compiler.codeObject(t.Context(), preamble+source.String(), b)
				if _, crashed := errors.AsType[*compileError](err); crashed {
					continue
				}
				must.OK(t, err)
				must.OK(t, result.Add(must.Get(image.Parse(object))))
			}
		}
	}
	if t.Log(result); result.Functions == 0 || len(result.Suspects) > 0 {
		t.Error(strings.Join(result.Suspects, "\n"))
	}
}
