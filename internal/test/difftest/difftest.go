// Package difftest is differential testing of the software GPU against the host's CPU. It generates random kernels from
// seeds, compiles each with clang for both, runs it on every engine, compares all the memory that it leaves, and
// shrinks those that differ to a small test case. Start at [Tester]; cmd/difftest runs it.
package difftest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/doorbell/doorbell/internal/image"
)

// batchSize is how many seeds share a translation unit, since starting clang costs more than compiling a kernel.
const batchSize = 20

const preamble = "#include \"difftest.h\"\n\n"

// Config says what to test on.
type Config struct {
	Targets, Engines []string
	Levels           int      // how many optimization levels each kernel gets on each target
	Flags            []string // if any, the one build to use in place of those that the seed picks
	Cache            string   // a directory that keeps code objects between runs, or nothing
}

// Tester is safe for concurrent use.
type Tester struct {
	config   Config
	compiler *compiler
	tamper   func(*image.Module) // lets a test damage the code
}

// Kind is a way to fail.
type Kind string

// The kinds of failure.
const (
	Mismatch      Kind = "mismatch"
	Fault         Kind = "fault" // the software GPU gave an error
	CompilerCrash Kind = "compiler crash"
	Miscompiled   Kind = "miscompiled"
)

// IsCompilers reports whether such a failure says nothing of the software GPU.
func (k Kind) IsCompilers() bool { return k == CompilerCrash || k == Miscompiled }

// Failure is what went wrong with one build of one kernel.
type Failure struct {
	Kind    Kind
	Kernel  string
	Seed    uint64 // if it was generated
	Build   Build
	Engines []string // on which it failed
	Detail  string   // for the first of them
}

func (f Failure) String() string {
	where := f.Build.String()
	if len(f.Engines) > 0 {
		where += ", on " + strings.Join(f.Engines, ", ")
	}
	return fmt.Sprintf("%s: %s (%s): %s", f.Kind, f.Kernel, where, f.Detail)
}

// Result is the outcome of some kernels.
type Result struct {
	Kernels, Builds, Runs int // a build is of one kernel, and a run is of one build on one engine
	Failures              []Failure
}

// Add counts another result in.
func (r *Result) Add(other Result) {
	r.Kernels += other.Kernels
	r.Builds += other.Builds
	r.Runs += other.Runs
	r.Failures = append(r.Failures, other.Failures...)
}

// New returns a tester, which must be closed.
func New(ctx context.Context, config Config) (*Tester, error) {
	if config.Levels < 1 || config.Levels > Levels {
		return nil, fmt.Errorf("%d optimization levels; there are 1 to %d", config.Levels, Levels)
	}
	c, err := newCompiler(ctx, config.Cache)
	if err != nil {
		return nil, err
	}
	return &Tester{config: config, compiler: c}, nil
}

// Close removes the tester's temporary files.
func (t *Tester) Close() { t.compiler.close() }

func kernelName(seed uint64) string { return fmt.Sprint("seed", seed) }

// Source returns the kernel of a seed, as a file.
func Source(seed uint64) string { return preamble + generate(seed).source(kernelName(seed)) }

// Seeds tests the kernels of count seeds from the first, on all cores, and yields results as they come. An error means
// that the tester itself cannot go on.
func (t *Tester) Seeds(ctx context.Context, first, count uint64) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		var workers sync.WaitGroup
		defer workers.Wait()
		defer cancel()
		var mu sync.Mutex // guards all that follows, and the calls of yield
		next, end, stopped := first, first+count, false
		claim := func() (from, to uint64) {
			mu.Lock()
			defer mu.Unlock()
			from, next = next, next+min(batchSize-next%batchSize, end-next)
			return from, next
		}
		for range runtime.GOMAXPROCS(0) {
			workers.Go(func() {
				for from, to := claim(); from != to; from, to = claim() {
					result, err := t.batch(ctx, from, to)
					mu.Lock()
					if stopped = stopped || !yield(result, err) || err != nil; stopped {
						next = end
						cancel()
					}
					mu.Unlock()
				}
			})
		}
		workers.Wait()
	}
}

func (t *Tester) batch(ctx context.Context, from, to uint64) (Result, error) {
	var sources []string
	seeds := map[string]uint64{}
	for seed := from; seed != to; seed++ {
		sources, seeds[kernelName(seed)] = append(sources, generate(seed).source(kernelName(seed))), seed
	}
	result, err := t.check(ctx, sources, t.builds(from/batchSize), t.config.Engines)
	if err != nil {
		return result, fmt.Errorf("seeds %d to %d: %w", from, to-1, err)
	}
	for i, f := range result.Failures {
		result.Failures[i].Seed = seeds[f.Kernel]
		reclassifyKnownMiscompile(&result.Failures[i], len(t.config.Engines))
	}
	return result, nil
}

// File tests the kernels of a source that includes difftest.h.
func (t *Tester) File(ctx context.Context, source string) (Result, error) {
	return t.check(ctx, []string{source}, t.builds(0), t.config.Engines)
}

func (t *Tester) builds(batch uint64) (builds []Build) {
	for _, target := range t.config.Targets {
		if len(t.config.Flags) > 0 {
			builds = append(builds, Build{target, t.config.Flags})
		} else {
			builds = append(builds, buildsFor(batch, target, t.config.Levels)...)
		}
	}
	return builds
}

// check tests sources that can share a translation unit. If there are several, each has one kernel.
func (t *Tester) check(ctx context.Context, sources []string, builds []Build, engines []string) (Result, error) {
	references, err := t.compiler.references(ctx, preamble+strings.Join(sources, "\n"))
	if err != nil {
		return Result{}, err
	}
	if len(references) < len(sources) {
		return Result{}, errors.New("the source has no KERNEL")
	}
	result := Result{Kernels: len(references)}
	for _, b := range builds {
		if err := t.checkBuild(ctx, &result, sources, references, b, engines); err != nil {
			return result, err
		}
	}
	return result, nil
}

// checkBuild halves what the compiler crashes on, so that one kernel does not hide the others.
func (t *Tester) checkBuild(
	ctx context.Context, result *Result, sources []string, references []reference, b Build, engines []string,
) error {
	object, err := t.compiler.codeObject(ctx, preamble+strings.Join(sources, "\n"), b)
	if _, crashed := errors.AsType[*compileError](err); crashed {
		if half := len(sources) / 2; half > 0 {
			return errors.Join(
				t.checkBuild(ctx, result, sources[:half], references[:half], b, engines),
				t.checkBuild(ctx, result, sources[half:], references[half:], b, engines))
		}
		result.Failures = append(result.Failures,
			Failure{Kind: CompilerCrash, Kernel: references[0].name, Build: b, Detail: err.Error()})
		return nil
	}
	if err != nil {
		return err
	}
	module, err := image.Parse(object)
	if err != nil {
		return err
	}
	if t.tamper != nil {
		t.tamper(module)
	}
	result.Builds += len(references)
	failures := make([]Failure, len(references))
	for _, engine := range engines {
		m, err := newMachine(b.Target, engine, module)
		if err != nil {
			return err
		}
		for i, r := range references {
			kind := Mismatch
			detail, err := m.check(ctx, r)
			if err != nil {
				kind, detail = Fault, err.Error()
			}
			if detail != "" && failures[i].Kind == "" {
				failures[i] = Failure{Kind: kind, Kernel: r.name, Build: b, Detail: detail}
			}
			if detail != "" {
				failures[i].Engines = append(failures[i].Engines, engine)
			}
			result.Runs++
		}
		m.Close()
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	result.Failures = append(result.Failures, slices.DeleteFunc(failures, func(f Failure) bool { return f.Kind == "" })...)
	return nil
}
