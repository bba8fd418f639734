package main

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/doorbell/doorbell/internal/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"doorbell": main})
}

func runScripts(t *testing.T, files ...string) {
	t.Helper()
	testscript.Run(t, testscript.Params{
		Files: files,
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"status": wantStatus},
		Setup: func(env *testscript.Env) error {
			// Under the race detector, every process would otherwise linger for a second.
			env.Setenv("GORACE", os.Getenv("GORACE")+" atexit_sleep_ms=0")
			env.Setenv("GOCACHE", os.Getenv("GOCACHE"))
			return nil
		},
	})
}

// wantStatus is the script command "status N PROGRAM ARG...".
func wantStatus(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

func TestCommands(t *testing.T) {
	runScripts(t, "testdata/usage.txtar", "testdata/devices.txtar", "testdata/no_clang.txtar")
}

func TestGen(t *testing.T) {
	testenv.Tool(t, "clang-22")
	testenv.Tool(t, "ld.lld-22")
	runScripts(t, "testdata/gen.txtar")
}
