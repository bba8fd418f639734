//go:build linux

package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A suite is the tests of one library.
type suite struct {
	name      string
	packages  []string // none if Debian cannot install it
	dir       string
	programs  []string // patterns, within dir
	framework framework
	args      []string
	env       []string // in which {dir} and {target} are replaced
	gpus      int
	lacks     []string // targets that Debian's build has no code for

	// leaveOut matches the tests that are never drawn: the library's own slow tiers, and what needs other equipment.
	leaveOut *regexp.Regexp

	// group names the part of the suite that a test is in. Parts take turns in the sample, so that a few with very many
	// parameters do not fill it. The default is the program, or if there is only one, the name up to its first dot.
	group *regexp.Regexp
}

const rocm = "/usr/libexec/rocm/"

// debian describes a package whose test programs lie in a directory of its name.
func debian(name, pkg, programs string, f framework, s suite) suite {
	s.name, s.framework, s.programs = name, f, []string{programs}
	s.packages, s.dir = append(s.packages, pkg), cmp.Or(s.dir, rocm+pkg)
	return s
}

var suites = []suite{
	debian("rocBLAS", "librocblas5-tests", "rocblas-test", records{
		file: "/usr/share/librocblas5-tests/data/rocblas_gtest.data", first: "rocBLAS", last: "ROCblas", tier: "quick",
	}, suite{env: []string{"GTEST_LISTENER=PASS_LINE_IN_LOG"}}),
	debian("hipBLASLt", "libhipblaslt1-tests", "hipblaslt-test", records{
		file: rocm + "libhipblaslt1-tests/hipblaslt_gtest.data", first: "hipBLASLt", last: "HIPblaslT", tier: "quick",
	}, suite{lacks: []string{"gfx1030", "gfx942", "gfx950"}}),
	debian("rocSPARSE", "librocsparse1-tests", "rocsparse-test", records{
		file: "/usr/share/librocsparse1-tests/data/rocsparse_test.data", first: "rocSPARSE", last: "ROCsparse",
		tier: "quick", variable: "ROCSPARSE_CLIENTS_TEST_DATA_DIR",
	}, suite{env: []string{"GTEST_LISTENER=VERBOSE_PASS_IN_LOG"}}),
	debian("rocSOLVER", "librocsolver0-tests", "rocsolver-test", gtest{}, suite{
		leaveOut: regexp.MustCompile(`^(daily|weekly|known_bug)|/CSRRF_`), // Debian lacks the matrices of those.
	}),
	debian("rocFFT", "librocfft0-tests", "rocfft-test", gtest{}, suite{
		args:     []string{"--seed=1", "--R=1", "--V=1", "--skip_runtime_fails=false"},
		leaveOut: regexp.MustCompile(`bitwise_repro|multi_gpu`),
	}),
	debian("rocRAND", "librocrand1-tests", "test_*", gtest{}, suite{}),
	debian("rocPRIM", "librocprim-tests", "test_*", gtest{}, suite{
		env: []string{"LD_LIBRARY_PATH={dir}"},
	}),
	debian("hipCUB", "libhipcub-tests", "test_*", gtest{}, suite{}),
	debian("rocThrust", "librocthrust-tests", "test_*", thrust, suite{}),
	debian("rocWMMA", "librocwmma-tests-validate", "*-validate", gtest{}, suite{
		dir: rocm + "librocwmma-tests", lacks: []string{"gfx1030"}, group: regexp.MustCompile(`^[^.]+`),
	}),
	debian("MIOpen", "libmiopen1-tests", "miopen_gtest", gtest{}, suite{
		packages: []string{"libamdhip64-dev", "librocrand-dev"}, // It compiles its kernels as it runs.
		// The second line is for what Debian's build lacks: the kernels in assembly, and Composable Kernel.
		leaveOut: regexp.MustCompile(`^Full|^Perf|Large|Tuning|CPU_|` +
			`SerialRun3D_|GPU_ConvBias|UnitTestImplicitGemm|Asm|Wino`),
	}),
	debian("RCCL", "librccl1-tests", "rccl-UnitTests", gtest{}, suite{
		gpus: 2, env: []string{"HSA_FORCE_FINE_GRAIN_PCIE=1", "UT_MIN_GPUS=2", "UT_TIMEOUT_US=100000000"},
	}),
	debian("llama.cpp", "llama.cpp-tests", "test-backend-ops", ggml, suite{
		packages: []string{"libggml0-backend-hip"}, dir: "/usr/libexec/x86_64-linux-gnu/llama.cpp-tests",
		args: []string{"-b", "ROCm0"}, group: regexp.MustCompile(`^\w+`),
	}),
	{
		name: "hip-tests", programs: []string{"*/*", "*/*/*"}, framework: catch, gpus: 2,
		// AMD's list of the tests that fail on its own cards.
		env: []string{"HIP_CATCH_EXCLUDE_FILE={dir}/hipTestMain/config/config_amd_linux_{target}.json"},
	},
	{
		name: "rocrtst", programs: []string{"rocrtst64"}, framework: gtest{}, gpus: 2,
		env: []string{"ROCRTST_KERNELS_PATH={dir}"},
	},
}

func suiteNames() (names []string) {
	for _, s := range suites {
		names = append(names, s.name)
	}
	return names
}

func findSuite(name string) (suite, error) {
	i := slices.IndexFunc(suites, func(s suite) bool { return strings.EqualFold(s.name, name) })
	if i < 0 {
		return suite{}, fmt.Errorf("%q is not a suite; they are %s", name, strings.Join(suiteNames(), ", "))
	}
	return suites[i], nil
}

// chooseSuites returns those that are named, or else all whose programs have a place.
func chooseSuites(names []string, places map[string]string) (chosen []suite, err error) {
	dirs := map[string]string{}
	for name, dir := range places {
		s, err := findSuite(name)
		if err != nil {
			return nil, err
		}
		dirs[s.name] = dir
	}
	all := len(names) == 0
	if all {
		names = suiteNames()
	}
	for _, name := range names {
		s, err := findSuite(name)
		if err != nil {
			return nil, err
		}
		if s.dir = cmp.Or(dirs[s.name], s.dir); s.dir != "" {
			chosen = append(chosen, s)
		} else if !all {
			return nil, fmt.Errorf("%s has no package: build it, and give --at %[1]s=DIR", s.name)
		}
	}
	return chosen, nil
}
