package image

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Module is the parsed code for one target. The Data of PTX is ready for the driver but for a final NUL: it has
// no byte-order mark and no NUL of its own.
type Module struct {
	Entry
	// Version is the code object version (4 to 6), the PTX version times ten (70), or the cubin's ELF ABI version.
	Version int
	Kernels []Kernel
	Globals []Global

	// The rest is for code objects only. Addresses are relative to where the object is loaded.
	Segments    []Segment
	LoadSize    uint64 // bytes that [Module.Load] fills
	LoadAlign   uint64 // alignment that its base address needs; a power of two
	relocations []relocation

	PrintfFormats []string // of calls that write to a buffer, as the metadata has them
}

// A Role says who launches a kernel.
type Role uint8

// The roles of kernels. Init and Fini kernels run on one work-item, with no explicit arguments.
const (
	Normal Role = iota // launched by the user
	Init               // runs the global constructors, after loading
	Fini               // runs the global destructors, before unloading
)

// roles has the kernels that LLVM adds to a module with constructors or destructors.
var roles = map[string]Role{
	"amdgcn.device.init": Init, "nvptx$device$init": Init,
	"amdgcn.device.fini": Fini, "nvptx$device$fini": Fini,
}

// A Kernel is an entry point of a module. Figures that the format does not give are zero.
type Kernel struct {
	Name string // as linked, so mangled unless extern "C"
	Role Role

	// ArgsKnown is false for a code object without metadata, where Args and Hidden are empty.
	ArgsKnown bool
	Args      []Arg       // what the caller passes, in order
	Hidden    []HiddenArg // what the runtime adds; code objects only
	ArgsSize  int         // size of the argument block; all of Args and Hidden lie inside it
	ArgsAlign int         // alignment of the argument block; a power of two

	SharedBytes       int    // static shared memory (LDS) a group; code objects only
	PrivateBytes      int    // fixed scratch a work-item; code objects only
	MaxGroupSize      int    // most work-items a group that it was compiled for
	RequiredGroupSize [3]int // the only group size that it accepts

	// The rest is for code objects only.
	Symbol         string // of the descriptor, usually Name + ".kd"
	Descriptor     Descriptor
	DescriptorAddr uint64
	CodeAddr       uint64
	CodeSize       uint64 // of the kernel's own function
	WaveSize       int
	SGPRs, VGPRs   int
	SpilledVGPRs   int
	DynamicStack   bool // it needs scratch beyond PrivateBytes, by an amount that the compiler could not tell
}

// An ArgKind says what an explicit argument holds.
type ArgKind uint8

// The kinds of explicit arguments.
const (
	ArgValue          ArgKind = iota // a number or a struct
	ArgPointer                       // an address in device memory
	ArgPointerOrValue                // eight bytes of which the image says no more
	ArgSharedPointer                 // OpenCL's __local pointer: an offset into dynamic shared memory
	ArgOpaque                        // an image, sampler, pipe or queue
)

// An Arg is an explicit argument, and its place in the argument block.
type Arg struct {
	Name         string // empty unless the image has the name from the source
	Kind         ArgKind
	Offset, Size int
}

// A HiddenArg is an argument that the runtime fills in.
type HiddenArg struct {
	Kind         string // the metadata's value kind, such as "hidden_block_count_x"
	Offset, Size int
}

// A Global is a variable that the host can find by name.
type Global struct {
	Name     string
	Size     uint64
	Addr     uint64 // code objects only
	Constant bool   // kernels only read it; the host may still write it
}

var errLongName = fmt.Errorf("its name exceeds the limit of %d bytes", maxNameLength)

// addKernel lets the users of a kernel compute with its figures, and index its argument block, without further checks.
func (m *Module) addKernel(k Kernel) error {
	if err := cmp.Or(checkSymbol(k.Name, len(m.Kernels)), k.checkArgs(), k.checkResources()); err != nil {
		return fmt.Errorf("kernel %s: %w", Brief(k.Name), err)
	}
	m.Kernels = append(m.Kernels, k)
	return nil
}

func (m *Module) addGlobal(g Global) error {
	if err := checkSymbol(g.Name, len(m.Globals)); err != nil {
		return fmt.Errorf("variable %s: %w", Brief(g.Name), err)
	}
	m.Globals = append(m.Globals, g)
	return nil
}

func checkSymbol(name string, others int) error {
	switch {
	case len(name) > maxNameLength:
		return errLongName
	case others == maxSymbols:
		return fmt.Errorf("it exceeds the limit of %d in an image", maxSymbols)
	}
	return nil
}

// volume returns the work-items in a group. Where they are beyond the limit, so is the result, but it cannot overflow.
func volume(size [3]int) int {
	n := 1
	for _, extent := range size {
		n *= min(max(extent, 0), maxGroupSize+1)
	}
	return n
}

func (k *Kernel) checkResources() error {
	switch required := volume(k.RequiredGroupSize); {
	case k.MaxGroupSize < 0 || k.MaxGroupSize > maxGroupSize:
		return fmt.Errorf("its largest group is not within the limit of %d work-items", maxGroupSize)
	case required > maxGroupSize || required == 0 && k.RequiredGroupSize != [3]int{}:
		return fmt.Errorf("it requires the impossible group size %v", k.RequiredGroupSize)
	case min(k.SGPRs, k.VGPRs) < 0 || max(k.SGPRs, k.VGPRs) > maxRegisters:
		return fmt.Errorf("its %d scalar and %d vector registers are not within the limit of %d",
			k.SGPRs, k.VGPRs, maxRegisters)
	}
	return nil
}

func (k *Kernel) checkArgs() error {
	if len(k.Args)+len(k.Hidden) > maxArgs {
		return fmt.Errorf("its arguments exceed the limit of %d", maxArgs)
	}
	if k.ArgsSize < 0 || k.ArgsSize > maxArgsSize {
		return fmt.Errorf("%d bytes of arguments exceed the limit of %d", k.ArgsSize, maxArgsSize)
	}
	if k.ArgsAlign > maxArgsSize || !powerOfTwo(k.ArgsAlign) {
		return fmt.Errorf("arguments have the impossible alignment %d", k.ArgsAlign)
	}
	outside := func(offset, size int) bool {
		return offset < 0 || size < 0 || offset > k.ArgsSize || size > k.ArgsSize-offset
	}
	for i, a := range k.Args {
		if outside(a.Offset, a.Size) {
			return fmt.Errorf("argument %d lies outside the %d bytes of arguments", i, k.ArgsSize)
		}
		if a.Size != 8 && (a.Kind == ArgPointer || a.Kind == ArgPointerOrValue) {
			return fmt.Errorf("argument %d is a pointer of %d bytes", i, a.Size)
		}
	}
	for _, a := range k.Hidden {
		if outside(a.Offset, a.Size) {
			return fmt.Errorf("%s lies outside the %d bytes of arguments", Brief(a.Kind), k.ArgsSize)
		}
	}
	return nil
}

func powerOfTwo[T int | uint64](n T) bool { return n > 0 && n&(n-1) == 0 }

// Kernel returns the kernel with a name, or nil. It searches linearly: index Kernels to look up many.
func (m *Module) Kernel(name string) *Kernel {
	if i := slices.IndexFunc(m.Kernels, func(k Kernel) bool { return k.Name == name }); i >= 0 {
		return &m.Kernels[i]
	}
	return nil
}

// HasKernelNamed reports whether a kernel has this identifier for its name, or for a part of its mangled name.
func (m *Module) HasKernelNamed(identifier string) bool {
	mangled := strconv.Itoa(len(identifier)) + identifier
	return identifier != "" && slices.ContainsFunc(m.Kernels, func(k Kernel) bool {
		return k.Name == identifier || strings.HasPrefix(k.Name, "_Z") && strings.Contains(k.Name, mangled)
	})
}

// Global returns the variable with a name, or nil. It searches linearly.
func (m *Module) Global(name string) *Global {
	if i := slices.IndexFunc(m.Globals, func(g Global) bool { return g.Name == name }); i >= 0 {
		return &m.Globals[i]
	}
	return nil
}

// A FunctionArray is the list of functions that an NVIDIA module's Init or Fini kernel calls. NVIDIA's linker cannot
// build it, so the runtime must: copy the 8-byte values of the Elements into one device array, and store the
// addresses of its start and end in the globals named Start and End.
type FunctionArray struct {
	Start, End string
	Elements   []string // names of globals, by rising priority; the Fini kernel walks them backwards
}

// FunctionArray returns the array for the Init or Fini role. Code objects need none, and have no Elements.
func (m *Module) FunctionArray(role Role) FunctionArray {
	prefix := "__init_array_"
	if role == Fini {
		prefix = "__fini_array_"
	}
	array := FunctionArray{Start: prefix + "start", End: prefix + "end"}
	for _, g := range m.Globals {
		if m.Format != CodeObject && strings.HasPrefix(g.Name, prefix+"object_") {
			array.Elements = append(array.Elements, g.Name)
		}
	}
	priority := func(name string) int {
		n, _ := strconv.Atoi(name[strings.LastIndexByte(name, '_')+1:])
		return n
	}
	slices.SortStableFunc(array.Elements, func(a, b string) int { return cmp.Compare(priority(a), priority(b)) })
	return array
}
