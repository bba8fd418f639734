// Libraries times Debian's rocBLAS and llama.cpp on the software GPU, beside native code on the same cores: OpenBLAS,
// and llama.cpp's own CPU back end. It checks the results against those too. The output is a Markdown table.
//
//	scripts/with-rocm ./bench/libraries
//	scripts/with-rocm ./bench/libraries --rows 'f32|prompt' --engine avx2
package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"

	"github.com/alecthomas/kong"
)

type options struct {
	Rows     *regexp.Regexp `default:"." help:"Run the rows whose names match."`
	Engine   string         `help:"The software GPU's engine. The default is its best."`
	Cores    int            `default:"${cores}" help:"How many cores each side uses."`
	Runs     int            `default:"5" help:"Timed runs of each row."`
	Dir      string         `default:"build/libraries" type:"path" help:"Where the model and the C program are kept."`
	Install  bool           `help:"Install the packages first."`
	Doorbell string         `default:"doorbell" help:"The command under test."`
}

var packages = []string{
	"gcc", "libc6-dev", "libamdhip64-dev", "librocblas-dev", "libopenblas-dev",
	"llama.cpp-tools", "llama.cpp-tools-extra", "libggml0-backend-hip",
}

// A row measures the median rate of the software GPU, and of its peer.
type row struct {
	name, target, math, unit string
	measure                  func(context.Context, *options, row) (ours, native float64, err error)
}

var rows = []row{
	{"rocBLAS, f32", "gfx1030", "exact", "GFLOP/s", product("f32")},
	{"rocBLAS, f64", "gfx1030", "exact", "GFLOP/s", product("f64")},
	{"rocBLAS, f32, MFMA", "gfx942", "exact", "GFLOP/s", product("f32")},
	{"rocBLAS, f64, MFMA", "gfx942", "exact", "GFLOP/s", product("f64")},
	{"rocBLAS, f16, MFMA", "gfx90a", "fast", "GFLOP/s", product("f16")},
	{"rocBLAS, f16, MFMA", "gfx90a", "exact", "GFLOP/s", product("f16")},
	{"rocBLAS, f16, MFMA", "gfx942", "fast", "GFLOP/s", product("f16")},
	{"rocBLAS, f16, MFMA", "gfx942", "exact", "GFLOP/s", product("f16")},
	{"llama.cpp, prompt", "gfx1030", "exact", "tokens/s", inference(64, 0)},
	{"llama.cpp, generating", "gfx1030", "exact", "tokens/s", inference(0, 16)},
}

func main() {
	var o options
	parser := kong.Parse(&o, kong.Description("Time shipped libraries on the software GPU, beside native code."),
		kong.Vars{"cores": strconv.Itoa(runtime.NumCPU())})
	parser.FatalIfErrorf(o.run(context.Background()))
}

func (o *options) run(ctx context.Context) error {
	if o.Runs < 1 || o.Cores < 1 {
		return fmt.Errorf("--runs is %d and --cores %d; both must be positive", o.Runs, o.Cores)
	}
	if o.Install {
		install := []string{
			"env", "DEBIAN_FRONTEND=noninteractive",
			"apt-get", "install", "-qq", "--yes", "--no-install-recommends", "--target-release=experimental",
		}
		if _, err := output(ctx, append(install, packages...)); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(o.Dir, 0o777); err != nil {
		return err
	}
	fmt.Println("| Work | Target | Math | Doorbell | Native | Share |\n|---|---|---|---:|---:|---:|")
	for _, r := range rows {
		if !o.Rows.MatchString(r.name + ", " + r.target + ", " + r.math) {
			continue
		}
		ours, native, err := r.measure(ctx, o, r)
		if err != nil {
			return fmt.Errorf("%s on %s: %w", r.name, r.target, err)
		}
		fmt.Printf("| %s | %s | %s | %.1f %s | %.0f | %.1f%% |\n",
			r.name, r.target, r.math, ours, r.unit, native, 100*ours/native)
	}
	return nil
}

// emulated returns the command that runs another on the software GPU.
func (o *options) emulated(r row, command ...string) []string {
	return append([]string{
		"env", "DOORBELL_ENGINE=" + o.Engine, fmt.Sprint("DOORBELL_WORKERS=", o.Cores),
		fmt.Sprint("OPENBLAS_NUM_THREADS=", o.Cores), o.Doorbell, "exec", "--target", r.target, "--math", r.math, "--",
	}, command...)
}

type streams struct{ out, log bytes.Buffer }

func output(ctx context.Context, command []string) (*streams, error) {
	s, cmd := new(streams), exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = &s.out, &s.log
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("%q: %w\n%s", command, err, &s.log)
	}
	return s, nil
}

func median(samples []float64) float64 {
	slices.Sort(samples)
	return (samples[(len(samples)-1)/2] + samples[len(samples)/2]) / 2
}
