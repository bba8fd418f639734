package testenv

import (
	"context"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/test/must"
)

// Self returns a command that runs the test binary again. Under qemu-user the kernel may not know how, so it is told.
func Self(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	if !emulated() {
		return exec.CommandContext(tb.Context(), os.Args[0], args...)
	}
	qemu := "qemu-" + strings.NewReplacer("arm64", "aarch64", "amd64", "x86_64").Replace(runtime.GOARCH)
	return exec.CommandContext(tb.Context(), Tool(tb, qemu), append(os.Args[:1:1], args...)...)
}

// Native skips, under an emulator, a test that starts other programs of its own architecture.
func Native(tb testing.TB) {
	tb.Helper()
	if emulated() {
		tb.Skip("it starts a program of its own architecture, which is not this machine's")
	}
}

// emulated reports whether the test binary is for another architecture than the machine's own programs.
var emulated = sync.OnceValue(func() bool {
	self, _ := os.Executable()
	ours, theirs := machineOf(self), machineOf("/bin/sh")
	return ours != theirs && ours != elf.EM_NONE && theirs != elf.EM_NONE
})

func machineOf(path string) elf.Machine {
	file, err := elf.Open(path)
	if err != nil {
		return elf.EM_NONE
	}
	defer file.Close()
	return file.Machine
}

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

// LiveHeap collects garbage, and returns how many bytes of the heap are in use.
func LiveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// AllocatedBy returns how many bytes the process allocates while f runs.
func AllocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// Within returns a context that ends after a time, or with the test. It turns a hang into a failure.
func Within(tb testing.TB, timeout time.Duration) context.Context {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), timeout)
	tb.Cleanup(cancel)
	return ctx
}

// Capture redirects a standard stream for the rest of a test, and returns a function that gives what is new on it.
// No program that prints may be loaded while the stream changes.
func Capture(tb testing.TB, stream **os.File) (unread func() string) {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "output")
	file, old, seen := must.Get(os.Create(path)), *stream, 0
	*stream = file
	tb.Cleanup(func() {
		*stream = old
		file.Close()
	})
	return func() string {
		text := must.Get(os.ReadFile(path))[seen:]
		seen += len(text)
		return string(text)
	}
}
