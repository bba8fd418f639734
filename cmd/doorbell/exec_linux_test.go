package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

func TestExecUsage(t *testing.T) { runScripts(t, "testdata/exec_usage.txtar") }

func TestExec(t *testing.T) {
	testenv.Tool(t, "cc")
	// With an empty build cache, the standard library would be compiled on every run.
	cache, err := exec.CommandContext(t.Context(), testenv.Tool(t, "go"), "env", "GOCACHE").Output()
	must.OK(t, err)
	t.Setenv("GOCACHE", strings.TrimSpace(string(cache)))
	runScripts(t, "testdata/exec.txtar")
}
