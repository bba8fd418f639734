// Package kernelc compiles CUDA-style kernel source for AMD's and NVIDIA's GPUs, with clang and lld alone.
//
// Start at [Compile]. It runs one job for each target, with the built-in headers (headers.go). A job cuts out host code
// that does not compile (hostcode.go), and tries later architectures if the source has more work for them (arch.go).
// Processors that a default generic target does not serve get jobs of their own (generic.go).
package kernelc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/doorbell/doorbell/internal/gen/manifest"
	"github.com/doorbell/doorbell/internal/image"
)

// DefaultTargets cover the software GPU's processors, and add PTX that NVIDIA's driver compiles for any card since
// Volta.
const DefaultTargets = "gfx90a,gfx9-4-generic,gfx1030,gfx11-generic,gfx12-generic,sm_70"

// OptionalByDefault are the default targets that a source need not compile for. One that has gfx1030's assembly or
// built-in functions would otherwise have to name its targets.
var OptionalByDefault = []image.Target{
	{Processor: "gfx90a"}, {Processor: "gfx9-4-generic"}, {Processor: "gfx11-generic"}, {Processor: "gfx12-generic"},
}

// Options say how to compile.
type Options struct {
	Targets     []image.Target
	Optional    []image.Target // those of Targets that are left out, with a warning, if the source does not suit them
	AddTargets  bool           // add the later architectures and the members of generic targets that need it
	Optimize    string         // what follows clang's -O; empty means 2
	Defines     []string       // NAME or NAME=VALUE
	IncludeDirs []string       // searched before the built-in headers
	Lines       bool           // record source lines in the code for AMD's GPUs
	Diagnostics io.Writer      // receives the compiler's warnings; may be nil
}

func (o Options) requires(target image.Target) bool { return !slices.Contains(o.Optional, target) }

// sortedTargets keeps the order of the targets, or naming one twice, from making a difference to the bundle.
func (o Options) sortedTargets() []image.Target {
	return slices.Compact(slices.SortedFunc(slices.Values(o.Targets), func(a, b image.Target) int {
		return strings.Compare(a.String(), b.String())
	}))
}

// Compile turns one source file into an offload bundle. The same source, options and compiler give the same bytes,
// wherever the source lies. The error for a source that does not compile holds clang's messages.
func Compile(ctx context.Context, source string, opts Options) ([]byte, error) {
	bundle, _, err := build(ctx, source, opts, false)
	return bundle, err
}

// CompileTyped is like Compile, and also returns the program's interface, on whose types all targets must agree.
func CompileTyped(ctx context.Context, source string, opts Options) ([]byte, *Interface, error) {
	return build(ctx, source, opts, true)
}

func build(ctx context.Context, source string, opts Options, typed bool) ([]byte, *Interface, error) {
	if !slices.ContainsFunc(opts.Targets, opts.requires) {
		return nil, nil, errors.New("no target to compile for")
	}
	if info, err := os.Stat(source); err != nil {
		return nil, nil, err
	} else if info.IsDir() {
		return nil, nil, fmt.Errorf("%s is a directory: name a source file", source)
	}
	clang, err := findClang(ctx)
	if err != nil {
		return nil, nil, err
	}
	work, err := os.MkdirTemp("", "doorbell-gen-")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(work)
	if err := writeHeaders(work, opts.Defines); err != nil {
		return nil, nil, err
	}

	c := &compilation{
		clang: clang, work: work, source: source, opts: opts, typed: typed, inputs: inputs{texts: map[string][]byte{}},
	}
	if c.clangHeaders, err = findClangHeaders(ctx, clang); err != nil {
		return nil, nil, err
	}
	if err := c.inputs.add(source); err != nil {
		return nil, nil, err
	}
	targets := opts.sortedTargets()
	results := make([]result, len(targets))
	var running sync.WaitGroup
	for i, target := range targets {
		running.Go(func() { results[i] = c.compileFor(ctx, target, strconv.Itoa(i)) })
	}
	running.Wait()
	kept, unsuited, err := c.choose(ctx, results)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, nil, err
	}
	bundle, types := c.assemble(kept, unsuited)
	return bundle, types, nil
}

// A compilation is what the jobs for one source share.
type compilation struct {
	clang, clangHeaders string
	work, source        string
	opts                Options
	typed               bool
	inputs              inputs
}

// A result is the code for one of the targets that were asked for.
type result struct {
	target  image.Target
	jobs    []*job
	omitted []omission
	err     error
}

func (c *compilation) compileFor(ctx context.Context, target image.Target, id string) result {
	r, j := result{target: target}, c.newJob(target, id)
	err := j.preprocess(ctx)
	if err == nil {
		err = j.compile(ctx)
	}
	if err != nil {
		later := j.firstThatCompiles(ctx)
		if later == nil {
			r.err = fmt.Errorf("compiling %s for %v: %w", c.source, target, err)
			return r
		}
		if j = later; !target.IsAMD() {
			j.warnings += fmt.Sprintf("%s: warning: the bundle has no code for NVIDIA cards before %v; --target %v shows why\n",
				c.source, j.target, target)
		}
	}
	r.jobs, r.omitted = j.withLaterArchitectures(ctx)
	return r
}

// choose returns the code that goes into the bundle, required targets first, and the optional ones that it leaves out.
func (c *compilation) choose(ctx context.Context, results []result) (kept result, unsuited []string, err error) {
	keep := func(r result) error {
		if err := cmp.Or(r.err, c.checkCompatible(kept.jobs, r.jobs)); err != nil {
			return err
		}
		kept.jobs, kept.omitted = append(kept.jobs, r.jobs...), append(kept.omitted, r.omitted...)
		return nil
	}
	// An optional target must agree with those that are required, which therefore come first.
	for _, r := range results {
		if c.opts.requires(r.target) {
			if err := keep(r); err != nil {
				return result{}, nil, err
			}
		}
	}
	for _, r := range results {
		if c.opts.requires(r.target) {
			continue
		}
		candidates := []result{r}
		if c.opts.AddTargets && r.target.IsGeneric() {
			candidates = c.cover(ctx, r, kept.jobs)
		}
		for _, r := range candidates {
			if keep(r) != nil {
				unsuited = append(unsuited, r.target.String())
			}
		}
	}
	return kept, unsuited, nil
}

// assemble makes the bundle, and reports what it lacks.
func (c *compilation) assemble(kept result, unsuited []string) ([]byte, *Interface) {
	jobs := kept.jobs
	var warnings []string
	if unsuited != nil {
		warnings = append(warnings, fmt.Sprintf("%s: warning: the bundle has no code for %s, which the source does not "+
			"suit; --target %v,%s shows why\n", c.source, strings.Join(unsuited, ", "), jobs[0].target, unsuited[0]))
	}
	slices.SortStableFunc(jobs, func(a, b *job) int { return strings.Compare(a.target.String(), b.target.String()) })
	var entries []image.Entry
	for _, j := range jobs {
		entries, warnings = append(entries, j.module.Entry), append(warnings, j.warnings)
	}
	warnings = append(warnings, c.reportMissing(jobs, kept.omitted)...)
	for i, warning := range warnings {
		if c.opts.Diagnostics != nil && !slices.Contains(warnings[:i], warning) {
			fmt.Fprint(c.opts.Diagnostics, warning)
		}
	}
	m := manifest.New(absolute(c.source), c.opts.IncludeDirs, c.inputs.texts)
	m.Flags, m.BuiltIn, m.Code = c.opts.flagsSum(), builtInSum(), manifest.CodeSum(entries)
	bundle := image.WriteBundleWithHost(m.Encode(), entries)
	if !c.typed {
		return bundle, nil
	}
	return bundle, mergeInterfaces(jobs)
}

// checkCompatible checks that one Go file can serve some more jobs.
func (c *compilation) checkCompatible(jobs, more []*job) error {
	if !c.typed {
		return nil
	}
	for _, a := range jobs {
		for _, b := range more {
			if err := a.types.checkCompatible(b.types); err != nil {
				return fmt.Errorf("%s: one Go file cannot serve %v and %v: %w", c.source, a.target, b.target, err)
			}
		}
	}
	return nil
}

// A job compiles a source for one target.
type job struct {
	*compilation
	target image.Target
	arch   int    // the value of __CUDA_ARCH__
	id     string // sets its files apart from those of other jobs

	flags    []string // what the source turned out to need
	newerPTX bool
	input    []string // the arguments that give clang the source

	preprocessed string
	own          userText
	files        []string // the user's that it reads

	module      *image.Module
	types       *Interface
	warnings    string
	cutLaunches []string // the kernel templates that lost a launch with the host code
}

func (c *compilation) newJob(target image.Target, id string) *job {
	arch, _ := parseArchitecture(target.Processor)
	return &job{compilation: c, target: target, arch: arch, id: id}
}

// compile is for a job that has been preprocessed.
func (j *job) compile(ctx context.Context) error {
	code, log, err := j.invoke(ctx)
	if err != nil && hasOwnAllocator.MatchString(log) {
		j.flags = append(j.flags, ownAllocator)
		code, log, err = j.invoke(ctx)
	}
	if err != nil && hasConstructors.MatchString(log) {
		j.flags = append(j.flags, allowConstructors)
		code, log, err = j.invoke(ctx)
	}
	if err != nil && len(errorReports(log)) > 0 {
		code, log, err = j.retryWithoutHostCode(ctx, err)
	}
	if err != nil {
		return err
	}
	j.warnings = log
	if bytes.Contains(code, []byte(objectInitializer)) {
		return errors.New("a global object needs its constructor run, which is not supported: " +
			"make the constructor constexpr, or set the object up in an __attribute__((constructor)) function")
	}
	if j.module, err = image.Parse(code); err != nil {
		return fmt.Errorf("reading clang's output: %w", err)
	}
	if !j.typed {
		return nil
	}
	assembly, _, err := j.invoke(ctx, typeFlags...)
	if err == nil {
		j.types, err = describe(j.module, string(assembly))
	}
	return err
}

// invoke runs clang, and returns the file that it wrote and its messages. Those are in the error too.
func (j *job) invoke(ctx context.Context, flags ...string) (output []byte, log string, err error) {
	args, err := j.targetArguments()
	if err != nil {
		return nil, "", err
	}
	path := filepath.Join(j.work, "output"+j.id)
	messages, err := exec.CommandContext(ctx, j.clang,
		slices.Concat(args, flags, []string{"-o", path}, j.input, j.lineFlags())...).CombinedOutput()
	log = noise.ReplaceAllString(string(messages), "")
	log = strings.ReplaceAll(log, includeDir(j.work), "<built-in>")
	switch {
	case err != nil && missingLinker.MatchString(log):
		return nil, log, fmt.Errorf("clang cannot find lld: %s", installHint)
	case err != nil && notASCII.MatchString(log):
		return nil, log, errors.New("PTX allows only ASCII in the names of functions, variables and the types in them")
	case err != nil:
		return nil, log, fmt.Errorf("%s: %w\n%s", filepath.Base(j.clang), err, strings.TrimSpace(log))
	}
	if !slices.Contains(flags, "-fsyntax-only") {
		output, err = os.ReadFile(path)
	}
	return output, log, err
}
