package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/doorbell/doorbell/internal/test/testenv"
)

func TestMain(m *testing.M) {
	// Under that name, the test binary stands in for an old compiler that is asked its version.
	if strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == "clang" {
		fmt.Println("14.0.6")
		return
	}
	testscript.Main(m, map[string]func(){"doorbell": main})
}

func runScripts(t *testing.T, files ...string) {
	t.Helper()
	testenv.Native(t)
	testscript.Run(t, testscript.Params{
		Files: files,
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"status": wantStatus},
		Setup: func(env *testscript.Env) error {
			// Under the race detector, every process would otherwise linger for a second.
			env.Setenv("GORACE", os.Getenv("GORACE")+" atexit_sleep_ms=0")
			env.Setenv("GOCACHE", os.Getenv("GOCACHE"))
			self, err := os.Executable()
			env.Setenv("SELF", self)
			return err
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
	testenv.Clang(t)
	runScripts(t, "testdata/gen.txtar")
}

func TestRun(t *testing.T) {
	testenv.Clang(t)
	runScripts(t, "testdata/run.txtar", "testdata/libc.txtar", "testdata/targets.txtar")
}

func TestInspect(t *testing.T) {
	for _, tool := range []string{"clang-22", "ld.lld-22", "llvm-strip-22", "clang-offload-bundler-22"} {
		testenv.Tool(t, tool)
	}
	runScripts(t, "testdata/inspect.txtar")
}
