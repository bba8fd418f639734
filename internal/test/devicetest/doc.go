// Package devicetest has only tests. They compile the math library, the 16-bit floats and a collection of kernels in
// the style of CUDA tutorials, and check the results on every device that they were compiled for:
//
//	go test ./internal/test/devicetest -targets gfx950,gfx1201
//
// For a machine that has a card but no clang, run them elsewhere with -images DIR, and then there with the same
// directory.
package devicetest
