package difftest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Clang is the compiler for both sides.
const Clang = "clang-22"

// toolTimeout ends a compiler, or a reference, that hangs.
const toolTimeout = 5 * time.Minute

//go:embed harness
var harness embed.FS

var (
	// commonFlags pin down what C leaves open.
	commonFlags = strings.Fields("-std=gnu17 -w -fwrapv -fno-strict-aliasing -ffp-contract=off -fno-math-errno " +
		"-Xclang -ffloat16-excess-precision=none -fno-crash-diagnostics")
	// The reference is not optimized, so that it shares few faults with the other side. Undefined behaviour stops it.
	hostFlags = strings.Fields("-O0 -fsanitize=undefined -fsanitize-trap=undefined")
	// After partial redundancy elimination, clang 22 may leave a register unset on one path through a switch.
	gpuFlags = strings.Fields("--target=amdgcn-amd-amdhsa -nogpulib -nostdlibinc -fconvergent-functions " +
		"-mllvm -enable-pre=false")
)

// compiler runs clang in a directory that holds the harness.
type compiler struct {
	dir      string
	cache    string        // or nothing
	identity []byte        // of all that a result depends on, but for flags and source
	outputs  atomic.Uint64 // numbers them
}

// compileError is clang's failure on a source.
type compileError struct{ log string }

func (e *compileError) Error() string {
	for line := range strings.Lines(e.log) {
		if strings.Contains(line, "error: ") || strings.Contains(line, "on function") {
			return strings.TrimSpace(line)
		}
	}
	return e.log
}

func newCompiler(ctx context.Context, cache string) (c *compiler, err error) {
	c = &compiler{cache: cache}
	if c.identity, err = exec.CommandContext(ctx, Clang, "--version").Output(); err != nil {
		return nil, err
	}
	if cache != "" {
		if err = os.MkdirAll(cache, 0o750); err != nil {
			return nil, err
		}
	}
	header, _ := fs.ReadFile(harness, "harness/difftest.h") // It is embedded.
	c.identity = append(c.identity, header...)
	if c.dir, err = os.MkdirTemp("", "difftest"); err != nil {
		return nil, err
	}
	if err = os.CopyFS(c.dir, harness); err == nil {
		err = c.clang(ctx, "", "-O1", "-c", "harness/host.c", "-o", "host.o")
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *compiler) close() { _ = os.RemoveAll(c.dir) }

func (c *compiler) clang(ctx context.Context, source string, args ...string) error {
	limited, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	var log bytes.Buffer
	cmd := exec.CommandContext(limited, Clang, slices.Concat(commonFlags, []string{"-Iharness"}, args)...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = c.dir, strings.NewReader(source), &log
	cmd.Env = append(os.Environ(), "LLVM_DISABLE_SYMBOLIZATION=1") // It makes a crash take seconds.
	err := cmd.Run()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return &compileError{fmt.Sprint(&log, err)}
	}
	return err
}

// link compiles and links a source, and returns a file that the caller removes.
func (c *compiler) link(ctx context.Context, source string, flags ...string) (string, error) {
	path := filepath.Join(c.dir, fmt.Sprint(os.Getpid(), "-", c.outputs.Add(1)))
	return path, c.clang(ctx, source, slices.Concat([]string{"-x", "c", "-", "-x", "none", "-o", path}, flags)...)
}

// codeObject compiles for the GPU.
func (c *compiler) codeObject(ctx context.Context, source string, b Build) ([]byte, error) {
	flags := slices.Concat(gpuFlags, []string{"-mcpu=" + b.Target}, b.Flags)
	key := sha256.Sum256(fmt.Append(slices.Clip(c.identity), commonFlags, flags, source))
	cached := filepath.Join(c.cache, fmt.Sprintf("%x.co", key))
	if c.cache != "" {
		if object, err := os.ReadFile(cached); err == nil {
			return object, nil
		}
	}
	path, err := c.link(ctx, source, flags...)
	if err != nil {
		// A bad source or flag must not pass for a crash.
		if invalid := c.clang(ctx, source, append(flags, "-fsyntax-only", "-x", "c", "-")...); invalid != nil {
			return nil, fmt.Errorf("compiling with %v: %s", b, invalid.Error())
		}
		return nil, err
	}
	defer os.Remove(path)
	object, err := os.ReadFile(path)
	if err != nil || c.cache == "" {
		return object, err
	}
	partial := cached + filepath.Base(path)
	if err = os.WriteFile(partial, object, 0o600); err != nil {
		return nil, err
	}
	return object, os.Rename(partial, cached)
}
