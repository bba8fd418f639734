// Bench times kernels on the software GPU beside every installed OpenCL CPU runtime, and checks their results.
//
// All of them run kernels.cl with the same inputs and group sizes. They take turns, so that a noisy machine
// disturbs them alike. The output is a Markdown table of medians.
//
//	go run ./bench
//	go run ./bench -kernels 'sgemm|nbody' -peers none -cpuprofile cpu.prof
//	go run ./bench -engines avx512,interp -small
//	go run ./bench -targets gfx1030,gfx90a,gfx942,gfx1100 -peers none
//	go run ./bench -checks none -checks queue-race,deadlock -checks all -peers none
//	go run ./bench -scaling
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
)

//go:generate sh compile.sh

var (
	//go:embed kernels.cl
	source string
	//go:embed kernels.bundle
	bundle []byte
)

type config struct {
	kernels, peers   *regexp.Regexp // peers is nil for none
	engines, targets []string
	checks           []string // none for what the environment says
	runs             int
	small, scaling   bool
	profile          string
}

func main() {
	c := config{kernels: new(regexp.Regexp), peers: regexp.MustCompile("")}
	flag.TextVar(c.kernels, "kernels", regexp.MustCompile(""), "run the rows whose names match a `regexp`")
	flag.Func("peers", "run the OpenCL runtimes whose names match a `regexp`, or none", func(s string) (err error) {
		if c.peers = nil; s != "none" {
			c.peers, err = regexp.Compile("(?i)" + s)
		}
		return err
	})
	engines := flag.String("engines", "", "run a `list` of the software GPU's engines (default: its best)")
	targets := flag.String("targets", "", "run a `list` of the software GPU's targets (default: gfx1030)")
	flag.Func("checks", "run the software GPU with these `kinds` of checks; may be repeated", func(s string) error {
		c.checks = append(c.checks, s)
		return nil
	})
	flag.IntVar(&c.runs, "runs", 9, "timed runs of each kernel")
	flag.BoolVar(&c.small, "small", false, "use the small sizes of the tests")
	flag.BoolVar(&c.scaling, "scaling", false, "instead, time all cores against one, beside plain C threads")
	flag.StringVar(&c.profile, "cpuprofile", "", "write a CPU profile to a `file`")
	flag.Parse()
	c.engines, c.targets = strings.Split(*engines, ","), strings.Split(*targets, ",")
	if flag.NArg() > 0 || c.runs < 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(context.Background(), c, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, c config, out io.Writer) (err error) {
	if c.scaling {
		return measureScaling(ctx, c, out)
	}
	chosen := slices.DeleteFunc(slices.Clone(benchmarks), func(b benchmark) bool { return !c.kernels.MatchString(b.name) })
	if len(chosen) == 0 {
		return fmt.Errorf("no row matches %q", c.kernels)
	}
	runners, err := openRunners(ctx, c)
	defer func() {
		for _, r := range runners {
			err = errors.Join(err, r.close())
		}
	}()
	if err != nil {
		return err
	}
	if c.profile != "" {
		file, err := os.Create(c.profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	t := newTable(out, runners)
	for _, b := range chosen {
		size := b.size
		if c.small {
			size = b.smallSize
		}
		medians, err := measure(b.setUp(size), runners, c.runs)
		if err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
		t.add(b, size, medians)
	}
	t.finish()
	return nil
}

// openRunners returns the engines and then the peers; on an error, those that it has opened.
func openRunners(ctx context.Context, c config) ([]runner, error) {
	var runners []runner
	if c.checks == nil {
		c.checks = []string{""}
	}
	for _, engine := range c.engines {
		for _, target := range c.targets {
			for _, checks := range c.checks {
				r, err := openSoft(ctx, engine, target, checks)
				if err != nil {
					return runners, err
				}
				runners = append(runners, r)
			}
		}
	}
	if c.peers == nil {
		return runners, nil
	}
	peers, err := openPeers(c.peers)
	if err == nil && len(peers) == 0 {
		fmt.Fprintln(os.Stderr, "bench: no OpenCL CPU runtime to compare with (on Debian: apt install pocl-opencl-icd)")
	}
	return append(runners, peers...), err
}
