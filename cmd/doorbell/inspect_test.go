package main

import (
	"testing"

	"github.com/doorbell/doorbell/internal/test/testenv"
)

func TestInspect(t *testing.T) {
	for _, tool := range []string{"clang-22", "ld.lld-22", "llvm-strip-22", "clang-offload-bundler-22"} {
		testenv.Tool(t, tool)
	}
	runScripts(t, "testdata/inspect.txtar")
}
