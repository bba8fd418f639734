// Package testenv finds what tests need beyond Go, and skips those that cannot run.
package testenv

import (
	"encoding/binary"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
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

// Installed returns the path of a file that .ci/install provides, or ends the test as [Missing] does.
func Installed(tb testing.TB, path string) string {
	tb.Helper()
	if _, err := os.Stat(path); err != nil {
		Missing(tb, path+" is not installed")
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

// CachePath returns a place in the folder that .ci/install fills.
func CachePath(tb testing.TB, name string) string {
	tb.Helper()
	dir, err := os.UserCacheDir()
	if err != nil {
		Missing(tb, err.Error())
	}
	return filepath.Join(dir, "doorbell-test", name)
}

// ROCm7 returns where a file of Debian's ROCm 7.2, such as /usr/include, is unpacked, or ends the test.
func ROCm7(tb testing.TB, name string) string {
	tb.Helper()
	return Installed(tb, CachePath(tb, filepath.Join("rocm-7.2", name)))
}

// Disassemble yields the text and the encoding of each instruction of a code object, as llvm-objdump reads them.
func Disassemble(tb testing.TB, codeObject []byte, flags ...string) iter.Seq2[string, []byte] {
	tb.Helper()
	listing := Run(tb, string(codeObject), "llvm-objdump-22", append(flags, "--disassemble", "-")...)
	return func(yield func(string, []byte) bool) {
		for line := range strings.Lines(string(listing)) {
			// An instruction is followed by "// ADDRESS: WORD WORD", and a branch then by its target.
			text, comment, _ := strings.Cut(line, "//")
			_, words, _ := strings.Cut(comment, ":")
			var code []byte
			for field := range strings.FieldsSeq(words) {
				if word, err := strconv.ParseUint(field, 16, 32); err == nil {
					code = binary.LittleEndian.AppendUint32(code, uint32(word))
				}
			}
			if len(code) > 0 && !yield(strings.TrimSpace(text), code) {
				return
			}
		}
	}
}
