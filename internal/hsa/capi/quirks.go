package capi

import (
	"os"
	"regexp"
)

// HIP and LLVM expect the behaviour of the ROCr release that they shipped with. Where releases differ, the answer
// depends on which of them the process has loaded.

var (
	hip5    = regexp.MustCompile(`/libamdhip64\.so\.5`)
	hip6    = regexp.MustCompile(`/libamdhip64\.so\.6`)
	anyCLR  = regexp.MustCompile(`/libamd(hip|ocl)64`)
	newHIP  = regexp.MustCompile(`/libamdhip64\.so\.(6\.[4-9]|[7-9]|\d\d)`)
	newLLVM = regexp.MustCompile(`/lib(LLVMOffload|omptarget)\.so\.[2-9]\d`)
)

// loadedLibraries returns a text with the path of each library in the process.
func loadedLibraries() []byte {
	maps, _ := os.ReadFile("/proc/self/maps")
	return maps
}

// needsAliasedLocks reports whether the process has loaded HIP 5. In ROCm 5, locked memory got a second address, and
// hipHostUnregister aborts if it has none. Later clients are used to one address, and may rely on that.
func needsAliasedLocks() bool { return hip5.Match(loadedLibraries()) }

// needsGenericISA reports whether an agent is to list its generic instruction set after its own, as ROCr does after
// 6.3. LLVM takes generic code only if it is listed, while HIP up to 6.3 refuses an agent that lists two.
func needsGenericISA() bool {
	libraries := loadedLibraries()
	return newHIP.Match(libraries) || newLLVM.Match(libraries) && !anyCLR.Match(libraries)
}

// hidesManaged reports whether the process has loaded HIP 6, which believes that it maps managed memory itself. It asks
// for the attributes of only that memory which the runtime does not know.
func hidesManaged() bool { return hip6.Match(loadedLibraries()) }

// svmQuirks reports whether to announce SVM, and whether a GPU's access to it is for the bytes that are named, as HIP
// means it, rather than for their pages.
//
// Given SVM, HIP 5 maps and unmaps managed memory itself. It would have no guard regions, and a use after free would go
// unnoticed. So does HIP 6, but the front end takes over those calls.
func svmQuirks() (announced, exact bool) {
	libraries := loadedLibraries()
	return !hip5.Match(libraries), anyCLR.Match(libraries)
}
