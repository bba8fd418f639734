package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

const underExecVariable = "DOORBELL_TEST_UNDER_EXEC"

// UnderExec runs the test binary again under `doorbell exec`, where Doorbell's own library stands in for ROCr, and
// returns its verbose output. It fails the test if that run fails, and skips it within that run.
func UnderExec(tb testing.TB, flags ...string) string {
	tb.Helper()
	if os.Getenv(underExecVariable) != "" {
		tb.Skip("this run is the one under doorbell exec")
	}
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		tb.Skip("doorbell exec needs Linux on x86-64")
	}
	Tool(tb, "gcc")
	const commands = "github.com/doorbell/doorbell/cmd/"
	dir := tb.TempDir()
	command := filepath.Join(dir, "doorbell")
	// With the library beside it, the command leaves the user's cache alone.
	Run(tb, "", "go", "build", "-o", command, commands+"doorbell")
	Run(tb, "", "go", "run", commands+"libhsa", dir)
	run := exec.CommandContext(tb.Context(), command, "exec", "--", os.Args[0], "-test.v", "-test.timeout=3m")
	run.Args, run.Env = append(run.Args, flags...), append(os.Environ(), underExecVariable+"=1")
	log, err := run.CombinedOutput()
	if err != nil {
		tb.Fatalf("under doorbell exec: %v\n%s", err, log)
	}
	return string(log)
}
