// Package conformance holds the one test suite that every device must pass. It uses the public API only, and runs each
// test on each target and engine of the software GPU, on two engines again with one thread, and on each kind of GPU
// that the machine has. With -short, the targets other than gfx1030 get one engine each.
//
//	go test ./internal/test/conformance -run '/gfx942'
//	go test ./internal/test/conformance -run '/cuda'
package conformance

//go:generate go run github.com/doorbell/doorbell/cmd/doorbell gen --bundle-only testdata/kernels.cu
//go:generate go run github.com/doorbell/doorbell/cmd/doorbell gen --bundle-only testdata/lifecycle.cu
//go:generate go run github.com/doorbell/doorbell/cmd/doorbell gen --bundle-only testdata/burst.cu
