package testenv

import (
	"debug/elf"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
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
