// Libhsa is libhsa-runtime64.so.1, the library through which ROCm programs reach the software GPU.
//
// It is two shared objects. The one of that name, "the front", is the C code in the front directory. It is cheap enough
// to preload into any process, and operates on signals and queue indexes by itself. The first hsa_init loads "the core"
// (no relation to internal/core): this package, built with -buildmode=c-shared. It passes calls to internal/hsa/capi.
//
// "doorbell exec" builds both when it needs them. To put them in a directory, run this package as a command:
//
//	go run ./cmd/libhsa DIR
package main

//go:generate go run generate.go

import (
	"context"
	"fmt"
	"os"

	"github.com/doorbell/doorbell/internal/hsa/hsalib"
)

func main() {
	if len(os.Args) != 2 || os.Args[1] == "" || os.Args[1][0] == '-' {
		fmt.Fprintln(os.Stderr, "usage: go run ./cmd/libhsa DIR")
		os.Exit(2)
	}
	if err := hsalib.Build(context.Background(), os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "libhsa:", err)
		os.Exit(1)
	}
}
