// Package gentest runs what doorbell gen writes, on every device that the machine has.
package gentest

//go:generate go run ../../../cmd/doorbell gen types.cu
//go:generate go run ../../../cmd/doorbell gen print.cu
//go:generate go run ../../../cmd/doorbell gen arch.cu
//go:generate go run ../../../cmd/doorbell gen --bundle-only testdata/atomics.cu
//go:generate go run ../../../cmd/doorbell gen -DDOORBELL_HEAP_SIZE=1048576 heap.cu
