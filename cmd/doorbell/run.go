package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/cmd/doorbell/internal/loader"
	"github.com/doorbell/doorbell/internal/check"
	"github.com/doorbell/doorbell/internal/core"
	"github.com/doorbell/doorbell/internal/image"
)

type runCommand struct {
	Device    string `placeholder:"NAME" help:"Where to run (default: $DOORBELL_DEVICE, else the first that it fits)."`
	Groups    extent `placeholder:"X,Y,Z" help:"Groups in the grid (default: 1)."`
	GroupSize extent `placeholder:"X,Y,Z" help:"Work-items in a group (default: 1)."`

	Blocks   count `group:"llvm" placeholder:"N" aliases:"blocks-x" help:"X of --groups; also --blocks-x."`
	BlocksY  count `group:"llvm" placeholder:"N" help:"Y of --groups."`
	BlocksZ  count `group:"llvm" placeholder:"N" help:"Z of --groups."`
	Threads  count `group:"llvm" placeholder:"N" aliases:"threads-x" help:"X of --group-size; also --threads-x."`
	ThreadsY count `group:"llvm" placeholder:"N" help:"Y of --group-size."`
	ThreadsZ count `group:"llvm" placeholder:"N" help:"Z of --group-size."`

	Image []string `arg:"" passthrough:"partial" help:"The image, or - for standard input, and its arguments."`

	Checks checkFlags `embed:"" group:"check"`

	env      []string // the program's
	settings check.Settings
}

func (*runCommand) Help() string {
	return `Runs _begin(argc, argv, envp) on one work-item, _start(argc, argv, envp, int *ret) on the grid, and then _end,
as LLVM libc's GPU loader does. It serves that libc's calls to the host, so the program can read and write your files.
The exit status is ret or that of exit, or 1 after a fault. All that follows the image is the program's.

--check and --chaos need the software GPU, and make it the default. The status is then 66 if ret is 0 but something was
reported.

Examples:

	doorbell run ./tests --verbose
	doorbell run --device soft --groups 4,2 --group-size 64 program.bundle`
}

// count is a positive number, or zero if its flag is absent.
type count int

func (c *count) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 31)
	if err != nil || n == 0 {
		return fmt.Errorf("%q is not a positive number", text)
	}
	*c = count(n)
	return nil
}

type extent struct{ axes [3]count }

func (e *extent) UnmarshalText(text []byte) error {
	fields := strings.Split(string(text), ",")
	if len(fields) > len(e.axes) {
		return fmt.Errorf("%q has more than three dimensions", text)
	}
	*e = extent{}
	for i, field := range fields {
		if err := e.axes[i].UnmarshalText([]byte(field)); err != nil {
			return err
		}
	}
	return nil
}

// merge takes the same extent from LLVM's flags, and reports whether at most one kind of flag gave it.
func (e *extent) merge(x, y, z count) bool {
	llvm, none := extent{[3]count{x, y, z}}, extent{}
	ok := *e == none || llvm == none
	*e = cmp.Or(*e, llvm)
	return ok
}

func (e *extent) dim() core.Dim {
	return core.Dim{X: max(int(e.axes[0]), 1), Y: int(e.axes[1]), Z: int(e.axes[2])}
}

func (r *runCommand) Validate() (err error) {
	if len(r.Image) > 0 && r.Image[0] == "--" {
		r.Image = r.Image[1:]
	}
	switch {
	case len(r.Image) == 0:
		return errors.New(`expected "<image> ..."`)
	case !r.Groups.merge(r.Blocks, r.BlocksY, r.BlocksZ):
		return errors.New("give --groups or --blocks, not both")
	case !r.GroupSize.merge(r.Threads, r.ThreadsY, r.ThreadsZ):
		return errors.New("give --group-size or --threads, not both")
	}
	r.env = os.Environ()
	r.settings, err = r.Checks.apply(r.Image, false)
	return err
}

func (r *runCommand) Run(ctx context.Context) error {
	code, err := readImage(r.Image[0])
	if err != nil {
		return err
	}
	reports := new(tally)
	if len(r.settings.Kinds) > 0 {
		if reports, err = startTally(); err != nil {
			return err
		}
		defer reports.stop()
	}
	device, err := openFor(r.Device, code, r.Checks.Check != "" && len(r.settings.Kinds) > 0 || r.Checks.Chaos != "")
	if err != nil {
		return err
	}
	defer device.Close()
	process := loader.Process{
		Image: code,
		Args:  r.Image,
		Env:   r.env,
		Grid:  core.Grid{Groups: r.Groups.dim(), GroupSize: r.GroupSize.dim()},
	}
	status, err := process.Run(ctx, device)
	if err != nil {
		return fmt.Errorf("%s: %w", r.Image[0], err)
	}
	device.Close()
	return reports.status(status)
}

func readImage(path string) (code []byte, err error) {
	f := os.Stdin
	if path != "-" {
		if f, err = os.Open(path); err != nil {
			return nil, err
		}
		defer f.Close()
	}
	if code, err = image.ReadAll(f); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return code, nil
}

// openFor opens the device that the user has named, or else the first that has code in the image. If none has, it is
// the best one, whose Load will say so.
func openFor(name string, code []byte, softOnly bool) (*core.Device, error) {
	named := cmp.Or(name, os.Getenv("DOORBELL_DEVICE"))
	unfit := func(name string) bool { return softOnly && !strings.HasPrefix(name, "soft") }
	if softOnly {
		if name = cmp.Or(named, "soft"); unfit(name) {
			return nil, fmt.Errorf("--check and --chaos need the software GPU, not %q", name)
		}
	}
	var noLeaks core.Options
	doorbell.WithSuppress("leak")(&noLeaks) // the program makes no buffers
	best, err := core.Open(name, noLeaks)
	if err != nil || named != "" || best.Fits(code) == nil {
		return best, err
	}
	for _, name := range slices.DeleteFunc(candidates(code), unfit) {
		if device, err := core.Open(name, noLeaks); err == nil {
			if device.Fits(code) == nil {
				return device, best.Close()
			}
			device.Close()
		}
	}
	return best, nil
}

// candidates names the machine's devices, and then the software GPU as each target that there is code for.
func candidates(code []byte) (names []string) {
	infos, _ := doorbell.Devices() // those that work are listed
	for _, info := range infos {
		names = append(names, info.Name)
	}
	entries, _, _ := image.Entries(code)
	for _, entry := range entries {
		target := entry.Target
		for _, target.Processor = range target.Processors() {
			names = append(names, "soft:"+target.String())
		}
	}
	return names
}
