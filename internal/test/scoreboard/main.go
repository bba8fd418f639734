//go:build linux

// Scoreboard runs a seeded sample of AMD's test suites under `doorbell exec`, and prints a table of the results. It
// needs a Debian system with a current ROCm, which scripts/scoreboard makes. docs/reference/scoreboard.md describes it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/doorbell/doorbell/internal/emu/target"
)

type options struct {
	Suites   []string          `arg:"" optional:"" help:"Any of ${suites}. The default is all that Debian has."`
	Target   []string          `default:"gfx1030,gfx90a" enum:"${targets}" help:"The targets."`
	Count    int               `default:"200" help:"How many tests of each suite must run. Skipped ones do not count."`
	Seed     uint64            `default:"1" help:"Chooses the sample."`
	Limit    time.Duration     `default:"2m" help:"The time for one test."`
	Jobs     int               `default:"${jobs}" help:"How many test programs run at once."`
	Out      string            `default:"build/scoreboard" type:"path" help:"Where the results and logs go."`
	Resume   bool              `help:"Keep the tests that passed or were skipped in an earlier run, and run the rest."`
	Exec     []string          `placeholder:"FLAG" sep:"none" help:"A flag for doorbell exec, such as --exec=--check."`
	At       map[string]string `placeholder:"SUITE=DIR" help:"Where a suite's programs are, if not in Debian's place."`
	Install  bool              `help:"Install the suites' packages first."`
	Doorbell string            `default:"doorbell" help:"The command under test."`
}

func main() {
	var o options
	parser := kong.Parse(&o, kong.Description("Run a sample of AMD's test suites on the software GPU."), kong.Vars{
		"targets": strings.Join(target.Names(), ","), "suites": strings.Join(suiteNames(), ", "),
		"jobs": strconv.Itoa(max(runtime.NumCPU()/4, 2)),
	})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	parser.FatalIfErrorf(err)
}

func (o *options) run(ctx context.Context) error {
	if o.Count < 1 || o.Jobs < 1 || o.Limit <= 0 {
		return errors.New("--count, --jobs and --limit must be positive")
	}
	chosen, err := chooseSuites(o.Suites, o.At)
	if err != nil {
		return err
	}
	if o.Install {
		if err := install(ctx, chosen); err != nil {
			return err
		}
	}
	var scores []score
	for _, s := range chosen {
		for _, gpu := range o.Target {
			if slices.Contains(s.lacks, gpu) {
				continue
			}
			r := &run{options: o, suite: s, target: gpu, dir: filepath.Join(o.Out, s.name+"-"+gpu)}
			score, err := r.score(ctx)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", s.name, gpu, err)
			}
			scores = append(scores, score)
		}
	}
	printScores(os.Stdout, scores)
	return judge(scores)
}

func install(ctx context.Context, suites []suite) error {
	args := []string{"install", "-qq", "--yes", "--no-install-recommends", "--target-release=experimental"}
	for _, s := range suites {
		args = append(args, s.packages...)
	}
	cmd := exec.CommandContext(ctx, "apt-get", args...)
	cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("apt-get: %w\n%s", err, out)
	}
	return nil
}
