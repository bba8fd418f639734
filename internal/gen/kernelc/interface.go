package kernelc

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/image"
)

// An Interface is what a program shows to the host, with the types that the source gives it. It is sorted by symbol.
type Interface struct {
	Kernels []Kernel
	Globals []Global
}

// A Kernel is a __global__ function.
type Kernel struct {
	Symbol string
	Name   string // with its namespaces and template arguments
	Params []Field
	Only   string // the targets that have it, unless all do
}

// A Global is a __device__ or __constant__ variable.
type Global struct {
	Symbol string
	Name   string // with its namespaces
	Type   *Type

	Optional bool // only the targets that have some more kernels have it
}

// Kind is the sort of a Type.
type Kind uint8

// The kinds of type.
const (
	Opaque Kind = iota // only the size is known; it is 0 for void, functions and incomplete types
	Bool
	Int
	Uint
	Float
	Enum
	Pointer // or a reference
	Array
	Struct // or a class, or a union, whose fields overlap
)

// A Type is a C++ type without its typedefs and qualifiers. Types may form cycles through pointers.
type Type struct {
	Kind      Kind
	Name      string // empty for pointers, arrays, and structs and enums that no typedef names
	Size      int
	Elem      *Type   // of a pointer or an array; an enum's integer
	Fields    []Field // with those of base classes and anonymous members
	Constants []Constant
}

// A Field is a member of a struct, or a parameter.
type Field struct {
	Name   string // empty for a parameter that has none
	Type   *Type
	Offset int

	// A bit-field has Bits bits, from bit Shift of the byte at Offset on.
	Bits, Shift int
}

// A Constant is a member of an enum.
type Constant struct{ Name, Value string }

// String writes the type roughly as C++ does.
func (t *Type) String() string {
	switch {
	case t.Kind == Pointer:
		return strings.Replace(t.Elem.String()+" *", "* *", "**", 1)
	case t.Kind == Array:
		var lengths strings.Builder
		for ; t.Kind == Array; t = t.Elem {
			fmt.Fprintf(&lengths, "[%d]", t.Len())
		}
		return t.String() + lengths.String()
	case t.Name == "":
		return "(unnamed)"
	}
	return t.Name
}

// Len returns the number of elements of an array.
func (t *Type) Len() int { return t.Size / max(t.Elem.Size, 1) }

// reserved starts the symbols that belong to the built-in headers.
const reserved = "__doorbell"

// describe returns the interface of a module, given its source as LLVM assembly with debug information.
func describe(module *image.Module, assembly string) (*Interface, error) {
	info := parseDebugInfo(assembly)
	var in Interface
	for _, k := range module.Kernels {
		if k.Role != image.Normal {
			continue
		}
		kernel, ok := info.kernel(k.Name)
		if !ok {
			return nil, fmt.Errorf("clang does not give the types of kernel %s", k.Name)
		}
		if !slices.EqualFunc(kernel.Params, k.Args, func(p Field, a image.Arg) bool { return p.Type.Size == a.Size }) {
			return nil, fmt.Errorf("kernel %s has a parameter that cannot be passed as plain bytes", kernel.Name)
		}
		in.Kernels = append(in.Kernels, kernel)
	}
	for _, g := range module.Globals {
		if global, ok := info.global(g.Name); ok && global.Type.Size > 0 && !strings.Contains(g.Name, reserved) {
			in.Globals = append(in.Globals, global)
		}
	}
	slices.SortFunc(in.Kernels, compareKernels)
	slices.SortFunc(in.Globals, compareGlobals)
	return &in, nil
}

func compareKernels(a, b Kernel) int { return strings.Compare(a.Symbol, b.Symbol) }
func compareGlobals(a, b Global) int { return strings.Compare(a.Symbol, b.Symbol) }

// checkCompatible checks that one set of bindings can serve both interfaces. Either may have kernels of its own.
func (in *Interface) checkCompatible(other *Interface) error {
	for _, a := range in.Kernels {
		b, found := other.kernel(a.Symbol)
		if !found && !slices.ContainsFunc(other.Kernels, func(k Kernel) bool {
			_, shared := in.kernel(k.Symbol)
			return k.Name == a.Name && !shared
		}) {
			continue
		}
		if !found || len(a.Params) != len(b.Params) {
			return fmt.Errorf("kernel %s takes other parameters in one", a.Name)
		}
		for i, p := range a.Params {
			if !reflect.DeepEqual(p.Type, b.Params[i].Type) {
				return fmt.Errorf("parameter %d of kernel %s (%v) has a different type or layout", i+1, a.Name, p.Type)
			}
		}
	}
	for _, g := range in.Globals {
		i, found := slices.BinarySearchFunc(other.Globals, g, compareGlobals)
		if found && !reflect.DeepEqual(g.Type, other.Globals[i].Type) {
			return fmt.Errorf("global %s (%v) has a different type or layout", g.Name, g.Type)
		}
	}
	return nil
}

func (in *Interface) kernel(symbol string) (Kernel, bool) {
	i, found := slices.BinarySearchFunc(in.Kernels, Kernel{Symbol: symbol}, compareKernels)
	if !found {
		return Kernel{}, false
	}
	return in.Kernels[i], true
}

// mergeInterfaces returns that of a bundle whose jobs are compatible. It leaves out a global that is missing though all
// the kernels that go with it are there: whether an unused or internal variable survives is up to the optimiser.
func mergeInterfaces(jobs []*job) *Interface {
	var all Interface
	for _, j := range jobs {
		for _, k := range j.types.Kernels {
			if i, found := slices.BinarySearchFunc(all.Kernels, k, compareKernels); !found {
				k.Only = targetsWith(jobs, k.Symbol)
				all.Kernels = slices.Insert(all.Kernels, i, k)
			}
		}
		for _, g := range j.types.Globals {
			dropped := false
			for _, other := range jobs {
				if _, found := slices.BinarySearchFunc(other.types.Globals, g, compareGlobals); !found {
					g.Optional, dropped = true, dropped || other.types.hasKernelsOf(j.types)
				}
			}
			if i, found := slices.BinarySearchFunc(all.Globals, g, compareGlobals); !found && !dropped {
				all.Globals = slices.Insert(all.Globals, i, g)
			}
		}
	}
	return &all
}

func (in *Interface) hasKernelsOf(other *Interface) bool {
	return !slices.ContainsFunc(other.Kernels, func(k Kernel) bool {
		_, found := in.kernel(k.Symbol)
		return !found
	})
}
