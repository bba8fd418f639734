package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/doorbell/doorbell/cmd/doorbell/internal/supervise"
	"github.com/doorbell/doorbell/internal/check"
	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/capi"
	"github.com/doorbell/doorbell/internal/hsa/hsalib"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// The statuses for a program that does not start, as shells have them.
const (
	statusCannotRun = 126
	statusNotFound  = 127
)

// poolVariables are 0 under the checks. The first is the size up to which LLVM's offload runtimes keep freed memory for
// themselves. That would hide a use after free, and make old contents look written. The second has HIP give a graph's
// buffers whole pages of virtual memory, which would hide a short overrun and a read of unwritten bytes.
var poolVariables = []string{"LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "HIP_MEM_POOL_USE_VM"}

type execCommand struct {
	Target          string `help:"The GPU to present (default: $$DOORBELL_TARGET, else gfx1030)." placeholder:"TARGET"`
	GPUs            int    `default:"1" help:"How many of them it sees (default: ${default})." name:"gpus" placeholder:"N"`
	Math            string `help:"Round matrix products as the card does (exact), or fast." placeholder:"exact|fast"`
	ListApproximate bool   `help:"Name each instruction that runs and may not give the card's bits."`

	Program []string `arg:"" help:"The program and its arguments." passthrough:"partial"`

	Checks checkFlags `embed:"" group:"check"`

	settings check.Settings
}

func (*execCommand) Help() string {
	return `The program and its children get the software GPU in place of AMD's runtime. Its arguments, standard streams,
signals and exit status are its own. The status is 127 if it is not found, and 126 if it cannot be run. With
--check it is 66 if the program succeeds, but it or a child of it draws a report.

The target is gfx90a, gfx942, gfx950, gfx1030, gfx1100, gfx1101, gfx1102, gfx1151, gfx1200 or gfx1201. The first three
take settings, as in gfx90a:sramecc-:xnack+, and follow HSA_XNACK if they are given none for xnack.

The library that does this is taken from beside the command, or built once into the user's cache, which needs Go and a
C compiler.

Examples:

    doorbell exec -- ./my_hip_test
    doorbell exec --target gfx942 --gpus 2 -- ctest -j4
    doorbell exec --check --chaos 7 --trace run.json -- ./my_hip_test`
}

func (e *execCommand) Validate() error {
	if len(e.Program) > 0 && e.Program[0] == "--" {
		e.Program = e.Program[1:]
	}
	switch {
	case len(e.Program) == 0:
		return errors.New(`expected "<program> ..."`)
	case e.GPUs < 1 || e.GPUs > soft.MaxGPUs:
		return fmt.Errorf("--gpus is %d; it must be from 1 to %d", e.GPUs, soft.MaxGPUs)
	}
	if err := e.exportSettings(); err != nil {
		return err
	}
	e.Target = cmp.Or(e.Target, os.Getenv(capi.TargetVariable))
	g, err := cpu.New(cpu.Config{Target: e.Target, Engine: "interp"}) // which needs no executable memory
	if err != nil {
		return err
	}
	defer g.Close()
	e.Target = cmp.Or(e.Target, g.Properties().Target) // settings that were left open stay so, for HSA_XNACK
	e.settings, err = e.Checks.apply(e.Program, true)
	return err
}

// exportSettings puts the software GPU's flags in the environment, and checks all that it will find there.
func (e *execCommand) exportSettings() (err error) {
	if e.Math != "" {
		err = os.Setenv(soft.MathVariable, e.Math)
	}
	if e.ListApproximate {
		err = errors.Join(err, os.Setenv(soft.ApproximateVariable, "1"))
	}
	if invalid, ok := errors.AsType[*hsa.Error](new(soft.Config).ReadEnvironment(os.Getenv)); ok {
		return invalid.Err
	}
	return err
}

// Run replaces this process with the program, so that nothing stands between it and its signals. With checks it has to
// stay, to give the status.
func (e *execCommand) Run(ctx context.Context) error {
	path, err := exec.LookPath(e.Program[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return cannotStart(e.Program[0], errors.Unwrap(err))
	}
	dir, err := hsalib.Find(ctx, func(dir string) {
		fmt.Fprintf(os.Stderr, "doorbell: building %s, once, in %s\n", hsalib.Name, dir)
	})
	if err != nil {
		return fmt.Errorf("cannot get %s: %w", hsalib.Name, err)
	}
	var reports *tally
	checked := len(e.settings.Kinds) > 0
	if checked {
		if reports, err = startTally(); err != nil {
			return err
		}
		defer reports.stop()
		for _, name := range poolVariables {
			if err := os.Setenv(name, cmp.Or(os.Getenv(name), "0")); err != nil {
				return err
			}
		}
	}
	env, err := hsalib.Environment(os.Environ(), dir, hsalib.System{Target: e.Target, GPUs: e.GPUs})
	if err != nil {
		return err
	}
	signal.Reset() // an interrupt that was ignored stays so
	if err := ctx.Err(); err != nil {
		return err
	}
	if !checked {
		return cannotStart(e.Program[0], syscall.Exec(path, e.Program, env))
	}
	status, err := supervise.Run(path, e.Program, env, reports.stop)
	if err != nil {
		return cannotStart(e.Program[0], err)
	}
	return reports.status(status)
}

// statusError is a failure that has an exit status of its own.
type statusError struct {
	error
	status int
}

func cannotStart(program string, err error) error {
	if detail, ok := errors.AsType[*fs.PathError](err); ok {
		err = detail.Err
	}
	status := statusCannotRun
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		status = statusNotFound
	}
	return statusError{fmt.Errorf("%s: %w", program, err), status}
}
