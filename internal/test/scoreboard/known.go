//go:build linux

package main

import (
	"os"
	"regexp"
)

// A knownFailure has a cause in the suite, in HIP, or in having no card. docs/reference/scoreboard.md gives the
// evidence.
type knownFailure struct {
	suite  string
	name   string // a pattern for the test's name
	output string // and for what it prints, so that another failure of that test still counts
	cause  string
}

const overrun = `doorbell: out-of-bounds: .* store of`

var knownFailures = []knownFailure{
	{"MIOpen", `(HipImplicitGemmV4R[14]WrW|OclBwdWrW2N(8|16)Wrw)_FP32`,
		`actual: (\S+e-07|[1-4]\.\d+e-06) vs 1\.19\d+e-07`, "its tolerance is raised only for gfx908 and gfx90a"},

	{"rocrtst", `GroupMemoryAllocationTest`, overrun, "it stores past its shared memory"},
	{"rocrtst", `Memory_Async_Copy`, `cpu_pool_indx`, "it looks for the GPU on the PCI bus"},

	{"hip-tests", `^Unit_tex`, `not supported\s+Code: 801\s+Str: hipMallocMipmappedArray`, "HIP has no mipmaps on Linux"},
	{"hip-tests", `^Unit_texCubemap`, `Code: 1\s+Str: hipMalloc3DArray`, "HIP has no cubemaps"},
	{"hip-tests", `^Unit_tex(2D|2DLayered|3D)_.*ElementType`, `Address mode [YZ]: hipAddressModeBorder`,
		"HIP 6 gives every axis the first one's address mode"},
	{"hip-tests", `^Unit_tex([123]D(Layered)?_.*NormalizedFloat|2Dgather_)`, `ref_val`, "its reference is wrong"},
	{"hip-tests", `^Unit_tex1Dfetch_`, `ref_val|descriptor is invalid|` + overrun, "it samples a buffer, or overruns one"},
	{"hip-tests", `^Unit_(coalesced_groups|hipMallocPitch_KernelLaunch|hipTextureObj1DCheckS?RGBAModes)`, overrun,
		"it stores past its buffer"},
	{"hip-tests", `^Unit_hip(Memcpy2DAsync_Positive_Basic|GetFuncBySymbol_(InChild|MultiDev)|GraphAddKernelNode)`,
		`REQUIRE`, "it lacks synchronization"},
	{"hip-tests", `^Unit_(Multi_Grid_Group_Positive_Sync|hipLaunchCooperativeKernelMultiDevice_Streams|.*WallClock64)`,
		`REQUIRE`, "it assumes a card's timing"},
	{"hip-tests", `^Unit___hip_atomic_fetch_min_Positive_Workgroup_Scattered`, `== 0\.0`, "it compares unwritten values"},
	{"hip-tests", `^Unit_hipMemVmm_Basic`, `Str: hipMemCreate`, "it passes uninitialized properties"},
	{"hip-tests", `^Unit_hipGetProcAddress_MemoryApisMemset2D3D`, `validateArrayT`, "it checks more than it fills"},
	{"hip-tests", `^Unit_hipP2pLinkTypeAndHopFunc`, `forked after hsa_init`, "it forks after HIP has started"},
	{"hip-tests", `^Unit_hip(PointerGetAttribute_Negative|MemsetD?Sync|IpcEventHandle_Functional)`, `REQUIRE`,
		"it expects another release of HIP"},
	{"hip-tests", `^Unit_hipMemGetInfo_`, `hipMemGetInfoMProc`, "each process has GPUs of its own"},
	{"hip-tests", `WithLspci`, `deviceMatchCount`, "it looks for the GPU on the PCI bus"},
}

// causeOf returns "" for a failure that is not known.
func causeOf(suite string, r result) string {
	for _, k := range knownFailures {
		if k.suite != suite || !regexp.MustCompile(k.name).MatchString(r.Name) {
			continue
		}
		if output, _ := os.ReadFile(r.Log); regexp.MustCompile(k.output).Match(output) {
			return k.cause
		}
	}
	return ""
}
