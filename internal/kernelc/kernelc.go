// Package kernelc compiles CUDA-style kernel source for AMD's and NVIDIA's GPUs, with clang and lld alone.
package kernelc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/image"
)

// DefaultTargets are the software GPU's processor, and PTX that NVIDIA's driver compiles for any card since Volta.
const DefaultTargets = "gfx1030,sm_70"

// Options say how to compile.
type Options struct {
	Targets     []image.Target
	Optimize    string    // what follows clang's -O; empty means 2
	Defines     []string  // NAME or NAME=VALUE
	IncludeDirs []string  // searched before the built-in headers
	Diagnostics io.Writer // receives the compiler's warnings; may be nil
}

// Compile turns one source file into an offload bundle. The same source, options and compiler give the same bytes,
// wherever the source lies. The error for a source that does not compile holds clang's messages.
func Compile(ctx context.Context, source string, opts Options) ([]byte, error) {
	if len(opts.Targets) == 0 {
		return nil, errors.New("no target to compile for")
	}
	if _, err := os.Stat(source); err != nil {
		return nil, err
	}
	clang, err := findClang(ctx)
	if err != nil {
		return nil, err
	}
	work, err := os.MkdirTemp("", "doorbell-gen-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(work)
	if err := writeHeaders(work); err != nil {
		return nil, err
	}

	// The order of the targets, or naming one twice, makes no difference to the bundle.
	targets := slices.Compact(slices.SortedFunc(slices.Values(opts.Targets), func(a, b image.Target) int {
		return strings.Compare(a.String(), b.String())
	}))
	c := compilation{clang: clang, work: work, source: source, opts: opts}
	entries := make([]image.Entry, len(targets))
	for i, target := range targets {
		if entries[i], err = c.compile(ctx, target); err != nil {
			return nil, fmt.Errorf("compiling %s for %v: %w", source, target, err)
		}
	}
	return image.WriteBundle(entries), nil
}

// A compilation is what the runs of clang for one source share.
type compilation struct {
	clang, work, source string
	opts                Options
	warnings            []string // already shown
}

func (c *compilation) compile(ctx context.Context, target image.Target) (image.Entry, error) {
	output := filepath.Join(c.work, "output")
	args, err := c.arguments(target, output)
	if err != nil {
		return image.Entry{}, err
	}
	log, err := exec.CommandContext(ctx, c.clang, args...).CombinedOutput()
	if err != nil && hasConstructors.Match(log) {
		log, err = exec.CommandContext(ctx, c.clang, append(args, allowConstructors)...).CombinedOutput()
	}
	switch {
	case ctx.Err() != nil:
		return image.Entry{}, ctx.Err()
	case err != nil && missingLinker.Match(log):
		return image.Entry{}, fmt.Errorf("clang cannot find lld: %s", installHint)
	case err != nil:
		return image.Entry{}, fmt.Errorf("%s: %w\n%s", filepath.Base(c.clang), err, bytes.TrimSpace(log))
	}
	c.warn(log)
	code, err := os.ReadFile(output)
	if err != nil {
		return image.Entry{}, err
	}
	if bytes.Contains(code, []byte(objectInitializer)) {
		return image.Entry{}, errors.New("a global object needs its constructor run, which is not supported: " +
			"make the constructor constexpr, or set the object up in an __attribute__((constructor)) function")
	}
	module, err := image.Parse(code)
	if err != nil {
		return image.Entry{}, fmt.Errorf("reading clang's output: %w", err)
	}
	return module.Entry, nil
}

// warn shows warnings unless an earlier target had the same.
func (c *compilation) warn(log []byte) {
	text := warningCount.ReplaceAllString(string(log), "")
	if c.opts.Diagnostics != nil && !slices.Contains(c.warnings, text) {
		c.warnings = append(c.warnings, text)
		fmt.Fprint(c.opts.Diagnostics, text)
	}
}
