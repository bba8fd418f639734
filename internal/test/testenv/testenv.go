// Package testenv finds what tests need beyond Go, and skips those that cannot run.
package testenv

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// strictVariable turns a skip for a missing tool into a failure. CI sets it.
const strictVariable = "DOORBELL_TEST_STRICT"

// Tool returns the path of a program, or ends the test as [Missing] does.
func Tool(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name+" is not on PATH")
	}
	return path
}

// Clang ends the test as [Missing] does unless the compiler and linker of kernels are installed.
func Clang(tb testing.TB) {
	tb.Helper()
	Tool(tb, "clang-22")
	Tool(tb, "ld.lld-22")
}

// Run runs a program that [Tool] finds, such as a compiler, and returns its standard output. It fails the test if the
// program fails.
func Run(tb testing.TB, stdin, program string, args ...string) []byte {
	tb.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(tb.Context(), Tool(tb, program), args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%v: %v\n%.8000s", cmd, err, &stderr)
	}
	return stdout
}

// Missing skips a test for want of something that can be installed. In CI it fails the test.
func Missing(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv(strictVariable) != "" {
		tb.Fatalf("%s, and %s is set", reason, strictVariable)
	}
	tb.Skip(reason)
}
