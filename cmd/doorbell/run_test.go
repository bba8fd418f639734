package main

import (
	"testing"

	"github.com/doorbell/doorbell/internal/test/testenv"
)

func TestRun(t *testing.T) {
	testenv.Clang(t)
	runScripts(t, "testdata/run.txtar")
}
