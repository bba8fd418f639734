//go:build linux && amd64

package rocmtest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

const (
	debianLibs = "/usr/lib/x86_64-linux-gnu"
	llvm22     = "/usr/lib/llvm-22"
)

var cxxFlags = []string{"-std=c++17", "-O2"}

// A hipRuntime gives the flags that link a program against one release of libamdhip64.
type hipRuntime func(testing.TB) []string

func hip5(tb testing.TB) []string {
	tb.Helper()
	return []string{testenv.Installed(tb, debianLibs+"/libamdhip64.so")}
}

func hip6(tb testing.TB) []string {
	tb.Helper()
	library := testenv.Installed(tb, testenv.CachePath(tb, "hip-6.3/lib/libamdhip64.so"))
	// It needs the libstdc++ beside it, which is newer than the one that the linker sees.
	return []string{library, "-Wl,-rpath," + filepath.Dir(library), "-Wl,--allow-shlib-undefined"}
}

func hip7(tb testing.TB) []string {
	tb.Helper()
	libraries := testenv.ROCm7(tb, debianLibs)
	// It needs the C library beside it, and so that one's dynamic linker. Old tags make the path hold for what HIP loads.
	return []string{
		libraries + "/libamdhip64.so.7", "-Wl,--dynamic-linker," + libraries + "/ld-linux-x86-64.so.2",
		"-Wl,--disable-new-dtags,-rpath," + libraries, "-Wl,--allow-shlib-undefined",
	}
}

// A hipToolchain is how HIP programs are built for a processor.
type hipToolchain struct {
	waveSize int // by default
	runtimes map[string]hipRuntime
	clang22  bool // in place of hipcc, which is clang 15
}

var (
	allRuntimes = map[string]hipRuntime{"5.2": hip5, "6.3": hip6, "7.2": hip7}
	newRuntimes = map[string]hipRuntime{"6.3": hip6, "7.2": hip7}

	// Debian's ROCm is older than all but the first two, and HIP 6.3 is older than gfx950.
	hipToolchains = map[string]hipToolchain{
		"gfx1030": {waveSize: 32, runtimes: allRuntimes},
		"gfx90a":  {waveSize: 64, runtimes: allRuntimes},
		"gfx942":  {waveSize: 64, runtimes: newRuntimes, clang22: true},
		"gfx950":  {waveSize: 64, runtimes: map[string]hipRuntime{"7.2": hip7}, clang22: true},
		"gfx1100": {waveSize: 32, runtimes: newRuntimes, clang22: true},
		"gfx1101": {waveSize: 32, runtimes: newRuntimes, clang22: true},
		"gfx1102": {waveSize: 32, runtimes: newRuntimes, clang22: true},
		"gfx1151": {waveSize: 32, runtimes: newRuntimes, clang22: true},
		"gfx1200": {waveSize: 32, runtimes: newRuntimes, clang22: true},
		"gfx1201": {waveSize: 32, runtimes: newRuntimes, clang22: true},
	}
)

func processorOf(target string) string {
	processor, _, _ := strings.Cut(target, ":")
	return processor
}

func toolchainOf(tb testing.TB, target string) hipToolchain {
	tb.Helper()
	toolchain, ok := hipToolchains[processorOf(target)]
	if !ok {
		tb.Fatalf("there is no toolchain for %s", target)
	}
	return toolchain
}

// deviceLibraries returns the flag that gives clang the math library for any target.
func deviceLibraries(tb testing.TB) string {
	tb.Helper()
	return "--rocm-device-lib-path=" + testenv.Installed(tb, testenv.CachePath(tb, "device-libs-6.4/lib/amdgcn/bitcode"))
}

// clang22Flags make it compile HIP with Debian's headers.
func clang22Flags(tb testing.TB, waveSize int) []string {
	tb.Helper()
	testenv.Installed(tb, "/usr/include/hip/hip_runtime.h")
	return []string{
		"--rocm-path=/usr", deviceLibraries(tb), "-D__AMDGCN_WAVEFRONT_SIZE=" + strconv.Itoa(waveSize),
		"-include", "testdata/clang22.h",
	}
}

// A hipProgram is testdata/NAME.hip, with what it takes to build.
type hipProgram struct {
	name    string
	flags   []string // for the compiler
	wave64  bool     // even if that is not the default
	header  string   // beyond HIP's own, under /usr/include
	library string   // beyond HIP's own
}

func (p hipProgram) build(tb testing.TB, runtime hipRuntime) string {
	tb.Helper()
	libraries := runtime(tb)
	if p.library != "" {
		libraries = append(libraries, testenv.Installed(tb, filepath.Join(debianLibs, p.library)))
	}
	testenv.Installed(tb, filepath.Join("/usr/include", p.header))
	return compile(tb, testenv.Tool(tb, "g++"), p.compile(tb), libraries...)
}

func (p hipProgram) compile(tb testing.TB) string {
	tb.Helper()
	toolchain := toolchainOf(tb, *target)
	compiler, flags := "hipcc", slices.Concat(cxxFlags, p.flags, []string{"-c", "--offload-arch=" + *target})
	if p.wave64 {
		// HIP's header refuses such waves where it sees gfx1030's macro, though the hardware has them.
		toolchain.waveSize, flags = 64, append(flags, "-mwavefrontsize64", "-U__gfx1030__", "-DWAVE_SIZE=64")
	}
	if toolchain.clang22 {
		compiler, flags = "clang++-22", append(flags, clang22Flags(tb, toolchain.waveSize)...)
	}
	return compile(tb, testenv.Tool(tb, compiler), "testdata/"+p.name+".hip", flags...)
}

// compiling holds a *sync.Mutex for each output, so that parallel tests share one compilation.
var compiling sync.Map

// compile runs a compiler on one input, unless the cache has the result, and returns the path of that result.
func compile(tb testing.TB, compiler, input string, flags ...string) string {
	tb.Helper()
	output := testenv.CachePath(tb, fmt.Sprintf("build/%s-%x", filepath.Base(input), cacheKey(tb, compiler, input, flags)))
	if slices.Contains(flags, "-c") {
		output += ".o"
	}
	mu, _ := compiling.LoadOrStore(output, new(sync.Mutex))
	mu.(*sync.Mutex).Lock()
	defer mu.(*sync.Mutex).Unlock()
	if _, err := os.Stat(output); err == nil {
		return output
	}

	must.OK(tb, os.MkdirAll(filepath.Dir(output), 0o777))
	partial := fmt.Sprintf("%s.%d", output, os.Getpid())
	testenv.Run(tb, "", compiler, slices.Concat([]string{input, "-o", partial}, flags)...)
	must.OK(tb, os.Rename(partial, output))
	return output
}

func cacheKey(tb testing.TB, compiler, input string, flags []string) []byte {
	tb.Helper()
	installed := must.Get(os.Stat(compiler))
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %d %q", compiler, installed.ModTime().Unix(), flags)
	headers := must.Get(filepath.Glob("testdata/*.h"))
	for _, name := range append(headers, input, "../checktest/testdata/races.cu") {
		fmt.Fprintf(hash, "%x", sha256.Sum256(must.ReadFile(tb, name)))
	}
	return hash.Sum(nil)[:8]
}
