// Package inspect describes the GPU code in a file, and checks it against the software GPU.
//
// Its types are the JSON of `doorbell inspect`, so their fields may be added to but not changed.
package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

// File is a file to inspect.
type File struct {
	io.ReaderAt
	Size int64

	// Target, unless it is zero, leaves out the code that a GPU of this target would not run.
	Target image.Target
}

// Listing is all that a file holds.
type Listing struct {
	Images []Image `json:"images"`
}

// Image is the code for one target.
type Image struct {
	Target  string   `json:"target"`
	Format  string   `json:"format"`
	Version int      `json:"version"`
	Origin  string   `json:"origin,omitempty"`
	Bytes   int      `json:"bytes"`
	Kernels []Kernel `json:"kernels"`
	Globals []Global `json:"globals"`
}

// Kernel is an entry point. Figures that the format does not give are zero.
type Kernel struct {
	Name   string `json:"name"` // demangled
	Symbol string `json:"symbol"`
	Role   string `json:"role,omitempty"`

	Args       []Arg `json:"args"` // nil if the image does not describe them
	HiddenArgs []Arg `json:"hiddenArgs,omitempty"`
	ArgsBytes  int   `json:"argsBytes"`

	WaveSize          int    `json:"waveSize,omitempty"`
	VectorRegisters   int    `json:"vectorRegisters,omitempty"`
	ScalarRegisters   int    `json:"scalarRegisters,omitempty"`
	SharedBytes       int    `json:"sharedBytes,omitempty"`
	PrivateBytes      int    `json:"privateBytes,omitempty"`
	DynamicStack      bool   `json:"dynamicStack,omitempty"`
	CodeBytes         uint64 `json:"codeBytes,omitempty"`
	MaxGroupSize      int    `json:"maxGroupSize,omitempty"`
	RequiredGroupSize [3]int `json:"requiredGroupSize,omitzero"`
}

// Arg is an argument of a kernel.
type Arg struct {
	Name   string `json:"name,omitempty"`
	Kind   string `json:"kind"`
	Offset int    `json:"offset"`
	Bytes  int    `json:"bytes"`
}

// Global is a variable.
type Global struct {
	Name     string `json:"name"` // demangled
	Symbol   string `json:"symbol"`
	Bytes    uint64 `json:"bytes"`
	Constant bool   `json:"constant,omitempty"`
}

var (
	roles    = map[image.Role]string{image.Init: "constructors", image.Fini: "destructors"}
	argKinds = map[image.ArgKind]string{
		image.ArgValue: "value", image.ArgPointer: "pointer", image.ArgPointerOrValue: "pointer or value",
		image.ArgSharedPointer: "shared pointer", image.ArgOpaque: "opaque",
	}
)

// List describes the file's code. If some cannot be read, it returns an error together with the rest.
func (f File) List() (*Listing, error) {
	listing := &Listing{Images: []Image{}}
	left := budgetFor(f.Size)
	err := f.each(func(image.Target) bool { return true }, "no GPU code", func(m *image.Module, origin string) error {
		d, err := describe(m, origin, left)
		listing.Images = append(listing.Images, d)
		return err
	})
	return listing, err
}

// These keep a library of a thousand unreadable or unwanted parts from filling the screen.
const maxErrors, maxOtherTargets = 10, 64

// each parses the wanted modules, one at a time. If there are none, the error says that the file has
// nothing, a phrase such as "no GPU code".
func (f File) each(wanted func(image.Target) bool, nothing string, visit func(*image.Module, string) error) error {
	var errs []error
	others, visited, unreported := map[string]bool{}, 0, 0
	skips := func(format image.Format, target image.Target) bool {
		if format == image.Unknown { // then its target is all that there is to go by
			format = map[bool]image.Format{true: image.CodeObject, false: image.PTX}[target.IsAMD()]
		}
		fits := f.Target == image.Target{} || image.Entry{Format: format, Target: target}.RunsOn(f.Target)
		if target == (image.Target{}) || fits && wanted(target) {
			return false
		}
		if len(others) < maxOtherTargets {
			others[target.String()] = true
		}
		return true
	}
	one := func(part *image.Part, origin string) error {
		if skips(part.Format, part.Target) {
			return nil
		}
		entry, err := part.Read()
		if err != nil || skips(entry.Format, entry.Target) {
			return err
		}
		module, err := entry.Parse()
		if err != nil {
			return err
		}
		visited++
		return visit(module, origin)
	}
	for part := range image.Scan(f, f.Size) {
		origin := strings.Join(part.Origin, ", ")
		err := one(part, origin)
		if errors.Is(err, errTooMuch) {
			errs = append(errs, err)
			break
		}
		switch {
		case err == nil:
		case len(errs) == maxErrors:
			unreported++
		default:
			if place := strings.Trim(origin+", "+part.Target.String(), ", "); place != "" {
				err = fmt.Errorf("%s: %w", image.Printable(place), err)
			}
			errs = append(errs, err)
		}
	}
	if unreported > 0 {
		errs = append(errs, fmt.Errorf("and %d more cannot be read", unreported))
	}
	if visited > 0 || len(errs) > 0 {
		return errors.Join(errs...)
	}
	if f.Target != (image.Target{}) {
		nothing += " for " + f.Target.String()
	}
	if len(others) > 0 {
		nothing += "; it has code for " + strings.Join(slices.Sorted(maps.Keys(others)), ", ")
	}
	return errors.New("it has " + nothing)
}

// describe returns an error together with what fitted in the budget.
func describe(m *image.Module, origin string, left *budget) (Image, error) {
	d := Image{
		Target: m.Target.String(), Format: m.Format.String(), Version: m.Version, Origin: origin, Bytes: len(m.Data),
		Kernels: []Kernel{}, Globals: []Global{},
	}
	left.spend(origin)
	for i := 0; i < len(m.Kernels) && left.err() == nil; i++ {
		k := describeKernel(&m.Kernels[i], &left.names)
		left.spend(k.Name, k.Symbol)
		for _, a := range slices.Concat(k.Args, k.HiddenArgs) {
			left.spend(a.Name, a.Kind)
		}
		d.Kernels = append(d.Kernels, k)
	}
	for i := 0; i < len(m.Globals) && left.err() == nil; i++ {
		g := &m.Globals[i]
		name := left.names.Readable(g.Name)
		left.spend(name, g.Name)
		d.Globals = append(d.Globals, Global{name, g.Name, g.Size, g.Constant})
	}
	// A linker leaves symbols in the order of their hashes.
	slices.SortFunc(d.Kernels, func(a, b Kernel) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(d.Globals, func(a, b Global) int { return cmp.Compare(a.Name, b.Name) })
	return d, left.err()
}

func describeKernel(k *image.Kernel, names *symbol.Demangler) Kernel {
	d := Kernel{
		Name: names.Readable(k.Name), Symbol: k.Name, Role: roles[k.Role], ArgsBytes: k.ArgsSize,
		WaveSize: k.WaveSize, VectorRegisters: k.VGPRs, ScalarRegisters: k.SGPRs,
		SharedBytes: k.SharedBytes, PrivateBytes: k.PrivateBytes, DynamicStack: k.DynamicStack, CodeBytes: k.CodeSize,
		MaxGroupSize: k.MaxGroupSize, RequiredGroupSize: k.RequiredGroupSize,
	}
	if k.ArgsKnown {
		d.Args = make([]Arg, 0, len(k.Args))
	}
	for _, a := range k.Args {
		d.Args = append(d.Args, Arg{a.Name, argKinds[a.Kind], a.Offset, a.Size})
	}
	for _, a := range k.Hidden {
		d.HiddenArgs = append(d.HiddenArgs, Arg{"", strings.TrimPrefix(a.Kind, "hidden_"), a.Offset, a.Size})
	}
	return d
}
