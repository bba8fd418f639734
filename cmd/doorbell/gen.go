package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/doorbell/doorbell/internal/gen/bindgen"
	"github.com/doorbell/doorbell/internal/gen/kernelc"
	"github.com/doorbell/doorbell/internal/image"
)

var genDefaults = kong.Vars{"targets": kernelc.DefaultTargets}

type genCommand struct {
	Package    string         `placeholder:"NAME" xor:"go" help:"Go package (default: that of the directory)."`
	Out        string         `placeholder:"DIR" help:"Where to write the files (default: beside the source)."`
	BundleOnly bool           `xor:"go" help:"Write no Go file."`
	Target     []image.Target `default:"${targets}" placeholder:"TARGET" help:"GPUs to compile for (${default})."`
	Define     []string       `short:"D" sep:"none" placeholder:"NAME[=VALUE]" help:"Define a macro."`
	Include    []string       `short:"I" sep:"none" placeholder:"DIR" help:"Search a directory for headers."`
	Optimize   string         `short:"O" enum:"0,1,2,3,s" default:"2" help:"Optimisation level: ${enum}."`
	Lines      bool           `short:"g" help:"Record source lines, for the software GPU's reports."`
	Check      bool           `help:"Write nothing, and fail if the output is stale or missing. Needs no clang."`
	File       string         `arg:"" help:"Kernel source."`
}

func (*genCommand) Help() string {
	return `For NAME.cu, writes NAME.bundle, and NAME_cu.go, which embeds it and has a typed method for each kernel.
Takes CUDA or HIP source, and ignores its host code. Needs clang and lld 22, and no vendor's toolkit.

Examples:

	doorbell gen kernels.cu
	doorbell gen --check kernels.cu
	doorbell gen --package blas --out internal/blas -I include -DTILE=32 gemm.cu
	doorbell gen --bundle-only --target gfx1030,sm_90 program.cu`
}

// Validate is called by kong, which reports its error as wrong usage.
func (g *genCommand) Validate() error {
	if g.File != "" && len(g.Target) == 0 {
		return errors.New("--target is empty")
	}
	if g.Package != "" && !bindgen.ValidPackage(g.Package) {
		return fmt.Errorf("--package: %q cannot be the name of a Go package", g.Package)
	}
	if filepath.Ext(g.File) == bindgen.BundleExtension {
		return errors.New("the file is a bundle already: name its source")
	}
	return nil
}

func (g *genCommand) Run(ctx context.Context, line *kong.Context) error {
	dir := cmp.Or(g.Out, filepath.Dir(g.File))
	opts := kernelc.Options{
		Targets:     g.Target,
		Optimize:    g.Optimize,
		Defines:     g.Define,
		IncludeDirs: g.Include,
		Lines:       g.Lines,
		Diagnostics: os.Stderr,
	}
	if !slices.ContainsFunc(line.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == "target" }) {
		opts.Optional, opts.AddTargets = kernelc.OptionalByDefault, true
	}
	if g.BundleOnly {
		name := strings.TrimSuffix(filepath.Base(g.File), filepath.Ext(g.File)) + bindgen.BundleExtension
		if g.Check {
			_, err := g.checkBundle(filepath.Join(dir, name), opts)
			return err
		}
		bundle, err := kernelc.Compile(ctx, g.File, opts)
		if err != nil {
			return err
		}
		return writeInto(dir, name, bundle)
	}

	out, err := bindgen.NewOutput(g.File, dir, g.Package)
	if err != nil {
		return err
	}
	if g.Check {
		bundle, err := g.checkBundle(filepath.Join(dir, out.BundleFile), opts)
		if err == nil {
			_, err = checkOutput(filepath.Join(dir, out.GoFile), func(text []byte) error { return out.Check(bundle, text) })
		}
		return err
	}
	bundle, types, err := kernelc.CompileTyped(ctx, g.File, opts)
	if err != nil {
		return err
	}
	bindings, err := out.Generate(bundle, types)
	if err != nil {
		return err
	}
	if err := writeInto(dir, out.BundleFile, bundle); err != nil {
		return err
	}
	return writeInto(dir, out.GoFile, bindings)
}

func (g *genCommand) checkBundle(path string, opts kernelc.Options) ([]byte, error) {
	if _, err := os.Stat(g.File); err != nil {
		return nil, err
	}
	return checkOutput(path, func(bundle []byte) error { return kernelc.Check(bundle, g.File, opts) })
}

// checkOutput reads a file that gen has written, and asks check whether it is stale.
func checkOutput(path string, check func([]byte) error) ([]byte, error) {
	const advice = "run doorbell gen without --check"
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing; %s", path, advice)
	} else if err != nil {
		return nil, err
	}
	if err := check(data); err != nil {
		return nil, fmt.Errorf("%s is stale: %w; %s", path, err, advice)
	}
	return data, nil
}

func writeInto(dir, name string, data []byte) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), data, 0o666)
}
