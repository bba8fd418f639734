//go:build linux && amd64

package rocmtest

import (
	"strings"
	"syscall"
	"testing"
)

func onEachRuntime(t *testing.T, test func(*testing.T, hipRuntime)) {
	t.Helper()
	t.Parallel()
	for version, runtime := range toolchainOf(t, *target).runtimes {
		t.Run(version, func(t *testing.T) { test(t, runtime) })
	}
}

func TestHIP(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		program hipProgram
		gpus    int
	}{
		"trivial":  {program: hipProgram{name: "trivial"}},
		"streams":  {program: hipProgram{name: "streams"}},
		"memory":   {program: hipProgram{name: "memory"}},
		"textures": {program: hipProgram{name: "textures"}},
		"peers":    {program: hipProgram{name: "peers"}, gpus: 2},
		"kernels":  {program: hipProgram{name: "kernels"}},
		"wave64":   {program: hipProgram{name: "kernels", wave64: true}},
		"debug":    {program: hipProgram{name: "math", flags: []string{"-O0"}}},
		"math":     {program: hipProgram{name: "math"}},
	} {
		t.Run(name, func(t *testing.T) {
			if test.program.wave64 && toolchainOf(t, *target).waveSize == 64 {
				t.Skip("this processor has no other waves")
			}
			onEachRuntime(t, func(t *testing.T, runtime hipRuntime) {
				job{program: test.program.build(t, runtime), gpus: test.gpus}.pass(t)
			})
		})
	}
}

// Debian builds these libraries against its own HIP.
func TestLibraries(t *testing.T) {
	if toolchainOf(t, *target).clang22 {
		t.Skip("Debian's libraries have no code for " + *target)
	}
	t.Parallel()
	for _, program := range []hipProgram{
		{name: "rocprim", header: "rocprim/rocprim.hpp"},
		{name: "rocrand", header: "rocrand/rocrand.h", library: "librocrand.so"},
		{name: "rocsparse", header: "rocsparse/rocsparse.h", library: "librocsparse.so"},
	} {
		t.Run(program.name, func(t *testing.T) {
			t.Parallel()
			job{program: program.build(t, hip5)}.pass(t)
		})
	}
}

func TestFaultEndsProgramWithReport(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, runtime hipRuntime) {
		program := hipProgram{name: "faults"}.build(t, runtime)
		for _, name := range []string{"outOfBounds", "useAfterFree", "nullPointer", "pageableMemory", "failedAssertion"} {
			t.Run(name, func(t *testing.T) {
				o := job{program: program, args: []string{name}}.run(t)
				if !aborted(o) {
					t.Errorf("want SIGABRT")
				}
				if !strings.Contains(o.stderr, reportPrefix) || !strings.Contains(o.stdout, "expect ") {
					t.Errorf("want a report, and what to expect of it")
				}
				for line := range strings.Lines(o.stdout) {
					want, ok := strings.CutPrefix(strings.TrimSpace(line), "expect ")
					if ok && !strings.Contains(o.stderr, want) {
						t.Errorf("the report does not mention %q", want)
					}
				}
				t.Log(o)
			})
		}
	})
}

func aborted(o outcome) bool {
	return o.state.Sys().(syscall.WaitStatus).Signal() == syscall.SIGABRT
}

// BenchmarkTrivialProgram times a whole process, from doorbell exec to its exit.
func BenchmarkTrivialProgram(b *testing.B) {
	for version, runtime := range toolchainOf(b, *target).runtimes {
		b.Run(version, func(b *testing.B) {
			trivial := job{program: hipProgram{name: "trivial"}.build(b, runtime)}
			trivial.pass(b)
			for b.Loop() {
				trivial.pass(b)
			}
		})
	}
}
