package kernelc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	installHint  = "install clang and lld 22 (on Debian and Ubuntu: apt install clang-22 lld-22)"
)

var (
	missingLinker   = regexp.MustCompile(`unable to execute command: (Executable|posix_spawn|No such)`)
	hasConstructors = regexp.MustCompile(`does not support global (con|de)structors`)
	warningCount    = regexp.MustCompile(`(?m)^\d+ warnings? generated.*\n`)
)

// findClang prefers the version that the project is tested with, and takes a plain clang that is no older.
func findClang(ctx context.Context) (string, error) {
	if path, err := exec.LookPath("clang-" + strconv.Itoa(clangVersion)); err == nil {
		return path, nil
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

// commonFlags are the same for every target.
var commonFlags = []string{
	// Clang's HIP is CUDA's language, and unlike its CUDA mode it allows global constructors. It serves both vendors.
	"-x", "hip", "-std=c++20", "--offload-device-only", "-fno-exceptions", "-fno-rtti",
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

// arguments returns clang's command line for one target.
func (c *compilation) arguments(target image.Target, output string) ([]string, error) {
	vendor, err := vendorFlags(target)
	if err != nil {
		return nil, err
	}
	source := filepath.Clean(c.source)
	if strings.HasPrefix(source, "-") || strings.HasPrefix(source, "@") {
		source = "." + string(filepath.Separator) + source
	}
	directory, _ := filepath.Split(source)
	args := slices.Concat(commonFlags, vendor, []string{
		"--offload-arch=" + target.String(),
		"-O" + cmp.Or(c.opts.Optimize, "2"),
		"-ffile-prefix-map=" + cmp.Or(directory, "./") + "=",
		"-isystem", includeDir(c.work),
		"-include", filepath.Join(includeDir(c.work), prelude),
	})
	for _, define := range c.opts.Defines {
		args = append(args, "-D", define)
	}
	for _, dir := range c.opts.IncludeDirs {
		args = append(args, "-I", dir)
	}
	return append(args, "-o", output, source), nil
}

// ptxVersions has the oldest PTX for each architecture, so that the oldest drivers take it. The headers need 7.0.
var ptxVersions = map[string]int{
	"sm_70": 70, "sm_72": 70, "sm_75": 70, "sm_80": 70, "sm_86": 71, "sm_87": 74, "sm_89": 78,
	"sm_90": 78, "sm_90a": 80, "sm_100": 86, "sm_100a": 86, "sm_103": 88, "sm_103a": 88, "sm_110": 90, "sm_110a": 90,
	"sm_120": 87, "sm_120a": 87, "sm_121": 88, "sm_121a": 88,
}

func vendorFlags(target image.Target) ([]string, error) {
	if target.IsAMD() {
		// Version 5 loads in more ROCm releases than 6, which only generic targets need.
		version := "5"
		if strings.HasSuffix(target.Processor, "-generic") {
			version = "6"
		}
		return []string{"--no-gpu-bundle-output", "-mcode-object-version=" + version}, nil
	}
	version, ok := ptxVersions[target.Processor]
	if !ok {
		return nil, errors.New("not an architecture that can be compiled for: sm_70 serves that card and all later ones")
	}
	return []string{
		"--offload-targets=" + target.Triple(), "-S", "--cuda-feature=+ptx" + strconv.Itoa(version),
		// The names of constructors would otherwise hold a hash of the source's path.
		"-mllvm", "-nvptx-lower-global-ctor-dtor-id=0",
	}, nil
}
