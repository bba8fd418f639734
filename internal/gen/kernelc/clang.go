package kernelc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/doorbell/doorbell/internal/image"
)

const (
	clangVersion = 22
	installHint  = "install clang and lld 22 or later (on Debian and Ubuntu: apt install clang-22 lld-22; " +
		"if your release lacks them, see https://apt.llvm.org)"
)

var (
	missingLinker   = regexp.MustCompile(`unable to execute command: (Executable|posix_spawn|No such)`)
	notASCII        = regexp.MustCompile(`Symbol name with unsupported characters`)
	hasConstructors = regexp.MustCompile(`does not support global (con|de)structors`)
	noise           = regexp.MustCompile(`(?m)^\d+ (warning|error).* generated.*\n`)
)

// findClang prefers the version that the project is tested with, then a later one, then a plain clang that is no older.
func findClang(ctx context.Context) (string, error) {
	const laterVersions = 20
	for later := range laterVersions {
		if path, err := exec.LookPath("clang-" + strconv.Itoa(clangVersion+later)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath("clang")
	if err != nil {
		return "", fmt.Errorf("there is no clang on PATH: %s", installHint)
	}
	out, err := exec.CommandContext(ctx, path, "-dumpversion").Output()
	if err != nil {
		return "", fmt.Errorf("asking %s for its version: %w", path, err)
	}
	version := strings.TrimSpace(string(out))
	major, _, _ := strings.Cut(version, ".")
	if n, _ := strconv.Atoi(major); n < clangVersion {
		return "", fmt.Errorf("%s is version %s, which is too old: %s", path, version, installHint)
	}
	return path, nil
}

// findClangHeaders returns the directory of the headers that come with clang, such as stdint.h.
func findClangHeaders(ctx context.Context, clang string) (string, error) {
	out, err := exec.CommandContext(ctx, clang, "-print-resource-dir").Output()
	if err != nil {
		return "", fmt.Errorf("asking %s for its headers: %w", clang, err)
	}
	return absolute(strings.TrimSpace(string(out))), nil
}

// commonFlags are the same for every target.
var commonFlags = []string{
	"-std=c++20", "--offload-device-only", "-fno-exceptions", "-fno-rtti", "-fno-crash-diagnostics",
	// Without exceptions, new can only fail by giving null.
	"-fcheck-new",
	// The built-in names have many overloads, which would bury an error in notes.
	"-fshow-overloads=best", "-fmacro-backtrace-limit=2",
	// nvcc takes these.
	"-Wno-c++11-narrowing", "-Wno-register", "-Wno-deprecated-volatile", "-Wno-pass-failed",
	// Kernels shuffle variables that only one lane has set. Clang would take that to mean that every lane sets them.
	"-Xclang", "-no-enable-noundef-analysis",
	// Nothing comes from a vendor's toolkit or from the host, not even the size of long.
	"-nogpuinc", "-nogpulib", "-nostdlibinc", "-nostdinc++", "--no-default-config", "--target=x86_64-unknown-linux-gnu",
	// Nothing in the output depends on the path or the run.
	"-fuse-cuid=none", "-fno-ident",
}

// allowConstructors lets functions be constructors or destructors. It also makes clang run the constructors of
// objects, even the empty ones that CUDA allows, from a function named objectInitializer that cannot be called. So it
// is only for sources that need it.
const (
	allowConstructors = "-fgpu-allow-device-init"
	objectInitializer = "_GLOBAL__sub_I_"
)

// ownAllocator leaves out the built-in functions that a source may define for itself. See heap.h.
const ownAllocator = "-D__DOORBELL_OWN_ALLOCATOR"

var hasOwnAllocator = regexp.MustCompile(`heap\.h:\d+:\d+: note: previous (definition|declaration)`)

// typeFlags make clang stop at LLVM assembly that describes every type in full. It lists a function's parameters only
// when it optimises.
var typeFlags = []string{
	"-S", "-emit-llvm", "-O1", "-Xclang", "-disable-llvm-passes", "-Xclang", "-debug-info-kind=standalone",
}

// targetArguments returns the part of clang's command line that says what to make.
func (j *job) targetArguments() ([]string, error) {
	vendor, err := vendorFlags(j.target, j.newerPTX)
	return slices.Concat(commonFlags, vendor, j.flags, []string{
		"--offload-arch=" + j.target.String(), "-O" + cmp.Or(j.opts.Optimize, "2"),
	}), err
}

// sourceArguments returns the part that says what to make it of.
func (j *job) sourceArguments() []string {
	source := filepath.Clean(j.source)
	if strings.HasPrefix(source, "-") || strings.HasPrefix(source, "@") {
		source = "." + string(filepath.Separator) + source
	}
	directory, _ := filepath.Split(source)
	args := []string{
		"-ffile-prefix-map=" + cmp.Or(directory, "./") + "=",
		"-ffile-prefix-map=" + includeDir(j.work) + "=",
		"-isystem", includeDir(j.work),
		"-include", filepath.Join(includeDir(j.work), prelude),
		"-include", filepath.Join(includeDir(j.work), definesHeader),
	}
	for _, dir := range j.opts.IncludeDirs {
		args = append(args, "-I", dir)
	}
	// Clang's HIP is CUDA's language, and unlike its CUDA mode it allows global constructors. It serves both vendors.
	return append(args, "-x", "hip", source)
}

// lineFlags ask for source lines, with no path of the machine. A file is named from the source's directory, or from the
// last element of the include directory that has it. They must follow the other maps of paths.
func (j *job) lineFlags() []string {
	if !j.opts.Lines || !j.target.IsAMD() {
		return nil
	}
	const separator = string(filepath.Separator)
	names := map[string]string{includeDir(j.work) + separator: image.BuiltInHeaders + "/", j.work + separator: ""}
	for _, dir := range j.opts.IncludeDirs {
		names[strings.TrimSuffix(dir, separator)+separator] = filepath.Base(dir) + "/"
	}
	names[filepath.Dir(j.source)+separator] = ""
	flags := []string{"-gline-tables-only", "-fdebug-compilation-dir=."}
	// The last that matches wins, and a directory sorts after those that hold it.
	for _, dir := range slices.Sorted(maps.Keys(names)) {
		flags = append(flags, "-fdebug-prefix-map="+dir+"="+names[dir])
	}
	return flags
}

// ptxVersions has the oldest PTX for each architecture, so that the oldest drivers take it. The headers need 7.0.
var ptxVersions = map[string]int{
	"sm_70": 70, "sm_72": 70, "sm_75": 70, "sm_80": 70, "sm_86": 71, "sm_87": 74, "sm_89": 78,
	"sm_90": 78, "sm_90a": 80, "sm_100": 86, "sm_100a": 86, "sm_103": 88, "sm_103a": 88, "sm_110": 90, "sm_110a": 90,
	"sm_120": 87, "sm_120a": 87, "sm_121": 88, "sm_121a": 88,
}

// Any pointer may be to the host's memory, which few of an AMD card's atomics reach. See update.h.
var amdFlags = []string{"--no-gpu-bundle-output", "-fatomic-remote-memory", "-fatomic-fine-grained-memory"}

func vendorFlags(target image.Target, newerPTX bool) ([]string, error) {
	if target.IsAMD() {
		// Version 5 loads in more ROCm releases than 6, which only generic targets need.
		version := "5"
		if target.IsGeneric() {
			version = "6"
		}
		return append([]string{"-mcode-object-version=" + version}, amdFlags...), nil
	}
	version, ok := ptxVersions[target.Processor]
	if !ok {
		return nil, errors.New("not an architecture that can be compiled for: sm_70 serves that card and all later ones")
	}
	if newerPTX {
		version = max(version, 80) // that of CUDA 12.0
	}
	return []string{
		"--offload-targets=" + target.Triple(), "-S", "--cuda-feature=+ptx" + strconv.Itoa(version),
		// The names of constructors would otherwise hold a hash of the source's path.
		"-mllvm", "-nvptx-lower-global-ctor-dtor-id=0",
	}, nil
}
