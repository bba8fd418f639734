package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/kernelc"
)

const bundleExtension = ".bundle"

var genDefaults = kong.Vars{"targets": kernelc.DefaultTargets}

type genCommand struct {
	Out      string         `placeholder:"DIR" help:"Where to write the bundle (default: beside the source)."`
	Target   []image.Target `default:"${targets}" placeholder:"TARGET" help:"GPUs to compile for (default: ${default})."`
	Define   []string       `short:"D" sep:"none" placeholder:"NAME[=VALUE]" help:"Define a macro."`
	Include  []string       `short:"I" sep:"none" placeholder:"DIR" help:"Search a directory for headers."`
	Optimize string         `short:"O" enum:"0,1,2,3,s" default:"2" help:"Optimisation level: ${enum}."`
	File     string         `arg:"" help:"Kernel source."`
}

func (*genCommand) Help() string {
	return `Writes NAME.bundle for NAME.cu. Needs clang and lld 22, and no vendor's toolkit.

Examples:

	doorbell gen kernels.cu
	doorbell gen --target gfx1030,sm_90 -DTILE=32 --out build kernels.cu`
}

// Validate is called by kong, which reports its error as wrong usage.
func (g *genCommand) Validate() error {
	if g.File != "" && len(g.Target) == 0 {
		return errors.New("--target is empty")
	}
	if filepath.Ext(g.File) == bundleExtension {
		return errors.New("the file is a bundle already: name its source")
	}
	return nil
}

func (g *genCommand) Run(ctx context.Context) error {
	bundle, err := kernelc.Compile(ctx, g.File, kernelc.Options{
		Targets:     g.Target,
		Optimize:    g.Optimize,
		Defines:     g.Define,
		IncludeDirs: g.Include,
		Diagnostics: os.Stderr,
	})
	if err != nil {
		return err
	}
	dir := cmp.Or(g.Out, filepath.Dir(g.File))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	name := strings.TrimSuffix(filepath.Base(g.File), filepath.Ext(g.File))
	return os.WriteFile(filepath.Join(dir, name+bundleExtension), bundle, 0o666)
}
