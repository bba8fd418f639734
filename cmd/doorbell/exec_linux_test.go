package main

import (
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/testenv"
)

func TestExecUsage(t *testing.T) { runScripts(t, "testdata/exec_usage.txtar") }

func TestExec(t *testing.T) {
	testenv.Tool(t, "cc")
	// With an empty build cache, the standard library would be compiled on every run.
	cache := testenv.Run(t, "", "go", "env", "GOCACHE")
	t.Setenv("GOCACHE", strings.TrimSpace(string(cache)))
	runScripts(t, "testdata/exec.txtar")
}
