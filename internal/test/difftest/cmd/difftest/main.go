// Difftest runs generated kernels on the software GPU and on the host, and compares their results.
// docs/internals/difftest.md describes it.
package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/test/difftest"
)

const invocation = "go run ./internal/test/difftest/cmd/difftest"

type options struct {
	Files  []string `arg:"" optional:"" type:"existingfile" help:"Test these sources in place of generated kernels."`
	Seed   uint64   `help:"The first seed."`
	Count  uint64   `default:"1" help:"How many seeds."`
	Target []string `default:"${families}" enum:"${targets}" help:"The targets."`
	Engine []string `default:"${engines}" enum:"${engines}" help:"The engines."`
	Levels int      `default:"1" help:"At how many of -O0 to -O3 each kernel is built for each target."`
	Flags  string   `help:"Build once for each target, with these flags for clang."`
	Shrink int      `default:"3" help:"How many failing seeds to shrink."`
	Out    string   `default:"build/difftest" type:"path" help:"Where shrunk kernels go."`
	Cache  string   `type:"path" placeholder:"DIR" help:"Keep code objects here, which makes another run much faster."`
	Print  bool     `help:"Print the kernels, and run nothing."`
}

func main() {
	var o options
	parser := kong.Parse(&o, kong.Description("Compare generated kernels on the software GPU with the host."), kong.Vars{
		"targets": strings.Join(target.Names(), ","), "families": strings.Join(target.Representatives(), ","),
		"engines": strings.Join(cpu.Engines(), ","),
	})
	debug.SetGCPercent(1000) // The heap is small, and translating kernels makes much garbage.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	parser.FatalIfErrorf(err)
}

func (o *options) run(ctx context.Context) error {
	if o.Count > math.MaxUint64-o.Seed {
		return errors.New("the seeds do not fit in 64 bits")
	}
	if o.Print {
		for i := range o.Count {
			fmt.Println(difftest.Source(o.Seed + i))
		}
		return nil
	}
	tester, err := difftest.New(ctx, difftest.Config{
		Targets: o.Target, Engines: o.Engine, Levels: o.Levels, Flags: strings.Fields(o.Flags), Cache: o.Cache,
	})
	if err != nil {
		return err
	}
	defer tester.Close()

	start := time.Now()
	var total difftest.Result
	if len(o.Files) > 0 {
		err = o.testFiles(ctx, tester, &total)
	} else {
		err = o.testSeeds(ctx, tester, &total)
	}
	counts := map[difftest.Kind]int{}
	for _, f := range total.Failures {
		counts[f.Kind]++
	}
	fmt.Printf("%d kernels, %d builds, %d runs in %v: %d mismatches, %d faults, %d compiler crashes, %d miscompiled\n",
		total.Kernels, total.Builds, total.Runs, time.Since(start).Round(time.Second),
		counts[difftest.Mismatch], counts[difftest.Fault], counts[difftest.CompilerCrash], counts[difftest.Miscompiled])
	switch {
	case err != nil:
		return err
	case total.Runs == 0:
		return errors.New("nothing ran")
	case counts[difftest.Mismatch]+counts[difftest.Fault] == 0:
		return nil
	case len(o.Files) == 0:
		err = o.shrink(ctx, tester, total.Failures)
	}
	return errors.Join(errors.New("the software GPU and the host disagree"), err)
}

func (o *options) testFiles(ctx context.Context, tester *difftest.Tester, total *difftest.Result) error {
	for _, path := range o.Files {
		source, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		result, err := tester.File(ctx, string(source))
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		for _, f := range result.Failures {
			fmt.Printf("%s: %v\n", path, f)
		}
		total.Add(result)
	}
	return nil
}

func (o *options) testSeeds(ctx context.Context, tester *difftest.Tester, total *difftest.Result) error {
	reported := time.Now()
	for result, err := range tester.Seeds(ctx, o.Seed, o.Count) {
		if err != nil {
			return err
		}
		for _, f := range result.Failures {
			fmt.Printf("%v\n\t%s --seed %d\n", f, repeat(f), f.Seed)
		}
		if total.Add(result); time.Since(reported) > time.Minute {
			fmt.Printf("%d of %d kernels\n", total.Kernels, o.Count)
			reported = time.Now()
		}
	}
	return nil
}

// repeat returns the start of a command that builds as for a failure.
func repeat(f difftest.Failure) string {
	return fmt.Sprintf("%s --target %s --flags='%s'", invocation, f.Build.Target, strings.Join(f.Build.Flags, " "))
}

func (o *options) shrink(ctx context.Context, tester *difftest.Tester, failures []difftest.Failure) error {
	done := map[uint64]bool{}
	for _, f := range failures {
		if f.Kind.IsCompilers() || done[f.Seed] || len(done) >= o.Shrink {
			continue
		}
		done[f.Seed] = true
		source, small, err := tester.Shrink(ctx, f)
		if errors.Is(err, difftest.ErrNotRepeated) {
			fmt.Printf("seed %d: %v\n", f.Seed, err)
			continue
		}
		path := filepath.Join(o.Out, f.Kernel+".c")
		if err == nil {
			err = os.MkdirAll(o.Out, 0o750)
		}
		if err == nil {
			err = os.WriteFile(path, fmt.Appendf(nil, "// %v\n%s", f.Build, source), 0o600)
		}
		if err != nil {
			return fmt.Errorf("shrinking seed %d: %w", f.Seed, err)
		}
		fmt.Printf("\n// Shrunk from %q.\n%s\n%v\n\t%s %s\n",
			difftest.Fingerprint(f.Seed, f.Build), source, small, repeat(f), path)
	}
	return nil
}
