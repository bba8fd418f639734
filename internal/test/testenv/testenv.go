// Package testenv finds what tests need beyond Go, and skips those that cannot run.
package testenv

import (
	"os"
	"os/exec"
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

// Missing skips a test for want of something that can be installed. In CI it fails the test.
func Missing(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv(strictVariable) != "" {
		tb.Fatalf("%s, and %s is set", reason, strictVariable)
	}
	tb.Skip(reason)
}
