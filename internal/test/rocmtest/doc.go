// Package rocmtest holds tests that run unmodified ROCm software under `doorbell exec`: two HIP runtimes, the device
// math library, rocRAND, rocPRIM, rocSPARSE, and LLVM's liboffload and OpenMP.
//
// The programs in testdata check their own results against the host's. Each is a list of cases, and runs only one if
// its argument names it. Compiled programs are kept by content under doorbell-test/build in the user's cache
// directory, which is safe to delete. The tools come from .ci/install; a test that lacks one is skipped.
//
// The same tests run on another GPU, with other options of `doorbell exec`, or on another engine:
//
//	go test ./internal/test/rocmtest -target TARGET -exec-flags 'FLAG...'
//	DOORBELL_ENGINE=interp go test ./internal/test/rocmtest
//
// This holds the decoder to llvm-objdump on a larger library than the usual one, and takes minutes:
//
//	go test ./internal/test/rocmtest -run Decodes -target gfx90a -library /usr/lib/x86_64-linux-gnu/librocsparse.so
package rocmtest
