package main

import (
	"testing"

	"github.com/doorbell/doorbell/internal/test/testenv"
)

func TestRun(t *testing.T) {
	testenv.Tool(t, "clang-22")
	testenv.Tool(t, "ld.lld-22")
	runScripts(t, "testdata/run.txtar")
}
